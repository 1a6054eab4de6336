//! Gets the files of a git repository, through the git program.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Program;
use crate::syntax::semver::{Constraint, Version};

/// `version` is a tag, a branch or a commit, or else a range of the tags.
pub fn clone(address: &str, version: Option<&str>, folder: &Path) -> Result<()> {
    let words = ["clone", "--quiet", "--", address].map(OsStr::new);
    Program::new("git", words.into_iter().chain([folder.as_os_str()])).output()?;
    if let Some(version) = version {
        ensure!(!version.starts_with('-'), "{version:?} is not a tag, a branch, a commit or a range");
        let exists = |name: String| git(folder, &["rev-parse", "--quiet", "--verify", &(name + "^{commit}")]).is_ok();
        let is_exact = exists(version.into()) || exists(format!("origin/{version}"));
        let revision = if is_exact { version.into() } else { newest_tag(folder, version)? };
        git(folder, &["checkout", "--quiet", &revision, "--"])?;
    }
    update_submodules(folder)
}

/// Moves a clone to the end of its branch.
pub(super) fn pull(folder: &Path) -> Result<()> {
    ensure!(folder.join(".git").exists(), "it did not come from git: uninstall it, and install the new version");
    ensure!(
        !git(folder, &["branch", "--show-current"])?.is_empty(),
        "it was installed at a fixed version: uninstall it, and install the new one"
    );
    git(folder, &["pull", "--quiet", "--ff-only"])?;
    update_submodules(folder)
}

fn update_submodules(folder: &Path) -> Result<()> {
    git(folder, &["submodule", "--quiet", "update", "--init", "--recursive"]).map(drop)
}

fn newest_tag(folder: &Path, range: &str) -> Result<String> {
    let (tags, constraint) = (git(folder, &["tag"])?, Constraint::parse(range).ok());
    let versions = tags.lines().filter_map(|tag| Some((Version::parse(tag).ok()?, tag)));
    let newest = versions.filter(|(version, _)| constraint.as_ref().is_some_and(|it| it.matches(version))).max();
    Ok(newest.with_context(|| format!("the repository has no tag, branch or commit that fits {range:?}"))?.1.into())
}

/// The URLs of a work tree's remotes. A folder that is none has none.
pub fn remotes(folder: &Path) -> Vec<String> {
    let settings = git(folder, &["config", "--local", "--get-regexp", r"^remote\..*url$"]).unwrap_or_default();
    settings.lines().filter_map(|line| Some(line.split_once(' ')?.1.into())).collect()
}

/// What git prints when it runs in `folder`.
pub fn git(folder: &Path, words: &[&str]) -> Result<String> {
    let arguments = [OsStr::new("-C"), folder.as_os_str()].into_iter().chain(words.iter().map(OsStr::new));
    Ok(String::from_utf8_lossy(&Program::new("git", arguments).output()?).trim().into())
}
