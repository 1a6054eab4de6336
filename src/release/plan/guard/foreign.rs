//! Deleting a CRD destroys its resources in every namespace, so none of them may be someone else's.

use std::collections::{BTreeSet, HashSet};

use super::{Decision, rejection};
use crate::object::manifest::ObjectId;
use crate::release::intent::Intent;
use crate::release::observe::{Contained, OwnerGraph};
use crate::release::observe::{Dropped, Observed};
use crate::release::plan::KeptBecause;
use crate::release::plan::Reason;
use crate::release::plan::{Refusal, Remedy};
use crate::release::records::Records;

pub fn check<'a>(
    intent: Intent<'_>,
    crd: &'a Dropped,
    observed: &Observed<'_>,
    roots: &HashSet<String>,
) -> Decision<'a> {
    let (policy, id, surplus) = (intent.policy, &crd.id, &observed.surplus);
    let resources = match &crd.contents {
        Ok(resources) => resources,
        Err(_) if policy.keep_crds => return given_up(),
        Err(error) => {
            let Refusal { reason, details } = rejection::of_check(id, error);
            return Decision::Refuse(Refusal { reason: Reason::CrdUnchecked(reason.into()), details });
        }
    };
    let (wanted, foreign): (Vec<_>, Vec<_>) = resources
        .iter()
        .filter(|one| surplus.staying.contains(&one.meta.uid) || is_foreign(intent, one, &surplus.owner_graph, roots))
        .partition(|one| one.meta.is_owned_by(intent.owner));
    // The set may also hold resources that this run is about to create.
    let is_of_kind = |other: &&ObjectId| {
        let is_served_as =
            |plural| matches!(observed.kinds.afterwards(other), Ok(Some(served)) if served.plural == plural);
        id.name.split_once('.').is_some_and(|(plural, group)| other.group == group && is_served_as(plural))
    };
    let desired = intent.desired.objects.iter().map(|object| &object.id).filter(is_of_kind);
    let wanted: BTreeSet<_> = wanted.iter().map(|one| &one.id).chain(desired).collect();

    if policy.keep_crds && !(wanted.is_empty() && foreign.is_empty()) {
        given_up()
    } else if !wanted.is_empty() {
        let reason = Reason::DeletesKeptResources { crd: id.clone(), resources: wanted.len() };
        Decision::Refuse(Refusal::new(reason).naming(wanted.into_iter().chain(foreign.iter().map(|one| &one.id))))
    } else if foreign.is_empty() || may_destroy(intent, id) {
        Decision::Delete(foreign)
    } else {
        let (crd, release) = (id.clone(), intent.owner.name().into());
        let reason = Reason::DeletesForeignResources { crd, resources: foreign.len(), release };
        Decision::Refuse(Refusal::new(reason).naming(foreign.iter().map(|one| &one.id)))
    }
}

/// Whether an object in a CRD or Namespace is no record of the release, and would outlive the deletion of `roots`.
pub fn is_foreign(intent: Intent<'_>, one: &Contained, owner_graph: &OwnerGraph, roots: &HashSet<String>) -> bool {
    !Records::includes(&one.id, &one.meta, intent.owner) && !owner_graph.goes_with(&one.meta.uid, roots)
}

/// Whether the run may destroy other people's objects along with this CRD or Namespace.
pub fn may_destroy(intent: Intent<'_>, container: &ObjectId) -> bool {
    if container.is_crd() { intent.policy.delete_foreign } else { intent.policy.with_namespaces }
}

pub fn given_up<'a>() -> Decision<'a> {
    Decision::LetGo(KeptBecause::GivenUp, Remedy::Kubectl)
}

#[cfg(test)]
mod tests {

    use super::super::testing::*;
    use super::*;
    use crate::cluster::{ApiError, Catalog};
    use crate::release::observe::Kinds;

    #[test]
    fn a_crd_goes_only_if_its_resources_descend_from_the_release_or_on_request() {
        let catalog = Catalog::default();
        let decide = |asked: Asked, contents| {
            let surplus = surplus(vec![Dropped { contents, ..dropped(&crd()) }], Vec::new());
            let (kinds, now) = (Kinds::new(&catalog, [].iter()), jiff::Timestamp::UNIX_EPOCH);
            let observed = Observed {
                kinds,
                dry_runs: Vec::new(),
                hooks: Vec::new(),
                surplus,
                missing_namespaces: [].into(),
                now,
            };
            let decision = check(asked.intent(), &observed.surplus.dropped[0], &observed, &["root".into()].into());
            destroyed(&decision).map(|names| names.join(" "))
        };
        let both = || Ok(vec![contained("child", &["root"]), contained("theirs", &[])]);
        assert_eq!(decide(Asked::plain(), Ok(vec![contained("child", &["root"])])), Some(String::new()));
        assert_eq!(decide(Asked::plain(), both()), None);
        assert_eq!(decide(Asked::with(|it| it.delete_foreign = true), both()), Some("theirs".into()));
        assert_eq!(decide(Asked::with(|it| it.delete_foreign = true), Err(ApiError::answer(500, "down"))), None);
    }
}
