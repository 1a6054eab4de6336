//! A CRD must not change in a way that invalidates stored resources or drops their data.

use std::collections::HashSet;

use crate::object::crd::{Fault, Violation};
use crate::object::manifest::ObjectId;
use crate::release::intent::Intent;
use crate::release::observe::{Contained, DryRun, InvalidResource};
use crate::release::plan::Reason;
use crate::release::plan::Refusal;
use crate::release::plan::Warning;

/// Returns the resources that have to be backed up.
pub fn check<'a>(
    intent: Intent<'_>,
    crd: &'a DryRun<'_>,
    pruned: &HashSet<&ObjectId>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<&'a Contained>, Refusal> {
    let id = &crd.object.id;
    let stored = match &crd.stored {
        None => return Ok(Vec::new()),
        Some(Ok(stored)) => stored,
        Some(Err(error)) => {
            return Err(Refusal::new(Reason::ResourcesUnchecked { crd: id.clone(), cause: error.cause().into() }));
        }
    };
    let (mut lines, mut at_stake, mut harmless) = (Vec::new(), Vec::new(), Vec::new());
    for (version, users) in &stored.downgraded {
        for user in users.iter().filter(|user| !pruned.contains(&user.id)) {
            lines.push(format!("{}: uses {version}, which this downgrade drops", user.id));
            at_stake.push(user);
        }
    }
    for InvalidResource { resource, violations, earlier } in
        stored.invalid.values().filter(|one| !pruned.contains(&one.resource.id))
    {
        let (minor, grave): (Vec<_>, Vec<_>) =
            violations.iter().partition(|one| is_status(one) || earlier.contains(one));
        harmless.extend(minor.iter().map(|violation| line(resource, violation)));
        lines.extend(grave.iter().map(|violation| line(resource, violation)));
        at_stake.extend((!grave.is_empty()).then_some(resource));
    }
    if !harmless.is_empty() {
        warnings.push(Warning::HarmlessViolations(id.clone(), harmless));
    }
    let resources = at_stake.iter().map(|one| &one.id).collect::<HashSet<_>>().len();
    if at_stake.is_empty() || intent.policy.allow_data_loss {
        return Ok(at_stake);
    }
    Err(Refusal::new(Reason::InvalidatesResources { crd: id.clone(), resources }).naming(lines))
}

/// Whether a violation is in the status, which the operator rewrites. A wrong type does not count, since it keeps the
/// operator from reading the resource at all.
fn is_status(violation: &Violation) -> bool {
    violation.path.split(['.', '[']).next() == Some("status") && violation.fault != Fault::Type
}

fn line(resource: &Contained, violation: &Violation) -> String {
    match violation.fault {
        Fault::Unknown => format!("{}: {}: would be dropped", resource.id, violation.path),
        _ => format!("{}: {violation}", resource.id),
    }
}

#[cfg(test)]
mod tests {

    use super::super::testing::*;
    use super::*;
    use crate::release::observe::Stored;

    #[test]
    fn a_change_that_drops_data_is_refused_unless_it_is_status_pruned_or_allowed() {
        let (crd, resource) = (crd(), contained("one", &[]));
        let decide = |asked: Asked, path: &str, pruned: &[&ObjectId]| {
            let violations = vec![Violation { path: path.into(), fault: Fault::Unknown, message: String::new() }];
            let invalid = InvalidResource { resource: resource.clone(), violations, earlier: Vec::new() };
            let stored = Stored { invalid: [(resource.id.clone(), invalid)].into(), ..Stored::default() };
            let dry_run = DryRun { stored: Some(Ok(stored)), ..DryRun::untried(&crd) };
            check(asked.intent(), &dry_run, &pruned.iter().copied().collect(), &mut Vec::new()).map(|it| it.len()).ok()
        };
        assert_eq!(decide(Asked::plain(), "spec.size", &[]), None);
        assert_eq!(decide(Asked::plain(), "status.phase", &[]), Some(0));
        assert_eq!(decide(Asked::plain(), "spec.size", &[&resource.id]), Some(0));
        assert_eq!(decide(Asked::with(|it| it.allow_data_loss = true), "spec.size", &[]), Some(1));
    }
}
