//! The order of a run's steps.

use std::collections::{BTreeMap, HashSet};

use super::{Step, Write};
use crate::object::manifest::{Object, ObjectId, Stage};

/// The stages of a run, in order. Writes go first, so that a failed upgrade has deleted nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// Everything but custom resources, in the order of their kinds.
    Write(Stage),
    /// Webhooks and policies that are on their way out, and would veto the rest of the run.
    DeleteBlockingAdmission,
    WriteCustomResources,
    /// Finalizers and conversion need the operator, so resources and their CRDs go while it runs.
    DeleteCustomResources,
    DeleteCrds,
    DeleteAdmission,
    DeleteWorkloads,
    DeleteConfiguration,
    DeleteDefinitions,
}

/// Argo CD's annotation for the order within an application.
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// The wave of an object. Without `has_waves`, all are in one.
pub(super) fn wave(object: &Object, has_waves: bool) -> i64 {
    let given = object.annotation(SYNC_WAVE).and_then(|wave| wave.trim().parse().ok());
    if has_waves { given.unwrap_or(0) } else { i64::MAX }
}

/// The stages, each with its wave. `rivals` are pruned objects whose port or host a new one needs.
pub(super) fn arrange<'a>(
    writes: Vec<(Stage, Write<'a>)>,
    others: impl Iterator<Item = Step<'a>>,
    admission_first: bool,
    rivals: &HashSet<&ObjectId>,
    has_waves: bool,
) -> Vec<(i64, Vec<Step<'a>>)> {
    let mut phases = BTreeMap::<(i64, Phase), Vec<Step<'a>>>::new();
    for (stage, write) in writes {
        let phase = if stage == Stage::CustomResources { Phase::WriteCustomResources } else { Phase::Write(stage) };
        phases.entry((wave(&write.dry_run.object, has_waves), phase)).or_default().push(Step::Write(write));
    }
    let mut waves = phases.keys().map(|(wave, _)| *wave);
    let first = waves.next().unwrap_or(i64::MIN);
    let last = waves.next_back().unwrap_or(first);
    for step in others {
        let phase = match Stage::of(step.id()) {
            // Pods restart once the workloads and their configuration are written.
            _ if matches!(step, Step::Restart(..)) => Phase::Write(Stage::Admission),
            _ if rivals.contains(step.id()) => Phase::Write(Stage::Configuration),
            Stage::Admission if admission_first => Phase::DeleteBlockingAdmission,
            Stage::CustomResources => Phase::DeleteCustomResources,
            Stage::Definitions if step.id().is_crd() => Phase::DeleteCrds,
            Stage::Admission => Phase::DeleteAdmission,
            Stage::Workloads => Phase::DeleteWorkloads,
            Stage::Wiring | Stage::Configuration => Phase::DeleteConfiguration,
            Stage::Definitions => Phase::DeleteDefinitions,
        };
        phases.entry((if rivals.contains(step.id()) { first } else { last }, phase)).or_default().push(step);
    }
    phases.into_iter().map(|((wave, _), steps)| (wave, steps)).collect()
}
