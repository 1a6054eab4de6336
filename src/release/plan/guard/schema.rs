//! A resource is checked against the CRD that this run installs, since the server does not have that yet.

use crate::object::crd::{Fault, Rules};
use crate::release::observe::DryRun;
use crate::release::plan::Reason;
use crate::release::plan::Refusal;

pub fn check(rules: &Rules<'_>, dry_run: &DryRun<'_>, webhook_may_default: bool) -> Option<Refusal> {
    let object = &*dry_run.object;
    let mut violations = rules.check(&object.body);
    // What a manifest lacks may come from a webhook, or from another manager of the live object.
    violations.retain(|violation| {
        !matches!(violation.fault, Fault::Missing | Fault::Rule) || (dry_run.live.is_none() && !webhook_may_default)
    });
    let lines = violations.iter().map(|violation| format!("{} ({}): {violation}", object.id, object.source));
    (!violations.is_empty()).then(|| Refusal::new(Reason::Rejected).naming(lines))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn a_missing_field_is_refused_unless_something_else_may_supply_it() {
        let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": {"type": "object"}}});
        let (rules, lacking, typo) =
            (Rules::new(&schema), object("Widget", "a", json!({})), object("Widget", "a", json!({"spce": {}})));
        assert!(check(&rules, &DryRun::untried(&lacking), false).is_some());
        assert!(check(&rules, &DryRun::untried(&lacking), true).is_none());
        assert!(check(&rules, &over(&lacking, json!({}), &[OURS]), false).is_none());
        assert!(check(&rules, &DryRun::untried(&typo), true).is_some());
    }
}
