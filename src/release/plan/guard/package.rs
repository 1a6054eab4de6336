//! A prune in the wrong folder, or without the usual values, would delete a working release.

use crate::release::intent::Intent;
use crate::release::plan::Reason;
use crate::release::plan::Refusal;
use crate::release::records::Origin;

/// Reasons to think that the set is not the one that the user meant.
pub fn doubts(intent: Intent<'_>, recorded: &Origin) -> Vec<Refusal> {
    let (policy, origin, release) = (intent.policy, &intent.desired.origin, intent.owner.name());
    let mut doubts = Vec::new();
    if policy.uninstall || policy.switch_package {
        return doubts;
    }
    if origin.chart != recorded.chart {
        let (was, is) = (recorded.chart.clone(), origin.chart.clone());
        doubts.push(Refusal::new(Reason::OtherChart { release: release.into(), was, is }));
    } else if recorded.has_values && !origin.has_values && !policy.reset_values {
        doubts.push(Refusal::new(Reason::NoValues { release: release.into() }));
    }
    doubts
}
