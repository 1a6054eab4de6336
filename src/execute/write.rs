//! Applying one object.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::event::patiently;
use super::retry::{CACHE_LAG, retry_while};
use super::{Progress, Run, Verb};
use crate::cluster::{ApiError, Location, Meta, Mode, Partial, Problem, Propagation};
use crate::crd::Definition;
use crate::fields::{self, Takeover};
use crate::intent::has_keep_policy;
use crate::manifest::{ObjectId, items, text};
use crate::plan::{Action, Write};

impl Run<'_> {
    /// The dry run that had to wait for this stage.
    pub(super) async fn check(&self, write: &Write<'_>) -> Result<()> {
        // Until they are the release's, a dry run would trip over the fields that are to go.
        if write.action == Action::Adopt || write.trial.stale_strategy.is_some() {
            return Ok(());
        }
        match self.send(write, Mode::DryRun).await {
            Err(error)
                if !error.is_about_dry_run() && !error.is_about_live_object() && !self.is_early(write, &error) =>
            {
                Err(failure(write, &error))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn write(&self, write: &Write<'_>) -> Result<Progress> {
        let (id, live) = (&write.trial.object.id, write.trial.live.as_ref());
        if write.migrates {
            self.migrate(write).await.with_context(|| format!("{id}: migrating its resources"))?;
        }
        if live.is_some_and(|live| !live.is_owned_by(self.intent.owner)) {
            self.take_over(write).await.map_err(|error| failure(write, &error))?;
        }
        if let (Action::Recreate { keep_dependents }, Some(live)) = (write.action, live) {
            self.make_way(write, live, keep_dependents).await?;
        }
        if let Some(field) = write.trial.stale_strategy {
            let claim = |live: &Value| Some(fields::claiming_strategy(live, field, self.intent.owner));
            self.amend(&write.at, claim).await.map_err(|error| failure(write, &error))?;
        }
        match self.commit(write).await {
            Err(error) if self.is_early(write, &error) => Ok(Progress::Pending),
            Err(error) => Err(failure(write, &error)),
            Ok(()) if id.is_crd() => Ok(Progress::Pending),
            Ok(()) => Ok(self.done(id, verb(write))),
        }
    }

    /// Waits for a CRD to be established, or for the release's own webhook to admit a resource.
    pub(super) async fn complete(&self, write: &Write<'_>) -> Result<()> {
        let id = &write.trial.object.id;
        if id.is_crd() {
            self.await_established(write).await?
        } else {
            self.await_admission(write).await?
        }
        self.done(id, verb(write));
        Ok(())
    }

    async fn make_way(&self, write: &Write<'_>, live: &Meta, keep_dependents: bool) -> Result<()> {
        // The plan may be minutes old.
        let current = self.client.meta(&write.at).await.map_err(|error| failure(write, &error))?;
        if current.is_some_and(|current| !current.is_owned_by(self.intent.owner) || has_keep_policy(&current)) {
            return Err(self.overtaken(&write.trial.object.id));
        }
        let propagation = if keep_dependents { Propagation::Orphan } else { Propagation::Background };
        let gone = self.client.delete(&write.at, json!({"uid": live.uid}), propagation).await;
        if gone.map_err(|error| failure(write, &error))? {
            return Ok(());
        }
        self.await_or_free(&write.trial.object.id, &write.at, live).await
    }

    async fn commit(&self, write: &Write<'_>) -> Result<(), ApiError> {
        match self.send(write, Mode::Commit).await {
            Err(error) if error.is_about_live_object() => self.correct(write).await,
            written => written,
        }
    }

    /// Server-side apply cannot read a resource that its new schema rejects, so that is first replaced whole.
    async fn correct(&self, write: &Write<'_>) -> Result<(), ApiError> {
        let owner = self.intent.owner;
        if let Some(live) = self.client.get::<Value>(&write.at).await? {
            let corrected = fields::predict_apply(&live, &write.trial.object.body, owner);
            self.client.replace(&write.at, &corrected, Mode::Commit).await?;
            // The server erased the managers, as it could not read the old value. Without them no field is ours.
            let mut entries = fields::entries(&live).to_vec();
            entries.iter_mut().for_each(|entry| entry["apiVersion"] = live["apiVersion"].clone());
            self.amend(&write.at, |replaced| Some(fields::replacing_entries(replaced, entries.clone()))).await?;
        }
        self.send(write, Mode::Commit).await
    }

    /// The annotation is not the release's, so no later apply removes it and rolls the pods again.
    pub(super) async fn restart(&self, id: &ObjectId, at: &Location) -> Result<Progress> {
        let annotations = json!({"waybill.dev/restarted-at": format!("{:.3}", self.client.now())});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        self.client
            .patch::<Partial>(at, &patch)
            .await
            .map_err(|error| anyhow!("{id}: restarting: {}", error.cause()))?;
        Ok(self.done(id, Verb::Restarted))
    }

    async fn send(&self, write: &Write<'_>, mode: Mode) -> Result<(), ApiError> {
        let mut body = Cow::Borrowed(&write.trial.object.body);
        if let Some(live) = write.trial.live.as_ref().filter(|_| !matches!(write.action, Action::Recreate { .. })) {
            // If someone replaced the object since the plan, theirs is not overwritten.
            body.to_mut()["metadata"]["uid"] = live.uid.as_str().into();
        }
        let may_be_lag = |error: &ApiError| {
            write.deferred
                && !error.is_about_live_object()
                && !matches!(error.problem(), Problem::Conflict | Problem::Other | Problem::WebhookUnavailable)
        };
        let apply = async || self.client.apply::<Partial>(&write.at, &body, self.intent.owner.manager(), mode).await;
        let applied = retry_while(may_be_lag, self.deadline.get().min(Instant::now() + CACHE_LAG), apply).await?;
        if mode == Mode::Commit {
            self.seals.borrow_mut().extend(write.trial.seal_as(self.intent, &applied.metadata));
        }
        Ok(())
    }

    /// Whether the failure comes from a webhook of this release, which may just not have started yet.
    fn is_early(&self, write: &Write<'_>, error: &ApiError) -> bool {
        let (id, objects) = (&write.trial.object.id, || self.intent.desired.objects.iter());
        let converts = objects()
            .filter(|object| object.id.is_crd())
            .map(|crd| Definition(&crd.body))
            .any(|crd| crd.has_webhook() && crd.kind() == id.group_kind());
        let mut webhooks = objects().flat_map(|object| items(&object.body["webhooks"]));
        match error.problem() {
            _ if id.is_crd() || error.is_about_dry_run() => false,
            Problem::NotFound => converts,
            Problem::WebhookUnavailable => {
                converts || webhooks.any(|webhook| error.message.contains(&format!("\"{}\"", text(&webhook["name"]))))
            }
            _ => false,
        }
    }

    async fn await_admission(&self, write: &Write<'_>) -> Result<()> {
        let (what, deadline) = (format!("the webhook that admits {}", write.trial.object.id), self.deadline.get());
        let attempts = retry_while(|error| self.is_early(write, error), deadline, async || self.commit(write).await);
        // The attempts end by themselves, with the server's last word.
        let outcome = patiently(self.session.report, &what, deadline + Duration::from_secs(60), attempts).await;
        outcome.with_context(|| format!("timed out waiting for {what}"))?.map_err(|error| failure(write, &error))
    }

    async fn take_over(&self, write: &Write<'_>) -> Result<(), ApiError> {
        let shared = write.trial.object.id.is_crd();
        self.amend(&write.at, |live| Some(Takeover::new(live, self.intent.owner, shared).patch())).await
    }

    async fn await_established(&self, write: &Write<'_>) -> Result<()> {
        let id = &write.trial.object.id;
        let verdict = |crd: Option<&Value>| {
            let Some(crd) = crd.map(Definition) else { return Some(Err("it was deleted meanwhile".to_owned())) };
            match (crd.condition("NamesAccepted"), crd.condition("Established")) {
                (Some(names), _) if names["status"] == "False" => Some(Err(text(&names["message"]).to_owned())),
                // Its real CA bundle is injected only once later stages have made the certificate.
                (_, Some(established)) if established["reason"] == "InvalidCABundle" => Some(Ok(())),
                _ => crd.is_established().then_some(Ok(())),
            }
        };
        let (what, watch) = (format!("{id} to be established"), self.client.watch(&write.at, verdict));
        let outcome = patiently(self.session.report, &what, self.deadline.get(), watch).await;
        let outcome = outcome.with_context(|| format!("timed out waiting for {what}"))?;
        outcome.map_err(|error| failure(write, &error))?.map_err(|reason| anyhow!("{id}: not established: {reason}"))
    }
}

fn verb(write: &Write<'_>) -> Verb {
    match write.action {
        Action::Create => Verb::Created,
        Action::Change => Verb::Configured,
        Action::Adopt => Verb::Adopted,
        Action::Share => Verb::Shared,
        Action::Recreate { .. } => Verb::Recreated,
    }
}

fn failure(write: &Write<'_>, error: &ApiError) -> anyhow::Error {
    anyhow!("{} ({}): {}", write.trial.object.id, write.trial.object.source, error.cause())
}
