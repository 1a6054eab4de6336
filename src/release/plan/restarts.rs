//! Which workloads get new pods, and which keep running on configuration that changed.

use std::collections::{BTreeSet, HashMap};

use super::{CredentialAction, CredentialChange, Warning, Write};
use crate::object::manifest::ObjectId;
use crate::object::rollout;
use crate::release::intent::Intent;
use crate::release::observe::DryRun;

impl Write<'_> {
    /// Whether it replaces running pods.
    pub fn restarts_pods(&self) -> bool {
        let dry_run = self.dry_run;
        let template = |object: &serde_json::Value| object["spec"]["template"].clone();
        let after = || {
            dry_run
                .after
                .clone()
                .or_else(|| Some(crate::object::fields::overlay(dry_run.before.clone()?, &dry_run.object.body)))
        };
        rollout::is_workload(&dry_run.object.id)
            && (self.action == super::Action::Recreate { keep_dependents: false }
                || dry_run
                    .before
                    .as_ref()
                    .zip(after())
                    .is_some_and(|(before, after)| template(before) != template(&after)))
    }
}

/// The workloads to restart. `owed` are those that an interrupted run did not get to.
pub(super) fn plan<'a, 'w>(
    intent: Intent<'_>,
    dry_runs: &'a [DryRun<'a>],
    writes: impl Iterator<Item = &'w Write<'w>>,
    owed: &BTreeSet<ObjectId>,
    credentials: &[CredentialChange],
    warnings: &mut Vec<Warning>,
) -> Vec<&'a DryRun<'a>> {
    let writes: HashMap<_, _> = writes.map(|write| (&write.dry_run.object.id, write)).collect();
    let generated = &intent.desired.generated;
    let is_rotated = |it: &&CredentialChange| match it.action {
        CredentialAction::RolledBack => generated.before.credentials.contains_key(&it.key),
        action => matches!(action, CredentialAction::Rotated(_)),
    };
    let mut renewed = generated.renewed.clone();
    renewed.extend(credentials.iter().filter(is_rotated).map(|change| change.key.secret()));
    let mut restarts = Vec::new();
    for dry_run in dry_runs.iter().filter(|dry_run| dry_run.live.is_some() && rollout::is_workload(&dry_run.object.id))
    {
        let id = &dry_run.object.id;
        if (writes.is_empty() && owed.is_empty()) || writes.get(id).is_some_and(|write| write.restarts_pods()) {
            continue;
        }
        let changed: BTreeSet<_> = (rollout::references(&dry_run.object).into_iter())
            .filter(|reference| {
                writes.get(&reference.id).is_some_and(|Write { dry_run: config, .. }| {
                    let before = config.before.as_ref().map(|before| reference.content(before)).unwrap_or_default();
                    before != reference.content(config.after.as_ref().unwrap_or(&config.object.body))
                })
            })
            .map(|reference| reference.id)
            .collect();
        // A repaired hand edit leaves the digest of a Jinja workload as it was.
        let wanted = intent.policy.restart_on_config
            || rollout::rolls_by_default(&dry_run.object)
            || !changed.is_disjoint(&renewed);
        if owed.contains(id) || (!changed.is_empty() && wanted && rollout::may_restart(&dry_run.object)) {
            restarts.push(dry_run);
        } else if !changed.is_empty() && rollout::may_restart(&dry_run.object) {
            warnings.push(Warning::NotRestarted(id.clone(), changed.into_iter().collect()));
        }
    }
    restarts
}
