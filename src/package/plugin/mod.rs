//! Helm's plugins: finds those that are installed, and gives the programs that they run.

mod command;
pub mod git;
mod install;
mod manifest;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
pub use command::Program;
pub use install::Source;
use manifest::Manifest;

use crate::package::source::File;
use crate::words::with_lines;

const MANIFEST: &str = "plugin.yaml";

/// The variables that a plugin gets, on top of those of this process.
pub type Environment = BTreeMap<&'static str, OsString>;

/// Where plugins are installed. Nothing is read until one is needed.
#[derive(Clone)]
pub struct Plugins {
    folders: Vec<PathBuf>,
    environment: Arc<dyn Fn() -> Result<Environment> + Send + Sync>,
}

/// One installed plugin.
pub struct Plugin {
    /// Its folder, which may be a link.
    pub folder: PathBuf,
    /// What its `plugin.yaml` says.
    pub manifest: Manifest,
}

impl Plugins {
    /// Earlier folders win, and the first takes new plugins.
    pub fn new(folders: Vec<PathBuf>, environment: impl Fn() -> Result<Environment> + Send + Sync + 'static) -> Self {
        Self { folders, environment: Arc::new(environment) }
    }

    /// The plugins, and why others cannot be loaded.
    pub fn installed(&self) -> (Vec<Plugin>, Vec<String>) {
        let (mut plugins, mut broken) = (Vec::new(), Vec::new());
        for parent in &self.folders {
            let mut folders = Vec::from_iter(fs::read_dir(parent).into_iter().flatten().flatten().map(|it| it.path()));
            folders.sort();
            for folder in folders.iter().filter(|folder| folder.join(MANIFEST).exists()) {
                match Plugin::load(folder) {
                    Ok(plugin) => plugins.push(plugin),
                    Err(error) => broken.push(format!("{error:#}")),
                }
            }
        }
        (plugins, broken)
    }

    /// The program of the plugin that adds the command `name`, with the user's arguments unless it takes none.
    pub fn command(&self, name: &str, arguments: Vec<OsString>) -> Result<Option<Program>> {
        let Some(plugin) = self.find(|it| it.name == name && it.is_command)? else { return Ok(None) };
        let mut program = plugin.program(&plugin.manifest.commands, true, self)?;
        program.arguments.extend(arguments.into_iter().filter(|_| !plugin.manifest.ignores_flags));
        Ok(Some(program))
    }

    /// The program of the post-renderer `name`.
    pub fn post_renderer(&self, name: &str) -> Result<Option<Program>> {
        let plugin = self.find(|it| it.name == name && it.kind == manifest::POST_RENDERER)?;
        plugin.map(|plugin| plugin.program(&plugin.manifest.commands, true, self)).transpose()
    }

    /// The program that downloads addresses which start with `scheme`.
    pub fn downloader(&self, scheme: &str) -> Result<Option<Program>> {
        let serves = |protocols: &[String]| protocols.iter().any(|protocol| protocol.eq_ignore_ascii_case(scheme));
        let Some(plugin) = self.find(|it| serves(&it.protocols))? else { return Ok(None) };
        let own = plugin.manifest.downloaders.iter().find(|downloader| serves(&downloader.protocols));
        let commands = own.map_or(&plugin.manifest.commands, |downloader| &downloader.platform_command);
        let program = plugin.program(commands, false, self)?;
        Ok(Some(Program { path: plugin.folder.join(program.path), ..program }))
    }

    /// A message that a plugin is missing, with those that could not be loaded, since it may be one of them.
    pub fn missing(&self, message: String) -> String {
        with_lines(message, self.installed().1)
    }

    fn find(&self, is_wanted: impl Fn(&Manifest) -> bool) -> Result<Option<Plugin>> {
        let mut found = self.installed().0.into_iter().filter(|plugin| is_wanted(&plugin.manifest));
        let Some(first) = found.next() else { return Ok(None) };
        let is_twin =
            |it: &Plugin| it.manifest.name == first.manifest.name && it.folder.parent() == first.folder.parent();
        if let Some(twin) = found.find(is_twin) {
            let (name, one, other) = (&first.manifest.name, first.folder.display(), twin.folder.display());
            bail!("two plugins are named {name:?}: remove {one} or {other}");
        }
        Ok(Some(first))
    }
}

impl Default for Plugins {
    fn default() -> Self {
        Self::new(Vec::new(), || Ok(Environment::new()))
    }
}

impl fmt::Debug for Plugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folders.fmt(f)
    }
}

impl Plugin {
    fn load(folder: &Path) -> Result<Self> {
        let file = File::read(&folder.join(MANIFEST))?;
        let manifest = Manifest::read(&file).with_context(|| format!("cannot load {}", file.path))?;
        Ok(Self { folder: std::path::absolute(folder)?, manifest })
    }

    fn check_runtime(&self) -> Result<()> {
        let Manifest { name, is_wasm, .. } = &self.manifest;
        ensure!(!is_wasm, "plugin {name:?} is a Wasm module, and only plugins with `runtime: subprocess` can run");
        Ok(())
    }

    fn program(&self, commands: &[command::Command], expands_arguments: bool, plugins: &Plugins) -> Result<Program> {
        self.check_runtime()?;
        let name = &self.manifest.name;
        let mut environment = (plugins.environment)()?;
        environment.extend([("HELM_PLUGIN_NAME", name.into()), ("HELM_PLUGIN_DIR", self.folder.clone().into())]);
        let command = command::choose(commands);
        let command = command.with_context(|| format!("plugin {name:?} has no command for this platform"))?;
        Ok(command.program(format!("plugin {name:?}"), environment, expands_arguments))
    }
}
