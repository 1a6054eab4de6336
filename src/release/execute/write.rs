//! Applying one object.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Executor, StepState};
use crate::cluster::{ApiError, CACHE_LAG, Location, Mode, Partial, Problem, Propagation, retry_while};
use crate::object::crd::Definition;
use crate::object::fields::{self, Takeover};
use crate::object::manifest::{Meta, ObjectId, items, text};
use crate::object::rollout;
use crate::release::observe;
use crate::release::plan::recheck;
use crate::release::plan::{Action, Write};
use crate::release::progress::Awaited;
use crate::release::progress::Progress;
use crate::release::progress::{Verb, patiently};

impl Executor<'_> {
    /// Sends a dry run that could not be sent at planning time, since it depends on an earlier stage.
    pub(super) async fn check(&self, write: &Write<'_>) -> Result<()> {
        // A dry run would trip over fields that are to be removed, but that the release does not own yet.
        if write.action == Action::Adopt || write.dry_run.replaces || self.intent.desired.is_adoption {
            return Ok(());
        }
        let dry_run =
            async || observe::try_creating(self.client, &write.at, &write.dry_run.object.body, self.intent.owner).await;
        match self.retrying_cache_lag(write, dry_run).await {
            Err(error)
                if !error.is_about_dry_run()
                    && !error.is_about_live_object()
                    && !self.awaits_own_webhook(write, &error) =>
            {
                Err(failure(write, &error))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn write(&self, write: &Write<'_>) -> Result<StepState> {
        let (id, live) = (&write.dry_run.object.id, write.dry_run.live.as_ref());
        if write.migrates {
            self.migrate(write).await.with_context(|| format!("{id}: migrating its resources"))?;
        }
        let mut amended = None;
        if live.is_some_and(|live| !live.is_owned_by(self.intent.owner)) {
            let takeover = |live: &Value| Takeover::new(live, self.intent.owner, id.is_crd()).patch();
            amended = Some(self.amend_as_planned(write, takeover).await?);
        }
        if let (Action::Recreate { keep_dependents }, Some(live)) = (write.action, live) {
            self.delete_for_recreate(write, live, keep_dependents).await?;
        }
        if self.intent.desired.is_adoption
            && !self.would_only_mark(write).await.map_err(|error| failure(write, &error))?
        {
            let marking = |live: &Value| {
                let mut patch = fields::marking(&write.dry_run.object, self.intent.owner);
                patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                patch
            };
            return self.amend_as_planned(write, marking).await.map(|_| self.done(id, verb(write)));
        }
        match self.commit(write, amended.as_ref()).await {
            Err(error) if self.awaits_own_webhook(write, &error) => Ok(StepState::Pending),
            Err(error) => Err(failure(write, &error)),
            Ok(()) if id.is_crd() => Ok(StepState::Pending),
            Ok(()) => Ok(self.done(id, verb(write))),
        }
    }

    /// Whether applying Helm's manifest would change only the ownership labels and annotations. If so it is applied,
    /// which makes the release own exactly the manifest's fields.
    async fn would_only_mark(&self, write: &Write<'_>) -> Result<bool, ApiError> {
        let (object, owner) = (&*write.dry_run.object, self.intent.owner);
        let (live, applied) = futures::join!(
            self.read_as_planned(write),
            self.client.apply::<Value>(&write.at, &object.body, owner.manager(), Mode::DryRun)
        );
        let marked = observe::content(fields::marked(live?, object, owner));
        Ok(applied.is_ok_and(|applied| observe::content(applied) == marked))
    }

    /// Waits for a CRD to be established, or for the release's own webhook to admit a resource.
    pub(super) async fn complete(&self, write: &Write<'_>) -> Result<()> {
        let id = &write.dry_run.object.id;
        if id.is_crd() {
            self.await_established(write).await?
        } else {
            self.await_admission(write).await?
        }
        self.done(id, verb(write));
        Ok(())
    }

    async fn delete_for_recreate(&self, write: &Write<'_>, live: &Meta, keep_dependents: bool) -> Result<()> {
        // The plan may be minutes old.
        let current = self.client.meta(&write.at).await.map_err(|error| failure(write, &error))?;
        if current.is_some_and(|now| !self.is_as_planned(write, &now) || !recheck::may_recreate(&now)) {
            return Err(failure(write, &self.overtaken()));
        }
        let propagation = if keep_dependents { Propagation::Orphan } else { Propagation::Background };
        let delete = async || self.client.delete(&write.at, json!({"uid": live.uid}), propagation).await;
        let gone = self.bypassing_own_webhook(&write.dry_run.object.id, delete).await;
        if gone.map_err(|error| failure(write, &error))? {
            return Ok(());
        }
        self.await_or_free(&write.dry_run.object.id, &write.at, live).await
    }

    /// Sends the real apply, and notes the object's seal. `amended` is its metadata after the takeover patch, if any.
    async fn commit(&self, write: &Write<'_>, amended: Option<&Meta>) -> Result<(), ApiError> {
        let seen = amended.or(write.dry_run.live.as_ref()).filter(|_| !write.recreates());
        let apply = async || self.apply_over(&write.dry_run.object, &write.at, seen, write.dry_run.replaces).await;
        let applied = match self.retrying_cache_lag(write, apply).await {
            Err(error) if error.is_about_live_object() => {
                self.correct(write).await?;
                self.retrying_cache_lag(write, apply).await
            }
            applied => applied,
        };
        let applied = applied?.ok_or_else(|| self.overtaken())?;
        self.seals.borrow_mut().extend(write.dry_run.seal_if_stored(self.intent, &applied));
        Ok(())
    }

    /// Replaces a live resource that its new schema rejects, since server-side apply cannot read it.
    async fn correct(&self, write: &Write<'_>) -> Result<(), ApiError> {
        let live = self.read_as_planned(write).await?;
        let corrected = fields::predict_apply(&live, &write.dry_run.object.body, self.intent.owner);
        self.client.replace(&write.at, &corrected, Mode::Commit).await?;
        // The server erased `managedFields`, as it could not read the old value. Put them back, or no field is ours.
        let mut entries = fields::entries(&live).to_vec();
        entries.iter_mut().for_each(|entry| entry["apiVersion"] = live["apiVersion"].clone());
        self.client
            .amend(&write.at, |replaced| Some(fields::replacing_entries(replaced, entries.clone())))
            .await
            .map(drop)
    }

    fn is_as_planned(&self, write: &Write<'_>, now: &Meta) -> bool {
        self.is_as_seen(&write.dry_run.object, write.dry_run.live.as_ref(), Some(now))
    }

    pub(super) async fn read_as_planned(&self, write: &Write<'_>) -> Result<Value, ApiError> {
        let live = self.client.get::<Value>(&write.at).await?;
        live.filter(|live| self.is_as_planned(write, &Meta::of(live))).ok_or_else(|| self.overtaken())
    }

    async fn amend_as_planned(&self, write: &Write<'_>, patch: impl Fn(&Value) -> Value) -> Result<Meta> {
        let amended =
            self.client.amend(&write.at, |live| self.is_as_planned(write, &Meta::of(live)).then(|| patch(live)));
        let amended = amended.await.and_then(|amended| amended.ok_or_else(|| self.overtaken()));
        amended.map_err(|error| failure(write, &error))
    }

    pub(super) async fn restart(&self, id: &ObjectId, at: &Location) -> Result<StepState> {
        let patch = rollout::restart(self.client.now());
        self.bypassing_own_webhook(id, async || self.client.patch::<Partial>(at, &patch).await)
            .await
            .map_err(|error| anyhow!("{id}: restarting: {}", error.cause()))?;
        Ok(self.done(id, Verb::Restarted))
    }

    /// Sends a write, and retries a deferred one while the server's caches may lack what an earlier stage wrote.
    async fn retrying_cache_lag<T>(
        &self,
        write: &Write<'_>,
        send: impl AsyncFn() -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let may_be_lag = |error: &ApiError| {
            write.deferred
                && !error.is_about_live_object()
                && !matches!(error.problem(), Problem::Conflict | Problem::Other | Problem::WebhookUnavailable)
        };
        retry_while(may_be_lag, self.deadline.get().min(Instant::now() + CACHE_LAG), async || {
            self.bypassing_own_webhook(&write.dry_run.object.id, &send).await
        })
        .await
    }

    /// Whether the failure comes from a webhook of this release, which may just not have started yet.
    fn awaits_own_webhook(&self, write: &Write<'_>, error: &ApiError) -> bool {
        let (id, objects) = (&write.dry_run.object.id, || self.intent.desired.objects.iter());
        let converts = objects()
            .filter(|object| object.id.is_crd())
            .map(|crd| Definition(&crd.body))
            .any(|crd| crd.has_webhook() && crd.kind() == id.group_kind());
        let mut webhooks = objects().flat_map(|object| items(&object.body["webhooks"]));
        match error.problem() {
            _ if id.is_crd() || error.is_about_dry_run() => false,
            Problem::NotFound => converts,
            Problem::WebhookUnavailable => {
                converts || webhooks.any(|webhook| error.names_webhook(text(&webhook["name"])))
            }
            _ => false,
        }
    }

    async fn await_admission(&self, write: &Write<'_>) -> Result<()> {
        let (what, deadline) = (Awaited::Admission(&write.dry_run.object.id), self.deadline.get());
        let attempts = retry_while(
            |error| self.awaits_own_webhook(write, error),
            deadline,
            async || self.commit(write, None).await,
        );
        // The retries stop at `deadline` with the server's last error. The extra minute lets that error arrive.
        let outcome = patiently(
            || self.session.report.progress(Progress::Waiting(what)),
            deadline + Duration::from_secs(60),
            attempts,
        )
        .await;
        outcome.with_context(|| format!("timed out waiting for {what}"))?.map_err(|error| failure(write, &error))
    }

    async fn await_established(&self, write: &Write<'_>) -> Result<()> {
        let id = &write.dry_run.object.id;
        let verdict = |crd: Option<&Value>| {
            let Some(crd) = crd.map(Definition) else { return Some(Err("it was deleted meanwhile".to_owned())) };
            match (crd.condition("NamesAccepted"), crd.condition("Established")) {
                (Some(names), _) if names["status"] == "False" => Some(Err(text(&names["message"]).to_owned())),
                // The CRD's real CA bundle is injected only once later stages have made the certificate.
                (_, Some(established)) if established["reason"] == "InvalidCABundle" => Some(Ok(())),
                _ => crd.is_established().then_some(Ok(())),
            }
        };
        let (what, watch) = (Awaited::Established(id), self.client.watch(&write.at, verdict));
        let outcome =
            patiently(|| self.session.report.progress(Progress::Waiting(what)), self.deadline.get(), watch).await;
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
    anyhow!("{} ({}): {}", write.dry_run.object.id, write.dry_run.object.source, error.cause())
}
