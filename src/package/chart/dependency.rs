//! An entry under `dependencies`.

use anyhow::{Context, Result, bail, ensure};

use super::Metadata;
use super::fields::set_fields;
use super::metadata::{list, text};
use crate::package::values::{Map, Value};
use crate::syntax::semver::{Constraint, Version};

/// How many keys may lead to the place of imported values.
const MAX_IMPORT_DEPTH: usize = 64;

/// A chart that another lists.
#[derive(Clone, Debug)]
pub struct Dependency {
    /// The chart's own name.
    pub name: String,
    /// The range of acceptable versions.
    pub version: String,
    /// Where it is fetched from.
    pub repository: String,
    alias: Option<String>,
    condition: String,
    tags: Vec<String>,
    /// The `import-values`: each a path in the dependency's values and a path in the parent's. An empty path is the
    /// root.
    pub(super) imports: Vec<(String, String)>,
    /// The whole entry.
    pub(super) fields: Map,
}

impl Dependency {
    pub(super) fn read(entry: &Value) -> Result<Self> {
        let Value::Map(fields) = entry else { bail!("each dependency must be a map with a name") };
        let name = text(fields, "name")?.context("a dependency has no name")?;
        let alias = text(fields, "alias")?;
        let is_plain = |alias: &str| alias.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            alias.as_deref().is_none_or(is_plain),
            "the alias of {name:?} may hold only letters, digits, '-' and '_'"
        );
        let import = |entry: &Value| match entry {
            Value::String(export) => Some((format!("exports.{export}"), String::new())),
            _ => Some((
                entry.get("child")?.spelling()?.into(),
                entry.get("parent")?.spelling()?.trim_matches('.').into(),
            )),
        };
        let imports: Vec<(String, String)> = list(fields, "import-values")?.iter().filter_map(import).collect();
        ensure!(
            imports.iter().all(|(_, parent)| parent.split('.').count() <= MAX_IMPORT_DEPTH),
            "{name:?} imports values to a place over {MAX_IMPORT_DEPTH} levels deep"
        );
        Ok(Self {
            name,
            version: text(fields, "version")?.unwrap_or_default(),
            repository: text(fields, "repository")?.unwrap_or_default(),
            alias,
            condition: text(fields, "condition")?.unwrap_or_default(),
            tags: list(fields, "tags")?.iter().filter_map(Value::spelling).map(String::from).collect(),
            imports,
            fields: (**fields).clone(),
        })
    }

    /// The key of its values in its parent's.
    pub fn local_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }

    /// Whether a chart has this name and a fitting version.
    pub fn is_met_by(&self, chart: &Metadata) -> bool {
        let fits = |version: &str| Some(Constraint::parse(&self.version).ok()?.matches(&Version::parse(version).ok()?));
        chart.name.as_ref() == Some(&self.name) && chart.version.as_deref().and_then(fits) == Some(true)
    }

    /// The whole entry, as Helm holds it.
    pub(crate) fn as_helm_reads(&self) -> Map {
        set_fields(&self.fields)
    }

    pub(super) fn has_condition(&self) -> bool {
        !self.condition.is_empty()
    }

    /// The first condition that names a boolean in its parent's `values` decides. Otherwise one true tag is enough.
    pub(super) fn is_enabled(&self, values: Option<&Value>, tags: Option<&Value>) -> bool {
        let switch = |value: Option<&Value>| if let Some(Value::Bool(on, _)) = value { Some(*on) } else { None };
        let by_condition = self.condition.trim().split(',').find_map(|path| switch(values?.at(path)));
        let by_tags = self.tags.iter().filter_map(|tag| switch(tags?.get(tag))).reduce(|a, b| a || b);
        by_condition.or(by_tags).unwrap_or(true)
    }
}
