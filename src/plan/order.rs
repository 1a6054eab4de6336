//! The order of a run's steps.

use std::collections::HashSet;

use super::{Step, Write};
use crate::manifest::{ObjectId, Stage};

/// Writes go first, in order, so that a failed upgrade has deleted nothing. Deletions follow in reverse.
pub(super) fn arrange<'a>(
    writes: Vec<(Stage, Write<'a>)>,
    others: impl Iterator<Item = Step<'a>>,
    admission_first: bool,
    rivals: &HashSet<&ObjectId>,
) -> Vec<Vec<Step<'a>>> {
    let mut stages: [Vec<Step<'a>>; 13] = Default::default();
    for (stage, write) in writes {
        stages[if stage == Stage::CustomResources { 6 } else { stage as usize }].push(Step::Write(write));
    }
    for step in others {
        let place = match Stage::of(step.id()) {
            _ if matches!(step, Step::Restart(..)) => Stage::Admission as usize,
            _ if rivals.contains(step.id()) => Stage::Configuration as usize,
            // A webhook on its way out must not veto the rest of the run.
            Stage::Admission if admission_first => 5,
            // Finalizers and conversion need the operator, so resources and their CRDs go while it runs.
            Stage::CustomResources => 7,
            Stage::Definitions if step.id().is_crd() => 8,
            Stage::Admission => 9,
            Stage::Workloads => 10,
            Stage::Wiring | Stage::Configuration => 11,
            Stage::Definitions => 12,
        };
        stages[place].push(step);
    }
    stages.into_iter().filter(|stage| !stage.is_empty()).collect()
}
