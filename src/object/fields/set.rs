//! Field sets in the `FieldsV1` form: a tree whose keys are `f:NAME` for a field, `k:JSON` for a list element
//! with those keys, `v:JSON` for an element of a set, and `.` for the node itself.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// Adds the fields of `other` to `set`.
pub fn add(set: &mut Value, other: &Value) {
    for (key, children) in other.as_object().into_iter().flatten() {
        if set.get(key).is_some() {
            add(&mut set[key], children);
        } else {
            set[key] = children.clone();
        }
    }
}

/// The fields of `set` that `object` has.
pub fn present_in(set: &Value, object: &Value) -> Value {
    let kept = set.as_object().into_iter().flatten().filter_map(|(key, children)| {
        let child = match key.strip_prefix("f:") {
            Some(name) => object.get(name)?,
            None if key == "." => object,
            None => object.get(position(key, object)?)?,
        };
        Some((key.clone(), present_in(children, child)))
    });
    Value::Object(kept.collect::<Map<_, _>>())
}

/// The part of `object` that `set` holds.
pub fn extract(set: &Value, object: &Value) -> Value {
    let Some(keys) = set.as_object() else { return Value::Null };
    match object {
        _ if keys.is_empty() => object.clone(),
        Value::Array(elements) => {
            let held = keys.iter().filter_map(|(key, children)| Some((position(key, object)?, children)));
            BTreeMap::from_iter(held).into_iter().map(|(index, children)| extract(children, &elements[index])).collect()
        }
        _ => (keys.iter())
            .filter_map(|(key, children)| {
                let name = key.strip_prefix("f:")?;
                Some((name, extract(children, object.get(name)?)))
            })
            .collect(),
    }
}

/// Removes from `object` the fields that are in `stale` and not in `wanted`, as the server does on an apply.
pub fn remove(object: &mut Value, stale: &Value, wanted: &Value) {
    for (key, children) in stale.as_object().into_iter().flatten() {
        let index = position(key, object);
        match (&mut *object, key.strip_prefix("f:"), index, wanted.get(key)) {
            (Value::Object(fields), Some(name), _, None) => drop(fields.shift_remove(name)),
            (Value::Object(fields), Some(name), _, Some(wanted)) => {
                if let Some(child) = fields.get_mut(name) {
                    remove(child, children, wanted);
                }
            }
            (Value::Array(elements), _, Some(index), None) => drop(elements.remove(index)),
            (Value::Array(elements), _, Some(index), Some(wanted)) => remove(&mut elements[index], children, wanted),
            _ => {}
        }
    }
}

/// Whether `object` still has a field that is in `old` and not in `new`.
pub fn outlasts(old: &Value, new: &Value, object: &Value) -> bool {
    old.as_object().into_iter().flatten().any(|(key, children)| {
        let child = key.strip_prefix("f:").map_or_else(|| object.get(position(key, object)?), |name| object.get(name));
        child.is_some_and(|child| new.get(key).is_none_or(|new| outlasts(children, new, child)))
    })
}

/// Copies the fields of `set` from `source` into `target`, where it lacks them. Without `takes_all`, only metadata.
pub fn fill(target: &mut Value, source: &Value, set: &Value, takes_all: bool) {
    for (key, children) in set.as_object().into_iter().flatten() {
        let is_whole = children.as_object().is_some_and(Map::is_empty);
        if let Some((name, child)) = key.strip_prefix("f:").and_then(|name| Some((name, source.get(name)?))) {
            let mut filled = target.get(name).cloned().unwrap_or_default();
            if is_whole && filled.is_null() && takes_all {
                filled = child.clone();
            }
            fill(&mut filled, child, children, takes_all || name == "metadata");
            if !filled.is_null() && (target.is_object() || target.is_null()) {
                target[name] = filled;
            }
        } else if let Some(element) = position(key, source).map(|index| &source[index]) {
            match (position(key, target), &mut *target) {
                (Some(index), target) => fill(&mut target[index], element, children, takes_all),
                // A field of an element that someone else created goes with the element.
                _ if !takes_all || !is_whole && children.get(".").is_none() => {}
                (_, Value::Array(elements)) => elements.push(element.clone()),
                (_, other) => *other = Value::from([element.clone()]),
            }
        }
    }
}

/// Whether `set` holds the field at a JSON pointer into `object`.
pub fn covers(set: &Value, object: &Value, pointer: &str) -> bool {
    let found = pointer.split('/').skip(1).try_fold((set, object), |(set, object), step| match step.parse::<usize>() {
        Ok(index) => {
            let selecting = set.as_object()?.iter().find(|(key, _)| position(key, object) == Some(index));
            Some((selecting?.1, &object[index]))
        }
        Err(_) => Some((set.get(format!("f:{}", step.replace("~1", "/")))?, &object[step.replace("~1", "/")])),
    });
    found.is_some()
}

/// The element of `list` that a `k:` or `v:` key selects. A key that the server defaulted may be absent.
fn position(key: &str, list: &Value) -> Option<usize> {
    let elements = list.as_array()?;
    let (form, selector) = key.split_once(':')?;
    let selector: Value = serde_json::from_str(selector).ok()?;
    elements.iter().position(|element| match (form, selector.as_object()) {
        ("k", Some(keys)) => keys.iter().all(|(name, value)| element.get(name).is_none_or(|own| own == value)),
        _ => *element == selector,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn drops_defaulted_fields_from_a_set() {
        let port = r#"k:{"port":80,"protocol":"TCP"}"#;
        let owned = json!({"f:type": {}, "f:ports": {port: {".": {}, "f:port": {}, "f:protocol": {}}}});
        let written = json!({"ports": [{"port": 80}]});
        assert_eq!(present_in(&owned, &written), json!({"f:ports": {port: {".": {}, "f:port": {}}}}));
    }

    #[test]
    fn removes_only_what_is_no_longer_wanted() {
        let (a, b) = (r#"k:{"name":"A"}"#, r#"k:{"name":"B"}"#);
        let mut object = json!({"env": [{"name": "A"}, {"name": "B"}, {"name": "C"}], "old": 1, "theirs": 2});
        remove(&mut object, &json!({"f:env": {a: {}, b: {}}, "f:old": {}}), &json!({"f:env": {b: {}}}));
        assert_eq!(object, json!({"env": [{"name": "B"}, {"name": "C"}], "theirs": 2}));
    }
}
