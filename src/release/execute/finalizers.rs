//! Waiting for a deletion, and what happens when it does not finish.

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Executor;
use crate::advice::Advice;
use crate::cluster::{Client, Location, concurrently};
use crate::object::manifest::{Meta, ObjectId, Stage};
use crate::release::observe::{Contained, OwnerGraph, contents, resources};
use crate::release::plan::{Removal, Step};
use crate::release::progress::Awaited;
use crate::release::progress::{Progress, Report, Verb, patiently};
use crate::words::with_lines;

/// Waits until the object that was `live` is gone. A timeout names the finalizers that hold it.
pub async fn await_absence(
    client: &Client,
    report: &dyn Report,
    deadline: Instant,
    id: &ObjectId,
    at: &Location,
    live: &Meta,
) -> Result<()> {
    let mut finalizers = live.finalizers.clone();
    let watch = client.watch(at, |object| match object.map(Meta::of) {
        Some(current) if current.uid == live.uid => {
            finalizers = current.finalizers;
            None
        }
        _ => Some(()),
    });
    match patiently(|| report.progress(Progress::Waiting(Awaited::Deletion(id))), deadline, watch).await {
        Some(outcome) => outcome.map_err(|error| anyhow!("{id}: deleting: {}", error.cause())),
        None => bail!("timed out waiting for the deletion of {}", held(id, &finalizers)),
    }
}

fn held(id: &ObjectId, finalizers: &[String]) -> String {
    if finalizers.is_empty() { id.to_string() } else { format!("{id}, held by finalizer {}", finalizers.join(", ")) }
}

impl Executor<'_> {
    pub(super) async fn await_deletion(&self, removal: &Removal<'_>) -> Result<()> {
        self.await_or_free(removal.id, &removal.at, removal.live).await?;
        self.done(removal.id, Verb::Deleted);
        Ok(())
    }

    pub(super) async fn await_or_free(&self, id: &ObjectId, at: &Location, live: &Meta) -> Result<()> {
        let (client, report) = (self.client, self.session.report);
        let Err(timeout) = await_absence(client, report, self.deadline.get(), id, at, live).await else {
            return Ok(());
        };
        let Some(body) = client.get::<Value>(at).await?.filter(|body| Meta::of(body).uid == live.uid) else {
            return Ok(());
        };
        let mut stuck = contents(client, self.catalog, id, Some(&body)).await.unwrap_or_default();
        stuck.retain(|inside| !inside.meta.finalizers.is_empty());
        if !self.plan.strips_finalizers {
            let stuck = stuck.iter().map(|one| held(&one.id, &one.meta.finalizers));
            bail!(Advice::RemoveFinalizers.error(with_lines(timeout, stuck)));
        }
        // Never strip a CRD's own finalizer: the CRD would vanish, and its resources would come back at the next
        // install.
        if !id.is_crd() {
            stuck.push(Contained { id: id.clone(), at: at.clone(), meta: Meta::of(&body) });
        }
        super::all_of(concurrently(&stuck, async |one| self.free(one).await).await)?;
        await_absence(client, report, Instant::now() + self.session.timeout.max(GRACE), id, at, live).await
    }

    async fn free(&self, Contained { id, at, meta }: &Contained) -> Result<()> {
        let patch = |live: &Value| {
            let live = Meta::of(live);
            (live.uid == meta.uid && live.is_terminating() && !live.finalizers.is_empty())
                .then(|| json!({"metadata": {"resourceVersion": live.resource_version, "finalizers": null}}))
        };
        if !meta.finalizers.is_empty() {
            self.session.report.progress(Progress::SkippingFinalizers(id, &meta.finalizers));
        }
        self.client
            .amend(at, patch)
            .await
            .map(drop)
            .map_err(|error| anyhow!("{id}: removing its finalizers: {}", error.cause()))
    }

    /// Waits for the dependents of deleted custom resources, whose finalizers need the operator to be running.
    /// Only kept CRDs are searched, since deleting a CRD waits for its resources anyway.
    pub(super) async fn await_descendants(&self, stage: &[Step<'_>]) -> Result<()> {
        let is_resource =
            |step: &Step<'_>| matches!(step, Step::Delete(_)) && Stage::of(step.id()) == Stage::CustomResources;
        if !self.plan.is_uninstall() || !stage.iter().any(is_resource) {
            return Ok(());
        }
        let kept = self.plan.kept.iter().filter(|kept| kept.id.is_crd());
        let kinds = kept.filter_map(|kept| self.catalog.defined_by(&kept.id.name));
        // This only orders deletions, so a list that is forbidden need not stop them.
        let lists =
            concurrently(kinds, async |served| resources(self.client, served, "").await.unwrap_or_default()).await;
        let mut pending: Vec<_> = lists.into_iter().flatten().filter(|one| !one.meta.finalizers.is_empty()).collect();
        let deleted = stage
            .iter()
            .filter_map(|step| if let Step::Delete(one) = step { Some(one.live.uid.clone()) } else { None });
        let deleted = deleted.collect();
        let owner_graph =
            OwnerGraph::trace(self.client, self.catalog, pending.iter().map(|one| &one.meta), &deleted).await;
        pending.retain(|one| {
            owner_graph.may_cascade_to(&one.meta.uid, &deleted) && owner_graph.goes_with(&one.meta.uid, &deleted)
        });
        super::all_of(concurrently(&pending, async |one| self.await_or_free(&one.id, &one.at, &one.meta).await).await)
    }
}

/// The least time that a deletion gets once nothing holds it. The namespace controller alone takes five seconds.
const GRACE: std::time::Duration = std::time::Duration::from_secs(30);
