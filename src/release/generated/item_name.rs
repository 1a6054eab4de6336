//! Finds the account that a generated value belongs to, in YAML or JSON text that lists accounts.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::package::render::{NAME_FIELDS, fingerprint};

/// The placeholder for a generated part in the joined text.
const PART: char = '\0';

static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(r#"\b({})["']?:\s*["']?([^\s"',{{}}\[\]\x00]+)"#, NAME_FIELDS.join("|"))).ok()
});

/// An item of a list.
struct Item<'a> {
    parent: Option<usize>,
    /// The item's best name field so far: the field's index in `NAME_FIELDS`, and its value.
    name: Option<(usize, &'a str)>,
}

/// For each generated part between `texts`, a fingerprint of the names of the list items that enclose it, or 0.
pub fn between(texts: &[&str]) -> Vec<u64> {
    if !texts.iter().any(|text| text.contains("- ") || text.contains('[')) {
        return vec![0; texts.len() - 1];
    }
    let text = Vec::from_iter(texts.iter().map(|text| text.replace(PART, " "))).join(&PART.to_string());
    let mut names =
        NAME.iter().flat_map(|name| name.captures_iter(&text)).filter_map(|it| it.get(1).zip(it.get(2))).peekable();
    let (mut items, mut parts) = (Vec::<Item>::new(), Vec::new());
    // Two stacks: open block-list items with their indentation, and open brackets with the item that each is in.
    let (mut blocks, mut brackets) = (Vec::<(usize, usize)>::new(), Vec::<(char, Option<usize>)>::new());
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start().len();
        while !line.trim().is_empty() && blocks.last().is_some_and(|(open, _)| indent <= *open) {
            blocks.pop();
        }
        if line.trim_start().starts_with("- ") {
            items.push(Item { parent: blocks.last().map(|(_, item)| *item), name: None });
            blocks.push((indent, items.len() - 1));
        }
        for (at, c) in line.char_indices() {
            let current = brackets.last().and_then(|(_, item)| *item).max(blocks.last().map(|(_, item)| *item));
            if let Some((field, value)) = names.next_if(|(field, _)| field.start() == start + at)
                && let Some(Item { name, .. }) = current.map(|item| &mut items[item])
            {
                let rank = NAME_FIELDS.iter().position(|it| *it == field.as_str()).unwrap_or_default();
                *name = name.filter(|(best, _)| *best <= rank).or(Some((rank, value.as_str())));
            }
            match c {
                '{' if brackets.last().is_some_and(|(open, _)| *open == '[') => {
                    items.push(Item { parent: current, name: None });
                    brackets.push((c, Some(items.len() - 1)));
                }
                '{' | '[' => brackets.push((c, current)),
                '}' | ']' => drop(brackets.pop()),
                PART => parts.push(current),
                _ => {}
            }
        }
        start += line.len();
    }
    let mut named = Vec::<u64>::new();
    for Item { parent, name } in &items {
        let outer = parent.map_or(0, |parent| named[parent]);
        named.push(name.map_or(outer, |(_, name)| fingerprint(&(outer, name))));
    }
    parts.into_iter().map(|item| item.map_or(0, |item| named[item])).collect()
}
