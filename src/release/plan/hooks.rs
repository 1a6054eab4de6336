//! Which hooks run, and in what order.

use std::collections::HashSet;

use super::guard::{ownership, rejection};
use super::{CredentialChange, Refusal};
use crate::cluster::{Location, Problem};
use crate::object::manifest::{Hook, HookEvent};
use crate::release::intent::Intent;
use crate::release::observe::{HookDryRun, Observed};

/// One hook to run.
#[derive(Clone)]
pub struct HookStep<'a> {
    /// The hook.
    pub hook: &'a Hook,
    /// Where its object goes.
    pub at: Location,
    /// Whether its object may be deleted, before the run or by its policy.
    pub disposable: bool,
    /// Whether it may take over an object of its name that the release does not own.
    pub takes_over: bool,
}

/// The hooks of a run, each list in order.
#[derive(Clone, Default)]
pub struct Hooks<'a> {
    /// The hooks that run before the steps.
    pub before: Vec<HookStep<'a>>,
    /// The hooks that run after the steps.
    pub after: Vec<HookStep<'a>>,
    /// The hooks that do not run, and whose objects pass from Helm to the release.
    pub inherited: Vec<HookStep<'a>>,
}

pub(super) fn plan<'a>(
    intent: Intent<'a>,
    observed: &'a Observed<'a>,
    credentials: &[CredentialChange],
    refusals: &mut Vec<Refusal>,
) -> Hooks<'a> {
    let mut hooks = Hooks::default();
    let takes_over = intent.policy.take_ownership;
    let in_set: HashSet<_> = intent.desired.objects.iter().map(|object| &object.id).collect();
    let (before, after) = intent.desired.operation.map(|operation| operation.events()).unzip();
    for HookDryRun { hook, live, objection, .. } in &observed.hooks {
        let (object, id) = (&hook.object, &hook.object.id);
        if !intent.is_due(hook) && !intent.desired.is_adoption {
            let is_written = |other: &Hook| other.object.id == *id && intent.is_due(other);
            let is_stale = credentials.iter().any(|change| change.key.secret() == *id)
                && !in_set.contains(id)
                && !intent.desired.hooks.iter().any(is_written);
            let at = observed.kinds.destination(object).ok().filter(|_| is_stale);
            hooks.before.extend(at.map(|at| HookStep { hook, at, disposable: true, takes_over }));
            continue;
        }
        let unowned = live.as_ref().filter(|live| !live.is_owned_by(intent.owner));
        if let Some(live) = unowned.filter(|_| !takes_over && !id.is_crd()) {
            refusals.push(ownership::not_owned(intent, id, live.managers().next()));
        }
        // Other objections may rest on what earlier hooks and stages are about to create.
        let is_final = |error: &&crate::cluster::ApiError| match error.problem() {
            Problem::Invalid => observed.kinds.crd_of(id).is_none(),
            _ => error.is_about_verb(),
        };
        refusals.extend(objection.as_ref().filter(is_final).map(|error| rejection::of_write(object, error)));
        let at = match observed.kinds.destination(object) {
            Ok(at) => at,
            // Its CRD may be gone by now, which must not keep a release from being uninstalled.
            Err(_) if intent.policy.uninstall || !intent.is_due(hook) => continue,
            Err(error) => {
                refusals.push(rejection::of_write(object, &error));
                continue;
            }
        };
        let step =
            || HookStep { hook, at: at.clone(), disposable: !id.holds_data() && !in_set.contains(id), takes_over };
        let is_at = |event: Option<HookEvent>| intent.is_due(hook) && event.is_some_and(|at| hook.events.contains(&at));
        // The set's own object of that name would only be overwritten.
        let is_shadowed = in_set.contains(id) && live.is_some();
        hooks.before.extend((is_at(before) && !is_shadowed).then(step));
        hooks.after.extend((is_at(after.flatten()) && !in_set.contains(id)).then(step));
        hooks.inherited.extend((unowned.is_some() && !intent.is_due(hook)).then(step));
    }
    for list in [&mut hooks.before, &mut hooks.after] {
        list.sort_by_key(|step| {
            (step.hook.weight(), step.hook.is_task(), step.hook.object.stage(), &step.hook.object.id.name)
        });
    }
    hooks
}
