//! The arguments of every command that renders a package.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::fetching::Fetching;
use super::output;
use crate::package::chart::Package;
use crate::package::remote;
use crate::package::render::Loaded;
use crate::package::render::TemplateCache;
use crate::package::source::{self, File};
use crate::package::values::Overrides;

#[derive(Args)]
pub(super) struct Subject {
    /// The release's name
    pub name: String,
    /// A chart (a folder, a .tgz, REPOSITORY/NAME, oci:// or a URL), or plain manifests (a file, a folder or -)
    /// [default: .]
    pub package: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Inputs {
    /// A YAML file of values, its URL, or - for standard input; later files win
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',', help_heading = "Values")]
    files: Vec<PathBuf>,
    /// Set values, as in a.b=1,c[0]=x,d={y,z}; null deletes a default
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set_string: Vec<String>,
    /// Set values from JSON, or merge a whole JSON object
    #[arg(long, value_name = "KEY=JSON", help_heading = "Values")]
    set_json: Vec<String>,
    /// Set values to the text of files
    #[arg(long, value_name = "KEY=FILE", help_heading = "Values")]
    set_file: Vec<String>,
    /// Set one string, in which commas and backslashes mean nothing
    #[arg(long, value_name = "KEY=TEXT", help_heading = "Values")]
    set_literal: Vec<String>,
    /// Do not check the values against values.schema.json
    #[arg(long, help_heading = "Values")]
    skip_schema_validation: bool,
    /// Fail on a value that nothing reads and that looks misspelled
    #[arg(long, help_heading = "Values")]
    strict: bool,
    /// Download the chart's dependencies first, if any is missing
    #[arg(long, help_heading = "Fetching")]
    dependency_update: bool,
    /// The same, at the versions in Chart.lock
    #[arg(long, conflicts_with = "dependency_update", help_heading = "Fetching")]
    dependency_build: bool,
    #[command(flatten)]
    fetching: Fetching,
}

impl Inputs {
    /// Reads the package and the values.
    pub(super) fn load(&self, path: &Path) -> Result<Loaded> {
        let overrides = Overrides {
            files: self.files.clone(),
            set_json: self.set_json.clone(),
            set: self.set.clone(),
            set_string: self.set_string.clone(),
            set_file: self.set_file.clone(),
            set_literal: self.set_literal.clone(),
        };
        let cache = TemplateCache::default();
        let package = self.package(path, &cache)?;
        output::warn_of(&package.warnings);
        ensure!(
            !package.is_plain || overrides.is_empty(),
            "{} is plain manifests, which take no values\n\
             help: only a folder with templates/ or Chart.yaml can use -f and --set",
            path.display()
        );
        let given = overrides.load_with(source::is_stdin(path), read_or_download)?;
        Ok(Loaded { package, given, validate: !self.skip_schema_validation, strict: self.strict, cache })
    }

    fn package(&self, path: &Path, cache: &TemplateCache) -> Result<Package> {
        if let Some(archive) = self.fetching.fetch_unless_local(path)? {
            cache.prepare(&archive.files);
            return Package::from_files(archive.files);
        }
        let package = Package::load_with(path, |files| cache.prepare(files))?;
        let is_present = |name: &str| package.subcharts.iter().any(|chart| chart.name() == name);
        let may_download = self.dependency_update || self.dependency_build;
        if !may_download || package.metadata.dependencies.iter().all(|wanted| is_present(&wanted.name)) {
            return Ok(package);
        }
        let (access, settings) = (&self.fetching.reaching.access(), &self.fetching.paths.settings()?);
        super::dependency::vendor(&remote::Vendoring {
            folder: path,
            is_locked: self.dependency_build,
            refresh: true,
            access,
            keyring: None,
            settings,
        })?;
        Package::load(path)
    }
}

fn read_or_download(path: &Path) -> Result<File> {
    match path.to_str().filter(|text| remote::is_url(text)) {
        Some(url) => remote::block_on(remote::download(url)),
        None => File::read(path),
    }
}
