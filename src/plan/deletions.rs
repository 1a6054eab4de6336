//! What becomes of each object that left the set.

use std::collections::{BTreeSet, HashSet};

use super::guard::{self, Ruling};
use super::{Kept, Refusal, Remedy, Removal, Step};
use crate::cluster::{Meta, Problem};
use crate::intent::{Intent, KEEP_POLICY, Spared};
use crate::manifest::ObjectId;
use crate::observe::{Dropped, Observed};

#[derive(Default)]
pub(super) struct Deletions<'a> {
    pub steps: Vec<Step<'a>>,
    pub kept: Vec<Kept>,
    /// Kept objects that a later run has to find.
    pub still_listed: BTreeSet<ObjectId>,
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

pub(super) fn plan<'a>(intent: Intent<'a>, observed: &'a Observed<'a>, refusals: &mut Vec<Refusal>) -> Deletions<'a> {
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
    deletions.roots.extend(doomed.map(|(_, live)| live.uid.clone()));

    // A Namespace's fate depends on what else is kept.
    present.sort_by_key(|(dropped, _)| (dropped.id.is_namespace(), dropped.id.name == intent.owner.namespace()));
    for (dropped, live) in present {
        let id = &dropped.id;
        let ruling = match intent.spares(id, live) {
            Some(spared) => ruling_for(spared, id, live, intent),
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
    deletions.kept.extend(guard::volume::left_behind(&deletions, remains));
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
