//! One run from end to end: read, render, observe, plan, and then show or execute.

mod digest_key;
mod failure;
mod goal;
mod package;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub use digest_key::stamp_for_cluster;
pub use failure::{Aftermath, Stopped, Undone};
pub use goal::{Goal, ManagedByHelm};
pub use package::{Reuse, Terms};
use tokio::time::{Instant, sleep};

use crate::cluster::Client;
use crate::object::manifest::Owner;
use crate::release::execute::{Aborted, Execution, Found, Halted, Session, await_absence, execute};
use crate::release::intent::{Intent, Policy};
use crate::release::observe::{self, Detail, Observed};
use crate::release::plan::{Plan, Refusals, plan};
use crate::release::progress::Awaited;
use crate::release::progress::Event;
use crate::release::records::{History, Past, Record};

/// How often a run that was overtaken halfway is planned again.
const MOST_STOPS: u32 = 8;

/// What is done with the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only look at it, with this much detail.
    Preview(Detail),
    /// Carry it out.
    Execute,
}

/// A release and the means allowed.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The cluster, the printer and the limits.
    pub session: &'a Session<'a>,
    /// The release.
    pub owner: &'a Owner,
    /// What it should become.
    pub goal: Goal<'a>,
    /// What may be done.
    pub policy: &'a Policy,
    /// What is done with the plan.
    pub purpose: Purpose,
}

/// What outlasts the attempts of one run.
#[derive(Default)]
struct State {
    /// The cluster as the first plan that was carried out found it, for an undo.
    found: RefCell<Option<Found>>,
    holds_lock: Cell<bool>,
}

impl Job<'_> {
    /// Plans the run and, unless it is a preview, carries it out. `conclude` sees the plan that counted.
    pub async fn run<T>(&self, conclude: impl Fn(&Plan<'_>) -> T) -> Result<T> {
        let session = &Session { client: &self.session.client.for_release(), ..self.session.clone() };
        let (job, state) = (Job { session, ..*self }, State::default());
        let mut work = std::pin::pin!(job.run_or_undo(&conclude, &state));
        loop {
            tokio::select! {
                biased;
                // The executor has to free the lock first.
                () = session.interrupt.notified() => ensure!(state.holds_lock.get(), "interrupted"),
                outcome = &mut work => return outcome,
            }
        }
    }

    async fn run_or_undo<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T, state: &State) -> Result<T> {
        let mut outcome = self.attempt(conclude, state).await;
        if let Some(helm) = outcome.as_ref().err().and_then(|error| error.downcast_ref())
            && let Some(with_crds) = self.adoption_needed(helm, state).await?
        {
            let policy = &self.policy.clone().for_adoption();
            Job { goal: Goal::Adoption { with_crds }, policy, ..*self }.attempt(&|_| (), state).await?;
            outcome = self.attempt(conclude, state).await;
        }
        let Err(cause) = outcome else { return outcome };
        let aftermath = match self.policy.rollback_on_failure {
            true if cause.is::<Halted>() => {
                self.undo(state).await.map_or_else(Aftermath::UndoFailed, Aftermath::Undone)
            }
            true if cause.is::<Aborted>() => Aftermath::NotUndone,
            false if cause.is::<Halted>() && !matches!(self.goal, Goal::Test) => Aftermath::SafeToRepeat,
            _ => return Err(cause),
        };
        Err(Stopped { cause, aftermath }.into())
    }

    /// Only what is the release's can be deleted. If the run may adopt first, tells whether with the chart's `crds/`.
    async fn adoption_needed(&self, helm: &ManagedByHelm, state: &State) -> Result<Option<bool>> {
        match (self.goal, helm.unfinished) {
            (Goal::Package(_, terms), _) if self.policy.take_ownership => {
                Job { purpose: Purpose::Preview(Detail::Decide), ..*self }.attempt(&|_| (), state).await?;
                Ok(Some(!terms.skip_crds))
            }
            (Goal::Nothing, Some(unfinished)) => {
                self.session.report.event(Event::FinishingAdoption { is_preview: false });
                Ok(Some(unfinished.with_crds))
            }
            _ => Ok(None),
        }
    }

    async fn undo(&self, state: &State) -> Result<Undone> {
        let found = state.found.take().unwrap_or_default();
        let Session { client, report, .. } = *self.session;
        report.event(Event::Undoing);
        let given_back = found.give_back(client, self.owner).await?;
        let policy = Policy {
            with_crds: false,
            delete_foreign: false,
            with_namespaces: false,
            with_volumes: false,
            take_ownership: false,
            is_undo: true,
            spared: found.listed,
            ..self.policy.clone().for_rollback()
        };
        let undo =
            async |goal, policy: &Policy| Job { goal, policy, ..*self }.attempt(&|plan| plan.kept.len(), state).await;
        let revision = History::read(client, self.owner).await?.last_deployed().map(|deployed| deployed.number);
        let (kept, kept_crds) = match revision {
            Some(_) => match undo(Goal::Rollback { revision, with_crds: true }, &policy).await {
                // The workloads must still go back where a CRD cannot.
                Err(error) if error.is::<Refusals>() => {
                    (undo(Goal::Rollback { revision, with_crds: false }, &policy).await.map_err(|_| error)?, true)
                }
                kept => (kept?, false),
            },
            None => (undo(Goal::Nothing, &Policy { uninstall: true, ..policy }).await?, false),
        };
        Ok(Undone { revision, kept_crds, kept, given_back })
    }

    /// Plans without the lock, and again whenever another run got in between.
    async fn attempt<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T, state: &State) -> Result<T> {
        let Session { client, report, timeout, .. } = *self.session;
        let (mut deadline, mut stops) = (Instant::now() + timeout, 0);
        loop {
            let (catalog, past) = futures::join!(client.discover(), Past::read(client, self.owner));
            let (catalog, past) = (catalog?, past?);
            let record = past.record.as_ref();
            if let Some(holder) = record.and_then(|record| record.holder(client)) {
                self.await_lock(holder, deadline).await?;
                continue;
            }
            let desired = match self.desired(&catalog, &past).await {
                Err(_) if record.is_some() && has_moved(client, self.owner, record).await => continue,
                desired => desired?,
            };
            client.conceal(desired.redactor());
            report.event(Event::Checking { objects: desired.objects.len() });

            let intent = Intent { owner: self.owner, desired: &desired, policy: self.policy, is_past_hooks: false };
            let detail = if let Purpose::Preview(detail) = self.purpose { detail } else { Detail::Decide };
            let is_diff = self.purpose == Purpose::Preview(Detail::Show);
            let (observed, denied) =
                futures::join!(observe::observe(client, &catalog, intent, record, detail), async {
                    if is_diff { Vec::new() } else { observe::missing_rights(client, &past, intent).await }
                });
            if self.purpose == Purpose::Execute && self.await_terminating(&observed, deadline).await? {
                continue;
            }
            let plan = match plan(intent, record, &observed, &denied) {
                Ok(plan) => plan,
                Err(_) if has_moved(client, self.owner, record).await => continue,
                Err(refusals) if stops > 0 => bail!(Halted(refusals.into())),
                Err(refusals) => bail!(refusals),
            };
            if record.is_some_and(|record| record.version.is_none()) {
                report.event(Event::InventoryRecovered(&self.owner.inventory_id()));
            }
            plan.warnings.iter().for_each(|warning| report.event(Event::PlanWarning(warning)));
            let execution = match self.purpose {
                Purpose::Execute => {
                    if stops == 0 && self.policy.rollback_on_failure {
                        state.found.replace(Some(Found::before(&plan, record)));
                    }
                    execute(self.session, &catalog, intent, &past, &plan, &state.holds_lock, conclude).await
                }
                Purpose::Preview(_) => Ok(Execution::Done(conclude(&plan))),
            };
            client.take_warnings().iter().for_each(|warning| report.event(Event::Warning(warning)));
            match execution? {
                Execution::Done(concluded) => return Ok(concluded),
                Execution::Outdated => {}
                Execution::Overtaken(cause) if stops == MOST_STOPS => bail!(cause),
                Execution::Overtaken(cause) => {
                    report.event(Event::PlanningAgain(&cause.0));
                    (deadline, stops) = (Instant::now() + timeout, stops + 1);
                }
            }
        }
    }

    async fn await_lock(&self, holder: &str, deadline: Instant) -> Result<()> {
        let Session { client, report, .. } = *self.session;
        let awaited = Awaited::Lock(self.owner.name(), holder);
        report.event(Event::Waiting(awaited));
        while Instant::now() < deadline {
            sleep(Duration::from_millis(250)).await;
            if Record::read(client, self.owner).await?.is_none_or(|record| record.holder(client).is_none()) {
                return Ok(());
            }
        }
        bail!("timed out waiting for {awaited}\nNothing was changed.")
    }

    /// The server accepts an apply to an object that is being deleted, and then deletes it all the same.
    async fn await_terminating(&self, observed: &Observed<'_>, deadline: Instant) -> Result<bool> {
        let mut waited = false;
        for trial in &observed.trials {
            let id = &trial.object.id;
            let Some(live) = trial.live.as_ref().filter(|live| live.is_terminating()) else { continue };
            let Some(served) = observed.kinds.catalog.find(&id.group_kind())? else { continue };
            await_absence(self.session.client, self.session.report, deadline, id, &served.locate(id), live).await?;
            waited = true;
        }
        Ok(waited)
    }
}

/// A refusal may rest on a state that another run had half written.
async fn has_moved(client: &Client, owner: &Owner, seen: Option<&Record>) -> bool {
    let version = |record: Option<&Record>| record.and_then(|record| record.version.clone());
    Record::read(client, owner).await.is_ok_and(|now| version(now.as_ref()) != version(seen))
}
