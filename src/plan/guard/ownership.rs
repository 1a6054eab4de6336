//! An object that belongs to someone else is not overwritten.

use crate::intent::{Intent, Occasion};
use crate::manifest::{ObjectId, Owner};
use crate::observe::Trial;
use crate::plan::{Action, Refusal};

pub fn check(intent: Intent<'_>, trial: &Trial<'_>) -> Result<Action, Refusal> {
    let Some(live) = &trial.live else { return Ok(Action::Create) };
    let (id, owner, forced) = (&trial.object.id, intent.owner, intent.policy.take_ownership);
    let others = live.other_owners(owner);
    let shared = id.is_crd() && !others.is_empty();
    if shared && !forced && trial.before.iter().zip(&trial.after).any(|(before, after)| before["spec"] != after["spec"])
    {
        return Err(Refusal::new("this would change CRDs that other releases share")
            .naming([format!("{id}, shared with {}", releases(&others))])
            .help("pass --take-ownership to change them for all owners"));
    }
    if live.is_owned_by(owner) {
        return Ok(Action::Change);
    }
    if shared {
        return Ok(Action::Share);
    }
    let claimant = (!others.is_empty())
        .then(|| releases(&others))
        .or_else(|| live.controller().map(str::to_owned))
        .or_else(|| trial.helm_release.as_ref().map(|release| format!("Helm release {release}")));
    if forced || (id.is_crd() && claimant.is_none()) {
        return Ok(Action::Adopt);
    }
    Err(not_owned(intent, id, claimant.as_deref().or_else(|| live.managers().next())))
}

pub fn not_owned(intent: Intent<'_>, id: &ObjectId, whose: Option<&str>) -> Refusal {
    Refusal::new(format!("these objects exist, and release {:?} does not own them", intent.owner.name()))
        .naming([whose.map_or_else(|| id.to_string(), |whose| format!("{id}, managed by {whose}"))])
        .help(match intent.desired.occasion {
            Some(Occasion::Uninstall) => "they have the names of hooks: remove them, or pass --no-hooks",
            Some(Occasion::Test) => "they have the names of tests: remove them, or leave those out with --filter",
            _ => "pass --take-ownership to take them over",
        })
}

pub fn releases(owners: &[Owner]) -> String {
    let names: Vec<_> = owners.iter().map(|owner| format!("release {}/{}", owner.namespace(), owner.name())).collect();
    names.join(" and ")
}
