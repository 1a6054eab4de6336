//! An object that belongs to someone else is not overwritten.

use crate::object::manifest::{ObjectId, ReleaseId};
use crate::release::intent::Intent;
use crate::release::observe::DryRun;
use crate::release::plan::Reason;
use crate::release::plan::{Action, Refusal};

pub fn check(intent: Intent<'_>, dry_run: &DryRun<'_>) -> Result<Action, Refusal> {
    let Some(live) = &dry_run.live else { return Ok(Action::Create) };
    let (id, owner, forced) = (&dry_run.object.id, intent.owner, intent.may_take(&dry_run.object.id, live));
    let others = live.other_owners(owner);
    let shared = id.is_crd() && !others.is_empty();
    if shared
        && !forced
        && dry_run.before.iter().zip(&dry_run.after).any(|(before, after)| before["spec"] != after["spec"])
    {
        return Err(Refusal::new(Reason::SharedCrd).naming([format!("{id}, shared with {}", ReleaseId::list(&others))]));
    }
    if live.is_owned_by(owner) {
        return Ok(Action::Change);
    }
    if shared {
        return Ok(Action::Share);
    }
    let claimant = (!others.is_empty())
        .then(|| ReleaseId::list(&others))
        .or_else(|| live.controller().map(str::to_owned))
        .or_else(|| dry_run.helm_release.as_ref().map(|release| format!("Helm release {release}")));
    if forced || (id.is_crd() && claimant.is_none()) {
        return Ok(Action::Adopt);
    }
    Err(not_owned(intent, id, claimant.as_deref().or_else(|| live.managers().next())))
}

pub fn not_owned(intent: Intent<'_>, id: &ObjectId, whose: Option<&str>) -> Refusal {
    Refusal::new(Reason::NotOwned { release: intent.owner.name().into(), operation: intent.desired.operation })
        .naming([whose.map_or_else(|| id.to_string(), |whose| format!("{id}, managed by {whose}"))])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn someone_elses_object_is_taken_only_on_request_and_a_crd_only_if_nobody_tends_it() {
        let decide = |take_ownership, object: &crate::object::manifest::Object, managers: &[&str]| {
            let asked = Asked::with(|it| it.take_ownership = take_ownership);
            check(asked.intent(), &over(object, object.body.clone(), managers)).ok()
        };
        let settings = object("ConfigMap", "a", json!({}));
        assert_eq!(decide(false, &settings, &[OURS]), Some(Action::Change));
        assert_eq!(
            (decide(false, &settings, &["kubectl"]), decide(true, &settings, &["kubectl"])),
            (None, Some(Action::Adopt))
        );
        assert_eq!(decide(false, &crd(), &["kubectl"]), Some(Action::Adopt));
        assert_eq!(decide(false, &crd(), &["argocd-controller"]), None);
        assert_eq!(decide(false, &crd(), &["waybill/shop/other"]), Some(Action::Share));
    }

    #[test]
    fn the_spec_of_a_shared_crd_does_not_change() {
        let refusal = check(Asked::plain().intent(), &over(&crd(), json!({"spec": 1}), &[OURS, "waybill/shop/other"]))
            .unwrap_err();
        assert_eq!(refusal.reason, Reason::SharedCrd);
    }
}
