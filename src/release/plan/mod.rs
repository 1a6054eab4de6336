//! From the desired set, the inventory and what was observed, to stages of steps or to refusals. No I/O.

mod credentials;
mod deletions;
mod guard;
mod hooks;
mod inventories;
mod notice;
mod order;
pub mod outside;
pub mod recheck;
mod refusal;
mod restarts;
mod step;
mod writes;

use std::collections::HashSet;

use crate::cluster::Location;
use crate::object::manifest::{Hook, Object, ObjectId, Stage};
use crate::release::intent::{Desired, Intent, Operation};
use crate::release::observe::{DryRun, Observed};
use crate::release::records::Revision;
use crate::release::records::{Inventory, Status, StoredInventory};
use crate::syntax::redact::Redactor;
pub use guard::credential::{CredentialAction, CredentialChange};
pub use hooks::{HookStep, Hooks};
pub use notice::{Kept, KeptBecause, Permission, Remedy, Warning};
pub use refusal::{Reason, Refusal, Refusals};
pub use step::{Action, Removal, Step, Write};

/// What a run will do.
pub struct Plan<'a> {
    desired: &'a Desired,
    /// Whether the release's namespace has to be created, though it is no part of the set.
    pub(crate) create_namespace: bool,
    /// New CRDs, Namespaces and other objects of `Stage::Definitions`, which even the pre-hooks may need.
    pub(crate) early_creates: Vec<Step<'a>>,
    /// How many objects were created before the hooks, if this plan was made after them.
    pub(crate) created_earlier: usize,
    /// The hooks to run.
    pub(crate) hooks: Hooks<'a>,
    /// The objects that have to become ready.
    pub(crate) awaited: Vec<(&'a ObjectId, Location)>,
    /// The other steps, in stages.
    pub(crate) stages: Vec<Vec<Step<'a>>>,
    /// For each stage, the objects of earlier waves that have to be ready first.
    pub(crate) awaited_before: Vec<Vec<(&'a ObjectId, Location)>>,
    /// How many desired objects need no write.
    pub(crate) unchanged: usize,
    /// The seals of the unchanged objects.
    pub(crate) seals: Vec<String>,
    /// What the user should know, though it stops nothing.
    pub warnings: Vec<Warning>,
    /// The live credentials that change.
    pub(crate) credentials: Vec<CredentialChange>,
    /// Whether the generated values outlast the uninstall.
    pub(crate) keeps_generated: bool,
    /// Whether finalizers are stripped from objects whose deletion times out.
    pub(crate) strips_finalizers: bool,
    /// What stays behind.
    pub kept: Vec<Kept>,
    /// The uids whose descendants are the release's to delete.
    pub(crate) roots: HashSet<String>,
    /// The inventory that is written ahead of the steps. It lists every old and every new object, so that a killed run
    /// loses track of none.
    pub(crate) during: Inventory,
    /// The inventory afterwards. `None` deletes it.
    pub(crate) after: Option<Inventory>,
}

impl<'a> Plan<'a> {
    /// The revision that the run records, if it records one.
    pub(crate) fn revision(&self) -> Option<&'a Revision> {
        self.desired.revision.as_ref()
    }

    /// All steps, in order.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step<'a>> {
        self.early_creates.iter().chain(self.stages.iter().flatten())
    }

    /// Turns this plan, made after the pre-hooks of `first` ran, into the plan of the whole run.
    pub(crate) fn continuing(self, first: &Plan<'a>) -> Self {
        let again: HashSet<_> = self.steps().map(Step::id).collect();
        let created_earlier = first.early_creates.iter().filter(|step| !again.contains(step.id())).count();
        let unchanged = self.unchanged.saturating_sub(created_earlier);
        Self { created_earlier, unchanged, hooks: first.hooks.clone(), ..self }
    }

    /// Whether it has no step and no hook, and records nothing.
    pub(crate) fn is_idle(&self) -> bool {
        self.steps().count() + self.hooks.before.len() + self.hooks.after.len() == 0
            && self.desired.revision.is_none()
            && !self.desired.stores_generated
    }

    /// Whether carrying it out would write nothing at all, given the inventory that it was made from.
    pub(crate) fn writes_nothing(&self, record: Option<&StoredInventory>) -> bool {
        self.is_idle() && self.after.as_ref() == record.map(|record| &record.inventory)
    }

    /// Whether it only runs tests.
    pub(crate) fn is_test(&self) -> bool {
        self.desired.operation == Some(Operation::Test)
    }

    /// The notes of the revision that it makes, without the values of Secrets.
    pub fn notes(&self) -> String {
        let notes = self.desired.revision.as_ref().map_or("", |revision| &revision.notes);
        if notes.is_empty() { String::new() } else { self.desired.redactor().redact(notes).into_owned() }
    }

    /// Whether it removes the release.
    pub fn is_uninstall(&self) -> bool {
        self.during.status == Status::Uninstalling
    }

    /// The hooks of the previous revision, and those of the desired set.
    pub(crate) fn hook_versions(&self) -> (&'a [Hook], &'a [Hook]) {
        (&self.desired.previous_hooks, &self.desired.hooks)
    }

    /// Finds what is secret in the desired set, unchanged objects too.
    pub(crate) fn redactor(&self) -> Redactor {
        self.desired.redactor()
    }
}

/// Plans a run, or gives every reason why it must not start. `denied` are the missing rights to its records.
pub fn plan<'a>(
    intent: Intent<'a>,
    record: Option<&StoredInventory>,
    observed: &'a Observed<'a>,
    denied: &[String],
) -> Result<Plan<'a>, Refusals> {
    let before = record.map(|record| &record.inventory);
    let mut refusals = Vec::new();
    let deletions = deletions::plan(intent, before, observed, &mut refusals);
    let mut writes = writes::plan(intent, before, observed, &Vec::from_iter(deletions.deleted()), &mut refusals);
    let credentials = credentials::plan(intent, observed, &deletions).map_err(|refusal| refusals.push(refusal));
    let credentials = credentials.unwrap_or_default();
    let mut hooks = hooks::plan(intent, observed, &credentials, &mut refusals);
    let doubts = before.map(|before| guard::package::doubts(intent, &before.origin)).unwrap_or_default();
    if deletions.deletes_anything() {
        if intent.desired.objects.is_empty() && !intent.policy.uninstall && intent.desired.restores.is_none() {
            refusals.push(Refusal::new(Reason::NoObjects).naming(deletions.pruned()));
        }
        refusals.extend(doubts.iter().map(|doubt| doubt.clone().naming(deletions.pruned())));
    }
    if !denied.is_empty() {
        refusals.push(Refusal::new(Reason::RecordsForbidden).naming(denied));
    }
    if !refusals.is_empty() {
        return Err(Refusals::new(refusals, &intent.desired.redactor()));
    }

    let owed = before.map(|before| before.restarts.clone()).unwrap_or_default();
    let written = writes.steps.iter().map(|(_, write)| write);
    let restarts = restarts::plan(intent, &observed.dry_runs, written, &owed, &credentials, &mut writes.warnings);
    let restart = |dry_run: &'a DryRun<'a>| {
        Some(Step::Restart(&dry_run.object.id, observed.kinds.destination(&dry_run.object).ok()?))
    };
    let restarts: Vec<_> = restarts.into_iter().filter_map(restart).collect();

    // A resumed uninstall that has begun to delete has run its pre-delete hooks, and their operator may be gone.
    let resumed = before.is_some_and(|before| before.objects.is_empty());
    if intent.policy.uninstall && resumed && observed.surplus.has_begun(before) {
        hooks.before.clear();
    }
    let (during, after) = inventories::plan(intent, before, observed, &deletions, &restarts, !doubts.is_empty());
    let is_foundation =
        |(stage, write): &(Stage, Write<'_>)| *stage == Stage::Definitions && write.action == Action::Create;
    let (early_creates, others): (Vec<_>, Vec<_>) = writes.steps.into_iter().partition(is_foundation);
    let to_await = |is_chosen: &dyn Fn(&Object) -> bool| {
        let chosen = intent.desired.objects.iter().filter(|it| is_chosen(it) && !writes.expired.contains(&it.id));
        Vec::from_iter(chosen.filter_map(|object| Some((&object.id, observed.kinds.destination(object).ok()?))))
    };
    let awaited = to_await(&|_| intent.policy.wait || intent.desired.neighbours.is_awaited);
    let (admission_first, has_waves) = (writes.waits_for_admission || deletions.webhooks_first, intent.policy.waves);
    let later = restarts.into_iter().chain(deletions.steps);
    let (waves, stages): (Vec<_>, _) =
        order::arrange(others, later, admission_first, &writes.rivals, has_waves).into_iter().unzip();
    let earlier = [i64::MIN].into_iter().chain(waves.clone());
    let awaited_before =
        earlier.zip(waves).map(|(from, to)| to_await(&|it| (from..to).contains(&order::wave(it, has_waves))));
    let awaited_before = awaited_before.collect();

    Ok(Plan {
        desired: intent.desired,
        create_namespace: writes.create_namespace,
        unchanged: writes.unchanged,
        seals: observed.dry_runs.iter().filter_map(|dry_run| dry_run.seal.clone()).collect(),
        during,
        after,
        early_creates: early_creates.into_iter().map(|(_, write)| Step::Write(write)).collect(),
        created_earlier: 0,
        hooks,
        awaited,
        stages,
        awaited_before,
        warnings: writes.warnings,
        credentials,
        keeps_generated: deletions.keeps_generated,
        strips_finalizers: intent.policy.remove_finalizers,
        kept: deletions.kept,
        roots: deletions.roots,
    })
}
