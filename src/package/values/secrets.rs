//! Which of the user's values are secret.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Map, Value};
use crate::syntax::redact::{Redactor, is_suggested_by};

/// A redactor for the user's values. Values under a key such as `password` count as secret.
pub fn redactor(given: &Map) -> Redactor {
    let mut redactor = Redactor::default();
    visit(given, &mut |path, text, is_secret| match is_secret {
        true => redactor.add_encoded([BASE64_STANDARD.encode(text)]),
        false => redactor.add_other(path, text),
    });
    redactor
}

/// Every scalar of the user's values, as it was written.
pub fn scalars(values: &Map) -> Vec<String> {
    let mut found = Vec::new();
    visit(values, &mut |_, text, _| found.push(text.into()));
    found
}

/// The scalars under a key that suggests a secret, such as `password`.
pub fn secrets(values: &Map) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    visit(values, &mut |_, text, is_secret| found.extend(is_secret.then(|| text.into())));
    found
}

/// Gives each scalar with its path, and whether a key above it marks it as secret.
pub(super) fn visit(values: &Map, take: &mut dyn FnMut(&str, &str, bool)) {
    fn walk(path: &mut String, key: &str, value: &Value, is_inside: bool, take: &mut dyn FnMut(&str, &str, bool)) {
        // `existingSecret`, `secretName` and `imagePullSecrets` only name a Secret, and are not secret themselves.
        let is_reference = key.starts_with("existing")
            || key == "name"
            || ["Name", "Ref", "ullSecrets"].iter().any(|end| key.ends_with(end));
        let (is_secret, length) = (!is_reference && (is_inside || is_suggested_by(key)), path.len());
        let mut enter = |step: &[&str], key: &str, value| {
            path.extend(step.iter().copied());
            walk(path, key, value, is_secret, take);
            path.truncate(length);
        };
        match value {
            Value::Map(map) => {
                // As in a container's `env`, where the name says what the value is.
                let name = map.get("name").and_then(Value::spelling).filter(|name| is_suggested_by(name));
                map.iter().for_each(|(key, value)| {
                    enter(&[".", key], if name.is_some() && key == "value" { "secret" } else { key }, value)
                });
            }
            Value::List(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(at, item)| enter(&["[", itoa::Buffer::new().format(at), "]"], key, item));
            }
            _ => value.spelling().into_iter().for_each(|text| take(path, text, is_secret)),
        }
    }
    values.iter().for_each(|(key, value)| walk(&mut key.to_string(), key, value, false, take));
}
