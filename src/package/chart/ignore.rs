//! Which entries of a folder belong to the package.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{base_name, is_hidden};
use crate::package::source::{File, Pattern};

pub(super) const FILE: &str = ".helmignore";
/// Limits the number of rules, since each is matched against each file.
const MAX_RULES: usize = 1000;

/// A line of `.helmignore`.
struct Rule {
    pattern: Pattern,
    /// Whether the pattern is matched against the whole path rather than only the file name.
    anchored: bool,
    folders_only: bool,
    /// Unlike in `.gitignore`, `!x` ignores everything that is not `x`.
    inverted: bool,
}

pub(super) struct Ignore<'a> {
    root: &'a Path,
    rules: Vec<Rule>,
}

impl<'a> Ignore<'a> {
    pub fn read(root: &'a Path) -> Result<Self> {
        let path = root.join(FILE);
        let mut rules = Vec::new();
        if path.is_file() {
            for (index, line) in File::read(&path)?.text()?.lines().map(str::trim).enumerate() {
                if !line.is_empty() && !line.starts_with('#') {
                    ensure!(rules.len() < MAX_RULES, "{} is over the limit of {MAX_RULES} rules", path.display());
                    let place = || match escape(root) {
                        Some((_, target)) => {
                            format!("{}, a link to {}:{}", path.display(), target.display(), index + 1)
                        }
                        None => format!("{}:{}", path.display(), index + 1),
                    };
                    rules.push(Rule::parse(line).with_context(place)?);
                }
            }
        }
        Ok(Self { root, rules })
    }

    pub fn admits(&self, path: &str, is_folder: bool) -> bool {
        let name = base_name(path);
        !self.is_clutter(path, is_folder) && !self.rules.iter().any(|rule| rule.ignores(path, name, is_folder))
    }

    /// Editors leave files beside templates, and a package may share its folder with a checkout and its build output.
    fn is_clutter(&self, path: &str, is_folder: bool) -> bool {
        if path.starts_with("templates/") || path.starts_with("crds/") {
            return is_hidden(path) || path.ends_with('~');
        }
        if !is_folder || matches!(path, "templates" | "charts") {
            return false;
        }
        // Cargo leaves no tag in a `target` that it did not create itself.
        let is_output = || {
            self.root.join(path).join("CACHEDIR.TAG").exists()
                || path == "target" && self.root.join("Cargo.toml").exists()
        };
        base_name(path) == ".git" || (!path.contains('/') && is_output())
    }
}

/// The name and target of `.helmignore`, if it is a symlink that leads out of the folder.
pub(super) fn escape(root: &Path) -> Option<(String, PathBuf)> {
    let target = root.join(FILE).canonicalize().ok()?;
    (!target.starts_with(root.canonicalize().ok()?)).then(|| (FILE.into(), target))
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        ensure!(!line.contains("**"), "Helm has no `**`: a pattern without `/` already matches in every folder");
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let name = pattern.strip_suffix('/').unwrap_or(pattern);
        Ok(Self {
            pattern: Pattern::parse(name.strip_prefix('/').unwrap_or(name))?,
            anchored: name.contains('/'),
            folders_only: pattern.ends_with('/'),
            inverted: line.starts_with('!'),
        })
    }

    fn ignores(&self, path: &str, name: &str, is_folder: bool) -> bool {
        let subject = if self.anchored { path } else { name };
        ((is_folder || !self.folders_only) && self.pattern.matches(subject)) != self.inverted
    }
}
