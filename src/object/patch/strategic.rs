//! Strategic merge patches.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::file::Options;
use crate::object::kinds::{Field, Type};
use crate::object::manifest::text;

const DIRECTIVE: &str = "$patch";
/// kustomize knows the merge keys of Kubernetes 1.21, so it replaces these lists, and every list in these APIs.
const NEWER_LISTS: [&str; 5] =
    ["matchConditions", "resourceClaims", "schedulingGates", "variables", "x-kubernetes-validations"];
const NEWER_APIS: [&str; 3] = ["autoscaling/v2", "flowcontrol.apiserver.k8s.io/v1", "resource.k8s.io/v1"];

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Merges `patch` into an object, which keeps its identity unless `options` say otherwise.
pub(super) fn apply(body: &mut Value, patch: &Value, options: Options) -> Result<()> {
    let kept = [
        ("apiVersion", true),
        ("kind", !options.allow_kind_change || patch["kind"].is_null()),
        ("name", !options.allow_name_change),
        ("namespace", true),
    ];
    let before = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].map(|at| body.pointer(at).cloned());
    let of_kind = type_of(body);
    *body = merge_map(body.take(), patch.as_object().context("it is no object")?, of_kind)?;
    if body.is_null() {
        return Ok(());
    }
    ensure!(body["metadata"].is_object() || body["metadata"].is_null(), "metadata must be a map");
    for (index, ((key, _), before)) in
        kept.into_iter().zip(before).enumerate().filter(|(_, ((_, is_kept), _))| *is_kept)
    {
        let parent = if index < 2 { &mut *body } else { &mut body["metadata"] };
        match before {
            Some(value) => parent[key] = value,
            None => drop(parent.as_object_mut().map(|map| map.shift_remove(key))),
        }
    }
    Ok(())
}

fn type_of(object: &Value) -> Option<&'static Type> {
    let api_version = object["apiVersion"].as_str().filter(|api| !NEWER_APIS.contains(api))?;
    Type::of(api_version.trim_end_matches("beta1"), text(&object["kind"]))
}

/// What becomes of `value`, where null stands for no value.
fn merge(value: Value, patch: &Value, field: Option<&'static Field>) -> Result<Value> {
    let shape = |value: &Value| match value {
        Value::Object(_) => "a map",
        Value::Array(_) => "a list",
        _ => "a single value",
    };
    ensure!(
        value.is_null() || patch.is_null() || shape(&value) == shape(patch),
        "the patch has {} where the object has {}",
        shape(patch),
        shape(&value)
    );
    let element = field.and_then(|field| field.shape.element());
    match patch {
        Value::Object(patch) => {
            // A custom resource may hold a built-in object.
            let of_type = element.or_else(|| type_of(&value));
            merge_map(value, patch, of_type)
        }
        Value::Array(patch) => {
            let keys = field.filter(|field| !NEWER_LISTS.contains(&field.name)).and_then(|field| field.merge_keys);
            merge_list(value, patch, keys, element)
        }
        _ => Ok(patch.clone()),
    }
}

fn directive(map: &Map<String, Value>) -> Result<Directive> {
    Ok(match map.get(DIRECTIVE).map(text) {
        None | Some("merge") => Directive::Merge,
        Some("replace") => Directive::Replace,
        Some("delete") => Directive::Delete,
        Some(_) => bail!("{DIRECTIVE} must be merge, replace or delete"),
    })
}

fn merge_map(value: Value, patch: &Map<String, Value>, of_type: Option<&'static Type>) -> Result<Value> {
    let mut map = match (directive(patch)?, value) {
        (Directive::Delete, _) => return Ok(Value::Null),
        (Directive::Merge, Value::Object(map)) => map,
        _ => Map::new(),
    };
    for (key, patch) in patch.iter().filter(|(key, _)| *key != DIRECTIVE) {
        let (before, field) = (map.get_mut(key).map(Value::take), of_type.and_then(|it| it.field(key)));
        match merge(before.unwrap_or_default(), patch, field).with_context(|| key.clone())? {
            Value::Null => map.shift_remove(key),
            merged => map.insert(key.clone(), merged),
        };
    }
    Ok(map.into())
}

fn merge_list(value: Value, patch: &[Value], keys: Option<&str>, element: Option<&'static Type>) -> Result<Value> {
    let as_directive =
        |item: &'_ Value| item.as_object().filter(|map| map.len() == 1 && map.contains_key(DIRECTIVE)).map(directive);
    let how = patch.iter().find_map(as_directive).transpose()?.unwrap_or(Directive::Merge);
    let patch = Vec::from_iter(patch.iter().filter(|item| as_directive(item).is_none()));
    let items = match (how, value) {
        (Directive::Delete, _) => return Ok(Value::Null),
        (Directive::Merge, Value::Array(items)) => items,
        _ => Vec::new(),
    };
    let Some(keys) = keys else {
        ensure!(
            patch.iter().all(|item| item.get(DIRECTIVE).is_none()),
            "this list is replaced whole, so {DIRECTIVE} means nothing in an item"
        );
        return Ok(patch.into_iter().cloned().collect());
    };
    // A port has a second key, its protocol.
    let (key, second) = keys.split_once(',').unwrap_or((keys, ""));
    let identity = |item: &Value| {
        let value = if key.is_empty() { item } else { &item[key] };
        value.as_str().map_or_else(|| value.to_string(), String::from)
    };
    let has_two_keys = items.iter().chain(patch.iter().copied()).any(|item| item[second].is_string());

    let mut places = HashMap::<_, Vec<_>>::new();
    items.iter().enumerate().for_each(|(index, item)| places.entry(identity(item)).or_default().push(index));
    let (known, mut items, mut first) = (items.len(), items, Vec::new());
    for patch in patch {
        ensure!(key.is_empty() || !patch[key].is_null(), "each item needs its {key}");
        let places = places.entry(identity(patch)).or_default();
        let agrees = |item: &Value| item[second].as_str().unwrap_or("TCP") == patch[second].as_str().unwrap_or("TCP");
        let mut found = Vec::from_iter(places.iter().copied().filter(|index| agrees(&items[*index])));
        if found.is_empty() {
            found.push(items.len());
            places.push(items.len());
            items.push(Value::Null);
        }
        for index in found {
            items[index] = match patch {
                Value::Object(patch) => merge_map(items[index].take(), patch, element)?,
                other => other.clone(),
            };
            // kustomize puts the patch's items first, but leaves the known ones of a list with two keys in place.
            first.extend((index >= known || !has_two_keys).then_some(index));
        }
    }
    Ok(first.into_iter().chain(0..known).map(|index| items[index].take()).filter(|item| !item.is_null()).collect())
}
