//! A CRD must not change in a way that invalidates stored resources or drops their data.

use std::collections::HashSet;

use crate::object::crd::{Fault, Violation};
use crate::object::manifest::ObjectId;
use crate::release::intent::Intent;
use crate::release::observe::{Misfit, Occupant, Trial};
use crate::release::plan::Reason;
use crate::release::plan::Refusal;
use crate::release::plan::Warning;

/// Returns the resources that have to be backed up.
pub fn check<'a>(
    intent: Intent<'_>,
    crd: &'a Trial<'_>,
    pruned: &HashSet<&ObjectId>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<&'a Occupant>, Refusal> {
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
    for Misfit { resource, violations, earlier } in
        stored.misfits.values().filter(|one| !pruned.contains(&one.resource.id))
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

/// An operator writes its status anew, unless a value of the wrong type keeps it from reading the resource at all.
fn is_status(violation: &Violation) -> bool {
    violation.path.split(['.', '[']).next() == Some("status") && violation.fault != Fault::Type
}

fn line(resource: &Occupant, violation: &Violation) -> String {
    match violation.fault {
        Fault::Unknown => format!("{}: {}: would be dropped", resource.id, violation.path),
        _ => format!("{}: {violation}", resource.id),
    }
}
