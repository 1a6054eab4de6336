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

#[cfg(test)]
mod tests {

    use super::super::testing::*;
    use super::*;

    #[test]
    fn another_chart_or_missing_values_raise_a_doubt_that_a_flag_lifts() {
        let count = |asked: Asked, chart: &str, has_values| {
            doubts(asked.intent(), &Origin { chart: chart.into(), has_values, ..Origin::default() }).len()
        };
        assert_eq!(count(Asked::plain(), "", false), 0);
        assert_eq!((count(Asked::plain(), "redis", false), count(Asked::plain(), "", true)), (1, 1));
        assert_eq!(count(Asked::with(|it| it.switch_package = true), "redis", false), 0);
        assert_eq!(count(Asked::with(|it| it.reset_values = true), "", true), 0);
    }
}
