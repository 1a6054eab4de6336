//! The claims that a release's StatefulSets made. It does not own them, so only `--with-volumes=all` deletes them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::rejection;
use crate::object::manifest::{ObjectId, ReleaseId, has_keep_policy, items};
use crate::release::intent::Intent;
use crate::release::observe::{Dropped, DryRun, Mounts, Surplus, VolumeClaim, stem};
use crate::release::plan::KeptBecause;
use crate::release::plan::Permission;
use crate::release::plan::{Kept, Refusal, Remedy};
use crate::release::records::Inventory;

/// A claim whose StatefulSet this run deletes, or an earlier one did.
pub struct LeftBehind<'a> {
    pub claim: &'a VolumeClaim,
    /// The StatefulSet, if this run deletes it.
    pub maker: Option<&'a ObjectId>,
    /// Whether the StatefulSet made this very claim. Someone else may have made one of that name for it.
    pub is_made: bool,
}

/// Finds the claims that deleted StatefulSets leave behind. `doomed` are the objects that this run deletes.
pub fn find<'a>(doomed: &[&'a Dropped], before: Option<&Inventory>, surplus: &'a Surplus) -> Vec<LeftBehind<'a>> {
    let sets = doomed.iter().filter_map(|one| Some((*one, Mounts::of(&one.id, one.content.as_ref()?))));
    let sets = Vec::from_iter(sets);
    let makers =
        HashMap::<_, _>::from_iter(sets.iter().flat_map(|(set, mounts)| mounts.stems().map(move |stem| (stem, *set))));
    let uids = uids_of(doomed);
    let left = surplus.claims.iter().flatten().filter(|claim| !surplus.owner_graph.goes_with(&claim.meta.uid, &uids));
    let left = left.filter_map(|claim| match stem(&claim.id).and_then(|stem| makers.get(&stem)) {
        Some(set) => Some(LeftBehind { claim, maker: Some(&set.id), is_made: claim.is_from_controller }),
        None => before.filter(|before| before.claims.contains(&claim.id)).map(|before| LeftBehind {
            claim,
            maker: None,
            is_made: before.claim_uids.contains(&claim.meta.uid),
        }),
    });
    left.collect()
}

fn uids_of(doomed: &[&Dropped]) -> HashSet<String> {
    doomed.iter().filter_map(|one| Some(one.live.as_ref().ok()?.as_ref()?.uid.clone())).collect()
}

/// Each claim with the reason why it stays, or `None` if it is deleted.
pub fn decide<'a>(
    intent: Intent<'_>,
    left: Vec<LeftBehind<'a>>,
    doomed: &[&Dropped],
    surplus: &Surplus,
) -> Result<Vec<(LeftBehind<'a>, Option<Kept>)>, Refusal> {
    let live = match (&surplus.mounts, left.first()) {
        (Ok(live), _) => &live[..],
        (Err(error), Some(first)) => return Err(rejection::of_check(&first.claim.id, error)),
        (Err(_), None) => &[],
    };
    let uids = uids_of(doomed);
    let live =
        live.iter().filter(|(_, meta)| !surplus.owner_graph.goes_with(&meta.uid, &uids)).map(|(mounts, _)| mounts);
    let objects = intent.desired.objects.iter().filter(|_| !left.is_empty());
    let desired = Vec::from_iter(objects.map(|object| Mounts::of(&object.id, &object.body)));
    let users = HashMap::<_, _>::from_iter(live.chain(&desired).flat_map(|it| it.keys().map(|key| (key, &it.id))));

    let mut decided = Vec::new();
    for one in left {
        let VolumeClaim { id, meta, .. } = one.claim;
        let mut keys = stem(id).into_iter().chain([(id.namespace.as_str(), id.name.as_str())]);
        let (reason, removal) = if let Some(user) = keys.find_map(|key| users.get(&key)) {
            (KeptBecause::MountedBy((*user).clone()), Remedy::None)
        } else if meta.managers().any(|manager| ReleaseId::from_manager(manager).is_some()) {
            continue;
        } else if !one.is_made {
            (KeptBecause::MadeByOthers, Remedy::Kubectl)
        } else if has_keep_policy(meta) {
            (KeptBecause::KeepPolicy, Remedy::Kubectl)
        } else if !intent.policy.deletes_made_claims() {
            (KeptBecause::MadeBy(one.maker.cloned()), Remedy::Allow(Permission::AllVolumes))
        } else {
            decided.push((one, None));
            continue;
        };
        decided.push((one, Some(Kept { id: id.clone(), reason, removal })));
    }
    Ok(decided)
}

/// The claims that keep their size although their template changes it. A StatefulSet never updates a claim.
pub fn resized(dry_run: &DryRun<'_>) -> Vec<ObjectId> {
    let (id, before) = (&dry_run.object.id, &dry_run.before.as_ref().unwrap_or(&Value::Null)["spec"]);
    let size = |template: &'_ Value| template["spec"]["resources"]["requests"]["storage"].clone();
    let is_resized = |old: &&Value| {
        let mut templates = items(&dry_run.object.body["spec"]["volumeClaimTemplates"]).iter();
        templates.any(|new| {
            new["metadata"]["name"] == old["metadata"]["name"]
                && !crate::object::fields::is_part_of(&size(new), &size(old))
        })
    };
    let templates = items(&before["volumeClaimTemplates"]).iter().filter(|_| id.is("apps", "StatefulSet"));
    let claims = templates.filter(is_resized).flat_map(|old| ordinals(before).map(move |it| claim_of(id, old, it)));
    claims.collect()
}

/// The numbers of a StatefulSet's pods.
pub fn ordinals(spec: &Value) -> std::ops::Range<u64> {
    /// Kubernetes' supported limit of pods in a cluster.
    const MOST_PODS: u64 = 150_000;
    let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start + spec["replicas"].as_u64().unwrap_or(1).min(MOST_PODS)
}

/// The claim that a StatefulSet makes from a template for one pod.
pub fn claim_of(set: &ObjectId, template: &Value, ordinal: u64) -> ObjectId {
    let name = format!("{}-{}-{ordinal}", crate::object::manifest::text(&template["metadata"]["name"]), set.name);
    ObjectId::new("", "PersistentVolumeClaim", &set.namespace, &name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn a_made_claim_goes_only_on_request_and_if_the_set_does_not_mount_it() {
        let surplus =
            surplus(vec![dropped(&stateful_set(1, "1Gi"))], vec![claim("data-db-0", &[]), claim("data-db-x", &[])]);
        let reasons = |asked: &Asked| {
            let doomed = [&surplus.dropped[0]];
            let decided = decide(asked.intent(), find(&doomed, None, &surplus), &doomed, &surplus).unwrap();
            Vec::from_iter(decided.into_iter().map(|(_, kept)| kept.map(|kept| kept.reason)))
        };
        let mut asked = Asked::with(|it| it.with_volumes = true);
        assert_eq!(reasons(&asked), [Some(KeptBecause::MadeBy(Some(id("StatefulSet.apps", "db"))))]);
        asked.policy.with_made_claims = true;
        assert_eq!(reasons(&asked), [None]);
        let volume = json!({"persistentVolumeClaim": {"claimName": "data-db-0"}});
        asked.desired.objects.push(object("Pod", "heir", json!({"spec": {"volumes": [volume]}})));
        assert_eq!(reasons(&asked), [Some(KeptBecause::MountedBy(id("Pod", "heir")))]);
    }

    #[test]
    fn another_spelling_is_no_new_size() {
        let kept = |size| resized(&over(&stateful_set(2, size), stateful_set(2, "1Gi").body, &[OURS])).len();
        assert_eq!((kept("2Gi"), kept("1024Mi")), (2, 0));
    }
}
