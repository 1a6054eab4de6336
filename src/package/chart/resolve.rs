//! A package as one render sees it: with aliases applied, and without the subcharts that are switched off.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::fields::as_helm_reads;
use super::{Dependency, Package};
use crate::package::values::{self, Layer, Map, Value};
use crate::syntax::yaml::SizeLimit;

/// Aliases multiply from level to level, so a small package can stand for a huge release.
const MAX_CHARTS: usize = 5000;
const MAX_FILES: usize = 500_000;

/// One use of a package in a release.
#[derive(Debug)]
pub struct Chart<'p> {
    /// Its files.
    pub package: &'p Package,
    /// Its alias, or else its name. Empty for a package without `Chart.yaml`.
    pub name: &'p str,
    /// Such as `redis/charts/common`.
    pub path: String,
    /// The enabled subcharts.
    pub subcharts: Vec<Chart<'p>>,
    dependencies: Vec<&'p Dependency>,
    defaults: Cow<'p, Map>,
}

impl Layer for Chart<'_> {
    fn key(&self) -> &str {
        self.name
    }

    fn defaults(&self) -> &Map {
        &self.defaults
    }

    fn below(&self) -> &[Self] {
        &self.subcharts
    }
}

impl<'p> Chart<'p> {
    /// Settles which subcharts the user's values turn on, and returns the tree with all its values.
    pub fn resolve(package: &'p Package, given: &Map) -> Result<(Self, Value)> {
        let metadata = &package.metadata;
        ensure!(!metadata.is_library, "{} is a library chart, which only other charts can use", package.name());
        package.check_dependencies()?;
        ensure!(
            total(package, &|_| 1) <= MAX_CHARTS,
            "with its aliases, the package is over the limit of {MAX_CHARTS} charts"
        );
        ensure!(
            total(package, &|chart| chart.templates.len() + chart.files.len()) <= MAX_FILES,
            "with its aliases, the package is over the limit of {MAX_FILES} files"
        );
        { SizeLimit::VALUES }.take(total(package, &|chart| values::weight_of(&chart.metadata.fields)))?;
        let mut chart = Self::unresolved(package, package.name(), package.name().into());
        chart.apply_aliases();
        let switches = if has_switches(package, given) { values::resolve(&chart, given.clone())? } else { Value::Null };
        chart.drop_disabled(Some(&switches), switches.get("tags"));
        chart.import_values(&mut { SizeLimit::VALUES })?;
        let values = values::resolve(&chart, given.clone())?;
        Ok((chart, values))
    }

    /// The path of one of its files within the release.
    pub fn path_of(&self, file: &str) -> String {
        if self.path.is_empty() { file.into() } else { [&self.path, "/", file].concat() }
    }

    /// Itself and all its subcharts, parents first, each with its part of `values`.
    pub fn walk<'a>(&'a self, values: &'a Value) -> Vec<(&'a Self, &'a Value)> {
        let below = self.subcharts.iter().flat_map(|chart| chart.walk(values.get(chart.name).unwrap_or(&Value::Null)));
        [(self, values)].into_iter().chain(below).collect()
    }

    /// `Chart.yaml` as Go templates see it, with the file's own keys.
    pub fn metadata(&self) -> Map {
        let mut fields = self.package.metadata.fields.clone();
        fields.insert("name".into(), Value::String(self.name.into()));
        fields.insert("apiVersion".into(), Value::String(self.package.metadata.api_version().into()));
        let enabled = self.dependencies.iter().map(|dependency| {
            let mut entry = dependency.fields.clone();
            entry.insert("name".into(), Value::String(dependency.local_name().into()));
            entry.insert("enabled".into(), Value::Bool(true, "true".into()));
            let import = |(child, parent): &(String, String)| {
                serde_json::json!({"child": child, "parent": if parent.is_empty() { "." } else { parent }}).into()
            };
            entry.insert("import-values".into(), Value::List(dependency.imports.iter().map(import).collect()));
            entry.into()
        });
        fields.insert("dependencies".into(), Value::List(enabled.collect()));
        fields.iter_mut().for_each(|(key, value)| *value = as_helm_reads(key, value));
        fields
    }

    /// Every way in which the values break the schemas of the charts.
    pub fn validate(&self, values: &Value) -> Result<()> {
        let mut reports = Vec::new();
        for (chart, values) in self.walk(values) {
            let Some(schema) = &chart.package.schema else { continue };
            let path = chart.path_of(&schema.path);
            let violations = values::violations(values, &schema.text()?)
                .map_err(|error| error.context(format!("{path} is not a usable schema")))?;
            if !violations.is_empty() {
                reports.push(format!("the values do not match {path}\n  {}", violations.join("\n  ")));
            }
        }
        ensure!(reports.is_empty(), "{}", reports.join("\nerror: "));
        Ok(())
    }

    fn unresolved(package: &'p Package, name: &'p str, path: String) -> Self {
        let dependencies = package.metadata.dependencies.iter().collect();
        let defaults = Cow::Borrowed(&package.defaults);
        let mut chart = Self { package, name, path, subcharts: Vec::new(), dependencies, defaults };
        chart.subcharts = package.subcharts.iter().map(|subchart| chart.child(subchart, subchart.name())).collect();
        chart
    }

    fn child(&self, package: &'p Package, name: &'p str) -> Self {
        Self::unresolved(package, name, self.path_of(&format!("charts/{name}")))
    }

    /// Adds each subchart once for every dependency entry that it matches, or once under its own name if it matches
    /// none.
    fn apply_aliases(&mut self) {
        let available = &self.package.subcharts;
        let listed: Vec<_> = (self.dependencies.iter())
            .filter_map(|wanted| {
                let package = available.iter().find(|package| wanted.is_met_by(&package.metadata))?;
                Some(self.child(package, wanted.local_name()))
            })
            .collect();
        self.subcharts
            .retain(|chart| !self.dependencies.iter().any(|wanted| wanted.is_met_by(&chart.package.metadata)));
        self.subcharts.extend(listed);
    }

    fn drop_disabled(&mut self, values: Option<&Value>, tags: Option<&Value>) {
        // Helm looks no deeper than the first chart that lists no dependencies.
        if self.dependencies.is_empty() {
            return;
        }
        for disabled in self.dependencies.extract_if(.., |dependency| !dependency.is_enabled(values, tags)) {
            self.subcharts.retain(|chart| chart.name != disabled.local_name());
        }
        for chart in &mut self.subcharts {
            let mut own_tags = tags.cloned().unwrap_or_else(|| Map::default().into());
            values::fill_gaps(&mut own_tags, chart.defaults.get("tags").unwrap_or(&Value::Null));
            chart.apply_aliases();
            chart.drop_disabled(values.and_then(|values| values.get(chart.name)), Some(&own_tags));
        }
    }

    /// Merges the defaults of a chart's dependencies, and their `import-values`, into the chart's own defaults.
    fn import_values(&mut self, room: &mut SizeLimit) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(|chart| chart.import_values(room))?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let mut defaults = values::all_defaults(self)?;
        let imports =
            self.dependencies.iter().flat_map(|from| from.imports.iter().map(|import| (from.local_name(), import)));
        let imported: Vec<Value> = imports
            .filter_map(|(name, (child, parent))| {
                let table = defaults.get(name)?.at(child).filter(|found| matches!(found, Value::Map(_)))?;
                let keys = parent.rsplit('.').filter(|key| !key.is_empty());
                let wrap = |inner, key: &str| Map::from_iter([(key.into(), inner)]).into();
                Some(room.take(table.weight()).map(|()| keys.fold(table.clone(), wrap)))
            })
            .collect::<Result<_, _>>()?;
        imported.iter().for_each(|table| values::fill_gaps(&mut defaults, table));
        if let Value::Map(defaults) = defaults {
            self.defaults = Cow::Owned(*defaults);
        }
        Ok(())
    }
}

/// The sum of `size` over every use of a chart, switched on or not.
fn total(package: &Package, size: &dyn Fn(&Package) -> usize) -> usize {
    package.subcharts.iter().fold(size(package), |sum, subchart| {
        let uses = package.metadata.dependencies.iter().filter(|wanted| wanted.name == subchart.name()).count();
        sum.saturating_add(total(subchart, size).saturating_mul(uses.max(1)))
    })
}

/// Whether conditions or tags can disable a subchart. If not, the values need to be merged only once.
fn has_switches(package: &Package, given: &Map) -> bool {
    given.contains_key("tags")
        || package.defaults.contains_key("tags")
        || package.metadata.dependencies.iter().any(Dependency::has_condition)
        || package.subcharts.iter().any(|subchart| has_switches(subchart, given))
}
