//! Runs the steps of a stage at once, and the stages one after another.

use anyhow::{Result, anyhow};
use serde_json::json;
use tokio::time::Instant;

use super::{Executor, all_of};
use crate::cluster::{Collection, Mode, Partial, Problem, concurrently};
use crate::object::manifest::ObjectId;
use crate::release::plan::{Action, Step};
use crate::release::progress::BackupReason;
use crate::release::progress::{Progress, Verb};
use crate::release::records::Exempt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepState {
    Finished,
    /// The server took the write, and its effect is still to come.
    Pending,
}

impl Executor<'_> {
    /// Writes the backups and creates the release's namespace, which has to exist before the inventory can.
    pub(super) async fn prepare(&self) -> Result<()> {
        let (mut damaged, mut doomed) = (Vec::new(), Vec::new());
        for step in self.plan.steps() {
            match step {
                Step::Write(write) => damaged.extend(&write.at_stake),
                Step::Delete(removal) => doomed.extend(&removal.foreign),
                Step::LetGo(_) | Step::Restart(..) => {}
            }
        }
        self.back_up(doomed, BackupReason::Deletion).await?;
        self.back_up(damaged, BackupReason::NewSchema).await?;

        let home = ObjectId::of_namespace(self.intent.owner.namespace());
        if self.plan.create_namespace {
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home.name}});
            match self.client.create::<Partial>(&Collection::core("namespaces", ""), &body, Mode::Commit).await {
                Err(error) if error.problem() != Problem::Conflict => return Err(anyhow!("{home}: {}", error.cause())),
                _ => self.session.report.progress(Progress::NamespaceCreated(&home)),
            }
        }
        match self.plan.steps().find(|step| self.is_outside_lock(step)) {
            Some(Step::Write(write)) => self.write(write).await.map(drop),
            _ => Ok(()),
        }
    }

    /// Whether the step creates or deletes the Namespace that holds the inventory, and so the lock. Such a step runs
    /// before the inventory is created, or along with its deletion.
    pub(super) fn is_outside_lock(&self, step: &Step<'_>) -> bool {
        let creates_or_deletes =
            matches!(step, Step::Delete(_)) || matches!(step, Step::Write(write) if write.action == Action::Create);
        creates_or_deletes && step.id().is_namespace() && step.id().name == self.intent.owner.namespace()
    }

    pub(super) async fn stages(&self) -> Result<()> {
        self.has_begun.set(true);
        self.seals.borrow_mut().extend(self.plan.seals.iter().cloned());
        for (stage, earlier) in self.plan.stages.iter().zip(&self.plan.awaited_before) {
            self.await_ready(earlier).await?;
            self.stage(stage).await?;
        }
        Ok(())
    }

    /// Runs one stage. All writes are sent before any is waited for, since they may wait on each other.
    pub(super) async fn stage(&self, stage: &[Step<'_>]) -> Result<()> {
        self.deadline.set(Instant::now() + self.session.timeout);
        let steps = || stage.iter().filter(|step| !self.is_outside_lock(step));
        let writes = steps().filter_map(|step| if let Step::Write(write) = step { Some(write) } else { None });
        all_of(concurrently(writes.filter(|write| write.unchecked), async |write| self.check(write).await).await)?;

        let started = concurrently(steps(), async |step| self.start(step).await).await;
        let lingering = steps().zip(&started).filter(|(_, started)| matches!(started, Ok(StepState::Pending)));
        let settled = concurrently(lingering, async |(step, _)| self.settle(step).await).await;
        all_of(started.into_iter().map(|started| started.map(drop)).chain(settled))?;
        self.writer.restore(Exempt::Objects).await?;
        self.await_descendants(stage).await
    }

    async fn start(&self, step: &Step<'_>) -> Result<StepState> {
        match step {
            Step::Write(write) => self.write(write).await,
            Step::Delete(removal) => self.delete(removal).await,
            Step::LetGo(removal) => self.let_go(removal).await,
            Step::Restart(id, at) => self.restart(id, at).await,
        }
    }

    async fn settle(&self, step: &Step<'_>) -> Result<()> {
        match step {
            Step::Write(write) => self.complete(write).await,
            Step::Delete(removal) => self.await_deletion(removal).await,
            Step::LetGo(_) | Step::Restart(..) => Ok(()),
        }
    }

    pub(super) fn done(&self, id: &ObjectId, verb: Verb) -> StepState {
        self.session.report.progress(Progress::Done { id, verb });
        StepState::Finished
    }
}
