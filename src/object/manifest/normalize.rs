//! Checks one document, and brings it into the form in which it is applied.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::{GroupKind, Object, ObjectId, Scope, built_in};
use crate::syntax::gotemplate::sprig::decode_base64;

/// The path of each bad field, and what is wrong with it.
type Problems = Vec<(String, &'static str)>;

const SET_BY_SERVER: [&str; 8] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "generation",
    "managedFields",
    "selfLink",
];

/// Finds a document's identity, and makes `metadata.namespace` agree with it.
pub(super) fn identify(
    mut body: Value,
    source: &Arc<str>,
    default_namespace: &str,
    scope: &dyn Fn(&GroupKind) -> Scope,
) -> Result<Object> {
    ensure!(body.is_object(), "expected a map with apiVersion, kind and metadata");
    let api_version = required(&body["apiVersion"], "apiVersion")?;
    let (kind, version) = GroupKind::from_api_version(api_version, path_segment(&body["kind"], "kind")?);
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    ensure!(api_version.splitn(2, '/').all(is_name), "apiVersion {api_version:?} is not like v1 or apps/v1");
    ensure!(is_name(&kind.kind), "kind {:?} is not like ConfigMap", kind.kind);

    let metadata = &body["metadata"];
    ensure!(
        !metadata["name"].is_null() || metadata["generateName"].is_null(),
        "metadata.name is missing, and generateName cannot stand in: the object must be found again"
    );
    let name = path_segment(&metadata["name"], "metadata.name")?;
    let namespace = match (scope(&kind), &metadata["namespace"]) {
        (Scope::Cluster, _) => "",
        (_, given) if given.is_null() || given == "" => default_namespace,
        (_, given) => path_segment(given, "metadata.namespace")?,
    };
    let (id, version) = (ObjectId::new(&kind.group, &kind.kind, namespace, name), version.to_owned());
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.shift_remove("namespace");
        if !id.namespace.is_empty() {
            let after_name = metadata.keys().position(|key| key == "name").map_or(0, |at| at + 1);
            metadata.shift_insert(after_name, "namespace".into(), id.namespace.clone().into());
        }
    }
    Ok(Object { id, version, source: source.clone(), body })
}

fn required<'a>(value: &'a Value, field: &str) -> Result<&'a str> {
    match value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null | Value::String(_) => bail!("{field} is missing"),
        _ => bail!("{field} must be a string: put it in quotes"),
    }
}

/// A field that becomes part of a URL, and of a line in the inventory.
fn path_segment<'a>(value: &'a Value, field: &str) -> Result<&'a str> {
    let text = required(value, field)?;
    ensure!(
        !matches!(text, "." | "..") && !text.contains(|c: char| c == '/' || c == '%' || c.is_control()),
        "{field} {text:?} cannot be `.` or `..`, or hold `/`, `%` or control characters"
    );
    Ok(text)
}

/// Drops what only the server may set, and returns the object's problems, which show no values.
pub(super) fn clean(object: &mut Object) -> Problems {
    let mut problems = Vec::new();
    let Some(body) = object.body.as_object_mut() else { return problems };
    // A custom resource without a status subresource keeps the status that it is given.
    if built_in::scope(&object.id.group_kind()).is_some() {
        body.shift_remove("status");
    }
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !SET_BY_SERVER.contains(&key.as_str()));
        for field in ["labels", "annotations"] {
            string_map(metadata, "metadata.", field, &mut problems);
        }
    }
    if object.id.is_secret() {
        encode_secret(body, &mut problems);
    }
    problems
}

/// Leaves a map of strings with at least one entry, or no field at all. To Kubernetes, a null entry is "".
fn string_map(parent: &mut Map<String, Value>, prefix: &str, field: &str, problems: &mut Problems) {
    match parent.get_mut(field) {
        Some(Value::Object(map)) if !map.is_empty() => {
            for (key, value) in map {
                if value.is_null() {
                    *value = "".into();
                } else if !value.is_string() {
                    problems.push((format!("{prefix}{field}[{key:?}]"), "must be a string: put it in quotes"));
                }
            }
            return;
        }
        None | Some(Value::Null | Value::Object(_)) => {}
        Some(_) => problems.push((format!("{prefix}{field}"), "must be a map of strings")),
    }
    parent.shift_remove(field);
}

/// The server tracks no ownership of `stringData`, so a key that left it would never leave the Secret.
fn encode_secret(body: &mut Map<String, Value>, problems: &mut Problems) {
    string_map(body, "", "data", problems);
    string_map(body, "", "stringData", problems);
    if let Some(Value::Object(plain)) = body.shift_remove("stringData") {
        let data = body.entry("data").or_insert(Value::Null);
        for (key, value) in plain {
            data[key] = BASE64_STANDARD.encode(super::text(&value)).into();
        }
    }
    for (key, value) in body.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let Value::String(encoded) = value else { continue };
        // The API server decodes as Go does.
        match decode_base64(encoded) {
            Ok(bytes) => *encoded = BASE64_STANDARD.encode(bytes),
            Err(_) => problems.push((format!("data[{key:?}]"), "is not base64: encode it, or move it to stringData")),
        }
    }
}
