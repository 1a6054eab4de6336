//! A CRD that left the set may have moved to another release, or been skipped. It then stays, with no advice to delete
//! it.

use super::Decision;
use crate::object::manifest::Meta;
use crate::release::intent::{Intent, Spared};
use crate::release::observe::Dropped;
use crate::release::plan::KeptBecause;
use crate::release::plan::Remedy;

/// `None` if nothing says that the CRD has moved. `spared` is why the run would not delete it anyway.
pub fn check<'a>(intent: Intent<'_>, crd: &Dropped, live: &Meta, spared: Option<Spared>) -> Option<Decision<'a>> {
    let others = live.other_owners(intent.owner);
    let heir = (!others.is_empty()).then_some(KeptBecause::Shared(others));
    let heir = heir.or(crd.helm_release.clone().map(KeptBecause::TakenByHelm));
    match (spared, heir) {
        (Some(Spared::NotOwned), _) => None,
        (Some(Spared::GivenUp), None) if intent.policy.skip_crds => {
            Some(Decision::LetGo(KeptBecause::Skipped, Remedy::None))
        }
        (None | Some(Spared::Crd | Spared::NotPruning | Spared::KeepPolicy), _) if intent.policy.skip_crds => {
            Some(Decision::Keep(KeptBecause::Skipped, Remedy::GiveUp))
        }
        (Some(Spared::NotPruning), Some(heir)) => Some(Decision::Keep(heir, Remedy::GiveUp)),
        (_, Some(heir)) => Some(Decision::LetGo(heir, Remedy::None)),
        (_, None) => None,
    }
}

#[cfg(test)]
mod tests {

    use super::super::testing::*;
    use super::*;

    #[test]
    fn a_crd_that_another_release_has_or_that_was_skipped_gets_no_delete_command() {
        let remedy = |asked: Asked, managers: &[&str], helm_release: Option<&str>| {
            let (crd, live) =
                (Dropped { helm_release: helm_release.map(String::from), ..dropped(&crd()) }, meta("", managers, &[]));
            check(asked.intent(), &crd, &live, asked.intent().spares(&crd.id, &live)).map(|decision| match decision {
                Decision::Keep(_, remedy) | Decision::LetGo(_, remedy) => remedy,
                _ => panic!("it is neither kept nor given up"),
            })
        };
        assert_eq!(remedy(Asked::plain(), &[OURS], None), None);
        assert_eq!(
            remedy(Asked::with(|it| it.keep_crds = true), &[OURS, "waybill/shop/crds"], None),
            Some(Remedy::None)
        );
        assert_eq!(remedy(Asked::with(|it| it.with_crds = true), &[OURS], Some("shop/crds")), Some(Remedy::None));
        assert_eq!(
            remedy(Asked::with(|it| (it.skip_crds, it.with_crds) = (true, true)), &[OURS], None),
            Some(Remedy::GiveUp)
        );
    }
}
