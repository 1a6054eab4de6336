//! A package: its metadata, defaults, templates, subcharts and other files.

mod dependency;
mod fields;
mod ignore;
mod load;
mod metadata;
mod pack;
mod resolve;

use anyhow::{Result, ensure};
pub use dependency::Dependency;
pub use metadata::Metadata;
pub use pack::{Versions, pack_dependency};
pub use resolve::Chart;

use crate::advice::Advice;
use crate::package::source::File;
use crate::package::values::Map;

/// Everything that a render reads, apart from the user's values.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// What `Chart.yaml` says, if there is one.
    pub metadata: Metadata,
    /// From `values.yaml`, or else `values/default.yaml`.
    pub defaults: Map,
    /// `values.schema.json`.
    pub schema: Option<File>,
    /// All that is under `templates/`, with that prefix, sorted by path.
    pub templates: Vec<File>,
    /// Manifests that are taken verbatim: those under `crds/`, or all of a plain package.
    pub manifests: Vec<File>,
    /// The other files, which templates may read, sorted by path.
    pub files: Vec<File>,
    /// The charts under `charts/`, enabled or not.
    pub subcharts: Vec<Package>,
    /// Whether it is only manifests, and so takes no values.
    pub is_plain: bool,
    /// What the user should know about how it was read.
    pub warnings: Vec<String>,
}

impl Package {
    /// Fails unless every chart that it lists is under `charts/`.
    fn check_dependencies(&self) -> Result<()> {
        let listed = self.metadata.dependencies.iter().map(|wanted| wanted.name.as_str());
        let missing: Vec<_> = listed.filter(|name| !self.subcharts.iter().any(|chart| chart.name() == *name)).collect();
        // Argo CD looks for these words, and then fetches the dependencies.
        ensure!(
            missing.is_empty(),
            Advice::BuildDependencies
                .error(format!("found in Chart.yaml, but missing in charts/ directory: {}", missing.join(", ")))
        );
        Ok(())
    }

    /// The name in its `Chart.yaml`, or nothing.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The templates that yield objects. Names that start with `_` hold macros, and notes are for people.
    pub fn object_templates(&self) -> impl Iterator<Item = &File> {
        self.templates.iter().filter(|file| {
            let name = base_name(&file.path);
            !self.metadata.is_library && !name.starts_with('_') && name.trim_end_matches(".j2") != "NOTES.txt"
        })
    }

    /// One of its files outside `templates/` and `charts/`. `values.yaml` has only its values, and not its text.
    pub(crate) fn file(&self, path: &str) -> Option<File> {
        let defaults = || crate::package::values::Value::from(self.defaults.clone()).to_json().to_string();
        match path.trim_start_matches("./") {
            "values.yaml" => Some(File::new(path, defaults().into())),
            path => self.files.iter().find(|file| &*file.path == path).cloned(),
        }
    }

    /// Reads all its files now, and not when they are first needed.
    pub(crate) fn read_all(&self) -> Result<()> {
        self.templates.iter().chain(&self.files).chain(&self.schema).try_for_each(|file| file.bytes().map(drop))?;
        self.subcharts.iter().try_for_each(Self::read_all)
    }

    /// Leaves out what it and its subcharts have under `crds/`.
    pub fn skip_crds(&mut self) {
        self.manifests.retain(|_| self.is_plain);
        self.subcharts.iter_mut().for_each(Self::skip_crds);
    }
}

/// Whether a chart's file is a manifest under `crds/`.
pub fn is_crd_file(path: &str) -> bool {
    path.starts_with("crds/") && is_manifest(path)
}

fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn is_hidden(path: &str) -> bool {
    base_name(path).starts_with('.')
}

fn is_manifest(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
