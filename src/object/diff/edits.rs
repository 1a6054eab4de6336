//! The fields in which two states of an object differ.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use super::line_diff;
use crate::syntax::yaml;

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Edit {
    /// Such as `spec.containers[web].env[MODE]`. An item that has a name goes by it.
    pub path: String,
    /// Lines that start with `+`, `-` or a space.
    pub diff: String,
}

/// The edits from one state to the other, and how many were left out since they only follow from others.
pub fn edits(before: &Value, after: &Value) -> (Vec<Edit>, usize) {
    let mut walk = Walk::default();
    walk.value("", Some(before), Some(after));
    (walk.edits, walk.folded)
}

#[derive(Default)]
struct Walk {
    edits: Vec<Edit>,
    folded: usize,
}

impl Walk {
    fn value(&mut self, path: &str, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            _ if before == after => {}
            (Some(Value::Object(before)), Some(Value::Object(after))) => {
                for key in IndexSet::<_>::from_iter(after.keys().chain(before.keys())) {
                    let (before, after) = (before.get(key), after.get(key));
                    if is_derived(path, key) {
                        self.folded += usize::from(before != after);
                    } else if before != after {
                        self.value(&field(path, key), before, after);
                    }
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new)))
                if let (Some(old), Some(new)) = (named(old), named(new)) =>
            {
                for name in IndexSet::<_>::from_iter(new.keys().chain(old.keys())) {
                    self.value(&format!("{path}[{name}]"), old.get(name).copied(), new.get(name).copied());
                }
                let order = |own: &Named<'_>, other: &Named<'_>| {
                    String::from_iter(own.keys().filter(|it| other.contains_key(*it)).flat_map(|it| [*it, "\n"]))
                };
                self.add(&format!("{path} (order)"), &order(&old, &new), &order(&new, &old));
            }
            _ => {
                let is_text =
                    [before, after].iter().flatten().all(|it| it.as_str().is_some_and(|it| it.contains('\n')));
                let show = |value: &Value| {
                    value.as_str().filter(|_| is_text).map_or_else(|| yaml::to_string(value), String::from)
                };
                self.add(path, &before.map(show).unwrap_or_default(), &after.map(show).unwrap_or_default());
            }
        }
    }

    fn add(&mut self, path: &str, before: &str, after: &str) {
        if before != after {
            let hunks = line_diff(before, after, 2);
            // Line numbers mean nothing inside a field, and would set equal edits apart.
            let lines = hunks.lines().skip(1).map(|line| if line.starts_with('@') { " ..." } else { line });
            self.edits.push(Edit { path: path.into(), diff: lines.flat_map(|line| [line, "\n"]).collect() });
        }
    }
}

type Named<'a> = IndexMap<&'a str, &'a Value>;

/// The items by name, if each has one of its own.
fn named(items: &[Value]) -> Option<Named<'_>> {
    let named: Option<Named<'_>> = items.iter().map(|item| Some((item["name"].as_str()?, item))).collect();
    named.filter(|named| named.len() == items.len())
}

fn field(path: &str, key: &str) -> String {
    match key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        true if path.is_empty() => key.into(),
        true => format!("{path}.{key}"),
        false => format!("{path}[{key:?}]"),
    }
}

/// Whether a field only repeats the chart's version, sums up other content, or is the bookkeeping of SOPS.
fn is_derived(parent: &str, key: &str) -> bool {
    let is_digest =
        key.to_lowercase().contains("checksum") || key.starts_with("waybill.dev/") && key.contains("digest");
    parent.ends_with("metadata.labels") && matches!(key, "helm.sh/chart" | "chart" | "app.kubernetes.io/version")
        || parent.ends_with("metadata.annotations") && is_digest
        || parent.is_empty() && key == "sops"
}
