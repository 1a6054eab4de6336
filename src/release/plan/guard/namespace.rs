//! Deleting a Namespace destroys all that is in it, so it stays while it holds anything else.

use std::collections::{BTreeSet, HashSet};

use super::{Ruling, foreign};
use crate::object::manifest::ObjectId;
use crate::release::intent::Intent;
use crate::release::observe::{Dropped, Remains};
use crate::release::plan::KeptBecause;
use crate::release::plan::Permission;
use crate::release::plan::Remedy;

pub fn check<'a>(
    intent: Intent<'_>,
    namespace: &'a Dropped,
    remains: &Remains,
    roots: &HashSet<String>,
    still_listed: &BTreeSet<ObjectId>,
) -> Ruling<'a> {
    let name = &namespace.id.name;
    let is_home = name == intent.owner.namespace();
    if (is_home && !intent.policy.uninstall) || intent.desired.objects.iter().any(|object| object.id.namespace == *name)
    {
        return Ruling::Keep(KeptBecause::HoldsRelease, Remedy::Kubectl);
    }
    if matches!(name.as_str(), "default" | "kube-system" | "kube-public" | "kube-node-lease") {
        return Ruling::LetGo(KeptBecause::SystemNamespace, Remedy::None);
    }
    let occupants = match &namespace.occupants {
        Ok(occupants) => occupants,
        Err(error) => {
            return Ruling::Keep(KeptBecause::Unlisted(error.cause().into()), Remedy::Kubectl);
        }
    };
    let others: Vec<_> =
        occupants.iter().filter(|one| foreign::is_foreign(intent, one, &remains.lineage, roots)).collect();

    let keep = |reason| Ruling::Keep(reason, Remedy::Allow(Permission::Namespaces));
    if foreign::may_destroy(intent, &namespace.id) {
        Ruling::Delete(others)
    } else if !others.is_empty() {
        keep(KeptBecause::Holds(others.iter().map(|one| one.id.clone()).collect()))
    } else if is_home && !still_listed.is_empty() {
        keep(KeptBecause::HoldsInventory)
    } else {
        Ruling::Delete(others)
    }
}
