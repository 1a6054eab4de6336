//! Saves other people's objects before a flag lets them be destroyed.

use std::collections::HashSet;
use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Executor, Session};
use crate::advice::Advice;
use crate::cluster::concurrently;
use crate::object::fields;
use crate::object::manifest::{Meta, ReleaseId};
use crate::release::observe::Contained;
use crate::release::progress::BackupReason;
use crate::release::progress::Progress;
use crate::syntax::yaml;

/// The object versions that are backed up already.
#[derive(Default)]
pub(super) struct Backups(HashSet<String>);

impl Backups {
    /// Notes an object's version, and returns whether it is new. An operator's status updates do not count.
    fn add(&mut self, meta: &Meta) -> bool {
        let state = if meta.generation > 0 { meta.generation.to_string() } else { meta.resource_version.clone() };
        self.0.insert(format!("{} {state}", meta.uid))
    }
}

impl Executor<'_> {
    pub(super) async fn back_up(&self, mut objects: Vec<&Contained>, reason: BackupReason) -> Result<()> {
        objects.retain(|object| self.backups.borrow_mut().add(&object.meta));
        back_up(self.session, self.intent.owner, objects, reason).await
    }
}

/// Writes objects to a file whose name starts with `owner`'s.
pub async fn back_up(
    session: &Session<'_>,
    owner: &ReleaseId,
    objects: Vec<&Contained>,
    reason: BackupReason,
) -> Result<()> {
    let read = concurrently(&objects, async |object| {
        let body = session.client.get::<Value>(&object.at).await;
        let body = body.with_context(|| format!("{}: reading it for the backup", object.id))?;
        anyhow::Ok(body.map(|body| format!("---\n{}", yaml::to_string(&restorable(body)))))
    });
    let documents: Vec<String> = read.await.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
    if documents.is_empty() {
        return Ok(());
    }
    let folder = session
        .backup_dir
        .as_deref()
        .ok_or_else(|| Advice::NameBackupFolder.error("there is no home folder for backups"))?;
    let time = session.client.now().strftime("%Y%m%dT%H%M%SZ");
    let name = format!("{}.{}.{time}.{:04x}.yaml", owner.namespace(), owner.name(), fastrand::u16(..));
    let path = save(folder, &name, &documents.concat())
        .with_context(|| format!("cannot write a backup in {}", folder.display()))?;
    session.report.progress(Progress::BackedUp(documents.len(), &path, reason));
    Ok(())
}

/// Strips the metadata that a create would refuse, and `ownerReferences`: with its owners gone, a restored object would
/// be garbage-collected.
fn restorable(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.shift_remove(fields::LAST_APPLIED);
        }
    }
    object
}

fn save(folder: &Path, name: &str, text: &str) -> std::io::Result<PathBuf> {
    let (mut folders, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folders.recursive(true).create(folder)?;
    let path = folder.join(name);
    let mut file = options.write(true).create_new(true).open(&path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok(path)
}
