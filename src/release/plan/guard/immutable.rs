//! A field that is fixed at creation changes only by deleting the object, which takes an explicit flag.

use serde_json::Value;

use crate::cluster::ApiError;
use crate::object::fields::is_part_of;
use crate::object::manifest::{Stage, has_keep_policy};
use crate::release::intent::Intent;
use crate::release::observe::Trial;
use crate::release::plan::Reason;
use crate::release::plan::{Action, Refusal};

pub fn check(intent: Intent<'_>, trial: &Trial<'_>, error: &ApiError) -> Result<Action, Refusal> {
    let (object, id) = (&*trial.object, &trial.object.id);
    let refusal = |reason| Refusal::new(reason).naming([format!("{id} ({}): {}", object.source, cause(trial, error))]);
    if id.holds_data() {
        return Err(refusal(Reason::ImmutableWithData));
    }
    if trial.live.as_ref().is_some_and(has_keep_policy) {
        return Err(refusal(Reason::ImmutableWithKeepPolicy));
    }
    if !intent.policy.recreate {
        let resized =
            super::made_claims::resized(trial).into_iter().map(|claim| format!("{claim} would keep its size"));
        return Err(refusal(Reason::Immutable).naming(resized));
    }
    let before = trial.before.as_ref().map_or(&Value::Null, |before| &before["spec"]);
    let is_stateful = id.is("apps", "StatefulSet");
    // The new StatefulSet adopts the pods only if it still selects them.
    let labels = &before["template"]["metadata"]["labels"];
    let selector = object.body["spec"]["selector"]["matchLabels"].as_object();
    let keeps_pods = is_stateful && selector.into_iter().flatten().all(|(key, value)| labels[key] == *value);
    let owns_claims = before["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    if is_stateful && !keeps_pods && owns_claims && !intent.policy.with_volumes {
        return Err(refusal(Reason::RecreateDeletesClaims));
    }
    // What an operator made for a resource may include claims.
    Ok(Action::Recreate { keep_dependents: keeps_pods || Stage::of(id) == Stage::CustomResources })
}

/// For a StatefulSet the server lists the fields that may change, and not the one that did.
fn cause(trial: &Trial<'_>, error: &ApiError) -> String {
    let fixed = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
    let differs = |field: &&&str| {
        let live = trial.before.as_ref().map_or(&Value::Null, |before| &before["spec"][**field]);
        !is_part_of(&trial.object.body["spec"][**field], live)
    };
    let changed = Vec::from_iter(fixed.iter().filter(differs).map(|field| format!("spec.{field}")));
    if changed.is_empty() || !trial.object.id.is("apps", "StatefulSet") {
        return error.cause().into();
    }
    format!("{}: field is immutable", changed.join(", "))
}
