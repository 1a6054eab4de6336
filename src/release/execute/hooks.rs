//! Running hooks.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use tokio::time::Instant;

use super::{Executor, all_of};
use crate::cluster::{ApiError, CACHE_LAG, Problem, Propagation, concurrently, retry_while};
use crate::object::fields::Takeover;
use crate::object::manifest::{Cleanup, Meta, has_keep_policy};
use crate::release::plan::HookStep;
use crate::release::progress::Progress;
use crate::release::ready::{self, Target};
use crate::release::records::Exempt;

impl Executor<'_> {
    /// Runs hooks in order. Jobs and pods run one at a time, and other hooks of the same weight and stage run at once.
    /// Hooks that `come_first` bypass the release's own webhook if it is down, since the steps that repair it come
    /// later.
    pub(super) async fn run_hooks(&self, steps: &[HookStep<'_>], come_first: bool) -> Result<()> {
        let together = |a: &HookStep<'_>, b: &HookStep<'_>| {
            let place = |step: &HookStep<'_>| (step.hook.weight(), step.hook.object.stage());
            place(a) == place(b) && a.hook.object.id != b.hook.object.id && !a.hook.is_task() && !b.hook.is_task()
        };
        let mut outcomes = Vec::new();
        for batch in steps.chunk_by(together) {
            self.deadline.set(Instant::now() + self.session.timeout);
            outcomes.extend(concurrently(batch, async |step| self.run_hook(step, come_first).await).await);
            self.writer.restore(Exempt::Objects).await?;
            if outcomes.iter().any(Result::is_err) {
                break;
            }
        }
        let failed = outcomes.iter().any(Result::is_err);
        let spent = steps.iter().zip(&outcomes).filter(|(step, outcome)| match outcome {
            // No later run will be there to remove the hooks of an uninstall.
            Ok(()) => step.hook.asks_for(Cleanup::Succeeded) || (self.plan.is_uninstall() && !failed),
            Err(_) => step.hook.asks_for(Cleanup::Failed),
        });
        self.deadline.set(Instant::now() + self.session.timeout);
        let cleaned = concurrently(spent, async |(step, _)| match self.client.meta(&step.at).await? {
            Some(live) if live.is_owned_by(self.intent.owner) && is_removable(step, &live) => {
                self.remove_hook(step, &live).await
            }
            _ => Ok(()),
        });
        let cleaned = cleaned.await;
        all_of(outcomes.into_iter().chain(cleaned).chain([self.writer.restore(Exempt::Objects).await]))
    }

    async fn run_hook(&self, step: &HookStep<'_>, comes_first: bool) -> Result<()> {
        let (client, report, object) = (self.client, self.session.report, &step.hook.object);
        let failure = |error: ApiError| anyhow!("hook {} ({}): {}", object.id, object.source, error.cause());
        let not_owned = || {
            // A CRD that is there already serves as well, and Helm would not change it either.
            ensure!(
                object.id.is_crd(),
                "hook {}: an object of that name exists, and the release does not own it",
                object.id
            );
            Ok(())
        };
        let mut seen = client.meta(&step.at).await.map_err(failure)?;
        if let Some(live) = &seen {
            if !live.is_owned_by(self.intent.owner) {
                if !step.takes_over {
                    return not_owned();
                }
                self.inherit(step).await?;
            }
            // A Job or pod that is left from an earlier run would not run again.
            let is_spent = step.hook.asks_for(Cleanup::BeforeCreation) || step.hook.is_task() || live.is_terminating();
            if is_spent && is_removable(step, live) {
                self.remove_hook(step, live).await?;
                seen = None;
            }
        }
        let may_be_lag = |error: &ApiError| {
            matches!(error.problem(), Problem::NotFound | Problem::NotAdmitted | Problem::Unauthorized)
        };
        let apply = async || self.apply_over(object, &step.at, seen.as_ref(), false).await;
        let create =
            async || if comes_first { self.bypassing_own_webhook(&object.id, apply).await } else { apply().await };
        if retry_while(may_be_lag, Instant::now() + CACHE_LAG, create).await.map_err(failure)?.is_none() {
            return not_owned();
        }

        let mut outcome = Ok(());
        if step.hook.is_task() {
            let target = Target { id: &object.id, at: step.at.clone() };
            outcome = ready::await_completion(client, report, self.deadline.get(), &target).await.context("hook");
            if self.intent.policy.show_logs {
                report.progress(Progress::HookLogs(&object.id, &ready::logs(client, &target).await));
            }
        }
        outcome.map(|()| report.progress(Progress::HookRan(&object.id)))
    }

    pub(super) async fn inherit(&self, step: &HookStep<'_>) -> Result<()> {
        let id = &step.hook.object.id;
        let taken =
            self.client.amend(&step.at, |live| Some(Takeover::new(live, self.intent.owner, id.is_crd()).patch())).await;
        taken.map(drop).map_err(|error| anyhow!("hook {id}: {}", error.cause()))
    }

    async fn remove_hook(&self, step: &HookStep<'_>, live: &Meta) -> Result<()> {
        let id = &step.hook.object.id;
        let propagation = if self.plan.is_uninstall() { self.propagation(id) } else { Propagation::Background };
        let delete = async || self.client.delete(&step.at, json!({"uid": live.uid}), propagation).await;
        match self.bypassing_own_webhook(id, delete).await {
            Ok(true) => Ok(()),
            Ok(false) => self.await_or_free(id, &step.at, live).await,
            Err(error) => bail!("hook {id}: deleting: {}", error.cause()),
        }
    }
}

fn is_removable(step: &HookStep<'_>, live: &Meta) -> bool {
    step.disposable && (step.hook.is_task() || !has_keep_policy(live))
}
