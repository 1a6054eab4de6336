//! Data in a volume is deleted only on request.

use std::collections::{BTreeSet, HashSet};

use super::Decision;
use super::made_claims::{claim_of, ordinals};
use crate::object::manifest::{Meta, Object, ObjectId, items};
use crate::release::intent::{Intent, Spared};
use crate::release::observe::{Dropped, DryRun, Surplus, VolumeClaim};
use crate::release::plan::KeptBecause;
use crate::release::plan::Permission;
use crate::release::plan::Reason;
use crate::release::plan::deletions::Deletions;
use crate::release::plan::{Refusal, Remedy};

/// Keeps a bound claim or volume of the release.
pub fn check<'a>(intent: Intent<'_>, dropped: &Dropped) -> Option<Decision<'a>> {
    (dropped.bound && !intent.policy.with_volumes)
        .then_some(Decision::Keep(KeptBecause::Bound, Remedy::Allow(Permission::Volumes)))
}

/// Whether it is a claim or a volume, or makes claims.
pub fn has_claims(Object { id, body, .. }: &Object) -> bool {
    id.is_storage() || id.is("apps", "StatefulSet") && !items(&body["spec"]["volumeClaimTemplates"]).is_empty()
}

/// One of the release's objects that stays and holds data, which may be unusable without the generated passwords.
pub fn staying_data<'a>(
    intent: Intent<'a>,
    present: &[(&'a Dropped, &Meta)],
    left_behind: &'a BTreeSet<ObjectId>,
) -> Option<&'a ObjectId> {
    let is_stateful = |id: &ObjectId| id.is_storage() || id.is("apps", "StatefulSet");
    let is_kept = |(dropped, live): &&(&Dropped, &Meta)| match intent.spares(&dropped.id, live) {
        Some(spared) => spared != Spared::NotOwned && is_stateful(&dropped.id),
        None => check(intent, dropped).is_some(),
    };
    let in_set = intent.desired.objects.iter().filter(|object| has_claims(object)).map(|object| &object.id);
    let goes_with_namespace = |id: &&ObjectId| {
        let is_its = |(dropped, live): &(&Dropped, &Meta)| {
            dropped.id == ObjectId::of_namespace(&id.namespace) && intent.spares(&dropped.id, live).is_none()
        };
        intent.policy.with_namespaces && present.iter().any(is_its)
    };
    let kept = present.iter().filter(is_kept).map(|(dropped, _)| &dropped.id);
    kept.chain(left_behind).chain(in_set).find(|id| !goes_with_namespace(id))
}

/// Refuses to scale a StatefulSet down if its retention policy then deletes claims.
pub fn scale_down(intent: Intent<'_>, dry_run: &DryRun<'_>) -> Option<Refusal> {
    let id = &dry_run.object.id;
    let before =
        &dry_run.before.as_ref().filter(|_| id.is("apps", "StatefulSet") && !intent.policy.with_volumes)?["spec"];
    let after = &dry_run.after.as_ref().unwrap_or(&dry_run.object.body)["spec"];
    let deletes = after["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    let claims = |ordinal| items(&before["volumeClaimTemplates"]).iter().map(move |it| claim_of(id, it, ordinal));
    let lost = Vec::from_iter(ordinals(before).filter(|it| deletes && !ordinals(after).contains(it)).flat_map(claims));
    let reason = Reason::ScaleDownDeletesClaims { set: id.clone(), claims: lost.len() };
    (!lost.is_empty()).then(|| Refusal::new(reason).naming(lost))
}

/// Refuses deletions that would cascade to a Namespace, such as deleting an operator's tenant resource.
pub fn namespace_cascades(intent: Intent<'_>, deletions: &Deletions<'_>, surplus: &Surplus) -> Option<Refusal> {
    let deleted = deleted_uids(deletions);
    let lost = surplus
        .namespaces
        .iter()
        .filter(|it| !deleted.contains(&it.uid) && surplus.owner_graph.cascades_to(&it.uid, &deleted));
    let lost = Vec::from_iter(lost.map(|namespace| ObjectId::of_namespace(&namespace.name)));
    let reason = Reason::CascadesToNamespaces(lost.len());
    (!lost.is_empty() && !intent.policy.with_namespaces).then(|| Refusal::new(reason).naming(lost))
}

fn deleted_uids(deletions: &Deletions<'_>) -> HashSet<String> {
    let inside = deletions.deleted().flat_map(|removal| removal.contents);
    let deleted = deletions.deleted().map(|removal| removal.live).chain(inside.map(|one| &one.meta));
    deleted.map(|meta| meta.uid.clone()).collect()
}

/// Refuses deletions that would take a bound claim with them.
pub fn cascades(intent: Intent<'_>, deletions: &Deletions<'_>, surplus: &Surplus) -> Option<Refusal> {
    if intent.policy.with_volumes || !deletions.deletes_anything() {
        return None;
    }
    let claims = match &surplus.claims {
        Ok(claims) => claims,
        Err(error) => {
            let reason = Reason::CascadeUnchecked(error.cause().into());
            return Some(Refusal::new(reason));
        }
    };
    let deleted = deleted_uids(deletions);
    let doomed =
        surplus.namespaces.iter().filter(|namespace| surplus.owner_graph.cascades_to(&namespace.uid, &deleted));
    let doomed = HashSet::<_>::from_iter(doomed.map(|namespace| &namespace.name));
    // An unreadable owner counts only in `likely_owners_in`, or one such claim would stop every deletion in the
    // cluster.
    let is_reached = |VolumeClaim { id, meta, .. }: &VolumeClaim| match ["", &id.namespace]
        .iter()
        .any(|it| surplus.likely_owners_in.contains(*it))
    {
        true => surplus.owner_graph.may_cascade_to(&meta.uid, &deleted),
        false => surplus.owner_graph.cascades_to(&meta.uid, &deleted),
    };
    // A pod's ephemeral volume is scratch space, made to go with the pod.
    let is_scratch = |claim: &VolumeClaim| claim.meta.owner_references.iter().any(|owner| owner.kind == "Pod");
    let lost: Vec<_> = claims
        .iter()
        .filter(|claim| claim.holds_data)
        .filter(|claim| doomed.contains(&claim.id.namespace) || !is_scratch(claim) && is_reached(claim))
        .map(|claim| &claim.id)
        .collect();
    let reason = Reason::CascadesToClaims(lost.len());
    (!lost.is_empty()).then(|| Refusal::new(reason).naming(lost))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;
    use crate::cluster::Collection;
    use crate::release::plan::{Removal, Step};

    #[test]
    fn a_bound_claim_is_kept() {
        let bound = Dropped { bound: true, ..dropped(&object("PersistentVolumeClaim", "data", json!({}))) };
        assert!(check(Asked::plain().intent(), &bound).is_some());
        assert!(check(Asked::with(|it| it.with_volumes = true).intent(), &bound).is_none());
    }

    #[test]
    fn a_scale_down_is_refused_only_if_it_deletes_claims() {
        let mut smaller = stateful_set(1, "1Gi");
        let lost = |smaller: &Object| {
            scale_down(Asked::plain().intent(), &over(smaller, stateful_set(2, "1Gi").body, &[OURS]))
                .map(|it| it.details)
        };
        assert_eq!(lost(&smaller), None);
        smaller.body["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
        assert_eq!(lost(&smaller).unwrap(), ["PersistentVolumeClaim shop/data-db-1"]);
    }

    #[test]
    fn a_deletion_cascades_only_to_claims_whose_every_owner_goes() {
        let (id, live, at) =
            (id("ConfigMap", "root"), meta("root", &[OURS], &[]), Collection::core("configmaps", "").named(""));
        let removal = Removal { id: &id, content: None, contents: &[], live: &live, at, foreign: Vec::new() };
        let deletions = Deletions { steps: vec![Step::Delete(removal)], ..Deletions::default() };
        let mut surplus =
            surplus(Vec::new(), vec![claim("lost", &["root"]), claim("held", &["root", "other"]), claim("free", &[])]);
        assert_eq!(
            cascades(Asked::plain().intent(), &deletions, &surplus).unwrap().details,
            ["PersistentVolumeClaim shop/lost"]
        );
        assert!(cascades(Asked::with(|it| it.with_volumes = true).intent(), &deletions, &surplus).is_none());

        surplus.namespaces = vec![meta("lost", &[], &["root"])];
        assert_eq!(
            namespace_cascades(Asked::plain().intent(), &deletions, &surplus).unwrap().details,
            ["Namespace lost"]
        );
    }
}
