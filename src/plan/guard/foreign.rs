//! Deleting a CRD destroys its resources in every namespace, so none of them may be someone else's.

use std::collections::{BTreeSet, HashSet};

use super::{Ruling, rejection};
use crate::intent::Intent;
use crate::manifest::ObjectId;
use crate::observe::{Dropped, Observed};
use crate::plan::{Refusal, Remedy};
use crate::words::count;

pub fn check<'a>(intent: Intent<'_>, crd: &'a Dropped, observed: &Observed<'_>, roots: &HashSet<String>) -> Ruling<'a> {
    let (policy, id, remains) = (intent.policy, &crd.id, &observed.remains);
    let resources = match &crd.occupants {
        Ok(resources) => resources,
        Err(_) if policy.keep_crds => return given_up(),
        Err(error) => {
            return Ruling::Refuse(rejection::of_check(id, error).help("pass --keep-crds to leave the CRD in place"));
        }
    };
    let (wanted, foreign): (Vec<_>, Vec<_>) = resources
        .iter()
        .filter(|one| remains.staying.contains(&one.meta.uid) || !remains.lineage.goes_with(&one.meta.uid, roots))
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
        let problem = format!("deleting {id} would destroy {} that the release keeps", count(wanted.len(), "resource"));
        let refusal = Refusal::new(problem).naming(wanted.into_iter().chain(foreign.iter().map(|one| &one.id)));
        Ruling::Refuse(refusal.help("pass --keep-crds to leave the CRD in place"))
    } else if foreign.is_empty() || policy.delete_foreign {
        Ruling::Delete(foreign)
    } else {
        let (number, release) = (count(foreign.len(), "resource"), intent.owner.name());
        Ruling::Refuse(
            Refusal::new(format!("deleting {id} would destroy {number} that release {release:?} does not own"))
                .naming(foreign.iter().map(|one| &one.id))
                .help("pass --keep-crds to leave the CRD in place, or --delete-foreign to back them up and go on"),
        )
    }
}

pub fn given_up<'a>() -> Ruling<'a> {
    Ruling::LetGo("given up because of --keep-crds".into(), Remedy::Kubectl)
}
