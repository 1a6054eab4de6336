//! Moves a CRD's resources off the versions that it is about to drop.
//!
//! Each step can be repeated, and the CRD says that a version is no longer stored only once that is true. A run that
//! is killed in between leaves a CRD that serves both versions, from which the next run plans the same migration.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use super::{Executor, Session};
use crate::cluster::{Location, Partial, concurrently};
use crate::object::crd::{Change, Definition, Fault, Rules};
use crate::object::fields;
use crate::object::manifest::{Meta, ObjectId, Served, text};
use crate::release::plan::Write;
use crate::release::progress::Progress;

/// How long other API servers of the cluster get to see a new storage version, after ours has.
const PEERS_LAG: Duration = Duration::from_secs(1);

impl Executor<'_> {
    pub(super) async fn migrate(&self, write: &Write<'_>) -> Result<()> {
        let (live, crd) = (self.read_as_planned(write).await?, &write.dry_run.object);
        let change = Change { old: Definition(&live), new: Definition(&crd.body) };
        let migration = Migration { session: self.session, deadline: self.deadline.get(), id: &crd.id, at: &write.at };
        migration.add_versions(change).await?;
        migration.rewrite_all(change).await
    }
}

/// The migration of one CRD.
pub struct Migration<'a> {
    pub session: &'a Session<'a>,
    pub deadline: Instant,
    pub id: &'a ObjectId,
    pub at: &'a Location,
}

impl Migration<'_> {
    /// The first step: the CRD gets its new versions beside the old ones.
    pub async fn add_versions(&self, change: Change<'_>) -> Result<()> {
        // The live conversion settings stay, since the webhook that runs now has to do the converting.
        let interim = |_: &Value| Some(json!({"spec": {"versions": change.interim_versions()}}));
        self.session.client.amend(self.at, interim).await.context("adding the new versions").map(drop)
    }

    /// The second: every resource is stored at the new version, and the CRD says so.
    pub async fn rewrite_all(&self, change: Change<'_>) -> Result<()> {
        let target = change.new.storage_version();
        if let Some(served) = change.old.served().filter(|_| change.old.is_established()) {
            self.await_storage_version(&served, change.new).await?;
            let rewritten = self.rewrite(&served, change).await?;
            if rewritten > 0 {
                self.session.report.progress(Progress::Migrated(self.id, rewritten, target));
            }
        }
        let status = json!({"status": {"storedVersions": [target]}});
        self.session
            .client
            .patch::<Partial>(&self.at.status(), &status)
            .await
            .context("recording the storage version")?;
        Ok(())
    }

    /// Waits until the server stores the new version. A resource that is rewritten earlier would be stored at the old
    /// version again, and become unreadable.
    async fn await_storage_version(&self, served: &Served, new: Definition<'_>) -> Result<()> {
        let (kind, target) = (&served.kind, new.storage_version());
        let expected = BASE64_STANDARD.encode(&Sha256::digest(format!("{}/{target}/{}", kind.group, kind.kind))[..8]);
        let version = new.served().map_or_else(|| served.versions[0].clone(), |served| served.versions[0].clone());
        while self.session.client.storage_version_hash(served, &version).await?.as_ref() != Some(&expected) {
            if Instant::now() > self.deadline {
                bail!("timed out waiting for the server to store {kind} as {target}");
            }
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Rewrites every resource, and returns how many. It writes through the old version, whose schema they are known to
    /// meet.
    async fn rewrite(&self, served: &Served, change: Change<'_>) -> Result<usize> {
        let group = &served.kind.group;
        let dropped: Vec<_> = change.dropped().map(|name| format!("{group}/{name}")).collect();
        let target = format!("{group}/{}", change.new.storage_version());
        let served = &Definition(&json!({"spec": {"versions": change.interim_versions()}})).served().map_or_else(
            || served.clone(),
            |interim| {
                let mut versions = interim.versions;
                versions.sort_by_key(|version| !served.serves(version));
                Served { versions, ..served.clone() }
            },
        );
        // A `managedFields` entry at a version that no longer exists makes every later server-side apply fail.
        let patch = |resource: &Value| {
            let mut entries = fields::entries(resource).to_vec();
            let stale =
                entries.iter_mut().filter(|entry| dropped.iter().any(|name| name == text(&entry["apiVersion"])));
            stale.for_each(|entry| entry["apiVersion"] = target.as_str().into());
            fields::replacing_entries(resource, entries)
        };
        let schema = change.new.schema(change.new.storage_version()).filter(|_| !change.old.has_webhook());
        let rules = schema.map(Rules::new);
        let is_mistyped =
            |resource: &Value| rules.iter().flat_map(|rules| rules.check(resource)).any(|it| it.fault == Fault::Type);
        let old_version = change.dropped().find(|name| served.serves(name));
        let rewrite_one = async |id: &ObjectId| {
            let as_it_is = Cell::new(false);
            let moving_entries = |resource: &Value| {
                as_it_is.set(old_version.is_some() && is_mistyped(resource));
                (!as_it_is.get()).then(|| patch(resource))
            };
            self.session.client.amend(&served.locate(id), moving_entries).await?;
            // The server erases all `managedFields`, and so all ownership, if an entry names a version whose types the
            // resource does not fit. So the entries stay as they are until the write that corrects the resource.
            match old_version.filter(|_| as_it_is.get()) {
                Some(old) => self
                    .session
                    .client
                    .amend(&served.collection_at(old, &id.namespace).named(&id.name), |_| Some(json!({})))
                    .await
                    .map(drop),
                None => Ok(()),
            }
        };
        sleep(PEERS_LAG).await;
        let resources = self.session.client.list_meta(&served.collection("")).await.context("listing its resources")?;
        let results = concurrently(&resources, async |resource: &Meta| {
            let id = resource.id(&served.kind);
            rewrite_one(&id).await.map_err(|error| anyhow!("{id}: {}", error.cause()))
        });
        super::all_of(results.await)?;
        Ok(resources.len())
    }
}
