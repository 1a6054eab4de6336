//! One run from end to end: read, render, observe, plan, and then show or execute.
//!
//! `Run::attempt` is the main loop. Only `execute` writes, and only it takes the release's lock. The inventory, which
//! the code calls `record`, is the ConfigMap that lists the release's objects and carries that lock.

mod digest_key;
mod eject;
mod failure;
mod goal;
mod package;
mod peers;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub use digest_key::stamp_for_cluster;
pub use eject::{Ejected, eject};
pub use failure::{Aftermath, RunFailure, Undone};
pub use goal::{Goal, ManagedByHelm};
pub use package::{PackageOptions, Reuse};
pub use peers::{Peers, Turn};
use tokio::time::{Instant, sleep};

use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::execute::{Execution, FailedMidRun, Interrupted, PriorState, Session, await_absence, execute};
use crate::release::intent::{Intent, Policy};
use crate::release::observe::{self, Detail, Observed};
use crate::release::plan::{Plan, Refusals, plan};
use crate::release::progress::Awaited;
use crate::release::progress::Progress;
use crate::release::records::{History, Records, StoredInventory};

/// How often a run is planned again after someone else changed one of its objects halfway.
const MOST_REPLANS: u32 = 8;

/// What is done with the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Write nothing, and read the cluster in this much detail.
    Preview(Detail),
    /// Carry the plan out.
    Execute,
}

/// One operation on one release, such as an apply, a diff or an uninstall.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The cluster, the printer and the limits.
    pub session: &'a Session<'a>,
    /// The release.
    pub owner: &'a ReleaseId,
    /// What the release should become.
    pub goal: Goal<'a>,
    /// What may be done.
    pub policy: &'a Policy,
    /// What is done with the plan.
    pub purpose: Purpose,
}

/// State that the attempts of one run share.
#[derive(Default)]
struct State<'p> {
    peers: Option<&'p dyn Peers>,
    /// The cluster before the run's first write, for an undo.
    found: RefCell<Option<PriorState>>,
    holds_lock: Cell<bool>,
}

impl Run<'_> {
    /// Plans the run and, unless it is a preview, carries it out. Returns what `conclude` makes of the final plan.
    pub async fn run<T>(&self, conclude: impl Fn(&Plan<'_>) -> T) -> Result<T> {
        self.run_among(None, conclude).await
    }

    /// The same, in step with the other runs of a stack.
    pub(crate) async fn run_among<T>(&self, peers: Option<&dyn Peers>, conclude: impl Fn(&Plan<'_>) -> T) -> Result<T> {
        let session = &Session { client: &self.session.client.for_release(), ..self.session.clone() };
        let (run, state) = (Run { session, ..*self }, State { peers, ..State::default() });
        let mut work = std::pin::pin!(run.run_or_undo(&conclude, &state));
        loop {
            tokio::select! {
                biased;
                // While the executor holds the lock it handles the interrupt itself, so that it can free the lock.
                () = session.interrupt.notified() => ensure!(state.holds_lock.get(), "interrupted"),
                outcome = &mut work => return outcome,
            }
        }
    }

    async fn run_or_undo<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T, state: &State<'_>) -> Result<T> {
        let mut outcome = self.attempt(conclude, state).await;
        if let Some(helm) = outcome.as_ref().err().and_then(|error| error.downcast_ref())
            && let Some(with_crds) = self.adoption_needed(helm, state).await?
        {
            let policy = &self.policy.clone().for_adoption();
            Run { goal: Goal::Adoption { with_crds }, policy, ..*self }.attempt(&|_| (), state).await?;
            outcome = self.attempt(conclude, state).await;
        }
        let Err(cause) = outcome else { return outcome };
        let aftermath = match self.policy.rollback_on_failure {
            true if cause.is::<FailedMidRun>() => {
                self.undo(state).await.map_or_else(Aftermath::UndoFailed, Aftermath::Undone)
            }
            true if cause.is::<Interrupted>() => Aftermath::NotUndone,
            false if cause.is::<FailedMidRun>() && !matches!(self.goal, Goal::Test) => Aftermath::SafeToRepeat,
            _ => return Err(cause),
        };
        Err(RunFailure { cause, aftermath }.into())
    }

    /// Decides whether to adopt Helm's release first, since a run can delete only what the release owns. Returns `None`
    /// for no, or else whether to adopt the chart's `crds/` too.
    async fn adoption_needed(&self, helm: &ManagedByHelm, state: &State<'_>) -> Result<Option<bool>> {
        match (self.goal, helm.unfinished) {
            (Goal::Package(_, options), _) if self.policy.take_ownership => {
                Run { purpose: Purpose::Preview(Detail::Decide), ..*self }.attempt(&|_| (), state).await?;
                Ok(Some(!options.skip_crds))
            }
            (Goal::Nothing, Some(unfinished)) => {
                self.session.report.progress(Progress::FinishingAdoption { is_preview: false });
                Ok(Some(unfinished.with_crds))
            }
            _ => Ok(None),
        }
    }

    async fn undo(&self, state: &State<'_>) -> Result<Undone> {
        let found = state.found.take().unwrap_or_default();
        let Session { client, report, .. } = *self.session;
        report.progress(Progress::Undoing);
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
            async |goal, policy: &Policy| Run { goal, policy, ..*self }.attempt(&|plan| plan.kept.len(), state).await;
        let revision = History::read(client, self.owner).await?.last_deployed().map(|deployed| deployed.number);
        let (kept, kept_crds) = match revision {
            Some(_) => match undo(Goal::Rollback { revision, with_crds: true }, &policy).await {
                // If the CRDs cannot be rolled back, still roll back everything else.
                Err(error) if error.is::<Refusals>() => {
                    (undo(Goal::Rollback { revision, with_crds: false }, &policy).await.map_err(|_| error)?, true)
                }
                kept => (kept?, false),
            },
            None => (undo(Goal::Nothing, &Policy { uninstall: true, ..policy }).await?, false),
        };
        Ok(Undone { revision, kept_crds, kept, given_back })
    }

    /// The main loop: read the records, build the desired set, observe the cluster, plan, and execute.
    ///
    /// Planning takes no lock. The loop starts over after waiting for another run's lock or for a terminating object,
    /// when another run has changed the inventory, and when someone changed an object during execution. `replans` counts
    /// only the last case, in which this run may have written already.
    async fn attempt<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T, state: &State<'_>) -> Result<T> {
        let Session { client, report, timeout, .. } = *self.session;
        let (mut deadline, mut replans) = (Instant::now() + timeout, 0);
        // An adoption and an undo happen within the release's own turn.
        let peers =
            state.peers.filter(|_| matches!(self.goal, Goal::Package(..) | Goal::Nothing) && !self.policy.is_undo);
        let discover = async || match peers {
            Some(peers) => peers.catalog().await,
            None => Ok(Rc::new(client.discover().await?)),
        };
        loop {
            let (catalog, records) = futures::join!(discover(), Records::read(client, self.owner));
            let (catalog, records) = (catalog?, records?);
            let record = records.record.as_ref();
            if let Some(holder) = record.and_then(|record| record.holder(client)) {
                await_lock(self.session, self.owner, holder, deadline).await?;
                continue;
            }
            if let Some(peers) = peers {
                peers.before_render().await;
            }
            let mut desired = match self.desired(&catalog, &records).await {
                Err(_) if record.is_some() && has_moved(client, self.owner, record).await => continue,
                desired => desired?,
            };
            if let Some(peers) = peers {
                desired.neighbours = peers.rendered(&desired, record).await?;
            }
            client.conceal(desired.redactor());
            report.progress(Progress::Checking { objects: desired.objects.len() });

            let intent = Intent { owner: self.owner, desired: &desired, policy: self.policy, is_replan: false };
            let detail = if let Purpose::Preview(detail) = self.purpose { detail } else { Detail::Decide };
            let is_diff = self.purpose == Purpose::Preview(Detail::Show);
            let (observed, denied) =
                futures::join!(observe::observe(client, &catalog, intent, record, detail), async {
                    if is_diff { Vec::new() } else { observe::missing_rights(client, &records, intent).await }
                });
            if self.purpose == Purpose::Execute && self.await_terminating(&observed, deadline).await? {
                continue;
            }
            let plan = match plan(intent, record, &observed, &denied) {
                Ok(plan) => plan,
                Err(_) if has_moved(client, self.owner, record).await => continue,
                Err(refusals) if replans > 0 => bail!(FailedMidRun(refusals.into())),
                Err(refusals) => bail!(refusals),
            };
            let turn = match peers {
                Some(peers) => peers.planned(&plan, plan.writes_nothing(record)).await?,
                None => Turn::Go,
            };
            if turn == Turn::PlanAgain {
                deadline = Instant::now() + timeout;
                continue;
            }
            if record.is_some_and(|record| record.version.is_none()) {
                report.progress(Progress::InventoryRecovered(&self.owner.inventory_id()));
            }
            plan.warnings.iter().for_each(|warning| report.progress(Progress::PlanWarning(warning)));
            let execution = match self.purpose {
                Purpose::Execute if turn == Turn::Go => {
                    if replans == 0 && self.policy.rollback_on_failure {
                        state.found.replace(Some(PriorState::before(&plan, record)));
                    }
                    execute(self.session, &catalog, intent, &records, &plan, &state.holds_lock, conclude).await
                }
                _ => Ok(Execution::Done(conclude(&plan))),
            };
            client.take_warnings().iter().for_each(|warning| report.progress(Progress::Warning(warning)));
            match execution? {
                Execution::Done(concluded) => return Ok(concluded),
                Execution::Outdated => {}
                Execution::Overtaken(cause) if replans == MOST_REPLANS => bail!(cause),
                Execution::Overtaken(cause) => {
                    report.progress(Progress::PlanningAgain(&cause.0));
                    (deadline, replans) = (Instant::now() + timeout, replans + 1);
                }
            }
        }
    }

    /// Waits until desired objects that are terminating are gone, and returns whether there were any. The server would
    /// accept an apply to such an object, and then delete it all the same.
    async fn await_terminating(&self, observed: &Observed<'_>, deadline: Instant) -> Result<bool> {
        let mut waited = false;
        for dry_run in &observed.dry_runs {
            let id = &dry_run.object.id;
            let Some(live) = dry_run.live.as_ref().filter(|live| live.is_terminating()) else { continue };
            let Some(served) = observed.kinds.catalog.find(&id.group_kind())? else { continue };
            await_absence(self.session.client, self.session.report, deadline, id, &served.locate(id), live).await?;
            waited = true;
        }
        Ok(waited)
    }
}

/// Whether the inventory has changed since it was `seen`. If so, an error or a refusal may come from another run's
/// half-written state.
async fn has_moved(client: &Client, owner: &ReleaseId, seen: Option<&StoredInventory>) -> bool {
    let version = |record: Option<&StoredInventory>| record.and_then(|record| record.version.clone());
    StoredInventory::read(client, owner).await.is_ok_and(|now| version(now.as_ref()) != version(seen))
}

async fn await_lock(session: &Session<'_>, owner: &ReleaseId, holder: &str, deadline: Instant) -> Result<()> {
    let Session { client, report, .. } = *session;
    let awaited = Awaited::Lock(owner.name(), holder);
    report.progress(Progress::Waiting(awaited));
    while Instant::now() < deadline {
        sleep(Duration::from_millis(250)).await;
        if StoredInventory::read(client, owner).await?.is_none_or(|record| record.holder(client).is_none()) {
            return Ok(());
        }
    }
    bail!("timed out waiting for {awaited}\nNothing was changed.")
}
