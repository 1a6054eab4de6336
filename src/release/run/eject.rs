//! Hands a release to Helm.
//!
//! Helm's record is written first, then the objects change hands, and the inventory is deleted last. A run that is
//! killed therefore leaves a release that only Helm will change, and an inventory from which the next one goes on.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::time::Instant;

use super::{await_lock, stamp_for_cluster};
use crate::advice::Advice;
use crate::cluster::{Catalog, Client, Collection, Mode, Partial, Problem, concurrently};
use crate::object::fields;
use crate::object::manifest::{Meta, ObjectId, ReleaseId};
use crate::release::execute::Session;
use crate::release::generated::SecretKey;
use crate::release::progress::{Progress, Verb};
use crate::release::records::{
    Exempt, HelmRelease, Inventory, Lock, NotFound, Records, Status, Writer, is_from_crds_folder,
};

/// What an ejection did, or would do.
#[derive(Default)]
pub struct Ejected {
    /// The objects that the release lists.
    pub objects: usize,
    /// Those that had left the set, and that neither tool lists now.
    pub unlisted: Vec<ObjectId>,
    /// The generated credentials, which Helm's next upgrade replaces unless the chart looks them up.
    pub credentials: Vec<SecretKey>,
}

/// Hands a release to Helm. With [`Mode::DryRun`] it only checks that it can.
pub async fn eject(session: &Session<'_>, owner: &ReleaseId, mode: Mode) -> Result<Ejected> {
    let (client, deadline) = (&session.client.for_release(), Instant::now() + session.timeout);
    loop {
        let (catalog, records) = futures::join!(client.discover(), Records::read(client, owner));
        let (catalog, records) = (catalog?, records?);
        let Some(stored) = &records.record else {
            ensure!(records.helm.is_live(), NotFound(owner.clone()));
            return Ok(Ejected::default());
        };
        if let Some(holder) = stored.holder(client) {
            await_lock(session, owner, holder, deadline).await?;
            continue;
        }
        let inventory = &stored.inventory;
        let writer = &Writer::new(client, owner, inventory);
        let ejection = Ejection::prepare(session, writer, owner, &catalog, &records, inventory).await?;
        let ejected = Ejected {
            objects: inventory.objects.len(),
            unlisted: inventory.dropped.iter().cloned().collect(),
            credentials: records.generated.store().iter().flat_map(|it| it.credentials.keys()).cloned().collect(),
        };
        if mode == Mode::DryRun {
            return Ok(ejected);
        }
        let Some(mut lock) = Lock::take(writer, owner, Some(stored), inventory).await? else { continue };
        let outcome = tokio::select! { biased; lost = lock.hold() => Err(lost), outcome = ejection.run() => outcome };
        if let Err(error) = outcome {
            // The first error says more than a failure to clean up, and the lock expires anyway.
            let _ = (lock.release(inventory).await, writer.restore_all().await);
            return Err(error);
        }
        lock.shed_parts(&Inventory::default()).await?;
        return lock.delete().await.map(|()| ejected);
    }
}

struct Ejection<'a> {
    session: &'a Session<'a>,
    writer: &'a Writer<'a>,
    owner: &'a ReleaseId,
    catalog: &'a Catalog,
    records: &'a Records,
    inventory: &'a Inventory,
    /// Helm's records, the newest first.
    secrets: Vec<Value>,
    /// The objects that are in Helm's manifest.
    in_manifest: HashSet<ObjectId>,
}

impl<'a> Ejection<'a> {
    async fn prepare(
        session: &'a Session<'a>,
        writer: &'a Writer<'a>,
        owner: &'a ReleaseId,
        catalog: &'a Catalog,
        records: &'a Records,
        inventory: &'a Inventory,
    ) -> Result<Self> {
        let (client, history, is_resumed) = (writer.client, &records.history, records.helm.is_live());
        let is_deployed = history.latest().map(|it| it.number) == history.last_deployed().map(|it| it.number);
        if !is_resumed && (inventory.status != Status::Deployed || !is_deployed || history.latest().is_none()) {
            let (name, status) = (owner.name(), inventory.status);
            bail!(
                Advice::DeployFirst
                    .error(format!("release {name:?} is {status}, so Helm would not know what it holds"))
            );
        }
        let (mut secrets, mut in_manifest) = (Vec::new(), HashSet::new());
        for summary in history.summaries.iter().rev() {
            let is_newest = history.latest().is_some_and(|latest| latest.number == summary.number);
            let secret = async {
                let mut revision = history.load(client, summary.number).await?;
                stamp_for_cluster(client, owner, &mut revision.set.objects).await?;
                let objects = revision.set.objects.iter().filter(|object| is_newest && !is_from_crds_folder(object));
                in_manifest.extend(objects.map(|object| object.id.clone()));
                HelmRelease { owner, history, summary }.to_secret(&revision, &inventory.labels)
            };
            match secret.await {
                Ok(secret) => secrets.push(secret),
                Err(error) if is_newest && !is_resumed => return Err(error),
                Err(error) => {
                    session.report.progress(Progress::Tolerated(&error.context("left out of Helm's history")))
                }
            }
        }
        // The records of an interrupted adoption are Helm's own, and may be numbered differently.
        secrets.retain(|_| inventory.adopting.is_none());
        Ok(Self { session, writer, owner, catalog, records, inventory, secrets, in_manifest })
    }

    async fn run(&self) -> Result<()> {
        let (writer, records) = (self.writer, self.records);
        if !records.helm.is_live() {
            records.helm.delete_all(writer).await?;
        }
        for secret in &self.secrets {
            let at = Collection::core("secrets", self.owner.namespace());
            let create = async || writer.client.create::<Partial>(&at, secret, Mode::Commit).await;
            match writer.send(Exempt::HelmRecords, create).await {
                Err(error) if error.problem() != Problem::Conflict => bail!("writing Helm's record: {}", error.cause()),
                _ => {}
            }
        }
        // An exemption is applied under the release's field manager, so it has to end before its webhook changes hands.
        writer.restore_all().await?;
        let hand_over = async |id: &ObjectId| self.hand_over(writer.client, id).await.with_context(|| id.to_string());
        concurrently(self.inventory.all(), hand_over).await.into_iter().collect::<Result<()>>()?;
        records.generated.delete(writer).await?;
        records.history.delete(writer, |_| true).await
    }

    async fn hand_over(&self, client: &Client, id: &ObjectId) -> Result<()> {
        let Some(served) = self.catalog.find(&id.group_kind())? else { return Ok(()) };
        let (at, is_ours) = (served.locate(id), |live: &Value| Meta::of(live).is_owned_by(self.owner));
        let marks = |live: &Value| fields::marking_for_helm(live, self.owner, self.in_manifest.contains(id));
        if client.amend(&at, |live| is_ours(live).then(|| marks(live))).await?.is_some() {
            client.amend(&at, |live| is_ours(live).then(|| fields::giving_fields_to_helm(live, self.owner))).await?;
            self.session.report.progress(Progress::Done { id, verb: Verb::Released });
        }
        Ok(())
    }
}
