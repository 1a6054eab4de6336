//! The guards, for changes that a controller is to apply.

use std::collections::HashSet;

use super::guard::{compatibility, immutable, rejection, volume};
use super::{Reason, Refusal, Warning};
use crate::cluster::Problem;
use crate::object::manifest::{Object, ObjectId, items};
use crate::release::intent::{Intent, Policy};
use crate::release::observe::{Contained, DryRun, Outcome};

/// What speaks against writing an object. The resources in `rewritten` are changed or deleted along with it.
pub fn check_write(
    intent: Intent<'_>,
    dry_run: &DryRun<'_>,
    rewritten: &HashSet<&ObjectId>,
    warnings: &mut Vec<Warning>,
) -> Vec<Refusal> {
    let rejected = match &dry_run.outcome {
        Outcome::Rejected(error) if error.problem() == Problem::Immutable => {
            immutable::check(intent, dry_run, error).err()
        }
        Outcome::Rejected(error) => Some(rejection::of_write(&dry_run.object, error)),
        _ => None,
    };
    let incompatible = compatibility::check(intent, dry_run, rewritten, warnings).err();
    [rejected, incompatible, volume::scale_down(intent, dry_run)].into_iter().flatten().collect()
}

/// The stored resources that a CRD's change would damage, if the policy lets it.
pub fn check_crd<'a>(
    intent: Intent<'_>,
    crd: &'a DryRun<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<&'a Contained>, Refusal> {
    compatibility::check(intent, crd, &HashSet::new(), warnings)
}

/// Whether deleting an object deletes data.
pub fn takes_data(Object { id, body, .. }: &Object) -> bool {
    let has_claims = id.is("apps", "StatefulSet") && !items(&body["spec"]["volumeClaimTemplates"]).is_empty();
    id.holds_data() || has_claims && body["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

/// What speaks against deleting such an object. `resources` are those of a CRD that nothing else deletes, if known.
pub fn check_deletion(policy: &Policy, id: &ObjectId, resources: Option<Vec<&ObjectId>>) -> Option<Refusal> {
    let is_allowed = match &resources {
        Some(resources) => resources.is_empty() || policy.delete_foreign,
        None if id.is_crd() => policy.with_crds,
        None if id.is_namespace() => policy.with_namespaces,
        None => policy.with_volumes,
    };
    let reason = Reason::DeletesData { id: id.clone(), resources: resources.as_ref().map(Vec::len) };
    (!is_allowed).then(|| Refusal::new(reason).naming(resources.unwrap_or_default()))
}
