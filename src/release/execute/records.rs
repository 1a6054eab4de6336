//! What a run writes about itself: its revision, its generated values, and the inventory at its end.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio::time::Instant;

use super::{Executor, StepState, all_of};
use crate::cluster::concurrently;
use crate::object::manifest::ObjectId;
use crate::release::plan::Step;
use crate::release::progress::Progress;
use crate::release::records::{Inventory, Lock, RevisionStatus, Status, Summary};

impl Executor<'_> {
    pub(super) async fn store_revisions(&self) -> Result<()> {
        let (client, history, desired) = (self.client, &self.records.history, self.intent.desired);
        let imported = concurrently(&desired.imported, async |(revision, summary)| {
            history.store(self.writer, revision, summary.clone()).await.map(drop)
        });
        all_of(imported.await)?;
        let revision = async {
            let Some(revision) = &desired.revision else { return Ok(()) };
            let mut summary = Summary::of(revision, RevisionStatus::Pending, format!("{:.0}", client.now()));
            (summary.restores, summary.is_adoption) = (desired.restores, desired.is_adoption);
            self.stored.replace(Some(history.store(self.writer, revision, summary).await?));
            Ok(())
        };
        let generated = async {
            if desired.stores_generated {
                self.records.generated.write(self.writer, &desired.generated.after).await
            } else {
                Ok(())
            }
        };
        let (revision, generated) = futures::join!(revision, generated);
        generated.and(revision)
    }

    pub(super) async fn finish(&self, mut lock: Lock<'_>) -> Result<()> {
        let (writer, records) = (self.writer, self.records);
        if self.plan.is_uninstall() && !self.intent.policy.keep_history {
            // The inventory goes last, since it is how a repeated uninstall finds the rest.
            let generated =
                async { if self.plan.keeps_generated { Ok(()) } else { records.generated.delete(writer).await } };
            futures::try_join!(
                records.history.delete(writer, |_| true),
                records.helm.delete_retired(writer),
                generated
            )?;
        }
        match (self.plan.steps().find(|step| self.is_outside_lock(step)), &self.plan.after) {
            (Some(Step::Delete(home)), _) => {
                self.deadline.set(Instant::now() + self.session.timeout);
                lock.shed_parts(&self.leftover([home.id.clone()])).await?;
                let progress = self.delete(home).await?;
                lock.delete().await?;
                if progress == StepState::Pending { self.await_deletion(home).await } else { Ok(()) }
            }
            (_, None) => {
                lock.shed_parts(&self.leftover([])).await?;
                lock.delete().await
            }
            (_, Some(after)) => {
                // Record the revision's status before freeing the lock, or a waiting run would repeat the hooks.
                self.conclude(RevisionStatus::Deployed).await?;
                let seals = if self.plan.is_test() { after.seals.clone() } else { self.seals.take() };
                lock.release(&Inventory { seals, ..after.clone() }).await
            }
        }
    }

    /// The inventory of an uninstall that has only `dropped` still to delete.
    fn leftover(&self, dropped: impl Into<BTreeSet<ObjectId>>) -> Inventory {
        let Inventory { status, revision, ref origin, .. } = self.plan.during;
        Inventory { dropped: dropped.into(), status, revision, origin: origin.clone(), ..Inventory::default() }
    }

    pub(super) async fn record_failure(&self, lock: Lock<'_>, error: anyhow::Error) -> anyhow::Error {
        // A failed test says nothing about how the release was deployed.
        let status = if self.plan.is_test() { self.plan.during.status } else { Status::Failed };
        let concluded = self.conclude(RevisionStatus::Failed).await;
        // No pod needs a restart for configuration that was never written.
        let earlier = self.records.record.as_ref().map(|record| record.inventory.restarts.clone()).unwrap_or_default();
        let restarts = if self.has_begun.get() { self.plan.during.restarts.clone() } else { earlier };
        let released = lock.release(&Inventory { status, restarts, ..self.plan.during.clone() }).await;
        for stuck in [concluded, released].into_iter().filter_map(Result::err) {
            self.session.report.progress(Progress::Tolerated(&stuck));
        }
        error
    }

    async fn conclude(&self, ending: RevisionStatus) -> Result<()> {
        let Some(summary) = self.stored.take() else { return Ok(()) };
        let (history, limit, newest) = (&self.records.history, self.intent.policy.history_max, summary.number);
        // Keep the last deployed revision for a rollback, however many runs have failed since.
        let fallback =
            history.last_deployed().filter(|_| ending != RevisionStatus::Deployed).map(|deployed| deployed.number);
        let is_too_old = |number: u32| limit > 0 && number.saturating_add(limit) <= newest && Some(number) != fallback;
        let mut summary = summary;
        summary.ending = ending;
        futures::try_join!(history.conclude(self.writer, summary), history.delete(self.writer, is_too_old)).map(drop)
    }
}
