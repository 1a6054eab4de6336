//! A plan as unified diffs.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::object::diff::{DiffOptions, conceal, hunks};
use crate::object::fields;
use crate::object::manifest::{Hook, ObjectId};
use crate::release::plan::{Action, Plan, Step, Write};

/// What happens to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// It is created.
    Create,
    /// It is changed.
    Change,
    /// It is deleted.
    Prune,
}

/// One object's difference.
#[derive(Debug, Serialize)]
pub struct Change {
    /// What happens.
    pub action: Effect,
    /// To which object.
    #[serde(flatten)]
    pub id: ObjectId,
    /// Whether it undoes something that was done outside waybill.
    pub drift: bool,
    /// Whether running pods are replaced.
    pub restart: bool,
    /// What the hunks do not show.
    pub notes: Vec<String>,
    /// The hunks, in unified format.
    pub diff: String,
}

/// A hook that will run, or whose content changes.
#[derive(Debug, Serialize)]
pub struct HookChange {
    /// Its object.
    #[serde(flatten)]
    pub id: ObjectId,
    /// Whether this run runs it.
    pub runs: bool,
    /// How it differs from the previous revision's, in unified format.
    pub diff: String,
}

/// How many objects each effect has.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "each counts the effect of its name")]
pub struct Summary {
    pub create: usize,
    pub change: usize,
    pub prune: usize,
    pub unchanged: usize,
}

impl Summary {
    /// Counts a plan's steps.
    pub fn of(plan: &Plan<'_>) -> Self {
        let count = |wanted| plan.steps().filter(|step| effect(step) == wanted).count();
        Self {
            create: plan.created_earlier + count(Effect::Create),
            change: count(Effect::Change),
            prune: count(Effect::Prune),
            unchanged: plan.unchanged,
        }
    }

    /// Whether applying would touch any object.
    pub fn has_changes(&self) -> bool {
        self.create + self.change + self.prune > 0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { create, change, prune, unchanged } = self;
        if self.has_changes() {
            write!(f, "{create} to create, {change} to change, {prune} to prune, {unchanged} unchanged")
        } else {
            write!(f, "No changes, {unchanged} unchanged")
        }
    }
}

/// What a step does to its object.
pub fn effect(step: &Step<'_>) -> Effect {
    match step {
        Step::Write(Write { action: Action::Create, .. }) => Effect::Create,
        Step::Write(_) | Step::LetGo(_) | Step::Restart(..) => Effect::Change,
        Step::Delete(_) => Effect::Prune,
    }
}

impl Plan<'_> {
    /// The difference that each step makes.
    pub fn changes(&self, options: DiffOptions) -> Vec<Change> {
        changes(self, options)
    }
}

fn changes(plan: &Plan<'_>, options: DiffOptions) -> Vec<Change> {
    let states = plan.steps().flat_map(|step| states(step).into_iter().flatten().map(|state| (step.id(), state)));
    let mut redactor = plan.redactor();
    crate::object::secrets::add_to(&mut redactor, states);
    let change = |step: &Step<'_>| {
        let [mut before, mut after] = self::states(step).map(|state| state.cloned());
        if let (Step::Write(Write { dry_run, .. }), Some(before), Some(after)) = (step, &before, &mut after)
            && dry_run.after.is_none()
        {
            *after = fields::overlay(before.clone(), after);
        }
        if !options.show_secrets {
            conceal(step.id(), &mut before, &mut after, &redactor);
        }
        let restart = matches!(step, Step::Restart(..)) || matches!(step, Step::Write(write) if write.restarts_pods());
        let drift = matches!(step, Step::Write(write) if write.drift);
        Change {
            action: effect(step),
            id: step.id().clone(),
            drift,
            restart,
            notes: notes(step),
            diff: hunks(before, after, options.context),
        }
    };
    plan.steps().map(change).collect()
}

/// One entry for each hook that runs or changes.
pub fn hooks(plan: &Plan<'_>, options: DiffOptions) -> Vec<HookChange> {
    let (previous, current) = plan.hook_versions();
    let mut redactor = plan.redactor();
    crate::object::secrets::add_to(&mut redactor, previous.iter().map(|hook| (&hook.object.id, &hook.object.body)));
    let change = |hook: &Hook| {
        let id = &hook.object.id;
        let earlier = previous.iter().filter(|it| it.object.id == *id).max_by_key(|it| it.events == hook.events);
        let (mut before, mut after) = (earlier.map(|it| it.object.body.clone()), Some(hook.object.body.clone()));
        let runs = plan.hooks.before.iter().chain(&plan.hooks.after).any(|step| std::ptr::eq(step.hook, hook));
        (runs || before != after).then(|| {
            if !options.show_secrets {
                conceal(id, &mut before, &mut after, &redactor);
            }
            HookChange { id: id.clone(), runs, diff: hunks(before, after, options.context) }
        })
    };
    current.iter().filter_map(change).collect()
}

fn states<'a>(step: &'a Step<'a>) -> [Option<&'a Value>; 2] {
    match step {
        Step::Write(Write { dry_run, .. }) => {
            [dry_run.before.as_ref(), dry_run.after.as_ref().or(Some(&dry_run.object.body))]
        }
        Step::Delete(removal) => [removal.content, None],
        Step::LetGo(_) | Step::Restart(..) => [None, None],
    }
}

/// What a step does beyond creating, changing or deleting its object.
pub fn notes(step: &Step<'_>) -> Vec<String> {
    let write = match step {
        Step::Write(write) => write,
        Step::Restart(..) => return vec!["its pods restart, since their configuration changes".into()],
        Step::LetGo(_) => return vec!["the release gives it up".into()],
        Step::Delete(removal) => return removal.foreign.iter().map(|one| format!("destroys {}", one.id)).collect(),
    };
    let dry_run = write.dry_run;
    let notes = [
        (write.drift && dry_run.live.is_none(), "drift: it was deleted".to_owned()),
        (write.drift && dry_run.live.is_some(), format!("drift: edited by {}", dry_run.overridden.join(", "))),
        (matches!(write.action, Action::Recreate { .. }), "deleted and created again".into()),
        (write.restarts_pods(), "its pods restart".into()),
        (write.migrates, "its resources are rewritten at the new storage version".into()),
        (write.action == Action::Adopt, "adopted".into()),
        (write.action == Action::Share, "shared with another release".into()),
        (
            write.deferred && dry_run.live.is_some() && dry_run.after.is_none(),
            "estimated: its dry run has to wait".into(),
        ),
        (dry_run.before.is_some() && dry_run.before == dry_run.after, "only the ownership of fields changes".into()),
    ];
    let damaged = write.at_stake.iter().map(|one| format!("invalidates {}", one.id));
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).chain(damaged).collect()
}
