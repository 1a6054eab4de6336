//! Which workloads get new pods, and which keep running on configuration that changed.

use std::collections::{BTreeSet, HashMap};

use super::{CredentialChange, Fate, Warning, Write};
use crate::object::manifest::ObjectId;
use crate::object::rollout;
use crate::release::intent::Intent;
use crate::release::observe::Trial;

impl Write<'_> {
    /// Whether it replaces running pods.
    pub fn restarts_pods(&self) -> bool {
        let trial = self.trial;
        let template = |object: &serde_json::Value| object["spec"]["template"].clone();
        let after = || {
            trial
                .after
                .clone()
                .or_else(|| Some(crate::object::fields::overlay(trial.before.clone()?, &trial.object.body)))
        };
        rollout::is_workload(&trial.object.id)
            && (self.action == super::Action::Recreate { keep_dependents: false }
                || trial
                    .before
                    .as_ref()
                    .zip(after())
                    .is_some_and(|(before, after)| template(before) != template(&after)))
    }
}

/// The workloads to restart. `owed` are those that an interrupted run did not get to.
pub(super) fn plan<'a, 'w>(
    intent: Intent<'_>,
    trials: &'a [Trial<'a>],
    writes: impl Iterator<Item = &'w Write<'w>>,
    owed: &BTreeSet<ObjectId>,
    credentials: &[CredentialChange],
    warnings: &mut Vec<Warning>,
) -> Vec<&'a Trial<'a>> {
    let writes: HashMap<_, _> = writes.map(|write| (&write.trial.object.id, write)).collect();
    let generated = &intent.desired.generated;
    let is_rotated = |it: &&CredentialChange| match it.fate {
        Fate::RolledBack => generated.before.credentials.contains_key(&it.key),
        fate => matches!(fate, Fate::Rotated(_)),
    };
    let mut renewed = generated.renewed.clone();
    renewed.extend(credentials.iter().filter(is_rotated).map(|change| change.key.secret()));
    let mut restarts = Vec::new();
    for trial in trials.iter().filter(|trial| trial.live.is_some() && rollout::is_workload(&trial.object.id)) {
        let id = &trial.object.id;
        if (writes.is_empty() && owed.is_empty()) || writes.get(id).is_some_and(|write| write.restarts_pods()) {
            continue;
        }
        let changed: BTreeSet<_> = (rollout::references(&trial.object).into_iter())
            .filter(|reference| {
                writes.get(&reference.id).is_some_and(|Write { trial: config, .. }| {
                    let before = config.before.as_ref().map(|before| reference.content(before)).unwrap_or_default();
                    before != reference.content(config.after.as_ref().unwrap_or(&config.object.body))
                })
            })
            .map(|reference| reference.id)
            .collect();
        // A repaired hand edit leaves the digest of a Jinja workload as it was.
        let wanted = intent.policy.restart_on_config
            || rollout::rolls_by_default(&trial.object)
            || !changed.is_disjoint(&renewed);
        if owed.contains(id) || (!changed.is_empty() && wanted && rollout::may_restart(&trial.object)) {
            restarts.push(trial);
        } else if !changed.is_empty() && rollout::may_restart(&trial.object) {
            warnings.push(Warning::NotRestarted(id.clone(), changed.into_iter().collect()));
        }
    }
    restarts
}
