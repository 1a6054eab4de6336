//! `waybill plugin`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand};

use super::fetching::{Paths, Reaching};
use super::{environment, output};
use crate::package::plugin::{self, Plugins, Source};
use crate::package::remote;
use crate::package::source::File;

#[derive(Args)]
pub(super) struct Plugin {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Subcommand)]
enum Verb {
    /// Install a plugin, and run its install hook
    #[command(alias = "add")]
    Install(Box<Install>),
    /// List the plugins
    #[command(alias = "ls")]
    List {
        /// Only those of this type: cli/v1, getter/v1 or postrenderer/v1
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
    },
    /// Pull the newest commit of plugins that came from git
    #[command(alias = "up")]
    Update {
        /// The plugins
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Remove plugins
    #[command(aliases = ["rm", "remove"])]
    Uninstall {
        /// The plugins
        #[arg(required = true)]
        names: Vec<String>,
    },
}

#[derive(Args)]
struct Install {
    /// A folder, a .tgz, the URL of one, or a git repository
    source: String,
    /// A tag, a branch or a commit, or a range such as ^2.1
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// waybill checks no plugin's signature, so all but a folder need --verify=false
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    verify: Option<bool>,
    // It makes no difference with --verify=false.
    #[arg(long, hide = true)]
    keyring: Option<PathBuf>,
    #[command(flatten)]
    reaching: Reaching,
}

impl Plugin {
    pub fn run(&self) -> Result<()> {
        let plugins = environment::plugins(&self.paths);
        match &self.verb {
            Verb::Install(install) => install.run(&plugins),
            Verb::List { kind } => list(&plugins, kind.as_deref().unwrap_or_default()),
            Verb::Update { names } => each(names, "Updated", |name| plugins.update(name)),
            Verb::Uninstall { names } => each(names, "Uninstalled", |name| plugins.uninstall(name)),
        }
    }
}

impl Install {
    fn run(&self, plugins: &Plugins) -> Result<()> {
        let (address, path) = (self.source.as_str(), Path::new(&self.source));
        let is_remote = !path.exists() && address.contains(':');
        ensure!(path.exists() || is_remote, "cannot read {address}: there is no such file or folder");
        ensure!(
            !address.starts_with("oci://"),
            "waybill installs no plugins from a registry\nhelp: install it with Helm, whose plugins waybill finds"
        );
        // Helm checks by default, and a script may count on that.
        ensure!(
            !self.verify.unwrap_or(!path.is_dir()),
            "waybill cannot check the signature of a plugin\n\
             help: pass --verify=false to install it unchecked, or install it with Helm, whose plugins waybill finds"
        );
        let shown = remote::redact(address);
        let source = match is_remote {
            false if path.is_dir() => Source::Folder(path),
            false => Source::Archive(File::read(path)?),
            true if remote::is_url(address) && [".tgz", ".tar.gz"].iter().any(|end| shown.ends_with(end)) => {
                Source::Archive(remote::block_on(remote::download(address, self.reaching.access(), plugins))?)
            }
            true => Source::Git(address),
        };
        let name = plugins.install(&source, self.version.as_deref().filter(|version| !version.is_empty()));
        let name = name.with_context(|| format!("cannot install {shown}"))?;
        if super::command().find_subcommand(&name).is_some() {
            output::warn_of(&[format!("`waybill {name}` is built in, and does not run this plugin")]);
        }
        output::print(&format!("Installed plugin: {name}\n"))
    }
}

fn list(plugins: &Plugins, kind: &str) -> Result<()> {
    let (installed, broken) = plugins.installed();
    output::warn_of(&broken);
    let row = |plugin::Plugin { manifest: it, .. }| {
        let source = if it.source_url.is_empty() { "unknown".into() } else { it.source_url };
        [it.name, it.version, it.kind, it.api_version.into(), "unknown".into(), source]
    };
    let rows = installed.into_iter().filter(|plugin| kind.is_empty() || plugin.manifest.kind == kind).map(row);
    let heading = ["NAME", "VERSION", "TYPE", "APIVERSION", "PROVENANCE", "SOURCE"];
    output::Format::Text.print(&(), || output::table(heading, rows))
}

/// One that fails does not stop the others.
fn each(names: &[String], done: &str, work: impl Fn(&str) -> Result<()>) -> Result<()> {
    let one = |name: &String| work(name).and_then(|()| output::print(&format!("{done} plugin: {name}\n"))).err();
    let mut errors = Vec::from_iter(names.iter().filter_map(one));
    let last = errors.pop();
    errors.iter().for_each(output::error);
    last.map_or(Ok(()), Err)
}
