//! Reads a repository's `index.yaml`, building only what is asked for.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::Value;

use super::Wanted;
use crate::package::source::File;
use crate::syntax::semver::Version;
use crate::syntax::yaml::{self, Builder, Json, Opened, Resolved, Scalar};

/// One version of a chart.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// As it was spelled.
    pub version: String,
    /// The version of what it installs.
    pub app_version: String,
    /// One line about it.
    pub description: String,
    /// Words to find it by.
    pub keywords: Vec<String>,
    pub(super) urls: Vec<String>,
    pub(super) digest: String,
}

/// Charts by name, each with its newest version first.
pub struct Index {
    origin: String,
    charts: BTreeMap<String, Vec<(Version, Entry)>>,
}

impl Index {
    /// Reads the fields needed to download these charts. The rest of the file is checked, but not kept.
    pub(super) fn of_charts(file: &File, names: &[&str]) -> Result<Self> {
        Self::read(file, &|name| names.contains(&name), &["version", "urls", "digest"])
    }

    /// Reads the fields needed to search all charts.
    pub(super) fn of_descriptions(file: &File) -> Result<Self> {
        Self::read(file, &|_| true, &["version", "appVersion", "description", "keywords"])
    }

    fn read(file: &File, is_wanted: &dyn Fn(&str) -> bool, fields: &[&str]) -> Result<Self> {
        let wanted = |depth, key: &str| match depth {
            1 => matches!(key, "apiVersion" | "entries"),
            2 => is_wanted(key),
            _ => fields.contains(&key),
        };
        let mut root = yaml::read_entries(&file.path, &file.text()?, &mut Texts, &wanted)?.unwrap_or_default();
        ensure!(root.get("apiVersion").is_some(), "{} is not a repository's index: it has no apiVersion", file.path);
        let mut charts = BTreeMap::new();
        for (name, entries) in root["entries"].as_object_mut().into_iter().flatten() {
            // Real indexes hold a few broken entries, which must not spoil the others.
            let read = |entry: &mut Value| {
                let entry: Entry = serde_json::from_value(entry.take()).ok()?;
                Some((Version::parse(&entry.version).ok()?, entry))
            };
            let mut versions: Vec<_> = entries.take().as_array_mut().into_iter().flatten().filter_map(read).collect();
            versions.sort_by(|a, b| b.0.cmp(&a.0));
            charts.insert(name.clone(), versions);
        }
        Ok(Self { origin: file.path.to_string(), charts })
    }

    /// The names of its charts, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.charts.keys().map(String::as_str)
    }

    /// The versions of a chart that match `wanted`, newest first.
    pub fn versions(&self, name: &str, wanted: &Wanted) -> impl Iterator<Item = &Entry> {
        let all = self.charts.get(name).into_iter().flatten();
        all.filter(|(version, _)| wanted.range.matches(version)).map(|(_, entry)| entry)
    }

    /// The version spelled exactly as `wanted`, or else the newest match that can be downloaded.
    pub(super) fn choose(&self, name: &str, wanted: &Wanted) -> Result<&Entry> {
        let newest = self.charts.get(name).and_then(|versions| versions.first());
        let (_, newest) = newest.with_context(|| format!("there is no chart {name:?} in {}", self.origin))?;
        let exact = self.versions(name, wanted).find(|entry| entry.version == wanted.text);
        exact.or_else(|| self.versions(name, wanted).min_by_key(|entry| entry.urls.is_empty())).with_context(|| {
            format!("no version of {name} in {} fits {:?}; the newest is {}", self.origin, wanted.text, newest.version)
        })
    }
}

/// Builds JSON in which every scalar is the text that was written, so that `1.10` stays a version.
struct Texts;

impl Builder for Texts {
    type Node = Value;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Value, String> {
        Ok(if scalar.resolve()? == Resolved::Null { Value::Null } else { scalar.text.into() })
    }

    fn key(&mut self, scalar: Scalar) -> Result<CompactString, String> {
        Ok(scalar.text.into())
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        Json.list(items)
    }

    fn map(&mut self, mut entries: Vec<(CompactString, Value)>) -> Value {
        entries.retain(|(_, value)| !value.is_null());
        Json.map(entries)
    }

    fn open(&mut self, node: Value) -> Opened<Value> {
        Json.open(node)
    }
}
