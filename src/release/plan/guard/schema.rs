//! A resource is checked against the CRD that this run installs, since the server does not have that yet.

use crate::object::crd::{Fault, Rules};
use crate::release::observe::Trial;
use crate::release::plan::Reason;
use crate::release::plan::Refusal;

pub fn check(rules: &Rules<'_>, trial: &Trial<'_>, webhook_may_default: bool) -> Option<Refusal> {
    let object = &*trial.object;
    let mut violations = rules.check(&object.body);
    // What a manifest lacks may come from a webhook, or from another manager of the live object.
    violations.retain(|violation| {
        !matches!(violation.fault, Fault::Missing | Fault::Rule) || (trial.live.is_none() && !webhook_may_default)
    });
    let lines = violations.iter().map(|violation| format!("{} ({}): {violation}", object.id, object.source));
    (!violations.is_empty()).then(|| Refusal::new(Reason::Rejected).naming(lines))
}
