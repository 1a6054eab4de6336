//! Applies, compares or uninstalls the releases of a stack file. Each is an ordinary run, kept in step with the others.
//!
//! 1. All releases render, which tells their order and the objects that pass between them.
//! 2. All are planned. Nothing is written unless every plan passes.
//! 3. One conditional write lists the new releases in the record, and takes the stack's lock.
//! 4. Each release is carried out once those before it have ended, and is planned again if they wrote.

mod choice;
mod graph;
mod member;
mod record;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use choice::Choice;
pub use choice::Clusters;
pub use graph::Role;
pub use member::Skipped;
use member::{Board, Seat};
use record::Record;
pub use record::{Listed, Stored};
use serde_json::json;
use tokio::time::Instant;

use crate::advice::Advice;
use crate::cluster::{Collection, Mode, Partial, Problem, Target};
use crate::object::manifest::{ObjectId, ReleaseId};
use crate::package::render::Loaded;
use crate::release::execute::Session;
use crate::release::intent::Policy;
use crate::release::observe::Detail;
use crate::release::plan::Plan;
use crate::release::progress::{Awaited, Progress, Report};
use crate::release::records::{Lease, NotFound};
use crate::release::run::{Goal, PackageOptions, Purpose, Run, Turn};
use crate::stack::file::Stack;
use crate::stack::release::Selection;

/// One operation on a stack.
pub struct StackRun<'a, T> {
    pub stack: &'a Stack,
    /// The package of each entry, if the run needs it.
    pub packages: &'a [Option<Result<Loaded>>],
    pub selection: &'a Selection,
    /// Its client is for `target`, where the record is.
    pub session: &'a Session<'a>,
    pub target: &'a Target,
    /// For every release. With `prune`, those that left the file are uninstalled.
    pub policy: &'a Policy,
    pub purpose: Purpose,
    /// Whether releases that passed their checks run though others did not.
    pub keeps_going: bool,
    /// Makes the printer of one release.
    pub report: &'a dyn Fn(&Listed) -> Box<dyn Report>,
    /// Sees the plan that counted for each release.
    pub conclude: &'a dyn Fn(&Plan<'_>, &Listed, &ReleaseId) -> T,
}

/// Why a release that left the stack file stays in the cluster.
pub enum Left {
    NotPruning,
    /// This other stack lists it.
    InStack(String),
}

/// What came of each release. One that was to be uninstalled and did not exist has `None`.
pub struct Outcomes<T> {
    pub releases: Vec<(Listed, Role, Result<Option<T>>)>,
    pub left: Vec<(Listed, Left)>,
}

impl<T> StackRun<'_, T> {
    pub async fn run(&self) -> Result<Outcomes<T>> {
        let mut clusters = Clusters::new(self.target, self.session.client);
        let deadline = Instant::now() + self.session.timeout;
        loop {
            let stored = tokio::select! {
                stored = self.unlocked(deadline) => stored?,
                () = self.session.interrupt.notified() => bail!("interrupted"),
            };
            let Choice { members, left, during } = self.choose(&stored.record, &mut clusters).await?;
            let (members, entries): (_, Vec<_>) = members.into_iter().unzip();
            let board = Board::new(members);
            let runs = futures::stream::FuturesOrdered::from_iter(
                entries.iter().enumerate().map(|(index, entry)| self.member(&board, index, *entry)),
            );
            let finished = tokio::sync::SetOnce::new();
            let all = async {
                let outcomes: Vec<_> = futures::StreamExt::collect(runs).await;
                let _ = finished.set(());
                outcomes
            };
            let lead = async {
                let led = self.lead(&board, &stored, during, finished.wait()).await;
                let _ = board.verdict.set(None);
                led
            };
            let (outcomes, is_current) = futures::join!(all, lead);
            if is_current? {
                let releases =
                    board.members.into_iter().zip(outcomes).map(|(it, outcome)| (it.listed, it.role, outcome));
                let is_shown = |(_, role, outcome): &(_, Role, Result<_>)| {
                    *role != Role::Bystander || outcome.as_ref().is_err_and(|it| !it.is::<Skipped>())
                };
                return Ok(Outcomes { releases: releases.filter(is_shown).collect(), left });
            }
        }
    }

    /// The record, once no other run holds its lock.
    async fn unlocked(&self, deadline: Instant) -> Result<Stored> {
        let (Session { client, report, .. }, mut has_told) = (self.session, false);
        loop {
            let stored = Stored::read(client, &self.stack.id).await?;
            let Some(holder) = stored.holder.as_ref().filter(|holder| holder.is_live(client.now())) else {
                return Ok(stored);
            };
            let awaited = Awaited::StackLock(self.stack.id.name(), &holder.name);
            ensure!(Instant::now() < deadline, "timed out waiting for {awaited}\nNothing was changed.");
            if !std::mem::replace(&mut has_told, true) {
                report.progress(Progress::Waiting(awaited));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    async fn member(&self, board: &Board, index: usize, entry: Option<usize>) -> Result<Option<T>> {
        let (member, seat) = (&board.members[index], Seat::new(board, index));
        let report = (self.report)(&member.listed);
        let session = &Session { client: &member.cluster.client, report: &*report, ..self.session.clone() };
        let policy = &match member.role {
            Role::Uninstall => {
                Policy { uninstall: true, prune: true, rollback_on_failure: false, ..self.policy.clone() }
            }
            _ => self.policy.clone(),
        };
        let goal = match entry.and_then(|entry| self.packages.get(entry)?.as_ref()) {
            Some(Ok(loaded)) => Goal::Package(loaded, PackageOptions::default()),
            Some(Err(error)) => {
                seat.end(false);
                return Err(Advice::maybe(Advice::of(error), format!("{error:#}")));
            }
            None => Goal::Nothing,
        };
        let purpose = if member.role == Role::Bystander { Purpose::Preview(Detail::Decide) } else { self.purpose };
        let run = Run { session, owner: &member.owner, goal, policy, purpose };
        let outcome =
            match Box::pin(run.run_among(Some(&seat), |plan| (self.conclude)(plan, &member.listed, &member.owner)))
                .await
            {
                Err(error) if error.is::<NotFound>() => Ok(None),
                outcome => outcome.map(Some),
            };
        seat.end(outcome.is_ok());

        // What it has handed over leaves its inventory once the heirs have it.
        let heirs = board.places.get().map(|places| Vec::from_iter(places[index].leaving.values())).unwrap_or_default();
        if outcome.is_ok() && member.role == Role::Apply {
            let mut has_moved = false;
            for heir in heirs {
                has_moved |= *board.members[*heir].ended.wait().await == Some(true);
            }
            if has_moved {
                let policy = &Policy { hooks: false, wait: false, ..policy.clone() };
                Box::pin(Run { policy, ..run }.run_among(Some(&seat), |_| ())).await?;
            }
        }
        outcome
    }

    /// Moves the members from step to step. Returns false if another run has changed the record since it was read.
    async fn lead(&self, board: &Board, stored: &Stored, during: Record, finished: impl Future) -> Result<bool> {
        let mut nodes = Vec::new();
        for member in &board.members {
            let (contents, cluster) = (member.rendered.wait().await.as_ref(), &member.cluster.server);
            nodes.push(graph::Node {
                owner: &member.owner,
                cluster,
                role: member.role,
                needs: &member.needs,
                contents,
            });
        }
        board.holds_prunes.set(nodes.iter().any(|node| node.contents.is_none() && node.role != Role::Uninstall));
        let _ = board.places.set(graph::places(&nodes));
        let (mut has_failure, mut is_idle) = (false, during == stored.record && stored.holder.is_none());
        for member in board.members.iter().filter(|member| member.role != Role::Bystander) {
            let checked = member.checked.wait().await;
            has_failure |= checked.is_none();
            is_idle &= checked.as_ref().is_none_or(|it| it.writes_nothing)
                && !(member.role == Role::Uninstall && during.releases.contains_key(&member.listed.key()));
        }
        let home = ObjectId::of_namespace(self.stack.id.namespace());
        let owns_home = |node: &graph::Node<'_>| {
            node.cluster == self.session.client.server() && node.contents.is_some_and(|it| it.desired.contains(&home))
        };
        if let Some(node) = nodes.iter().find(|node| owns_home(node)) {
            bail!(
                "release {:?} owns {home}, which holds the stack's record\nhelp: give the stack a namespace that no release owns",
                node.owner.name()
            );
        }
        let verdict = match self.purpose {
            Purpose::Preview(_) => Some(Turn::Conclude),
            _ if has_failure && !self.keeps_going => None,
            _ if is_idle && !self.policy.wait => Some(Turn::Conclude),
            _ if is_idle || during.releases.is_empty() && stored.version.is_empty() => Some(Turn::Go),
            _ => return self.lead_under_lock(board, stored, during, finished).await,
        };
        let _ = board.verdict.set(verdict);
        await_applies(board).await;
        Ok(true)
    }

    async fn lead_under_lock(
        &self,
        board: &Board,
        stored: &Stored,
        mut record: Record,
        finished: impl Future,
    ) -> Result<bool> {
        let (client, id) = (self.session.client, &self.stack.id);
        if stored.version.is_empty() {
            self.prepare_namespace().await?;
        }
        let mut lease =
            Lease::new(client, None, record::id(id), format!("stack {:?}", id.name()), stored.version.clone());
        if !lease.seize(record.encode(id)).await? {
            return Ok(false);
        }
        let _ = board.verdict.set(Some(Turn::Go));
        tokio::select! {
            biased;
            lost = lease.hold() => {
                self.session.interrupt.notify_waiters();
                return Err(lost);
            }
            _ = async { futures::join!(await_applies(board), finished) } => {}
        }
        for member in
            board.members.iter().filter(|it| it.role == Role::Uninstall && it.ended.get().is_some_and(Option::is_some))
        {
            record.releases.remove(&member.listed.key());
        }
        if record.releases.is_empty() { lease.delete().await } else { lease.release(record.encode(id)).await }
            .map(|()| true)
    }

    async fn prepare_namespace(&self) -> Result<()> {
        let (client, namespaces) = (self.session.client, Collection::core("namespaces", ""));
        let home = ObjectId::of_namespace(self.stack.id.namespace());
        // A user with rights in one namespace may not read it.
        if !matches!(client.meta(&namespaces.named(&home.name)).await, Ok(None)) {
            return Ok(());
        }
        ensure!(
            self.policy.create_namespace,
            Advice::CreateNamespace.error(format!("{home}, for the stack's record, does not exist"))
        );
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home.name}});
        match client.create::<Partial>(&namespaces, &body, Mode::Commit).await {
            Err(error) if error.problem() != Problem::Conflict => Err(anyhow!("{}", error.cause())).context(home),
            _ => Ok(()),
        }
    }
}

async fn await_applies(board: &Board) {
    let mut have_succeeded = true;
    for member in board.members.iter().filter(|member| member.role == Role::Apply) {
        have_succeeded &= member.ended.wait().await.is_some();
    }
    let _ = board.applied.set(have_succeeded);
}
