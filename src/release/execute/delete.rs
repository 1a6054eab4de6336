//! Deleting one object, or giving it up.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Executor, StepState};
use crate::cluster::{ApiError, Partial, Problem, Propagation};
use crate::object::crd::Definition;
use crate::object::fields;
use crate::object::manifest::{Meta, ObjectId};
use crate::release::intent::Spared;
use crate::release::observe::{OwnerGraph, contents};
use crate::release::plan::recheck;
use crate::release::plan::{Removal, Step};
use crate::release::progress::BackupReason;
use crate::release::progress::Verb;

impl Executor<'_> {
    pub(super) async fn delete(&self, removal: &Removal<'_>) -> Result<StepState> {
        let id = removal.id;
        let mut preconditions = json!({"uid": removal.live.uid, "resourceVersion": removal.live.resource_version});
        let is_container = id.is_crd() || id.is_namespace();
        loop {
            if is_container {
                let Some(body) = self.client.get::<Value>(&removal.at).await.map_err(failure(id))? else { break };
                let live = Meta::of(&body);
                if self.intent.spares(id, &live).is_some() {
                    return self.let_go(removal).await;
                }
                self.recheck_contents(removal, &body).await?;
                // If another release starts to share the CRD just now, this precondition fails.
                preconditions["resourceVersion"] = live.resource_version.as_str().into();
                if live.uid != removal.live.uid {
                    break;
                }
                if live.is_terminating() {
                    return Ok(StepState::Pending);
                }
                // Turn conversion off first. Without its webhook the CRD's deletion would hang, and by then the CRD can
                // no longer be changed.
                if Definition(&body).has_webhook() {
                    match self.client.patch::<Partial>(&removal.at, &without_webhook(&preconditions)).await {
                        Ok(patched) => preconditions["resourceVersion"] = patched.metadata.resource_version.into(),
                        Err(error) if error.problem() == Problem::Conflict => continue,
                        Err(error) => return Err(failure(id)(error)),
                    }
                }
            }
            let delete = async || self.client.delete(&removal.at, preconditions.clone(), self.propagation(id)).await;
            match self.bypassing_own_webhook(id, delete).await {
                Ok(true) => break,
                Ok(false) => return Ok(StepState::Pending),
                // Another object has the name now, so ours is gone.
                Err(error) if error.is_about_uid() => break,
                Err(error)
                    if error.problem() == Problem::Conflict
                        && !is_container
                        && preconditions["resourceVersion"].is_string() =>
                {
                    self.confirm(removal).await?;
                    // Drop the precondition, or a controller that keeps writing status would block the deletion.
                    preconditions["resourceVersion"] = Value::Null;
                }
                Err(error) if error.problem() == Problem::Conflict && Instant::now() < self.deadline.get() => {}
                Err(error) => match self.doomed_crd(id) {
                    Some(crd) if error.is_about_conversion() && Instant::now() < self.deadline.get() => {
                        let patch = without_webhook(&json!({"uid": crd.live.uid}));
                        self.client.patch::<Partial>(&crd.at, &patch).await.map_err(failure(crd.id))?;
                        sleep(Duration::from_millis(50)).await;
                    }
                    _ => return Err(failure(id)(error)),
                },
            }
        }
        Ok(self.done(id, Verb::Deleted))
    }

    /// Stops the run if an object that changed since the plan may no longer be deleted.
    async fn confirm(&self, removal: &Removal<'_>) -> Result<()> {
        let id = removal.id;
        let Some(body) = self.client.get::<Value>(&removal.at).await.map_err(failure(id))? else { return Ok(()) };
        if !recheck::may_delete(self.intent, removal, &body) {
            return Err(failure(id)(self.overtaken()));
        }
        Ok(())
    }

    /// A Job is always deleted in the foreground, since finished pods go at once. Other workloads only if the run
    /// waits, since running pods take their grace period.
    pub(super) fn propagation(&self, id: &ObjectId) -> Propagation {
        let has_pods = matches!(id.group.as_str(), "apps" | "batch");
        if id.is("batch", "Job") || (has_pods && self.intent.policy.wait) {
            Propagation::Foreground
        } else {
            Propagation::Background
        }
    }

    /// The CRD of a resource, if this run deletes it too.
    fn doomed_crd(&self, id: &ObjectId) -> Option<&Removal<'_>> {
        let name = format!("{}.{}", self.catalog.find(&id.group_kind()).ok()??.plural, id.group);
        self.plan.steps().find_map(|step| match step {
            Step::Delete(crd) if crd.id.is_crd() && crd.id.name == name => Some(crd),
            _ => None,
        })
    }

    /// Lists a CRD's or Namespace's contents again, and refuses or backs up foreign objects. Earlier stages may have
    /// taken minutes, so some may be new.
    async fn recheck_contents(&self, removal: &Removal<'_>, body: &Value) -> Result<()> {
        let (id, roots) = (removal.id, &self.plan.roots);
        let inside = contents(self.client, self.catalog, id, Some(body)).await.map_err(failure(id))?;
        let owner_graph = OwnerGraph::trace(self.client, self.catalog, inside.iter().map(|one| &one.meta), roots).await;
        let foreign = recheck::foreign_contents(self.intent, removal, &inside, &owner_graph, roots)?;
        self.back_up(foreign, BackupReason::Deletion).await
    }

    pub(super) async fn let_go(&self, removal: &Removal<'_>) -> Result<StepState> {
        let (id, owner) = (removal.id, self.intent.owner);
        let was_shared = self.intent.spares(id, removal.live) == Some(Spared::Shared);
        let patch = |live: &Value| {
            let meta = Meta::of(live);
            // If two owners leave at once, the second has to delete the object. That needs a new plan, with its guards.
            let is_last = was_shared && self.intent.spares(id, &meta).is_none();
            self.is_outdated.set(self.is_outdated.get() || is_last);
            (meta.is_owned_by(owner) && !is_last).then(|| fields::letting_go(id, live, owner))
        };
        self.client.amend(&removal.at, patch).await.map_err(failure(id))?;
        ensure!(!self.is_outdated.get(), "{id}: its other owners have let go of it");
        Ok(self.done(id, Verb::Released))
    }
}

fn without_webhook(preconditions: &Value) -> Value {
    json!({"metadata": preconditions, "spec": {"conversion": {"strategy": "None", "webhook": null}}})
}

fn failure(id: &ObjectId) -> impl Fn(ApiError) -> anyhow::Error {
    move |error| anyhow!("{id}: deleting: {}", error.cause())
}
