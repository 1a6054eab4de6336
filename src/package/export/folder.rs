//! A set as a folder with a file for each object, which kustomize and Flux read.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::to_yaml;
use crate::object::manifest::{Object, ObjectId, ReleaseId};
use crate::package::source::write_atomically;
use crate::syntax::yaml;

const INDEX: &str = "kustomization.yaml";

/// Writes the files and removes those of objects that are gone. Returns how many it removed.
///
/// Each file starts with a line that names the release. A file without that line is never changed or removed.
pub fn write(folder: &Path, owner: &ReleaseId, objects: &[Object]) -> Result<usize> {
    let mark = format!("# Written by waybill for release {}/{}. Do not edit.", owner.namespace(), owner.name());
    let mut files = BTreeMap::<String, (String, bool)>::new();
    for object in objects {
        let (text, _) =
            files.entry(file_name(&object.id)).or_insert_with(|| (format!("{mark}\n"), object.id.is_secret()));
        text.push_str(&to_yaml([object]));
    }
    let resources: Vec<_> = files.keys().collect();
    let index =
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    files.insert(INDEX.into(), (format!("{mark}\n{}", yaml::to_string(&index)), false));

    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut stale = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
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
    for (name, (text, is_secret)) in &files {
        let path = folder.join(name);
        if !fs::read(&path).is_ok_and(|current| current == text.as_bytes()) {
            write_atomically(&path, text.as_bytes(), if *is_secret { 0o600 } else { 0o666 })?;
        }
    }
    stale
        .iter()
        .try_for_each(|path| fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display())))?;
    Ok(stale.len())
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
