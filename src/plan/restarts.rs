//! Which workloads get new pods, and which keep running on configuration that changed.

use std::collections::{BTreeSet, HashMap};

use super::{CredentialChange, Fate, Write};
use crate::intent::Intent;
use crate::manifest::ObjectId;
use crate::observe::Trial;
use crate::rollout;
use crate::words::some_of;

impl Write<'_> {
    /// Whether it replaces running pods.
    pub fn restarts_pods(&self) -> bool {
        let trial = self.trial;
        let template = |object: &serde_json::Value| object["spec"]["template"].clone();
        let after =
            || trial.after.clone().or_else(|| Some(crate::fields::overlay(trial.before.clone()?, &trial.object.body)));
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
    warnings: &mut Vec<String>,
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
        let wanted =
            intent.policy.restart_on_config || trial.object.source.ends_with(".j2") || !changed.is_disjoint(&renewed);
        if owed.contains(id) || (!changed.is_empty() && wanted && rollout::may_restart(&trial.object)) {
            restarts.push(trial);
        } else if !changed.is_empty() && rollout::may_restart(&trial.object) {
            let changed = some_of(changed.iter());
            warnings.push(format!(
                "{id} keeps running with the old content of {changed}; --restart-on-config would roll it"
            ));
        }
    }
    restarts
}
