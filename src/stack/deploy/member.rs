//! One release's run among the others. Each publishes how far it has come, and waits for what it depends on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail, ensure};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::sync::{Mutex, OnceCell, Semaphore, SemaphorePermit, SetOnce};

use super::graph::{Contents, Place, Role};
use super::record::Listed;
use crate::cluster::{Catalog, Client};
use crate::object::crd::Definition;
use crate::object::manifest::{Object, ReleaseId, Served};
use crate::release::intent::Desired;
use crate::release::neighbours::Neighbours;
use crate::release::plan::{Action, Plan, Step};
use crate::release::records::StoredInventory;
use crate::release::run::{Peers, Turn};
use crate::words::with_lines;

/// How many releases write at once. Each renews a lock, on a connection that has room for 100 requests.
const AT_ONCE: usize = 32;

/// A release did not run, for a reason that is not its own.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skipped(pub String);

/// A cluster, with its kinds as they were before the run.
pub(super) struct Cluster {
    pub client: Client,
    pub server: String,
    pub catalog: OnceCell<Rc<Catalog>>,
}

/// What a plan that passed is yet to do.
#[derive(Default)]
pub(super) struct Checked {
    pub writes_nothing: bool,
    crds: Vec<Rc<Object>>,
    namespaces: Vec<String>,
    deleted: Vec<String>,
}

/// `None` in one of the cells means that the release got no further.
pub(super) struct Member {
    pub listed: Listed,
    pub owner: ReleaseId,
    pub role: Role,
    pub needs: Vec<usize>,
    pub cluster: Rc<Cluster>,
    pub rendered: SetOnce<Option<Contents>>,
    pub checked: SetOnce<Option<Checked>>,
    /// Whether it has written anything.
    pub ended: SetOnce<Option<bool>>,
}

/// What the members share.
pub(super) struct Board {
    pub members: Vec<Member>,
    /// Set once all are rendered.
    pub places: SetOnce<Vec<Place>>,
    /// Set once all are checked. `None` stops them.
    pub verdict: SetOnce<Option<Turn>>,
    /// Set once every apply has ended, to whether all succeeded.
    pub applied: SetOnce<bool>,
    pub holds_prunes: Cell<bool>,
    writing: Semaphore,
    rendering: Mutex<()>,
}

impl Board {
    pub fn new(members: Vec<Member>) -> Self {
        let (places, verdict, applied) = Default::default();
        let (writing, rendering) = (Semaphore::new(AT_ONCE), Mutex::new(()));
        Self { members, places, verdict, applied, holds_prunes: false.into(), writing, rendering }
    }
}

/// One member's view of the board.
pub(super) struct Seat<'a> {
    board: &'a Board,
    index: usize,
    own: &'a Member,
    /// Whether its turn has come.
    has_begun: Cell<bool>,
    pub has_written: Cell<bool>,
    permit: RefCell<Option<SemaphorePermit<'a>>>,
}

impl<'a> Seat<'a> {
    pub fn new(board: &'a Board, index: usize) -> Self {
        Self {
            board,
            index,
            own: &board.members[index],
            has_begun: false.into(),
            has_written: false.into(),
            permit: None.into(),
        }
    }

    /// Tells the others that the release has ended, so that none waits for a step that it never took.
    pub fn end(&self, has_succeeded: bool) {
        let _ = self.own.rendered.set(has_succeeded.then(Contents::default));
        let _ = self.own.checked.set(has_succeeded.then(|| Checked { writes_nothing: true, ..Checked::default() }));
        let _ = self.own.ended.set(has_succeeded.then_some(self.has_written.get()));
        self.permit.take();
    }

    fn skipped(&self, other: usize) -> anyhow::Error {
        Skipped(format!("it waits for {}", self.board.members[other].listed.key())).into()
    }

    async fn place(&self) -> &'a Place {
        &self.board.places.wait().await[self.index]
    }

    /// The APIs that the releases in its `needs` bring.
    async fn promised(&self) -> Result<BTreeSet<String>> {
        let mut apis = BTreeSet::new();
        for need in self.own.needs.iter().filter(|_| self.own.role != Role::Uninstall) {
            let other = &self.board.members[*need];
            if other.role == Role::Apply && other.cluster.server == self.own.cluster.server {
                apis.extend(other.rendered.wait().await.as_ref().ok_or_else(|| self.skipped(*need))?.apis.clone());
            }
        }
        Ok(apis)
    }

    async fn publish(&self, desired: &Desired, record: Option<&StoredInventory>) -> Result<()> {
        let listed = Vec::from_iter(record.into_iter().flat_map(|record| record.inventory.all()).cloned());
        let crds = desired.objects.iter().filter(|object| object.id.is_crd());
        let mut served = Vec::from_iter(crds.filter_map(|crd| Definition(&crd.body).served()));
        if let Some(catalog) = self.own.cluster.catalog.get().filter(|_| self.own.role == Role::Uninstall) {
            served
                .extend(listed.iter().filter(|id| id.is_crd()).filter_map(|id| catalog.defined_by(&id.name)).cloned());
        }
        let mut apis = self.promised().await?;
        for Served { kind, versions, .. } in &served {
            apis.extend(
                versions
                    .iter()
                    .flat_map(|it| [format!("{}/{it}", kind.group), format!("{}/{it}/{}", kind.group, kind.kind)]),
            );
        }
        let (desired, kinds) =
            (desired.objects.iter().map(|it| it.id.clone()).collect(), served.into_iter().map(|it| it.kind).collect());
        let _ = self.own.rendered.set(Some(Contents { desired, listed, kinds, apis }));
        Ok(())
    }

    async fn neighbours(&self, desired: &Desired, record: Option<&StoredInventory>) -> Result<Neighbours> {
        self.publish(desired, record).await?;
        ensure!(self.own.role != Role::Bystander, Skipped("it was not chosen".into()));
        let (place, members) = (self.place().await, &self.board.members);
        let contested = place.contested.iter().map(|(id, other)| format!("{id}, in {}", members[*other].listed.key()));
        ensure!(
            place.contested.is_empty(),
            with_lines("other releases of the stack have these objects too", contested)
        );
        let holds_prunes = self.board.holds_prunes.get();
        ensure!(
            !holds_prunes || self.own.role == Role::Apply,
            Skipped("a release that did not render may want its objects".into())
        );
        if let Some(heir) = place.leaving.values().find(|heir| members[**heir].role == Role::Bystander) {
            let problem = format!("it hands objects to {}, which was not chosen", members[*heir].listed.key());
            ensure!(self.own.role != Role::Uninstall, problem);
        }
        let owners =
            |(id, other): (&crate::object::manifest::ObjectId, &usize)| (id.clone(), members[*other].owner.clone());
        let (arriving, leaving) =
            (place.arriving.iter().map(owners).collect(), place.leaving.iter().map(owners).collect());
        let mut neighbours =
            Neighbours { arriving, leaving, holds_prunes, is_awaited: place.is_awaited, ..Neighbours::default() };
        for earlier in place.after.iter().filter(|_| !self.has_begun.get()) {
            let checked = members[*earlier].checked.wait().await.as_ref().ok_or_else(|| self.skipped(*earlier))?;
            if members[*earlier].cluster.server != self.own.cluster.server {
                continue;
            }
            for (own, crd) in
                checked.crds.iter().filter_map(|crd| Some((desired.objects.iter().find(|it| it.id == crd.id)?, crd)))
            {
                let other = members[*earlier].listed.key();
                ensure!(own.body["spec"] == crd.body["spec"], "{other} has {} too, with another spec", crd.id);
            }
            neighbours.crds.extend(checked.crds.iter().cloned());
            neighbours.namespaces.extend(checked.namespaces.iter().cloned());
            neighbours.deleted.extend(checked.deleted.iter().cloned());
        }
        Ok(neighbours)
    }

    async fn turn(&self, plan: &Plan<'_>, writes_nothing: bool) -> Result<Turn> {
        let (place, members) = (self.place().await, &self.board.members);
        let mut is_outdated = false;
        if !self.has_begun.get() {
            let _ = self.own.checked.set(Some(Checked { writes_nothing, ..pending(plan, place.has_followers) }));
            match self.board.verdict.wait().await {
                Some(Turn::Go) => {}
                Some(turn) => return Ok(*turn),
                None => bail!(Skipped("nothing was changed".into())),
            }
            if self.own.role == Role::Uninstall {
                ensure!(
                    *self.board.applied.wait().await,
                    Skipped("it is removed only once the others are applied".into())
                );
                is_outdated = members.iter().any(|member| member.role == Role::Apply);
            }
            for earlier in &place.after {
                is_outdated |= members[*earlier].ended.wait().await.ok_or_else(|| self.skipped(*earlier))?;
            }
            self.permit.replace(Some(self.board.writing.acquire().await?));
            self.has_begun.set(true);
        }
        self.has_written.set(self.has_written.get() || !is_outdated && !writes_nothing);
        Ok(if is_outdated { Turn::PlanAgain } else { Turn::Go })
    }
}

fn pending(plan: &Plan<'_>, has_followers: bool) -> Checked {
    let (mut checked, mut seen) = (Checked::default(), HashSet::new());
    for step in plan.steps().filter(|step| has_followers && seen.insert(step.id().clone())) {
        match step {
            Step::Write(write) if step.id().is_crd() => {
                checked.crds.push(Rc::new(write.dry_run.object.clone().into_owned()))
            }
            Step::Write(write) if step.id().is_namespace() && write.action == Action::Create => {
                checked.namespaces.push(step.id().name.clone())
            }
            Step::Delete(removal) => checked.deleted.push(removal.live.uid.clone()),
            _ => {}
        }
    }
    checked
}

impl Peers for Seat<'_> {
    fn catalog(&self) -> LocalBoxFuture<'_, Result<Rc<Catalog>>> {
        let Cluster { client, catalog, .. } = &*self.own.cluster;
        let discover = async || Ok(Rc::new(client.discover().await.map_err(|error| anyhow!(error))?));
        let work = async move {
            if self.has_begun.get() {
                return discover().await;
            }
            let (mut catalog, promised) = (catalog.get_or_try_init(discover).await?.clone(), self.promised().await?);
            if !promised.is_empty() {
                Rc::make_mut(&mut catalog).promise(promised);
            }
            Ok(catalog)
        };
        work.boxed_local()
    }

    // Templates hold up the one thread, so between two renders it gets to send requests and renew locks.
    fn before_render(&self) -> LocalBoxFuture<'_, ()> {
        let pause = async {
            let _alone = self.board.rendering.lock().await;
            tokio::task::yield_now().await;
        };
        pause.boxed_local()
    }

    fn rendered<'a>(
        &'a self,
        desired: &'a Desired,
        record: Option<&'a StoredInventory>,
    ) -> LocalBoxFuture<'a, Result<Neighbours>> {
        self.neighbours(desired, record).boxed_local()
    }

    fn planned<'a>(&'a self, plan: &'a Plan<'a>, writes_nothing: bool) -> LocalBoxFuture<'a, Result<Turn>> {
        self.turn(plan, writes_nothing).boxed_local()
    }
}
