//! Adds, updates and removes plugins, and runs their hooks.

use std::ffi::OsStr;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;

use super::{MANIFEST, Plugin, Plugins, Program, command, git};
use crate::package::source::{self, File};
use crate::syntax::semver::{Constraint, Version};

/// Where a new plugin comes from.
pub enum Source<'a> {
    /// It is linked, so that changes to it show at once.
    Folder(&'a Path),
    /// A gzipped tar archive.
    Archive(File),
    /// The address of a git repository.
    Git(&'a str),
}

impl Plugins {
    /// Installs a plugin whole or not at all, and returns its name.
    pub fn install(&self, source: &Source<'_>, version: Option<&str>) -> Result<String> {
        let parent = self.folders.first().context("there is no folder for plugins: set HOME or HELM_PLUGINS")?;
        let cannot_write = || format!("cannot write to {}", parent.display());
        let staging = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
        let staging = staging.with_context(cannot_write)?;
        // One level down, where no other run takes it for an installed plugin.
        let staged = staging.path().join("plugin");
        let (root, folder_name) = match source {
            Source::Folder(folder) => (std::path::absolute(folder)?, folder.file_name()),
            Source::Archive(archive) => (unpack(archive, &staged)?, None),
            Source::Git(address) => {
                git::clone(address, version, &staged)?;
                (staged, address.trim_end_matches('/').rsplit(':').next().and_then(|it| Path::new(it).file_name()))
            }
        };
        ensure!(root.join(MANIFEST).exists(), "this is no plugin: it has no {MANIFEST}");
        let plugin = Plugin::load(&root)?;
        plugin.check_runtime()?;
        let (name, found) = (plugin.manifest.name.clone(), &plugin.manifest.version);
        if let Some(range) = version.filter(|_| !matches!(source, Source::Git(_))) {
            let fits = || Some(Constraint::parse(range).ok()?.matches(&Version::parse(found).ok()?));
            ensure!(fits() == Some(true), "plugin {name:?} has version {found:?}, not {range}");
        }
        if let Ok(other) = self.named(&name) {
            bail!("plugin already exists: {name:?} is in {}", other.folder.display());
        }
        // Some plugins' scripts count on the folder's name that Helm chooses.
        let folder = std::path::absolute(parent.join(folder_name.unwrap_or(OsStr::new(&name))))?;
        ensure!(folder.symlink_metadata().is_err(), "{} already exists", folder.display());
        let placed = if let Source::Folder(_) = source { symlink(root, &folder) } else { fs::rename(root, &folder) };
        placed.with_context(cannot_write)?;
        let plugin = Plugin { folder, ..plugin };
        self.run_hook(&plugin, "install").inspect_err(|_| drop(fs::remove_dir_all(&plugin.folder)))?;
        Ok(name)
    }

    /// Pulls the newest commit of a plugin that came from git.
    pub fn update(&self, name: &str) -> Result<()> {
        let Plugin { folder, .. } = self.named(name)?;
        git::pull(&folder).with_context(|| format!("cannot update plugin {name:?}"))?;
        self.run_hook(&Plugin::load(&folder)?, "update")
    }

    /// Removes a plugin, even if its hook fails. A folder that it only links to stays.
    pub fn uninstall(&self, name: &str) -> Result<()> {
        let plugin = self.named(name)?;
        let hook = self.run_hook(&plugin, "delete");
        fs::remove_dir_all(&plugin.folder).with_context(|| format!("cannot remove {}", plugin.folder.display()))?;
        // Helm keeps the archive that it installed beside the folder.
        for suffix in ["tgz", "tgz.prov"] {
            let _ =
                fs::remove_file(plugin.folder.with_file_name(format!("{name}-{}.{suffix}", plugin.manifest.version)));
        }
        hook.with_context(|| format!("plugin {name:?} is removed, but did not clean up"))
    }

    fn named(&self, name: &str) -> Result<Plugin> {
        let found = self.installed().0.into_iter().find(|plugin| plugin.manifest.name == name);
        found.with_context(|| self.missing(format!("plugin {name:?} is not installed")))
    }

    fn run_hook(&self, plugin: &Plugin, event: &str) -> Result<()> {
        let commands = plugin.manifest.hooks.get(event).filter(|commands| command::choose(commands).is_some());
        let Some(commands) = commands else { return Ok(()) };
        let program = plugin.program(commands, plugin.manifest.expands_hook_arguments, self)?;
        Program { title: format!("the {event} hook of {}", program.title), ..program }.run()
    }
}

/// Returns the folder that has the manifest: the top, or one right under it.
fn unpack(archive: &File, folder: &Path) -> Result<PathBuf> {
    ensure!(source::is_archive(archive)?, "{} is not a gzipped archive", archive.path);
    // The library writes nothing outside the folder, through links neither.
    let unpacked = tar::Archive::new(MultiGzDecoder::new(archive.bytes()?)).unpack(folder);
    unpacked.with_context(|| format!("cannot unpack {}", archive.path))?;
    let entries = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    let mut roots = Vec::from_iter(entries.map(|entry| entry.path()).chain([folder.into()]));
    roots.sort();
    Ok(roots.into_iter().find(|root| root.join(MANIFEST).exists()).unwrap_or(folder.into()))
}
