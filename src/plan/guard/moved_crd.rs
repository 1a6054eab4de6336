//! A CRD that left the set may only have moved to another release, so nobody is told to delete it.

use super::{Ruling, ownership};
use crate::cluster::Meta;
use crate::intent::{Intent, Spared};
use crate::observe::Dropped;
use crate::plan::Remedy;

/// `None` if nothing says that the CRD has moved. `spared` is why the run would not delete it anyway.
pub fn check<'a>(intent: Intent<'_>, crd: &Dropped, live: &Meta, spared: Option<Spared>) -> Option<Ruling<'a>> {
    let others = live.other_owners(intent.owner);
    let helm = crd.helm_release.as_ref().map(|release| format!("Helm release {release}"));
    let heir = (!others.is_empty()).then(|| ownership::releases(&others)).or(helm);
    let skipped = || "left out by --skip-crds".to_owned();
    match (spared, heir) {
        (Some(Spared::NotOwned), _) => None,
        (Some(Spared::GivenUp), None) if intent.policy.skip_crds => Some(Ruling::LetGo(skipped(), Remedy::None)),
        (Some(Spared::Crd | Spared::NotPruning), _) if intent.policy.skip_crds => {
            Some(Ruling::Keep(skipped(), Remedy::GiveUp))
        }
        (Some(Spared::NotPruning), Some(heir)) => Some(Ruling::Keep(format!("{heir} owns it too"), Remedy::GiveUp)),
        (_, Some(heir)) => Some(Ruling::LetGo(format!("still owned by {heir}"), Remedy::None)),
        (_, None) => None,
    }
}
