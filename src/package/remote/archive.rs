//! A chart's archive, known to hold a chart.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use super::http::Server;
use super::origin::Origin;
use super::redact;
use crate::package::chart::Metadata;
use crate::package::source::{self, File, ReadLimit};

/// A `.tgz` and what is in it.
pub struct Archive {
    /// The `.tgz`, named by where it came from.
    pub packed: File,
    /// Its files, without the folder that holds them all.
    pub files: Vec<File>,
    /// What its `Chart.yaml` says.
    pub metadata: Metadata,
    pub(super) origin: Option<Origin>,
}

impl Archive {
    pub(super) fn new(address: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::open(File::new(&redact(address), bytes))
    }

    /// An archive that `server` has at `url`.
    pub(super) fn served(server: Arc<Server>, url: Url, bytes: Vec<u8>) -> Result<Self> {
        let archive = Self::new(url.as_str(), bytes)?;
        Ok(Self { origin: Some(Origin::Server(server, url)), ..archive })
    }

    /// Unpacks it in memory.
    pub fn open(packed: File) -> Result<Self> {
        ensure!(source::is_archive(&packed)?, "{} is not a chart archive", packed.path);
        let files = source::unpack(&packed, &ReadLimit::default())?;
        let find = |path: &str| files.iter().find(|file| &*file.path == path);
        let chart = find("Chart.yaml").with_context(|| format!("{} has no Chart.yaml", packed.path))?;
        let metadata = Metadata::read(chart, find("requirements.yaml")).with_context(|| packed.path.to_string())?;
        Ok(Self { packed, files, metadata, origin: None })
    }

    /// The chart's name, which is never a path.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The chart's version, or nothing.
    pub fn version(&self) -> &str {
        self.metadata.version.as_deref().unwrap_or_default()
    }

    /// `NAME-VERSION.tgz`.
    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.name(), self.version())
    }

    /// Writes its files to a new folder in `parent`, named after the chart, which appears whole or not at all.
    pub fn expand(&self, parent: &Path) -> Result<()> {
        let target = parent.join(self.name());
        ensure!(target.symlink_metadata().is_err(), "{} already exists", target.display());
        let write = || -> Result<()> {
            fs::create_dir_all(parent)?;
            let staging = tempfile::tempdir_in(parent)?;
            let folder = staging.path().join("chart");
            for file in &self.files {
                let path = folder.join(&*file.path);
                fs::create_dir_all(path.parent().unwrap_or(&folder))?;
                fs::write(path, file.bytes()?)?;
            }
            Ok(fs::rename(folder, &target)?)
        };
        write().with_context(|| format!("cannot write {}", target.display()))
    }
}

/// The archives that lie directly in a folder, in order. A missing folder has none.
pub(super) fn archives_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = children(folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "tgz") && path.is_file());
    Ok(paths)
}

pub(super) fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = list().with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}
