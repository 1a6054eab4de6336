//! What the inventory says while a run is under way, and afterwards.

use std::collections::BTreeSet;

use super::Step;
use super::deletions::Deletions;
use crate::release::intent::{Intent, Operation};
use crate::release::observe::Observed;
use crate::release::records::{Inventory, Status};

/// Returns the inventories for during the run (`Plan::during`) and after it (`Plan::after`). `doubted` says that the
/// package may be the wrong one.
pub(super) fn plan(
    intent: Intent<'_>,
    before: Option<&Inventory>,
    observed: &Observed<'_>,
    deletions: &Deletions<'_>,
    restarts: &[Step<'_>],
    doubted: bool,
) -> (Inventory, Option<Inventory>) {
    let (desired, uninstall, still_listed) = (intent.desired, intent.policy.uninstall, &deletions.still_listed);
    if let Some(before) = before.filter(|_| desired.operation == Some(Operation::Test)) {
        return (before.clone(), Some(before.clone()));
    }
    let objects: BTreeSet<_> = desired.objects.iter().map(|object| object.id.clone()).collect();
    let hooks = desired.hooks.iter().map(|hook| &hook.object.id).chain(&desired.finished_hooks);
    let hooks = hooks.filter(|id| !uninstall && !objects.contains(id));
    // While dropped objects remain, keep the old origin, or a later prune would escape the wrong-package guard.
    let earlier = before.filter(|_| uninstall || (doubted && !still_listed.is_empty()));
    let mut labels = before.map(|before| before.labels.clone()).unwrap_or_default();
    labels.extend(desired.helm_labels.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
    for (key, value) in &intent.policy.labels {
        if value.is_some() || labels.contains_key(key) {
            labels.insert(key.clone(), value.clone());
        }
    }
    let after = Inventory {
        labels,
        hooks: hooks.cloned().collect(),
        objects,
        claims: deletions.left_behind.clone(),
        claim_uids: deletions.claim_uids.clone(),
        dropped: still_listed.clone(),
        revision: desired
            .revision
            .as_ref()
            .map(|revision| revision.number)
            .or(before.map(|before| before.revision))
            .unwrap_or(0),
        restarts: BTreeSet::new(),
        adopting: None,
        // Keep the old seals: a stale one matches nothing, so it is no reason to write the inventory.
        seals: before.map(|before| before.seals.clone()).unwrap_or_default(),
        origin: earlier.map_or(&desired.origin, |before| &before.origin).clone(),
        status: if uninstall { Status::Uninstalled } else { Status::Deployed },
    };
    let hooks = before.filter(|_| uninstall).map_or(&after.hooks, |before| &before.hooks).clone();
    let dropped = observed.surplus.dropped.iter().map(|dropped| &dropped.id).filter(|id| !hooks.contains(id));
    let mut during = Inventory {
        dropped: dropped.cloned().collect(),
        hooks,
        // A write that only adds a label does not change the generation, so old seals must not outlive a failed run.
        seals: BTreeSet::new(),
        restarts: restarts.iter().map(|step| step.id().clone()).collect(),
        adopting: desired.adopting.clone(),
        status: if uninstall { Status::Uninstalling } else { Status::Applying },
        ..after.clone()
    };
    for claim in &deletions.deleted_claims {
        during.claims.insert(claim.id.clone());
        during.claim_uids.insert(claim.meta.uid.clone());
    }
    let has_leftovers =
        after.all().count() + after.claims.len() > 0 || deletions.keeps_generated || intent.policy.keep_history;
    (during, (!uninstall || has_leftovers).then_some(after))
}
