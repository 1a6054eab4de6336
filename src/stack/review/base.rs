//! The files of the base revision, in a temporary folder. Nothing is written to the repository.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::package::sops;
use crate::parallel;
use crate::process;

/// The base revision.
pub struct Base {
    scratch: tempfile::TempDir,
    work_tree: PathBuf,
    pub folder: PathBuf,
    pub commit: String,
    /// The encrypted files that differ in the work tree.
    pub encrypted: Vec<String>,
}

impl Base {
    pub fn read(work_tree: &Path, revision: &str) -> Result<Self> {
        ensure!(work_tree.join(".git").exists(), "this folder is in no git work tree");
        let commit = git(
            work_tree,
            &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")],
            b"",
        );
        let commit = commit.ok().with_context(|| {
            format!("the repository has no revision {revision:?}\nhelp: a shallow clone lacks it until `git fetch` brings it")
        })?;
        let (scratch, commit) = (tempfile::tempdir()?, String::from_utf8(commit)?.trim().to_owned());
        // A folder of manifests gives its name to their release.
        let folder = scratch.path().canonicalize()?.join(work_tree.file_name().unwrap_or("base".as_ref()));
        let encrypted = export(work_tree, &commit, &folder).with_context(|| format!("cannot read {revision}"))?;
        Ok(Self { scratch, work_tree: work_tree.into(), folder, commit, encrypted })
    }

    /// Removes its files. That takes about as long as comparing the sides, so it can run beside it.
    pub fn clear(&self) {
        let folders = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let inner =
            folders.filter(|it| !it.is_symlink()).flat_map(|it| fs::read_dir(it).into_iter().flatten().flatten());
        let inner = Vec::from_iter(inner.map(|entry| entry.path()));
        let _ = parallel::try_map_on(parallel::cores(), &inner, |path| Ok(fs::remove_dir_all(path).is_ok()));
        let _ = fs::remove_dir_all(self.scratch.path());
    }

    /// A message with the paths that the work tree has.
    pub fn as_in_work_tree(&self, message: &str) -> String {
        message.replace(&*self.folder.to_string_lossy(), &self.work_tree.to_string_lossy())
    }
}

/// Files that git finds unchanged are copied, so that line ends and filters cannot set the two sides apart.
fn export(work_tree: &Path, commit: &str, target: &Path) -> Result<Vec<String>> {
    let listed = git(work_tree, &["ls-tree", "-r", "-t", "-z", commit], b"")?;
    let changed =
        git(work_tree, &["diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", commit, "--"], b"")?;
    let (listed, changed) = (String::from_utf8_lossy(&listed), String::from_utf8_lossy(&changed));
    let changed = HashSet::<_>::from_iter(changed.split('\0'));
    let (mut wanted, mut encrypted) = (Vec::new(), Vec::new());
    fs::create_dir_all(target)?;
    for (about, name) in listed.split('\0').filter_map(|entry| entry.split_once('\t')) {
        ensure!(
            Path::new(name).components().all(|it| matches!(it, Component::Normal(_))),
            "git lists the path {name:?}"
        );
        let (mode, object) =
            (about.split(' ').next().unwrap_or_default(), about.rsplit(' ').next().unwrap_or_default());
        let (from, to) = (work_tree.join(name), target.join(name));
        match mode {
            "160000" if from.join(".git").exists() => {
                drop(export(&from, object, &to).with_context(|| format!("submodule {name}"))?)
            }
            "040000" | "160000" => fs::create_dir(&to)?,
            _ if mode == "120000" || changed.contains(name) => wanted.push((mode == "120000", name, object)),
            // A sparse checkout lacks some files, and then so does its base.
            _ => drop(
                fs::copy(&from, &to).or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(0) } else { Err(it) })?,
            ),
        }
    }
    let charts = listed.split('\0').filter_map(|entry| entry.split_once('\t')?.1.strip_suffix("Chart.yaml"));
    for chart in
        charts.filter(|chart| !["Chart.yaml", "Chart.lock"].iter().any(|it| changed.contains(&*format!("{chart}{it}"))))
    {
        copy_dependencies(work_tree, target, chart, &changed)?;
    }
    // Links come last, so that nothing is written through one.
    wanted.sort_unstable();
    let objects = String::from_iter(wanted.iter().flat_map(|(.., object)| [*object, "\n"]));
    let printed = git(work_tree, &["cat-file", "--batch=%(objectsize)"], objects.as_bytes())?;
    let mut rest = &printed[..];
    for (is_link, name, _) in wanted {
        let mut next = || {
            let (size, after) = rest.split_at(memchr::memchr(b'\n', rest)?);
            let (content, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content)
        };
        let content = next().with_context(|| format!("git lacks the content of {name}"))?;
        if is_link {
            link(str::from_utf8(content)?, &target.join(name))?;
        } else {
            encrypted.extend(memchr::memmem::find(content, sops::ENCRYPTED.as_bytes()).map(|_| name.to_owned()));
            fs::write(target.join(name), content)?;
        }
    }
    Ok(encrypted)
}

/// Lends the base the archives that were downloaded for a chart, which git does not track. One that was built from a
/// `file://` dependency has the work tree's content, so a chart with such a dependency gets none.
fn copy_dependencies(work_tree: &Path, target: &Path, chart: &str, changed: &HashSet<&str>) -> Result<()> {
    let entries = fs::read_dir(work_tree.join(chart).join("charts")).into_iter().flatten().flatten();
    for entry in entries.filter(|it| it.file_type().is_ok_and(|it| it.is_file())) {
        let name = format!("{chart}charts/{}", entry.file_name().to_string_lossy());
        let is_downloaded =
            || fs::read_to_string(target.join(chart).join("Chart.yaml")).is_ok_and(|it| !it.contains("file://"));
        if name.ends_with(".tgz") && !changed.contains(&*name) && !target.join(&name).exists() && is_downloaded() {
            fs::create_dir_all(target.join(chart).join("charts"))?;
            fs::copy(entry.path(), target.join(name))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn link(target: &str, path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// As git does by default.
#[cfg(not(unix))]
fn link(target: &str, path: &Path) -> std::io::Result<()> {
    fs::write(path, target)
}

fn git(folder: &Path, words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let mut git = Command::new("git");
    let output = process::pipe(git.arg("--no-optional-locks").arg("-C").arg(folder).args(words), input)
        .context("cannot run git")?;
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
