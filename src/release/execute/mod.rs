//! Carries a plan out, and reports its progress.
//!
//! 1. `prepare`: write backups, and create the release's namespace.
//! 2. `Lock::take`: take the lock and store `plan.during`, the inventory that lists both old and new objects.
//! 3. `begin`: store the revision, create new CRDs and Namespaces, and run the pre-hooks.
//! 4. Plan again if a pre-hook ran a Job or a pod, unless the desired set is empty.
//! 5. `run_stages`: run the stages, wait for readiness, and run the post-hooks.
//! 6. `finish` stores `plan.after`, or `record_failure` records the failure. Both free the lock.
//!
//! An object's write goes through `stages.rs`, `write.rs` and `conditional.rs` to `Client::apply`.

mod backup;
mod conditional;
mod delete;
mod finalizers;
mod hooks;
mod migrate;
mod records;
mod stages;
mod undo;
mod write;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::{ApiError, Catalog, Client, Location, concurrently};
use crate::object::manifest::{ObjectId, Stage};
use crate::release::intent::Intent;
use crate::release::observe::{self, Detail};
use crate::release::plan::{self, Plan};
use crate::release::progress::{Progress, Report};
use crate::release::ready::{self, Target};
use crate::release::records::{Exempt, Lock, Records, Summary, Writer};
use crate::words::with_lines;
use backup::Backups;
pub use backup::back_up;
pub use finalizers::await_absence;
pub use migrate::Migration;
use stages::StepState;
pub use undo::PriorState;

/// What a run works with. Several runs can share one.
#[derive(Clone)]
pub struct Session<'a> {
    /// The cluster.
    pub client: &'a Client,
    /// Where progress is reported.
    pub report: &'a dyn Report,
    /// How long any one wait may take.
    pub timeout: Duration,
    /// Where other people's objects are saved before they are deleted.
    pub backup_dir: Option<PathBuf>,
    /// Each `notify_waiters` interrupts the runs. A run that holds its lock frees it first.
    pub interrupt: &'a Notify,
}

/// Whether a plan was carried out.
#[derive(Debug)]
pub enum Execution<T> {
    /// The plan was carried out. Holds what `conclude` returned for the plan that ran.
    Done(T),
    /// The cluster changed before the lock was taken, so the run has to be planned again.
    Outdated,
    /// Someone else created, took or changed an object halfway, so the run has to be planned again.
    Overtaken(FailedMidRun),
}

/// A run failed after it had begun to write.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct FailedMidRun(pub anyhow::Error);

/// A run was interrupted or lost its lock, and so may write no more.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Interrupted(pub anyhow::Error);

/// Several objects failed at once.
#[derive(Debug, thiserror::Error)]
#[error("{}", with_lines(format!("{} objects failed", .0.len()), .0.iter().map(|error| format!("{error:#}"))))]
pub struct Failures(pub Vec<anyhow::Error>);

#[derive(Clone, Copy)]
struct Executor<'a> {
    session: &'a Session<'a>,
    client: &'a Client,
    writer: &'a Writer<'a>,
    catalog: &'a Catalog,
    intent: Intent<'a>,
    records: &'a Records,
    plan: &'a Plan<'a>,
    backups: &'a RefCell<Backups>,
    /// The new revision, once it is stored.
    stored: &'a RefCell<Option<Summary>>,
    /// The seals of the objects that are stored as rendered. With these the next run skips their dry runs (see
    /// `records/seal.rs`).
    seals: &'a RefCell<BTreeSet<String>>,
    /// Whether the run stopped because its plan no longer holds.
    is_outdated: &'a Cell<bool>,
    /// Whether the stages after the pre-hooks have begun.
    has_begun: &'a Cell<bool>,
    /// When the current stage's waits end.
    deadline: &'a Cell<Instant>,
}

/// Runs the plan under the release's lock. New objects enter the inventory before they are written, and old ones leave
/// it only at the end, so a killed run loses track of nothing.
/// While `holds_lock` is set, this function handles interrupts itself.
pub async fn execute<T>(
    session: &Session<'_>,
    catalog: &Catalog,
    intent: Intent<'_>,
    records: &Records,
    plan: &Plan<'_>,
    holds_lock: &Cell<bool>,
    conclude: &dyn Fn(&Plan<'_>) -> T,
) -> Result<Execution<T>> {
    let client = session.client;
    let executor = Executor {
        session,
        client,
        writer: &Writer::new(client, intent.owner, &plan.during),
        catalog,
        intent,
        records,
        plan,
        backups: &RefCell::default(),
        stored: &RefCell::default(),
        seals: &RefCell::default(),
        is_outdated: &Cell::new(false),
        has_begun: &Cell::new(false),
        deadline: &Cell::new(Instant::now() + session.timeout),
    };
    if plan.writes_nothing(records.record.as_ref()) {
        return executor.await_ready(&plan.awaited).await.map(|()| Execution::Done(conclude(plan)));
    }
    session.report.progress(Progress::Starting { steps: plan.steps().count() });
    let execution = match executor.prepare().await {
        Err(_) if executor.is_outdated.get() => Ok(Execution::Outdated),
        Err(error) => Err(error),
        Ok(()) => {
            holds_lock.set(true);
            executor.under_lock(conclude).await
        }
    };
    let restored = executor.writer.restore_all().await;
    holds_lock.set(false);
    if let (Err(_), Err(error)) = (&execution, &restored) {
        session.report.progress(Progress::Tolerated(error));
    }
    execution.and_then(|execution| restored.map(|()| execution))
}

impl Executor<'_> {
    async fn under_lock<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T) -> Result<Execution<T>> {
        let (client, record) = (self.client, self.records.record.as_ref());
        // Listen before taking the lock, so that no interrupt can leave the lock behind.
        let mut interrupted = std::pin::pin!(self.session.interrupt.notified());
        let Some(mut lock) = Lock::take(self.writer, self.intent.owner, record, &self.plan.during).await? else {
            return Ok(Execution::Outdated);
        };
        let (catalog, observed, second) = (OnceCell::new(), OnceCell::new(), OnceCell::new());
        let current =
            || catalog.get().zip(second.get()).map_or(*self, |(catalog, plan)| Executor { catalog, plan, ..*self });
        let work = async {
            self.begin().await?;
            // A hook's Job may have created, changed or deleted anything, so observe and plan again. From then on
            // `current()` is the executor for the second plan.
            if self.plan.hooks.before.iter().any(|step| step.hook.is_task()) && !self.intent.desired.objects.is_empty()
            {
                let (intent, discovered) = (self.intent.without_hooks(), client.discover().await?);
                let seen =
                    observe::observe(client, catalog.get_or_init(|| discovered), intent, record, Detail::Decide).await;
                let plan = plan::plan(intent, record, observed.get_or_init(|| seen), &[]);
                let plan = plan?;
                self.report_news(&plan);
                second.get_or_init(|| plan.continuing(self.plan));
                current().prepare().await?;
                current().stage(&current().plan.early_creates).await?;
            }
            current().run_stages().await
        };
        let outcome = tokio::select! {
            biased;
            lost = lock.hold() => return Err(Interrupted(lost).into()),
            () = &mut interrupted => Err(Interrupted(anyhow!("interrupted; run the same command to finish")).into()),
            outcome = work => outcome.map_err(|error| FailedMidRun(error).into()),
        };
        let executor = current();
        let ending = async {
            match outcome {
                Ok(()) => executor.finish(lock).await.map_err(Interrupted)?,
                Err(error) => {
                    let error = executor.record_failure(lock, error).await;
                    return if executor.is_outdated.get() {
                        error.downcast().map(Execution::Overtaken)
                    } else {
                        Err(error)
                    };
                }
            }
            Ok(Execution::Done(conclude(executor.plan)))
        };
        tokio::select! { biased; ending = ending => ending, () = self.session.interrupt.notified() => Err(anyhow!("interrupted")) }
    }

    /// Stores the revision, creates new CRDs and Namespaces, and runs the pre-hooks.
    async fn begin(&self) -> Result<()> {
        let plan = self.plan;
        plan.credentials.iter().for_each(|change| self.session.report.progress(Progress::Credential(change)));
        // Generated credentials must be stored before anything uses them. CRDs and Namespaces hold none, so they need
        // not wait.
        let (recorded, defined) = futures::join!(self.store_revisions(), self.stage(&plan.early_creates));
        recorded.and(defined)?;
        all_of(concurrently(&plan.hooks.inherited, async |step| self.inherit(step).await).await)?;
        self.run_hooks(&plan.hooks.before, !plan.is_test()).await
    }

    /// Runs the stages, waits for readiness and runs the post-hooks. An adoption then retires Helm's records.
    async fn run_stages(&self) -> Result<()> {
        self.stages().await?;
        self.await_ready(&self.plan.awaited).await?;
        self.run_hooks(&self.plan.hooks.after, false).await?;
        if self.intent.desired.imported.is_empty() { Ok(()) } else { self.records.helm.retire(self.writer).await }
    }

    /// Reports what the plan from before the hooks did not foresee.
    fn report_news(&self, second: &Plan<'_>) {
        let report = self.session.report;
        let credentials = second.credentials.iter().filter(|change| !self.plan.credentials.contains(change));
        credentials.for_each(|change| report.progress(Progress::Credential(change)));
        let warnings = second.warnings.iter().filter(|warning| !self.plan.warnings.contains(warning));
        warnings.for_each(|warning| report.progress(Progress::PlanWarning(warning)));
    }

    /// Sends a write past the release's own webhook if that is down. A custom resource waits for the webhook instead.
    async fn bypassing_own_webhook<T>(
        &self,
        id: &ObjectId,
        write: impl AsyncFn() -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        if Stage::of(id) == Stage::CustomResources {
            write().await
        } else {
            self.writer.send(Exempt::Objects, write).await
        }
    }

    /// Marks the plan as outdated, and returns the error that stops the run so that it is planned again.
    fn overtaken(&self) -> ApiError {
        self.is_outdated.set(true);
        ApiError::local("someone else created, took or changed it during the run".into())
    }

    async fn await_ready(&self, objects: &[(&ObjectId, Location)]) -> Result<()> {
        let targets: Vec<_> = objects.iter().map(|(id, at)| Target { id, at: at.clone() }).collect();
        ready::await_ready(self.client, self.session.report, Instant::now() + self.session.timeout, &targets).await
    }
}

/// Fails with every failure, not only the first.
fn all_of(results: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let mut failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    match failures.len() {
        0 => Ok(()),
        1 => Err(failures.remove(0)),
        _ => Err(Failures(failures).into()),
    }
}
