//! The files of one repository. No path leaves it, by `..` or by a link.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::package::source::File;

const MAX_ENTRIES: usize = 200_000;

/// A repository's folder, without links in its path.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

impl Root {
    pub fn new(folder: &Path) -> Result<Self> {
        folder.canonicalize().map(Self).with_context(|| format!("cannot read {}", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Joins `path` to a folder of the repository. A leading `/` stands for the root.
    pub fn join(&self, from: &Path, path: &str) -> PathBuf {
        if path.starts_with('/') { self.0.join(path.trim_start_matches('/')) } else { from.join(path) }
    }

    /// The real path of something that exists in the repository.
    pub fn real(&self, path: &Path) -> Result<PathBuf> {
        let real = path.canonicalize().with_context(|| format!("cannot read {}", self.name(path)))?;
        ensure!(real.starts_with(&self.0), "{} lies outside the repository", self.name(path));
        Ok(real)
    }

    /// The same for a path from the root.
    pub fn find(&self, path: &str) -> Result<PathBuf> {
        self.real(&self.join(&self.0, path))
    }

    pub fn read(&self, path: &Path) -> Result<File> {
        let real = self.real(path)?;
        // Opening a named pipe would wait forever.
        ensure!(real.is_file(), "{} is not a file", self.name(path));
        Ok(File::read(&real)?.renamed(&self.name(&real)))
    }

    /// A path as the repository's users know it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.0).unwrap_or(path).to_string_lossy().replace('\\', "/")
    }

    /// The paths under a folder, in order, each with whether it is a folder. Only the folders that `enters` are read.
    pub fn list(&self, folder: &Path, enters: &dyn Fn(&str) -> bool) -> Result<Vec<(String, bool)>> {
        let (mut found, mut pending) = (Vec::new(), vec![String::new()]);
        while let Some(prefix) = pending.pop() {
            for entry in
                fs::read_dir(folder.join(&prefix)).with_context(|| format!("cannot read {}", self.name(folder)))?
            {
                let entry = entry?;
                let (path, is_folder) =
                    (prefix.clone() + &entry.file_name().to_string_lossy(), entry.file_type()?.is_dir());
                if entry.file_name() != ".git" {
                    pending.extend((is_folder && enters(&path)).then(|| format!("{path}/")));
                    found.push((path, is_folder));
                }
                ensure!(found.len() <= MAX_ENTRIES, "{} is over the limit of {MAX_ENTRIES} files", folder.display());
            }
        }
        found.sort();
        Ok(found)
    }
}

/// A pattern for paths. Unless `crosses_folders`, only `**` matches a slash.
pub fn glob(pattern: &str, crosses_folders: bool) -> Result<globset::GlobMatcher> {
    Ok(globset::GlobBuilder::new(pattern).literal_separator(!crosses_folders).build()?.compile_matcher())
}

/// The folders that a pattern starts with, and the rest, which is empty if it has no wildcard.
pub fn split_at_wildcard(pattern: &str) -> (&str, &str) {
    let Some(wildcard) = pattern.find(['*', '?', '[', '{']) else { return (pattern, "") };
    pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1))
}
