//! What becomes of each object that left the set.

use std::collections::{BTreeSet, HashSet};

use super::guard::made_claims::{self, LeftBehind};
use super::guard::{self, Decision};
use super::{Kept, KeptBecause, Permission, Reason, Refusal, Remedy, Removal, Step};
use crate::cluster::{Collection, Problem};
use crate::object::manifest::{Meta, ObjectId};
use crate::release::intent::{Intent, Spared};
use crate::release::observe::{Dropped, Observed, Surplus, VolumeClaim};
use crate::release::records::{GeneratedRecord, Inventory};

#[derive(Default)]
pub(super) struct Deletions<'a> {
    pub steps: Vec<Step<'a>>,
    pub kept: Vec<Kept>,
    /// Kept objects that a later run has to find.
    pub still_listed: BTreeSet<ObjectId>,
    /// The claims that this run's and earlier runs' StatefulSets leave behind.
    pub left_behind: BTreeSet<ObjectId>,
    /// The uids of the `left_behind` claims that the StatefulSets made themselves.
    pub claim_uids: BTreeSet<String>,
    /// The claims that StatefulSets made and that this run deletes.
    pub deleted_claims: Vec<&'a VolumeClaim>,
    /// Whether the release's generated values outlast the uninstall.
    pub keeps_generated: bool,
    pub roots: HashSet<String>,
    /// Whether a webhook that cannot be called stands in the way of a deletion.
    pub webhooks_first: bool,
}

impl<'a> Deletions<'a> {
    pub fn deleted(&self) -> impl Iterator<Item = &Removal<'a>> {
        self.steps.iter().filter_map(|step| if let Step::Delete(removal) = step { Some(removal) } else { None })
    }

    pub fn pruned(&self) -> Vec<&'a ObjectId> {
        self.deleted().map(|removal| removal.id).collect()
    }

    pub fn deletes_anything(&self) -> bool {
        self.deleted().next().is_some()
    }

    /// Deletes or records the claims of deleted StatefulSets, and returns those to report as kept. Once a StatefulSet
    /// is gone, only the inventory links its claims to the release.
    fn plan_made_claims(
        &mut self,
        intent: Intent<'_>,
        before: Option<&Inventory>,
        doomed: &[&'a Dropped],
        surplus: &'a Surplus,
    ) -> Result<Vec<Kept>, Refusal> {
        if let Some(before) = before.filter(|_| !intent.looks_for_made_claims() || surplus.claims.is_err()) {
            (self.left_behind, self.claim_uids) = (before.claims.clone(), before.claim_uids.clone());
        }
        if let (true, Err(error)) = (intent.policy.deletes_made_claims(), &surplus.claims) {
            return Err(Refusal::new(Reason::ClaimsUnlisted(error.cause().into())));
        }
        let (left, mut reported) = (made_claims::find(doomed, before, surplus), Vec::new());
        let reports_earlier = intent.policy.uninstall || intent.policy.deletes_made_claims();
        for (LeftBehind { claim, maker, is_made }, kept) in made_claims::decide(intent, left, doomed, surplus)? {
            let VolumeClaim { id, meta, .. } = claim;
            if let Some(kept) = kept {
                self.left_behind.insert(id.clone());
                self.claim_uids.extend(is_made.then(|| meta.uid.clone()));
                reported.extend((maker.is_some() || reports_earlier).then_some(kept));
            } else {
                let at = Collection::core("persistentvolumeclaims", &id.namespace).named(&id.name);
                let removal = Removal { id, content: None, contents: &[], live: meta, at, foreign: Vec::new() };
                self.steps.push(Step::Delete(removal));
                self.deleted_claims.push(claim);
                self.roots.insert(meta.uid.clone());
            }
        }
        Ok(reported)
    }

    fn keep(&mut self, id: &ObjectId, reason: KeptBecause, removal: Remedy) {
        let findable = id.is_crd() || id.is_claim() || id.is_namespace();
        if matches!(removal, Remedy::Allow(_) | Remedy::GiveUp) || (removal == Remedy::Kubectl && findable) {
            self.still_listed.insert(id.clone());
        }
        self.kept.push(Kept { id: id.clone(), reason, removal });
    }
}

pub(super) fn plan<'a>(
    intent: Intent<'a>,
    before: Option<&Inventory>,
    observed: &'a Observed<'a>,
    refusals: &mut Vec<Refusal>,
) -> Deletions<'a> {
    let surplus = &observed.surplus;
    let mut deletions = Deletions { roots: surplus.staying.clone(), ..Deletions::default() };
    let neighbours = &intent.desired.neighbours;
    deletions.roots.extend(neighbours.deleted.iter().cloned());
    let mut present: Vec<(&Dropped, &Meta)> = Vec::new();
    for dropped in &surplus.dropped {
        match &dropped.live {
            Ok(live) => present.extend(live.as_ref().map(|live| (dropped, live))),
            Err(error) if intent.policy.prune => refusals.push(guard::rejection::of_check(&dropped.id, error)),
            Err(_) => deletions.keep(&dropped.id, KeptBecause::NotPruning, Remedy::Allow(Permission::Prune)),
        }
    }
    let doomed = present.iter().filter(|(dropped, live)| {
        intent.spares(&dropped.id, live).is_none() && guard::volume::check(intent, dropped).is_none()
    });
    deletions.roots.extend(doomed.clone().map(|(_, live)| live.uid.clone()));
    let doomed = Vec::from_iter(doomed.map(|(dropped, _)| *dropped));
    let kept_claims = deletions.plan_made_claims(intent, before, &doomed, surplus).unwrap_or_else(|refusal| {
        refusals.push(refusal);
        Vec::new()
    });
    let mut with_data = deletions.left_behind.clone();
    for unbound in surplus.claims.iter().flatten().filter(|claim| !claim.holds_data) {
        with_data.remove(&unbound.id);
    }

    let data = guard::volume::staying_data(intent, &present, &with_data).filter(|_| intent.keeps_credentials());
    let generated = &intent.desired.generated;
    let with_credentials = generated.before.secrets();
    let is_needed =
        |id: &ObjectId| data.is_some() && (with_credentials.contains(id) || generated.is_unknown && id.is_secret());
    for (_, live) in present.iter().filter(|(dropped, _)| is_needed(&dropped.id)) {
        deletions.roots.remove(&live.uid);
    }
    if let Some(data) = data
        && intent.policy.uninstall
        && !generated.before.is_empty()
    {
        let (id, removal) = (GeneratedRecord::id(intent.owner), Remedy::Allow(Permission::Volumes));
        deletions.kept.push(Kept { id, reason: KeptBecause::NeededBy(data.clone()), removal });
        deletions.keeps_generated = true;
    }

    // Namespaces go last, since whether one is deleted depends on what else is kept.
    present.sort_by_key(|(dropped, _)| (dropped.id.is_namespace(), dropped.id.name == intent.owner.namespace()));
    for (dropped, live) in present {
        let id = &dropped.id;
        let decision = match intent.spares(id, live) {
            _ if let Some(heir) = neighbours.leaving.get(id) => {
                let reason = KeptBecause::HandedOver(heir.clone());
                match (live.is_owned_by(intent.owner), live.is_owned_by(heir)) {
                    (false, _) => continue,
                    (true, true) => Decision::LetGo(reason, Remedy::None),
                    (true, false) => {
                        // It stays listed until its heir has it.
                        deletions.still_listed.insert(id.clone());
                        Decision::Keep(reason, Remedy::None)
                    }
                }
            }
            spared
                if id.is_crd()
                    && let Some(decision) = guard::moved_crd::check(intent, dropped, live, spared) =>
            {
                decision
            }
            Some(spared) => decision_for(spared, id, live, intent),
            None if let Some(data) = data.filter(|_| is_needed(id)) => {
                Decision::Keep(KeptBecause::NeededBy(data.clone()), Remedy::Allow(Permission::Volumes))
            }
            None if id.is_crd() => guard::foreign::check(intent, dropped, observed, &deletions.roots),
            None if id.is_namespace() => {
                guard::namespace::check(intent, dropped, surplus, &deletions.roots, &deletions.still_listed)
            }
            None => guard::volume::check(intent, dropped).unwrap_or(Decision::Delete(Vec::new())),
        };
        let Ok(Some(served)) = observed.kinds.afterwards(id) else {
            deletions.keep(id, KeptBecause::NotServed, Remedy::Allow(Permission::Prune));
            continue;
        };
        let removal = |foreign| Removal {
            id,
            content: dropped.content.as_ref(),
            contents: dropped.contents.as_deref().unwrap_or_default(),
            live,
            at: dropped.at.clone().unwrap_or_else(|| served.locate(id)),
            foreign,
        };
        match decision {
            Decision::Keep(reason, remedy) => deletions.keep(id, reason, remedy),
            Decision::Refuse(refusal) => refusals.push(refusal),
            Decision::LetGo(reason, remedy) => {
                deletions.kept.push(Kept { id: id.clone(), reason, removal: remedy });
                deletions.steps.push(Step::LetGo(removal(Vec::new())));
            }
            Decision::Delete(foreign) => {
                match dropped.objection.as_ref().map(|error| (error, error.problem())) {
                    Some((error, Problem::Unauthorized)) => refusals.push(guard::rejection::of_check(id, error)),
                    Some((_, Problem::WebhookUnavailable)) => deletions.webhooks_first = true,
                    _ => {}
                }
                deletions.steps.push(Step::Delete(removal(foreign)));
            }
        }
    }
    refusals.extend(guard::volume::cascades(intent, &deletions, surplus));
    refusals.extend(guard::volume::namespace_cascades(intent, &deletions, surplus));
    let namespaces = HashSet::<_>::from_iter(deletions.pruned().into_iter().filter(|id| id.is_namespace()));
    let stays = |claim: &ObjectId| !namespaces.contains(&ObjectId::of_namespace(&claim.namespace));
    deletions.left_behind.retain(stays);
    deletions.kept.extend(kept_claims.into_iter().filter(|kept| stays(&kept.id)));
    deletions
}

fn decision_for<'a>(spared: Spared, id: &ObjectId, live: &Meta, intent: Intent<'_>) -> Decision<'a> {
    match spared {
        Spared::NotOwned | Spared::HandedOver => Decision::Keep(KeptBecause::NotOwned, Remedy::None),
        Spared::NotPruning => Decision::Keep(KeptBecause::NotPruning, Remedy::Allow(Permission::Prune)),
        Spared::Crd => Decision::Keep(KeptBecause::IsCrd, Remedy::Allow(Permission::Crds)),
        Spared::KeepPolicy => {
            let remedy = if id.is_crd() { Remedy::Allow(Permission::Crds) } else { Remedy::Kubectl };
            Decision::Keep(KeptBecause::KeepPolicy, remedy)
        }
        Spared::GivenUp => guard::foreign::given_up(),
        Spared::Shared => Decision::LetGo(KeptBecause::Shared(live.other_owners(intent.owner)), Remedy::None),
    }
}
