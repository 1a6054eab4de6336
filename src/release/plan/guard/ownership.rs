//! An object that belongs to someone else is not overwritten.

use crate::object::manifest::{ObjectId, Owner};
use crate::release::intent::Intent;
use crate::release::observe::Trial;
use crate::release::plan::Reason;
use crate::release::plan::{Action, Refusal};

pub fn check(intent: Intent<'_>, trial: &Trial<'_>) -> Result<Action, Refusal> {
    let Some(live) = &trial.live else { return Ok(Action::Create) };
    let (id, owner, forced) = (&trial.object.id, intent.owner, intent.policy.take_ownership);
    let others = live.other_owners(owner);
    let shared = id.is_crd() && !others.is_empty();
    if shared && !forced && trial.before.iter().zip(&trial.after).any(|(before, after)| before["spec"] != after["spec"])
    {
        return Err(Refusal::new(Reason::SharedCrd).naming([format!("{id}, shared with {}", Owner::list(&others))]));
    }
    if live.is_owned_by(owner) {
        return Ok(Action::Change);
    }
    if shared {
        return Ok(Action::Share);
    }
    let claimant = (!others.is_empty())
        .then(|| Owner::list(&others))
        .or_else(|| live.controller().map(str::to_owned))
        .or_else(|| trial.helm_release.as_ref().map(|release| format!("Helm release {release}")));
    if forced || (id.is_crd() && claimant.is_none()) {
        return Ok(Action::Adopt);
    }
    Err(not_owned(intent, id, claimant.as_deref().or_else(|| live.managers().next())))
}

pub fn not_owned(intent: Intent<'_>, id: &ObjectId, whose: Option<&str>) -> Refusal {
    Refusal::new(Reason::NotOwned { release: intent.owner.name().into(), occasion: intent.desired.occasion })
        .naming([whose.map_or_else(|| id.to_string(), |whose| format!("{id}, managed by {whose}"))])
}
