//! Telling a release's name from its package, and Helm's other ways to name a release.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;

use super::inputs::Inputs;
use crate::object::manifest::ReleaseId;
use crate::package::chart::Package;
use crate::package::render::{Capabilities, Content, Context, Loaded};
use crate::package::source::File;

#[derive(Args)]
pub(super) struct Naming {
    /// The release's name, or the chart if nothing follows
    #[arg(value_name = "NAME")]
    first: String,
    /// The chart: a folder, a .tgz, REPOSITORY/NAME, oci:// or a URL
    chart: Option<String>,
    /// Name the release after the chart and the time
    #[arg(short, long, conflicts_with = "chart")]
    generate_name: bool,
    /// Name the release by a Go template
    #[arg(long, value_name = "TEMPLATE", conflicts_with = "chart")]
    name_template: Option<String>,
}

impl Naming {
    pub fn chart(&self) -> &Path {
        Path::new(self.chart.as_ref().unwrap_or(&self.first))
    }

    /// The name that was given or asked for, if any.
    pub fn name(&self) -> Result<Option<String>> {
        match &self.name_template {
            _ if self.chart.is_some() => Ok(Some(self.first.clone())),
            Some(template) => evaluate(template).map(Some),
            None => Ok(None),
        }
    }

    /// The name for a release that is installed.
    pub fn required_name(&self, package: &Package) -> Result<String> {
        let name = self.name()?;
        ensure!(name.is_some() || self.generate_name, "give a name before the chart, or pass --generate-name");
        let stem = package.metadata.name.as_deref().unwrap_or("chart");
        Ok(name.unwrap_or_else(|| format!("{stem}-{}", jiff::Timestamp::now().as_second())))
    }
}

/// Loads the package of `NAME [PACKAGE]`, unless NAME looks meant as the package.
pub(super) fn load(inputs: &Inputs, name: &str, package: Option<&Path>) -> Result<Loaded> {
    let is_path = name.contains('/') || matches!(name, "." | ".." | "-");
    ensure!(!is_path, "the release's name comes first\nhelp: give NAME before {name}");
    let loaded = inputs.load(package.unwrap_or(Path::new(".")))?;
    // Taken as a name, it would stand for every manifest under the current folder.
    ensure!(
        package.is_some() || !loaded.package.is_plain || !Path::new(name).exists(),
        "{name} is a path here, but stands where the release's name belongs\n\
         help: give NAME before {name}, or add . after it to use every manifest under this folder"
    );
    Ok(loaded)
}

/// Runs a Go template that a flag gave.
pub(super) fn evaluate(template: &str) -> Result<String> {
    let package = Package { templates: vec![File::new("templates/argument", template.into())], ..Package::default() };
    let loaded = Loaded::new(package, crate::package::values::Given::default());
    let owner = ReleaseId::new("release-name", "default")?;
    let mut rendering = loaded.render(&Context::offline(&owner, Capabilities::offline(None, &[])?))?;
    Ok(if let Some(Content::Text(name)) = rendering.pieces.pop().map(|piece| piece.content) {
        name
    } else {
        String::new()
    })
}
