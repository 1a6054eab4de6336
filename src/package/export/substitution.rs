//! Lets Flux's `postBuild` replace the variables that are meant for it, and no others.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::gitops::mark_for_flux;
use crate::advice::Advice;
use crate::object::manifest::{Object, text};
use crate::words::some_of;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// The variables that Flux is to replace.
pub enum Variables {
    /// Those that the user named. So `postBuild` is on, and other text can be escaped.
    Named(BTreeSet<String>),
    /// Those that stand in the user's own files. Whether `postBuild` is on is not known.
    Given(BTreeSet<String>),
}

impl Variables {
    /// The variables that stand in some texts.
    pub fn given_in(texts: &[String]) -> Self {
        Self::Given(
            texts.iter().flat_map(|text| dollars(text)).filter_map(|(_, name)| name).map(String::from).collect(),
        )
    }

    /// Makes an object safe from `postBuild`, but for these variables.
    pub fn prepare(&self, object: &mut Object) -> Result<()> {
        let (Self::Named(names) | Self::Given(names)) = self;
        if object.annotation(SWITCH).or(object.body["metadata"]["labels"][SWITCH].as_str()) == Some("disabled") {
            return Ok(());
        }
        let is_meant = |name: Option<&str>| name.is_some_and(|name| names.contains(name));
        if object.id.is_secret() {
            decode(&mut object.body, |text| dollars(text).any(|(_, name)| is_meant(name)));
        }
        let (mut meant, mut has_others) = (BTreeSet::new(), false);
        each_string(&mut object.body, &mut |text| {
            for (_, name) in dollars(text) {
                meant.extend(name.filter(|_| is_meant(name)).map(String::from));
                has_others |= !is_meant(name);
            }
        });
        match self {
            _ if !has_others => {}
            _ if meant.is_empty() => mark_for_flux(object, "substitute", "disabled"),
            Self::Named(_) => each_string(&mut object.body, &mut |text| {
                let (mut escaped, mut done) = (String::new(), 0);
                for (at, _) in dollars(text).filter(|(_, name)| !is_meant(*name)) {
                    escaped.extend([&text[done..at], "$"]);
                    done = at;
                }
                *text = escaped + &text[done..];
            }),
            Self::Given(_) => bail!(Advice::NameVariables.error(format!(
                "{} has both your variables ({}) and the package's own, which Flux would blank",
                object.id,
                some_of(meant.iter())
            ))),
        }
        Ok(())
    }
}

/// Each `$` that Flux would not leave alone, with the name of the variable that it starts, if any.
fn dollars(text: &str) -> impl Iterator<Item = (usize, Option<&str>)> {
    text.match_indices('$').filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let name = rest.trim_start_matches('$').strip_prefix('{').map(|inside| {
            &inside[..inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len())]
        });
        (rest.starts_with(['{', '$']) || text[..at].ends_with('$'))
            .then_some((at, name.filter(|name| !name.is_empty())))
    })
}

/// Moves the chosen keys of a Secret to `stringData`, since Flux does not look into base64.
fn decode(secret: &mut Value, is_chosen: impl Fn(&str) -> bool) {
    let mut moved = serde_json::Map::new();
    let Some(data) = secret.get_mut("data").and_then(Value::as_object_mut) else { return };
    data.retain(|key, value| {
        let clear = BASE64_STANDARD.decode(text(value)).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        clear.filter(|clear| is_chosen(clear)).map(|clear| moved.insert(key.clone(), clear.into())).is_none()
    });
    if !moved.is_empty() {
        secret["stringData"] = moved.into();
    }
}

fn each_string(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        Value::Object(map) => map.values_mut().for_each(|field| each_string(field, visit)),
        _ => {}
    }
}
