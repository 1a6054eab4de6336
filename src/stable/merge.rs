//! Takes the new render, but keeps what is stored wherever the old and the new render agree.

use std::collections::{HashMap, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::leaves::labels;
use crate::manifest::{Hook, Object, ObjectId, Set, text};

/// Hooks may share an identity with an object, and with hooks of other moments.
type Key<'a> = (&'a ObjectId, Option<&'a str>);

fn key(object: &Object) -> Key<'_> {
    (&object.id, object.annotation(crate::manifest::HOOK_ANNOTATION))
}

fn index(set: &Set) -> HashMap<Key<'_>, &Object> {
    set.all().map(|object| (key(object), object)).collect()
}

/// The stored form of each object of the old render. Those with generated names are paired by their template.
pub fn counterparts<'a>(old: &'a Set, stored: &'a Set) -> HashMap<Key<'a>, &'a Object> {
    let (rendered, mut pairs) = (index(old), index(stored));
    let mut renamed = HashMap::<_, VecDeque<_>>::new();
    for object in stored.all().filter(|object| !rendered.contains_key(&key(object))) {
        renamed.entry((&object.source, &object.id.kind)).or_default().push_back(object);
    }
    for object in old.all() {
        if !pairs.contains_key(&key(object))
            && let Some(other) = renamed.get_mut(&(&object.source, &object.id.kind)).and_then(VecDeque::pop_front)
        {
            pairs.remove(&key(other));
            pairs.insert(key(object), other);
        }
    }
    pairs
}

/// With `renames_jobs`, a Job whose name is generated is the new one.
pub fn merge(old: &Set, new: &Set, stored: &Set, renames_jobs: bool) -> Set {
    let (before, after, kept) = (index(old), index(new), counterparts(old, stored));
    let merged = |object: &Object| match (before.get(&key(object)), kept.get(&key(object))) {
        (Some(old), Some(stored)) if !(renames_jobs && old.id != stored.id && old.id.is("batch", "Job")) => {
            let body = value(&old.body, &object.body, &stored.body);
            let id = ObjectId { name: text(&body["metadata"]["name"]).into(), ..object.id.clone() };
            Object { id, version: object.version.clone(), source: object.source.clone(), body }
        }
        _ => object.clone(),
    };
    // Some charts leave an object out once `lookup` finds it.
    let is_unspoken = |object: &Object| {
        let key = key(object);
        kept.contains_key(&key) && !before.contains_key(&key) && !after.contains_key(&key)
    };
    let mut objects: Vec<_> = new.objects.iter().map(merged).collect();
    objects.extend(stored.objects.iter().filter(|object| is_unspoken(object)).cloned());
    objects.sort_by_cached_key(|object| (object.stage(), !object.id.is_namespace(), object.id.clone()));
    let hooks = new.hooks.iter().map(|hook| Hook { object: merged(&hook.object), moments: hook.moments.clone() });
    Set { objects, hooks: hooks.collect() }
}

/// Whether merging would leave the stored set as it is.
pub fn changes_nothing(old: &Set, new: &Set, stored: &Set) -> bool {
    are_equal(old, new) || are_equal(&merge(old, new, stored, false), stored)
}

/// Whether two sets have the same objects, whichever files they came from.
pub fn are_equal(one: &Set, other: &Set) -> bool {
    let (one, other) = (index(one), index(other));
    one.len() == other.len() && one.iter().all(|(key, object)| other.get(key).is_some_and(|o| o.body == object.body))
}

/// Helm 3 and Helm 4 disagree on the blank lines that end a document, and so on a block scalar that ends there.
pub fn keep_line_breaks(set: &mut Set, stored: &Set) {
    let stored: HashMap<_, _> = stored.objects.iter().map(|object| (&object.id, object)).collect();
    for object in &mut set.objects {
        let Some(kept) = stored.get(&object.id).copied() else { continue };
        let is_encoded = object.id.is_secret();
        let content = |value: &Value| {
            let text = value.as_str()?;
            let bytes = if is_encoded { BASE64_STANDARD.decode(text).ok()? } else { text.into() };
            bytes.contains(&b'\n').then(|| bytes.trim_ascii_end().to_vec())
        };
        for (name, item) in object.body.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            if content(item).is_some_and(|new| Some(new) == content(&kept.body["data"][name])) {
                item.clone_from(&kept.body["data"][name]);
            }
        }
    }
}

fn value(old: &Value, new: &Value, stored: &Value) -> Value {
    match (old, new, stored) {
        _ if old == new => stored.clone(),
        (Value::Object(_) | Value::Null, Value::Object(new), Value::Object(stored)) => {
            let entry = |(key, item): (&String, &Value)| match stored.get(key) {
                Some(kept) if old.get(key).is_some() || item.is_object() => (key.clone(), value(&old[key], item, kept)),
                _ => (key.clone(), item.clone()),
            };
            let unspoken = stored.iter().filter(|(key, _)| old.get(key).is_none() && !new.contains_key(*key));
            let unspoken = unspoken.map(|(key, item)| (key.clone(), item.clone()));
            new.iter().map(entry).chain(unspoken).collect::<Map<_, _>>().into()
        }
        (Value::Array(old), Value::Array(new), Value::Array(stored)) if old.len() == stored.len() => {
            let by_label: HashMap<_, _> = labels(old).into_iter().zip(0..).collect();
            let by_content: HashMap<_, _> = old.iter().map(Value::to_string).zip(0..).collect();
            let item = |(label, item): (String, &Value)| {
                let labelled: Option<&usize> = by_label.get(&label);
                let at = labelled.filter(|at| old[**at] == *item).or(by_content.get(&item.to_string())).or(labelled);
                at.map_or_else(|| item.clone(), |at| value(&old[*at], item, &stored[*at]))
            };
            labels(new).into_iter().zip(new).map(item).collect()
        }
        _ => new.clone(),
    }
}
