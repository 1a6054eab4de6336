//! A field that is fixed at creation changes only by deleting the object, which takes an explicit flag.

use serde_json::Value;

use crate::cluster::ApiError;
use crate::object::fields::is_part_of;
use crate::object::manifest::{Stage, has_keep_policy};
use crate::release::intent::Intent;
use crate::release::observe::DryRun;
use crate::release::plan::Reason;
use crate::release::plan::{Action, Refusal};

pub fn check(intent: Intent<'_>, dry_run: &DryRun<'_>, error: &ApiError) -> Result<Action, Refusal> {
    let (object, id) = (&*dry_run.object, &dry_run.object.id);
    let refusal =
        |reason| Refusal::new(reason).naming([format!("{id} ({}): {}", object.source, cause(dry_run, error))]);
    if id.holds_data() {
        return Err(refusal(Reason::ImmutableWithData));
    }
    if dry_run.live.as_ref().is_some_and(has_keep_policy) {
        return Err(refusal(Reason::ImmutableWithKeepPolicy));
    }
    if !intent.policy.recreate {
        let resized =
            super::made_claims::resized(dry_run).into_iter().map(|claim| format!("{claim} would keep its size"));
        return Err(refusal(Reason::Immutable).naming(resized));
    }
    let before = dry_run.before.as_ref().map_or(&Value::Null, |before| &before["spec"]);
    let is_stateful = id.is("apps", "StatefulSet");
    // The new StatefulSet adopts the pods only if it still selects them.
    let labels = &before["template"]["metadata"]["labels"];
    let selector = object.body["spec"]["selector"]["matchLabels"].as_object();
    let keeps_pods = is_stateful && selector.into_iter().flatten().all(|(key, value)| labels[key] == *value);
    let owns_claims = before["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    if is_stateful && !keeps_pods && owns_claims && !intent.policy.with_volumes {
        return Err(refusal(Reason::RecreateDeletesClaims));
    }
    // A custom resource's dependents are kept, since they may include claims.
    Ok(Action::Recreate { keep_dependents: keeps_pods || Stage::of(id) == Stage::CustomResources })
}

/// Names the immutable fields that changed. For a StatefulSet the server lists only the fields that may change.
fn cause(dry_run: &DryRun<'_>, error: &ApiError) -> String {
    let fixed = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
    let differs = |field: &&&str| {
        let live = dry_run.before.as_ref().map_or(&Value::Null, |before| &before["spec"][**field]);
        !is_part_of(&dry_run.object.body["spec"][**field], live)
    };
    let changed = Vec::from_iter(fixed.iter().filter(differs).map(|field| format!("spec.{field}")));
    if changed.is_empty() || !dry_run.object.id.is("apps", "StatefulSet") {
        return error.cause().into();
    }
    format!("{}: field is immutable", changed.join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn recreating_takes_its_flag_and_never_touches_data() {
        let decide = |recreate, object: &crate::object::manifest::Object| {
            let (asked, dry_run) = (Asked::with(|it| it.recreate = recreate), over(object, json!({}), &[OURS]));
            check(asked.intent(), &dry_run, &ApiError::immutable("spec")).map_err(|refusal| refusal.reason)
        };
        let (set, claim) = (stateful_set(1, "1Gi"), object("PersistentVolumeClaim", "data", json!({})));
        assert_eq!(decide(false, &set), Err(Reason::Immutable));
        assert_eq!(decide(true, &set), Ok(Action::Recreate { keep_dependents: true }));
        assert_eq!(decide(true, &claim), Err(Reason::ImmutableWithData));
    }
}
