//! How two forms of a CRD differ, by version and field.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Change;
use crate::object::manifest::{items, text};

/// The keywords that limit a value.
const LIMITS: [&str; 11] = [
    "pattern",
    "format",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "oneOf",
    "anyOf",
    "x-kubernetes-validations",
];

/// One difference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Difference {
    /// What changes, in words.
    pub text: String,
    /// Whether a resource that fits now may no longer.
    pub is_risky: bool,
}

impl Change<'_> {
    /// The differences in `spec.versions`, the risky ones first. Descriptions do not count.
    pub fn differences(self) -> Vec<Difference> {
        let (Self { old, new }, mut all) = (self, Found::default());
        self.dropped().for_each(|name| all.add(true, format!("version {name} is dropped")));
        let (from, to) = (old.storage_version(), new.storage_version());
        let mut pairs = Vec::from_iter(new.version(from).is_none().then_some((from, to)));
        for (name, version) in new.versions().iter().map(|version| (text(&version["name"]), version)) {
            let Some(earlier) = old.version(name) else {
                all.add(false, format!("version {name} is added"));
                continue;
            };
            pairs.push((name, name));
            let settings = IndexSet::<_>::from_iter([earlier, version].into_iter().flat_map(keys));
            for key in
                settings.into_iter().filter(|key| !matches!(*key, "schema" | "storage") && earlier[key] != version[key])
            {
                let is_off = key == "served" && version[key] != true;
                all.add(
                    is_off,
                    format!(
                        "version {name} {}",
                        if is_off { "is no longer served".into() } else { format!("changes its {key}") }
                    ),
                );
            }
        }
        if from != to {
            all.add(false, format!("resources are stored as {to}, not {from}"));
        }
        let mut in_fields = IndexMap::<_, Vec<_>>::new();
        for (from, to) in pairs {
            let mut found = Found::default();
            old.schema(from).zip(new.schema(to)).into_iter().for_each(|(old, new)| found.compare("", old, new));
            let versions = if from == to { to.into() } else { format!("{from} to {to}") };
            found.0.into_iter().for_each(|difference| in_fields.entry(difference).or_default().push(versions.clone()));
        }
        in_fields
            .into_iter()
            .for_each(|(it, versions)| all.add(it.is_risky, format!("{} ({})", it.text, versions.join(", "))));
        all.0.sort_by_key(|difference| !difference.is_risky);
        all.0
    }
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn add(&mut self, is_risky: bool, text: String) {
        self.0.push(Difference { text, is_risky });
    }

    fn compare(&mut self, path: &str, old: &Value, new: &Value) {
        let (name, inner) = (if path.is_empty() { "the resource" } else { path }, |key| {
            [path, key].join(".").trim_start_matches('.').to_owned()
        });
        if old == new {
            return;
        } else if kind(old) != kind(new) {
            return self.add(
                !matches!((kind(old), kind(new)), (_, "anything") | ("an integer", "a number")),
                format!("{name} changes from {} to {}", kind(old), kind(new)),
            );
        }
        let is_open = |schema: &Value| {
            schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"].is_object()
        };
        if is_open(old) && !is_open(new) {
            self.add(true, format!("{name} drops the fields that it does not list"));
        }
        for key in items(&new["required"]).iter().filter(|key| !items(&old["required"]).contains(key)).map(text) {
            self.add(new["properties"][key]["default"].is_null(), format!("{} becomes required", inner(key)));
        }
        if old["enum"] != new["enum"] {
            let is_narrower = new["enum"].is_array()
                && (old["enum"].is_null() || items(&old["enum"]).iter().any(|it| !items(&new["enum"]).contains(it)));
            self.add(is_narrower, format!("{name} allows {} values", if is_narrower { "fewer" } else { "more" }));
        }
        for keyword in LIMITS.into_iter().chain(["default"]).filter(|keyword| old[keyword] != new[keyword]) {
            self.add(keyword != "default" && !new[keyword].is_null(), format!("{name} changes its {keyword}"));
        }
        for key in IndexSet::<_>::from_iter(keys(&old["properties"]).chain(keys(&new["properties"]))) {
            match (old["properties"].get(key), new["properties"].get(key)) {
                (Some(old), Some(new)) => self.compare(&inner(key), old, new),
                (Some(_), None) => self.add(!is_open(new), format!("{} is dropped", inner(key))),
                _ => self.add(false, format!("{} is added", inner(key))),
            }
        }
        for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if old[keyword].is_object() && new[keyword].is_object() {
                self.compare(&format!("{path}{suffix}"), &old[keyword], &new[keyword]);
            }
        }
    }
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|map| map.keys()).map(String::as_str)
}

fn kind(schema: &Value) -> &'static str {
    match text(&schema["type"]) {
        "object" => "a map",
        "array" => "a list",
        "string" => "a string",
        "integer" => "an integer",
        "number" => "a number",
        "boolean" => "a boolean",
        _ if schema["x-kubernetes-int-or-string"] == true => "an integer or a string",
        _ => "anything",
    }
}
