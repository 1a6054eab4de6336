//! The arguments of every command that renders a package.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::fetching::Fetching;
use super::{environment, output};
use crate::package::chart::Package;
use crate::package::plugin::Program;
use crate::package::remote::{self, Access};
use crate::package::render::{Loaded, PostRenderer, TemplateCache};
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
pub(super) struct Values {
    /// A YAML or SOPS file of values, its URL, or - for standard input; later files win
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
}

impl Values {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            files: self.files.clone(),
            set_json: self.set_json.clone(),
            set: self.set.clone(),
            set_string: self.set_string.clone(),
            set_file: self.set_file.clone(),
            set_literal: self.set_literal.clone(),
            patches: Vec::new(),
        }
    }
}

#[derive(Args)]
pub(super) struct Inputs {
    #[command(flatten)]
    values: Values,
    /// A file with kustomize's patches and images, or with strategic merge patches
    #[arg(long = "patch", value_name = "FILE", help_heading = "Values")]
    patches: Vec<PathBuf>,
    /// Do not check the values against values.schema.json
    #[arg(long, help_heading = "Values")]
    skip_schema_validation: bool,
    /// Fail on a value that nothing reads and that looks misspelled
    #[arg(long, help_heading = "Values")]
    strict: bool,
    /// Pass the objects through this plugin or program
    #[arg(long, value_name = "NAME", help_heading = "Values")]
    post_renderer: Vec<String>,
    /// One argument for the post-renderer; repeat it for more
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, help_heading = "Values")]
    post_renderer_args: Vec<String>,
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
        let overrides = Overrides { patches: self.patches.clone(), ..self.values.overrides() };
        let cache = TemplateCache::default();
        let package = self.package(path, &cache)?;
        output::warn_of(&package.warnings);
        ensure!(
            !package.is_plain || !overrides.has_values(),
            "{} is plain manifests, which take no values\n\
             help: only a folder with templates/ or Chart.yaml can use -f and --set",
            path.display()
        );
        let given = overrides.load_with(source::is_stdin(path), |path| self.read_or_download(path))?;
        let (validate, post_renderer) = (!self.skip_schema_validation, self.post_renderer()?);
        Ok(Loaded { validate, strict: self.strict, cache, post_renderer, ..Loaded::new(package, given) })
    }

    fn post_renderer(&self) -> Result<Option<PostRenderer>> {
        let mut names = self.post_renderer.iter().filter(|name| !name.is_empty());
        let Some(name) = names.next() else { return Ok(None) };
        ensure!(names.next().is_none(), "--post-renderer is given twice\nhelp: name one script that runs both");
        let plugin = environment::plugins(&self.fetching.paths).post_renderer(name)?;
        let mut program = plugin.unwrap_or_else(|| Program::new(name, [""; 0]));
        program.arguments.extend(self.post_renderer_args.iter().map(Into::into));
        Ok(Some(PostRenderer(program)))
    }

    fn read_or_download(&self, path: &Path) -> Result<File> {
        let Some(address) = path.to_str().filter(|text| remote::scheme(text).is_some()) else {
            return File::read(path);
        };
        remote::block_on(remote::download(address, Access::default(), &environment::plugins(&self.fetching.paths)))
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
