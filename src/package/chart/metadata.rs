//! `Chart.yaml`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Dependency, fields};
use crate::package::source::File;
use crate::package::values::{Map, Value};
use crate::syntax::semver;

/// What a package says about itself. Without a `Chart.yaml` it is empty.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// The chart's name.
    pub name: Option<String>,
    /// The chart's version, as it was spelled.
    pub version: Option<String>,
    /// The version of what it installs, as it was spelled.
    pub app_version: Option<String>,
    /// Whether it only offers named templates to other charts.
    pub is_library: bool,
    /// The charts that it lists, from `requirements.yaml` if there is one.
    pub dependencies: Vec<Dependency>,
    /// The whole file.
    pub fields: Map,
}

impl Metadata {
    /// Reads it from a chart's folder, whatever state the rest of the chart is in.
    pub(crate) fn of_folder(folder: &Path) -> Result<Self> {
        let requirements = Some(folder.join("requirements.yaml")).filter(|path| path.exists());
        let requirements = requirements.map(|path| File::read(&path)).transpose()?;
        Self::read(&File::read(&folder.join("Chart.yaml"))?, requirements.as_ref())
    }

    pub(crate) fn read(chart: &File, requirements: Option<&File>) -> Result<Self> {
        let mut fields = fields::read(chart)?;
        if let Some(listed) =
            requirements.map(fields::read).transpose()?.and_then(|mut file| file.swap_remove("dependencies"))
        {
            fields.insert("dependencies".into(), listed);
        }
        Self::check(fields).with_context(|| chart.path.to_string())
    }

    /// The file as Helm holds it.
    pub fn to_json(&self) -> serde_json::Value {
        let mut json = Value::from(fields::set_fields(&self.fields)).to_json();
        json["apiVersion"] = self.api_version().into();
        json
    }

    pub(super) fn api_version(&self) -> &str {
        self.fields.get("apiVersion").and_then(Value::spelling).filter(|version| !version.is_empty()).unwrap_or("v1")
    }

    pub(crate) fn check(fields: Map) -> Result<Self> {
        let name = text(&fields, "name")?.context("name is missing")?;
        ensure!(!name.contains(['/', '\\']) && !matches!(&*name, "." | ".."), "the name {name:?} is a path");
        let version = text(&fields, "version")?;
        if let Some(version) = &version {
            ensure!(semver::Version::parse(version).is_ok(), "version {version:?} is not like 1.2.3");
        }
        let kind = text(&fields, "type")?;
        ensure!(
            matches!(kind.as_deref(), None | Some("application" | "library")),
            "type must be application or library"
        );

        let dependencies = list(&fields, "dependencies")?.iter().map(Dependency::read).collect::<Result<Vec<_>>>()?;
        let mut names = HashSet::new();
        if let Some(twice) = dependencies.iter().find(|dependency| !names.insert(dependency.local_name())) {
            bail!("two dependencies have the name or alias {:?}", twice.local_name());
        }
        let app_version = text(&fields, "appVersion")?;
        Ok(Self {
            name: Some(name),
            version,
            app_version,
            is_library: kind.as_deref() == Some("library"),
            dependencies,
            fields,
        })
    }
}

/// A field that holds text, if it is set and not empty.
pub(super) fn text(fields: &Map, key: &str) -> Result<Option<String>> {
    match fields.get(key) {
        Some(Value::List(_) | Value::Map(_)) => bail!("{key} must be a string"),
        value => Ok(value.and_then(Value::spelling).filter(|text| !text.is_empty()).map(String::from)),
    }
}

pub(super) fn list<'a>(fields: &'a Map, key: &str) -> Result<&'a [Value]> {
    match fields.get(key) {
        None | Some(Value::Null) => Ok(&[]),
        Some(Value::List(items)) => Ok(items),
        Some(_) => bail!("{key} must be a list"),
    }
}
