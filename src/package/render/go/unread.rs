//! Finds the user's values that nothing reads, and whose keys nearly match real ones.

use crate::package::chart::Chart;
use crate::package::values::{Layer, Map, Value};
use crate::words;

/// Checking a suspected misspelling costs one render, so their number is limited.
const MAX_SUSPECTS: usize = 20;

struct Suspect<'a> {
    /// The path of the suspect key, ending in the key itself.
    path: Vec<&'a str>,
    meant: &'a str,
}

/// Warnings about misspelled keys. A key is reported only if no chart declares it, no template names it, a template
/// names a similar key, and the output is the same without it. The last test spares keys in maps that are printed
/// whole, such as labels.
pub fn misspellings(
    chart: &Chart,
    values: &Value,
    given: &Map,
    mut renders_alike: impl FnMut(&Value) -> bool,
) -> Vec<String> {
    let mut suspects = Vec::new();
    find(given, &[chart.defaults()], Some(chart), &mut Vec::new(), &mut suspects);
    let is_named = |word: &str| chart.walk(values).iter().any(|(chart, _)| names(chart, word));
    let is_likely = |suspect: &&Suspect| {
        is_named(suspect.meant) && suspect.path.last().is_some_and(|key| !is_named(key) && !refers_to(values, key))
    };
    let likely = suspects.iter().filter(is_likely).take(MAX_SUSPECTS);
    let unread = likely.filter(|suspect| without(values, &suspect.path).is_some_and(|rest| renders_alike(&rest)));
    unread
        .map(|Suspect { path, meant }| format!("no template reads the value {}; did you mean {meant}?", path.join(".")))
        .collect()
}

/// Collects suspect keys of `given`. `declared` are the defaults at `path`, and `chart` is the chart whose values start
/// there, if any.
fn find<'a>(
    given: &'a Map,
    declared: &[&'a Map],
    chart: Option<&'a Chart>,
    path: &mut Vec<&'a str>,
    found: &mut Vec<Suspect<'a>>,
) {
    let subcharts = chart.map_or(&[][..], |chart| &chart.subcharts);
    for (key, value) in given {
        path.push(key);
        let subchart = subcharts.iter().find(|subchart| subchart.name == key);
        if subchart.is_none() && !declared.iter().any(|map| map.contains_key(key)) {
            let real = declared.iter().flat_map(|map| map.keys()).map(|key| key.as_str());
            let meant = words::nearest(key, real.chain(subcharts.iter().map(|subchart| subchart.name)));
            found.extend(
                meant
                    .filter(|meant| key != "global" && is_slip(key, meant))
                    .map(|meant| Suspect { path: path.clone(), meant }),
            );
        } else if let Value::Map(given) = value {
            let globals = subcharts.iter().filter(|_| key == "global").map(Layer::defaults);
            let below = declared.iter().copied().chain(globals).filter_map(|map| match map.get(key)? {
                Value::Map(inner) => Some(&**inner),
                _ => None,
            });
            find(given, &below.chain(subchart.map(Layer::defaults)).collect::<Vec<_>>(), subchart, path, found);
        }
        path.pop();
    }
}

/// Whether `key` looks like a typo of `meant`. This is stricter than the hints in errors: `minReplicas` is not a
/// misspelled `maxReplicas`, nor `cn` a misspelled `ca`.
fn is_slip(key: &str, meant: &str) -> bool {
    let (key, meant) = (key.to_lowercase(), meant.to_lowercase());
    let slack = match key.len().max(meant.len()) {
        ..4 => 0,
        10.. if key.get(..3) == meant.get(..3) => 2,
        _ => 1,
    };
    key.chars().count().abs_diff(meant.chars().count()) <= slack && strsim::osa_distance(&key, &meant) <= slack
}

/// Whether the chart uses `word`: in a template as a field or in quotes, or in its metadata as a condition or a name.
fn names(chart: &Chart, word: &str) -> bool {
    let package = chart.package;
    let is_switch = |dependency: &Value| {
        let condition = dependency.get("condition").and_then(Value::spelling).unwrap_or_default();
        condition.split(['.', ',', ' ']).any(|part| part == word)
    };
    chart.name == word
        || package.templates.iter().chain(&package.files).any(|file| file.bytes().is_ok_and(|text| has_key(text, word)))
        || matches!(package.metadata.fields.get("dependencies"), Some(Value::List(all)) if all.iter().any(is_switch))
}

/// Whether a value that `tpl` might run names the word.
fn refers_to(value: &Value, word: &str) -> bool {
    match value {
        Value::String(text) => text.contains("{{") && has_key(text.as_bytes(), word),
        Value::List(items) => items.iter().any(|item| refers_to(item, word)),
        Value::Map(map) => map.values().any(|item| refers_to(item, word)),
        _ => false,
    }
}

fn has_key(text: &[u8], word: &str) -> bool {
    memchr::memmem::find_iter(text, word).any(|at| {
        let goes_on = text.get(at + word.len()).is_some_and(|next| next.is_ascii_alphanumeric() || *next == b'_');
        matches!(text[..at].last(), Some(b'.' | b'"' | b'\'' | b'`')) && !goes_on
    })
}

fn without(values: &Value, path: &[&str]) -> Option<Value> {
    let (key, parents) = path.split_last()?;
    let mut rest = values.clone();
    let parent = parents
        .iter()
        .try_fold(&mut rest, |value, key| if let Value::Map(map) = value { map.get_mut(*key) } else { None })?;
    if let Value::Map(map) = parent {
        map.swap_remove(*key);
    }
    Some(rest)
}
