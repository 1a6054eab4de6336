//! The guards again, for an object that has changed since the plan. Earlier stages may have taken minutes.

use std::collections::HashSet;

use serde_json::Value;

use super::guard::foreign;
use super::{Reason, Refusal, Removal};
use crate::object::manifest::{Meta, has_keep_policy};
use crate::release::intent::Intent;
use crate::release::observe::{Contained, OwnerGraph, holds_data};

/// Whether an object may still be deleted. It may have a new owner, a keep policy or data by now.
pub fn may_delete(intent: Intent<'_>, removal: &Removal<'_>, body: &Value) -> bool {
    let live = Meta::of(body);
    let is_spared = if removal.live.is_owned_by(intent.owner) {
        intent.spares(removal.id, &live).is_some()
    } else {
        // The only objects that are deleted without being owned are claims that a StatefulSet made.
        has_keep_policy(&live) || !live.other_owners(intent.owner).is_empty()
    };
    !is_spared && (intent.policy.with_volumes || !holds_data(removal.id, body))
}

/// Whether an object may still be deleted to make way for its successor.
pub fn may_recreate(live: &Meta) -> bool {
    !has_keep_policy(live)
}

/// Other people's objects that are `inside` a CRD or Namespace now, and have to be backed up before it is deleted.
pub fn foreign_contents<'a>(
    intent: Intent<'_>,
    removal: &Removal<'_>,
    inside: &'a [Contained],
    owner_graph: &OwnerGraph,
    roots: &HashSet<String>,
) -> Result<Vec<&'a Contained>, Refusal> {
    let planned = HashSet::<_>::from_iter(removal.foreign.iter().map(|one| &one.meta.uid));
    let is_foreign =
        |one: &&Contained| planned.contains(&one.meta.uid) || foreign::is_foreign(intent, one, owner_graph, roots);
    let foreign = Vec::from_iter(inside.iter().filter(is_foreign));
    if foreign.is_empty() || foreign::may_destroy(intent, removal.id) {
        return Ok(foreign);
    }
    Err(Refusal::new(Reason::FilledDuringRun(removal.id.clone())).naming(foreign.iter().map(|one| &one.id)))
}
