//! A set as a folder with a file for each object, which kustomize and Flux read.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::secrets::Protection;
use super::to_yaml;
use crate::object::manifest::{Object, ObjectId};
use crate::package::source::write_atomically;
use crate::parallel;
use crate::syntax::yaml;

const MARK: &str = "# Written by waybill for release ";
const MARK_END: &str = ". Do not edit.";
const INDEX: &str = "kustomization.yaml";

/// The files of one release's folder, checked and ready to write.
pub struct Folder {
    path: PathBuf,
    /// The text of each file, and whether it is secret.
    files: BTreeMap<String, (String, bool)>,
    stale: Vec<PathBuf>,
}

impl Folder {
    /// Each file starts with a line that names the release. A file without that line is never changed or removed.
    pub fn new(folder: &Path, release: &str, objects: &[Object], protection: &Protection<'_>) -> Result<Self> {
        let mark = format!("{MARK}{}{MARK_END}", release.escape_debug());
        let mut files = BTreeMap::<String, (String, bool)>::new();
        for object in objects {
            let (text, is_secret) = files.entry(file_name(&object.id)).or_insert_with(|| (format!("{mark}\n"), false));
            let written = to_yaml([object]);
            *is_secret |= protection.is_secret(&object.body, &written);
            text.push_str(&written);
        }
        let resources: Vec<_> = files.keys().collect();
        let index =
            json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
        files.insert(INDEX.into(), (format!("{mark}\n{}", yaml::to_string(&index)), false));

        let mut stale = Vec::new();
        let entries = folder.exists().then(|| fs::read_dir(folder)).transpose();
        for entry in entries.with_context(|| format!("cannot read {}", folder.display()))?.into_iter().flatten() {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_ours = name.ends_with(".yaml") && entry.file_type()?.is_file() && starts_with(&path, &mark)?;
            ensure!(
                is_ours || !files.contains_key(&name),
                "{} was not written for this release, and would be overwritten\nhelp: give each release a folder of its own",
                path.display()
            );
            stale.extend((is_ours && !files.contains_key(&name)).then_some(path));
        }

        let secret = files.iter().filter(|(_, (_, is_secret))| *is_secret).map(|(name, _)| name.as_str());
        let exposed = protection.exposed(folder, secret.collect())?;
        let encrypt =
            |name: &&str| Ok((name.to_string(), (protection.encrypted(folder, name, &files[*name].0)?, false)));
        let encrypted = parallel::try_map(&exposed, if exposed.len() > 1 { usize::MAX } else { 0 }, encrypt)?;
        files.extend(encrypted);
        Ok(Self { path: folder.into(), files, stale })
    }

    /// Writes the files and removes those of objects that are gone. Returns how many it removed.
    pub fn write(&self) -> Result<usize> {
        for (name, (text, is_secret)) in &self.files {
            let path = self.path.join(name);
            if !fs::read(&path).is_ok_and(|current| current == text.as_bytes()) {
                write_atomically(&path, text.as_bytes(), if *is_secret { 0o600 } else { 0o666 })?;
            }
        }
        for path in &self.stale {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(self.stale.len())
    }
}

/// Removes the files that were written for releases whose names end in `suffix`, in the folders under `parent` other
/// than `kept`. Returns how many it removed.
pub fn remove_others(parent: &Path, suffix: &str, kept: &HashSet<PathBuf>) -> Result<usize> {
    let (end, mut removed) = (format!("{}{MARK_END}", suffix.escape_debug()), 0);
    for entry in fs::read_dir(parent).into_iter().flatten() {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() && !kept.contains(&path) && !path.ends_with(".git") {
            let inside = remove_others(&path, suffix, kept)?;
            // A folder that holds anything else stays.
            let _ = (inside > 0).then(|| fs::remove_dir(&path));
            removed += inside;
        } else if kind.is_file()
            && path.extension().is_some_and(|it| it == "yaml")
            && starts_with(&path, MARK)?
            && fs::read_to_string(&path)?.lines().next().is_some_and(|line| line.trim_end().ends_with(&end))
        {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            removed += 1;
        }
    }
    Ok(removed)
}

/// A name that is unusual, long or not all lowercase gets a digest, so that no file system makes two the same.
fn file_name(id: &ObjectId) -> String {
    let parts = [&id.group_kind().to_string().to_lowercase(), &id.namespace, &id.name];
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let plain =
        parts.iter().filter(|part| !part.is_empty()).map(|part| part.to_lowercase().replace(|c| !is_plain(c), "-"));
    let name = plain.collect::<Vec<_>>().join("_");
    if id.name.chars().all(is_plain) && name.len() <= 200 {
        return format!("{name}.yaml");
    }
    format!("{name:.200}_{}.yaml", hex::encode(&Sha256::digest(format!("{} {id}", id.group))[..4]))
}

fn starts_with(path: &Path, mark: &str) -> Result<bool> {
    let mut start = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(mark.len() as u64).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(start == mark.as_bytes())
}
