//! One run from end to end: read, render, observe, plan, and then show or execute.

mod goal;
mod package;

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
pub use goal::Goal;
use goal::ManagedByHelm;
pub use package::{Reuse, Terms};
use tokio::time::{Instant, sleep};

use crate::cluster::Client;
use crate::execute::{Aborted, Event, Execution, Found, Halted, Session, await_absence, execute, interruption};
use crate::intent::{Intent, Policy};
use crate::manifest::Owner;
use crate::observe::{self, Detail, Observed};
use crate::plan::{Plan, Refusals, plan};
use crate::release::{History, Past, Record};
use crate::words::count;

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

impl Job<'_> {
    /// `conclude` sees the plan that counted.
    pub async fn run<T>(&self, conclude: impl Fn(&Plan<'_>) -> T) -> Result<T> {
        let found = &RefCell::new(None);
        let mut outcome = self.interruptible(self.attempt(&conclude, found)).await;
        if let Some(helm) = outcome.as_ref().err().and_then(|error| error.downcast_ref())
            && let Some(with_crds) = self.adoption_needed(helm).await?
        {
            let policy = &self.policy.clone().for_adoption();
            Job { goal: Goal::Adoption { with_crds }, policy, ..*self }.attempt(&|_| (), &RefCell::default()).await?;
            outcome = self.attempt(&conclude, found).await;
        }
        match outcome {
            Err(error) if error.is::<Halted>() && self.policy.rollback_on_failure => {
                Err(match self.undo(found.take().unwrap_or_default()).await {
                    Ok(undone) => anyhow!("{error:#}\n{undone}"),
                    Err(second) => anyhow!("{error:#}\nerror: undoing the run failed too: {second:#}"),
                })
            }
            Err(error) if error.is::<Aborted>() && self.policy.rollback_on_failure => {
                bail!("{error:#}\nThe run was not undone. Run it again, or use `waybill rollback`.")
            }
            Err(error) if error.is::<Halted>() && !matches!(self.goal, Goal::Test) => {
                bail!("{error:#}\nThe run stopped here. The inventory lists every object, so it is safe to run again.")
            }
            outcome => outcome,
        }
    }

    /// Only what is the release's can be deleted. If the run may adopt first, tells whether with the chart's `crds/`.
    async fn adoption_needed(&self, helm: &ManagedByHelm) -> Result<Option<bool>> {
        match (self.goal, helm.unfinished) {
            (Goal::Package(_, terms), _) if self.policy.take_ownership => {
                Job { purpose: Purpose::Preview(Detail::Decide), ..*self }
                    .attempt(&|_| (), &RefCell::default())
                    .await?;
                Ok(Some(!terms.skip_crds))
            }
            (Goal::Nothing, Some(unfinished)) => {
                self.session.report.event(Event::Note("An adoption from Helm was interrupted, and is finished first."));
                Ok(Some(unfinished.with_crds))
            }
            _ => Ok(None),
        }
    }

    /// Once one release of an `uninstall` has taken its lock, a signal no longer ends the process by itself.
    async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        if !self.policy.uninstall {
            return work.await;
        }
        loop {
            tokio::select! {
                biased;
                () = interruption() => ensure!(self.session.is_executing.get(), "interrupted"),
                outcome = &mut work => return outcome,
            }
        }
    }

    async fn undo(&self, found: Found) -> Result<String> {
        let Session { client, report, .. } = *self.session;
        report.event(Event::Note("The run failed, and is being undone."));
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
        let undo = async |goal, policy: &Policy| {
            Job { goal, policy, ..*self }.attempt(&|plan| plan.kept.len(), &RefCell::default()).await
        };
        let (kept, undone) = match History::read(client, self.owner).await?.last_deployed().map(|it| it.number) {
            Some(number) => match undo(Goal::Rollback { revision: Some(number), with_crds: true }, &policy).await {
                // The workloads must still go back where a CRD cannot.
                Err(error) if error.is::<Refusals>() => {
                    let kept = undo(Goal::Rollback { revision: Some(number), with_crds: false }, &policy).await;
                    (kept.map_err(|_| error)?, format!("rolled back to revision {number}, but for its CRDs"))
                }
                kept => (kept?, format!("rolled back to revision {number}")),
            },
            None => (undo(Goal::Nothing, &Policy { uninstall: true, ..policy }).await?, "uninstalled".into()),
        };
        let given_back = if given_back == 0 {
            String::new()
        } else {
            format!(" It gave back {} that it had taken over.", count(given_back, "object"))
        };
        Ok(format!("The release was {undone}, with {} kept.{given_back}", count(kept, "object")))
    }

    /// Plans without the lock, and again whenever another run got in between. `found` gets the state that the
    /// first plan to be carried out saw.
    async fn attempt<T>(&self, conclude: &dyn Fn(&Plan<'_>) -> T, found: &RefCell<Option<Found>>) -> Result<T> {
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
                    if is_diff { Vec::new() } else { past.missing_rights(client, intent).await }
                });
            if self.purpose == Purpose::Execute && self.await_terminating(&observed, deadline).await? {
                continue;
            }
            let plan = match plan(intent, record, &observed, &denied) {
                Ok(plan) => plan,
                Err(_) if has_moved(client, self.owner, record).await => continue,
                Err(refusals) if stops > 0 => bail!(Halted(anyhow!(refusals.problems()))),
                Err(refusals) => bail!(refusals),
            };
            if record.is_some_and(|record| record.version.is_none()) {
                let inventory = self.owner.inventory_id();
                report.event(Event::Warning(&format!("{inventory} is missing, and was recovered from the revisions")));
            }
            plan.warnings.iter().for_each(|warning| report.event(Event::Warning(warning)));
            let execution = match self.purpose {
                Purpose::Execute => {
                    if stops == 0 && self.policy.rollback_on_failure {
                        found.replace(Some(Found::before(&plan, record)));
                    }
                    self.session.is_executing.set(true);
                    let execution = execute(self.session, &catalog, intent, &past, &plan, conclude).await;
                    self.session.is_executing.set(false);
                    execution
                }
                Purpose::Preview(_) => Ok(Execution::Done(conclude(&plan))),
            };
            client.take_warnings().iter().for_each(|warning| report.event(Event::Warning(warning)));
            match execution? {
                Execution::Done(concluded) => return Ok(concluded),
                Execution::Outdated => {}
                Execution::Overtaken(cause) if stops == MOST_STOPS => bail!(cause),
                Execution::Overtaken(cause) => {
                    report.event(Event::Note(&format!("{cause}\nThe run is planned again.")));
                    (deadline, stops) = (Instant::now() + timeout, stops + 1);
                }
            }
        }
    }

    async fn await_lock(&self, holder: &str, deadline: Instant) -> Result<()> {
        let Session { client, report, .. } = *self.session;
        let release = self.owner.name();
        report.event(Event::Waiting(&format!("the lock on release {release:?}, held by {holder}")));
        while Instant::now() < deadline {
            sleep(Duration::from_millis(250)).await;
            if Record::read(client, self.owner).await?.is_none_or(|record| record.holder(client).is_none()) {
                return Ok(());
            }
        }
        bail!("timed out waiting for the lock on release {release:?}, held by {holder}\nNothing was changed.")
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
