//! The annotation by which an object names its template while it is with the post-renderer.
//!
//! The edits to text fit only block style, so the caller checks them.

use std::ops::Range;

use serde_json::{Value, json};

const KEY: &str = "postrenderer.helm.sh/postrender-filename";

/// Tells whether the object can take an annotation.
pub(super) fn set(body: &mut Value, source: &str) -> bool {
    let annotations = ["metadata", "annotations"].into_iter().try_fold(body, |parent, key| {
        let child = parent.as_object_mut()?.entry(key).or_insert(Value::Null);
        if child.is_null() {
            *child = json!({});
        }
        Some(child)
    });
    annotations.and_then(Value::as_object_mut).map(|all| all.insert(KEY.into(), source.into())).is_some()
}

/// Removes it, and `annotations` too if that is then empty.
pub(super) fn take(body: &mut Value) -> Option<String> {
    let metadata = body.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let source = annotations.shift_remove(KEY);
    if annotations.is_empty() {
        metadata.shift_remove("annotations");
    }
    source?.as_str().filter(|source| !source.is_empty()).map(String::from)
}

/// A document's text with the annotation, where Helm puts it.
pub(super) fn added(text: &str, source: &str) -> Option<String> {
    let mut lines = Vec::from_iter(text.lines());
    let metadata = entry(&lines, 0..lines.len(), "metadata")?;
    let depth = indent(lines[inside(&metadata)].iter().find(|line| is_content(line))?);
    let annotation = |depth| format!("{}{KEY}: '{}'", " ".repeat(depth), source.replace('\'', "''"));
    let (place, new) = match entry(&lines, inside(&metadata), "annotations") {
        Some(existing) if existing.len() > 1 => {
            let first = lines[inside(&existing)].iter().find(|line| is_content(line))?;
            (existing.end..existing.end, annotation(indent(first)))
        }
        empty => {
            lines.drain(empty.clone().unwrap_or_default());
            let end = metadata.end - usize::from(empty.is_some());
            (end..end, format!("{}annotations:\n{}", " ".repeat(depth), annotation(depth + 2)))
        }
    };
    lines.splice(place, [new.as_str()]);
    Some(lines.join("\n") + "\n")
}

/// A document's text without it.
pub(super) fn removed(text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines());
    let place = || {
        let annotations = entry(&lines, inside(&entry(&lines, 0..lines.len(), "metadata")?), "annotations")?;
        let own = entry(&lines, inside(&annotations), KEY)?;
        Some(if own == inside(&annotations) { annotations } else { own })
    };
    let place = place().unwrap_or_default();
    lines.drain(place);
    lines.join("\n") + "\n"
}

/// The lines of one entry of the map that fills the lines `within`.
fn entry(lines: &[&str], within: Range<usize>, key: &str) -> Option<Range<usize>> {
    let mut content = within.filter(|at| is_content(lines[*at])).peekable();
    let depth = indent(lines[*content.peek()?]);
    let is_key =
        |line: &str| indent(line) == depth && line[depth..].strip_prefix(key).is_some_and(|it| it.starts_with(':'));
    let start = content.find(|at| is_key(lines[*at]))?;
    let last = content.take_while(|at| indent(lines[*at]) > depth).last();
    Some(start..last.unwrap_or(start) + 1)
}

fn inside(entry: &Range<usize>) -> Range<usize> {
    entry.start + 1..entry.end
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}
