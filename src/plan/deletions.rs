//! What becomes of each object that left the set.

use std::collections::{BTreeSet, HashSet};

use super::guard::{self, Ruling};
use super::{Kept, Refusal, Remedy, Removal, Step};
use crate::cluster::{Meta, Problem};
use crate::intent::{Intent, KEEP_POLICY, Spared};
use crate::manifest::ObjectId;
use crate::observe::{Dropped, Observed};
use crate::release::{GeneratedRecord, Inventory};

#[derive(Default)]
pub(super) struct Deletions<'a> {
    pub steps: Vec<Step<'a>>,
    pub kept: Vec<Kept>,
    /// Kept objects that a later run has to find.
    pub still_listed: BTreeSet<ObjectId>,
    /// The claims that this run's and earlier runs' StatefulSets leave behind.
    pub left_behind: BTreeSet<ObjectId>,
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
        self.deleted().map(|removal| &removal.dropped.id).collect()
    }

    pub fn deletes_anything(&self) -> bool {
        self.deleted().next().is_some()
    }

    fn keep(&mut self, id: &ObjectId, reason: &str, removal: Remedy) {
        let findable = id.is_crd() || id.is_claim() || id.is_namespace();
        if matches!(removal, Remedy::Flag(_)) || (removal == Remedy::Kubectl && findable) {
            self.still_listed.insert(id.clone());
        }
        self.kept.push(Kept { id: id.clone(), reason: reason.into(), removal });
    }
}

pub(super) fn plan<'a>(
    intent: Intent<'a>,
    before: Option<&Inventory>,
    observed: &'a Observed<'a>,
    refusals: &mut Vec<Refusal>,
) -> Deletions<'a> {
    let remains = &observed.remains;
    let mut deletions = Deletions { roots: remains.staying.clone(), ..Deletions::default() };
    let mut present: Vec<(&Dropped, &Meta)> = Vec::new();
    for dropped in &remains.dropped {
        match &dropped.live {
            Ok(live) => present.extend(live.as_ref().map(|live| (dropped, live))),
            Err(error) if intent.policy.prune => refusals.push(guard::rejection::of_check(&dropped.id, error)),
            Err(_) => deletions.keep(&dropped.id, "no longer in the set", Remedy::Flag("--prune")),
        }
    }
    let doomed = present.iter().filter(|(dropped, live)| {
        intent.spares(&dropped.id, live).is_none() && guard::volume::check(intent, dropped).is_none()
    });
    deletions.roots.extend(doomed.clone().map(|(_, live)| live.uid.clone()));
    let left_now = guard::volume::left_behind(&Vec::from_iter(doomed.map(|it| it.0)), &deletions.roots, remains);
    let mut left_behind = before.map(|before| before.claims.clone()).unwrap_or_default();
    if let (true, Ok(claims)) = (intent.keeps_credentials(), &remains.claims) {
        let live = HashSet::<_>::from_iter(claims.iter().map(|claim| &claim.id));
        left_behind.retain(|id| live.contains(id));
    }
    left_behind.extend(left_now.iter().map(|kept| kept.id.clone()));

    let data = guard::volume::staying_data(intent, &present, &left_behind).filter(|_| intent.keeps_credentials());
    let generated = &intent.desired.generated;
    let with_credentials = generated.before.secrets();
    let is_needed =
        |id: &ObjectId| data.is_some() && (with_credentials.contains(id) || generated.is_unknown && id.is_secret());
    let needed = data.map(|data| format!("{data} stays, and may need its generated values")).unwrap_or_default();
    for (_, live) in present.iter().filter(|(dropped, _)| is_needed(&dropped.id)) {
        deletions.roots.remove(&live.uid);
    }
    if data.is_some() && intent.policy.uninstall && !generated.before.is_empty() {
        let (id, removal) = (GeneratedRecord::id(intent.owner), Remedy::Flag("--with-volumes"));
        deletions.kept.push(Kept { id, reason: needed.clone(), removal });
        deletions.keeps_generated = true;
    }

    // A Namespace's fate depends on what else is kept.
    present.sort_by_key(|(dropped, _)| (dropped.id.is_namespace(), dropped.id.name == intent.owner.namespace()));
    for (dropped, live) in present {
        let id = &dropped.id;
        let ruling = match intent.spares(id, live) {
            Some(spared) => ruling_for(spared, id, live, intent),
            None if is_needed(id) => Ruling::Keep(needed.clone(), Remedy::Flag("--with-volumes")),
            None if id.is_crd() => guard::foreign::check(intent, dropped, observed, &deletions.roots),
            None if id.is_namespace() => {
                guard::namespace::check(intent, dropped, remains, &deletions.roots, &deletions.still_listed)
            }
            None => guard::volume::check(intent, dropped).unwrap_or(Ruling::Delete(Vec::new())),
        };
        let Ok(Some(served)) = observed.kinds.afterwards(id) else {
            deletions.keep(id, "its CRD serves no version", Remedy::Flag("--prune"));
            continue;
        };
        let removal =
            |foreign| Removal { dropped, live, at: dropped.at.clone().unwrap_or_else(|| served.locate(id)), foreign };
        match ruling {
            Ruling::Keep(reason, remedy) => deletions.keep(id, &reason, remedy),
            Ruling::Refuse(refusal) => refusals.push(refusal),
            Ruling::LetGo(reason, remedy) => {
                deletions.kept.push(Kept { id: id.clone(), reason, removal: remedy });
                deletions.steps.push(Step::LetGo(removal(Vec::new())));
            }
            Ruling::Delete(foreign) => {
                match dropped.objection.as_ref().map(|error| (error, error.problem())) {
                    Some((error, Problem::Unauthorized)) => refusals.push(guard::rejection::of_check(id, error)),
                    Some((_, Problem::WebhookUnavailable)) => deletions.webhooks_first = true,
                    _ => {}
                }
                deletions.steps.push(Step::Delete(removal(foreign)));
            }
        }
    }
    refusals.extend(guard::volume::cascades(intent, &deletions, remains));
    refusals.extend(guard::volume::namespace_cascades(intent, &deletions, remains));
    // Once their StatefulSet is gone, only the inventory tells whose they are.
    let is_earlier = |id: &&ObjectId| intent.policy.uninstall && left_now.iter().all(|kept| kept.id != **id);
    let reason = "a StatefulSet of the release made it, and it may hold data";
    let earlier = left_behind.iter().filter(is_earlier).map(|id| Kept {
        id: id.clone(),
        reason: reason.into(),
        removal: Remedy::Kubectl,
    });
    deletions.kept.extend(Vec::from_iter(earlier).into_iter().chain(left_now));
    deletions.left_behind = left_behind;
    deletions
}

fn ruling_for<'a>(spared: Spared, id: &ObjectId, live: &Meta, intent: Intent<'_>) -> Ruling<'a> {
    let keep = |reason: &str, remedy| Ruling::Keep(reason.into(), remedy);
    match spared {
        Spared::NotOwned => keep("this release does not own it", Remedy::None),
        Spared::NotPruning => keep("no longer in the set", Remedy::Flag("--prune")),
        Spared::Crd => keep("CRDs are deleted only on request", Remedy::Flag("--with-crds")),
        Spared::KeepPolicy => {
            let remedy = if id.is_crd() { Remedy::Flag("--with-crds") } else { Remedy::Kubectl };
            keep(&format!("annotated {KEEP_POLICY}: keep"), remedy)
        }
        Spared::GivenUp => guard::foreign::given_up(),
        Spared::Shared => {
            let others = guard::ownership::releases(&live.other_owners(intent.owner));
            Ruling::LetGo(format!("still owned by {others}"), Remedy::None)
        }
    }
}
