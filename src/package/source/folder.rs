//! Lists the files under a folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{File, MAX_ENTRIES, ReadLimit};

/// What a folder holds.
#[derive(Default)]
pub struct Folder {
    /// Its files, sorted by name, depth first.
    pub files: Vec<File>,
    /// The links that lead out of it, with their targets.
    pub escapes: Vec<(String, PathBuf)>,
}

/// Lists the files under a folder. `wanted` gets each entry's path, and whether it is a folder.
pub fn read_folder(root: &Path, limit: &ReadLimit, wanted: &dyn Fn(&str, bool) -> bool) -> Result<Folder> {
    let mut walk = Walk { root, wanted, limit, found: Folder::default(), ancestors: Vec::new(), entries: 0 };
    walk.folder(root, "")?;
    Ok(walk.found)
}

struct Walk<'a> {
    root: &'a Path,
    wanted: &'a dyn Fn(&str, bool) -> bool,
    limit: &'a ReadLimit,
    found: Folder,
    /// The targets of the links that led here.
    ancestors: Vec<PathBuf>,
    entries: usize,
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder).with_context(|| unreadable(folder))? {
            let entry = entry.with_context(|| unreadable(folder))?;
            self.entries += 1;
            ensure!(self.entries <= MAX_ENTRIES, "{}: the package has over {MAX_ENTRIES} files", unreadable(folder));
            entries.push((entry.file_name(), entry.file_type().with_context(|| unreadable(&entry.path()))?));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));

        for (base, kind) in entries {
            let (path, name) = (folder.join(&base), [prefix, &base.to_string_lossy()].concat());
            let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
            if !(self.wanted)(&name, is_folder) {
                continue;
            }
            let depth = self.ancestors.len();
            if kind.is_symlink() {
                self.follow(&path, &name)?;
            }
            if is_folder {
                self.folder(&path, &format!("{name}/"))?;
            } else {
                // Opening a named pipe would wait forever.
                ensure!(kind.is_file() || path.is_file(), "{}: it is not a regular file", unreadable(&path));
                self.found.files.push(File::on_disk(&name, path, self.limit.clone()));
            }
            self.ancestors.truncate(depth);
        }
        Ok(())
    }

    fn follow(&mut self, link: &Path, name: &str) -> Result<()> {
        let target = link.canonicalize().with_context(|| unreadable(link))?;
        ensure!(!self.ancestors.contains(&target), "{}: its links form a loop", unreadable(link));
        if !target.starts_with(self.root.canonicalize().with_context(|| unreadable(self.root))?) {
            self.found.escapes.push((name.into(), target.clone()));
        }
        self.ancestors.push(target);
        Ok(())
    }
}
