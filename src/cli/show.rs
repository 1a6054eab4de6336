//! `waybill show`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::fetching::Fetching;
use super::output;
use crate::package::chart::Package;
use crate::package::remote::Archive;
use crate::package::source::File;
use crate::package::values::Value;
use crate::syntax::{jsonpath, yaml};

#[derive(Args)]
pub(super) struct Show {
    /// What to print
    part: Part,
    /// A folder, a .tgz, REPOSITORY/NAME, an oci:// reference or a URL
    chart: PathBuf,
    /// Print only what this picks from the values, as in {.image.tag}
    #[arg(long, value_name = "TEMPLATE")]
    jsonpath: Option<String>,
    #[command(flatten)]
    fetching: Fetching,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Chart,
    Values,
    Readme,
    Crds,
    All,
}

const VALUES: [&str; 2] = ["values.yaml", "values/default.yaml"];

impl Show {
    pub fn run(&self) -> Result<()> {
        let (package, values) = self.load()?;
        output::warn_of(&package.warnings);
        if let Some(template) = self.jsonpath.as_deref().filter(|template| !template.is_empty()) {
            ensure!(self.part == Part::Values, "only `show values` takes --jsonpath");
            return pick(template, package);
        }
        let is_wanted = |part| self.part == part || self.part == Part::All;
        let mut text = String::new();
        if is_wanted(Part::Chart) {
            yaml::write(&mut text, &package.metadata.to_json(), yaml::Options::HELM);
            text.push('\n');
        }
        let is_readme = |file: &&File| matches!(&*file.path.to_lowercase(), "readme.md" | "readme.txt" | "readme");
        for (part, file) in [(Part::Values, values.as_ref()), (Part::Readme, package.files.iter().find(is_readme))] {
            if let Some(file) = file.filter(|_| is_wanted(part)) {
                text += &format!("{}{}\n", if self.part == Part::All { "---\n" } else { "" }, file.text()?);
            }
        }
        if is_wanted(Part::Crds) {
            add_crds(&package, &mut text)?;
        }
        output::print(&text)
    }

    /// The package, and its values file with the comments.
    fn load(&self) -> Result<(Package, Option<File>)> {
        let archive = match self.fetching.fetch_unless_local(&self.chart)? {
            Some(archive) => archive,
            None if self.chart.is_dir() => {
                let values = VALUES.iter().map(|name| self.chart.join(name)).find(|path| path.is_file());
                return Ok((Package::load(&self.chart)?, values.map(|path| File::read(&path)).transpose()?));
            }
            None => Archive::open(File::read(&self.chart)?)?,
        };
        let values = VALUES.iter().find_map(|name| archive.files.iter().find(|file| &*file.path == *name)).cloned();
        Ok((Package::from_files(archive.files)?, values))
    }
}

/// As with Helm, a path that leads nowhere prints nothing and is no failure.
fn pick(template: &str, package: Package) -> Result<()> {
    let mut values = Value::from(package.defaults).to_json();
    values.sort_all_objects();
    let picked = jsonpath::Template::parse(template).context("invalid --jsonpath")?.fill(&values);
    if picked.is_none() {
        output::warn_of(&[format!("the values have nothing at {template}")]);
    }
    output::print(&picked.unwrap_or_default())
}

fn add_crds(package: &Package, text: &mut String) -> Result<()> {
    for file in &package.manifests {
        let crd = file.text()?;
        *text += &format!("{}{crd}\n", if crd.starts_with("---") { "" } else { "---\n" });
    }
    package.subcharts.iter().try_for_each(|subchart| add_crds(subchart, text))
}
