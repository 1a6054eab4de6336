//! The fields in which a live object departs from the stored one. Only paths are given, never values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::object::fields;
use crate::object::manifest::{HOUSEKEEPER, ReleaseId, text};

/// Field managers whose additions are normal Kubernetes behaviour, and not edits.
const CONTROL_PLANE: &[&str] = &["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"];

/// The paths at which two states of an object differ.
pub(super) fn differing(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    compare(before, after, "", &mut paths);
    paths
}

fn compare(before: &Value, after: &Value, path: &str, paths: &mut Vec<String>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(&before[key], &after[key], &field(path, key), paths);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                let step = new["name"].as_str().map_or_else(|| index.to_string(), |name| format!("name={name}"));
                compare(old, new, &format!("{path}[{step}]"), paths);
            }
        }
        _ => paths.push(path.into()),
    }
}

/// The fields that `stored` does not set and someone else has, by field manager.
pub(super) fn added(live: &Value, stored: &Value) -> BTreeMap<String, Vec<String>> {
    let mut added: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in fields::entries(live) {
        let (manager, set) = (text(&entry["manager"]), &entry["fieldsV1"]);
        if manager != HOUSEKEEPER && !CONTROL_PLANE.contains(&manager) && ReleaseId::from_manager(manager).is_none() {
            leaves(set, &fields::present_in(set, stored), "", added.entry(manager.to_owned()).or_default());
        }
    }
    added.retain(|_, paths| !paths.is_empty());
    added
}

/// Collects the paths of `set` that `known` lacks. A list element that is new counts as one.
fn leaves(set: &Value, known: &Value, path: &str, paths: &mut Vec<String>) {
    for (key, children) in set.as_object().into_iter().flatten() {
        let (path, is_whole) = match key.split_once(':') {
            Some(("f", name)) => (field(path, name), children.as_object().is_some_and(|set| set.is_empty())),
            Some((_, selector)) => {
                (format!("{path}[{}]", selector.replace(['{', '}', '"'], "").replace(':', "=")), true)
            }
            None => continue,
        };
        if matches!(path.as_str(), "status" | "metadata.finalizers") || path.ends_with(fields::LAST_APPLIED) {
            continue;
        }
        if is_whole && known[key].is_null() { paths.push(path) } else { leaves(children, &known[key], &path, paths) }
    }
}

fn field(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}
