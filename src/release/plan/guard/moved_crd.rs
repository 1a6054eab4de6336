//! A CRD that left the set may only have moved to another release, so nobody is told to delete it.

use super::Ruling;
use crate::object::manifest::Meta;
use crate::release::intent::{Intent, Spared};
use crate::release::observe::Dropped;
use crate::release::plan::KeptBecause;
use crate::release::plan::Remedy;

/// `None` if nothing says that the CRD has moved. `spared` is why the run would not delete it anyway.
pub fn check<'a>(intent: Intent<'_>, crd: &Dropped, live: &Meta, spared: Option<Spared>) -> Option<Ruling<'a>> {
    let others = live.other_owners(intent.owner);
    let heir = (!others.is_empty()).then_some(KeptBecause::Shared(others));
    let heir = heir.or(crd.helm_release.clone().map(KeptBecause::TakenByHelm));
    match (spared, heir) {
        (Some(Spared::NotOwned), _) => None,
        (Some(Spared::GivenUp), None) if intent.policy.skip_crds => {
            Some(Ruling::LetGo(KeptBecause::Skipped, Remedy::None))
        }
        (Some(Spared::Crd | Spared::NotPruning), _) if intent.policy.skip_crds => {
            Some(Ruling::Keep(KeptBecause::Skipped, Remedy::GiveUp))
        }
        (Some(Spared::NotPruning), Some(heir)) => Some(Ruling::Keep(heir, Remedy::GiveUp)),
        (_, Some(heir)) => Some(Ruling::LetGo(heir, Remedy::None)),
        (_, None) => None,
    }
}
