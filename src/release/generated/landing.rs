//! Works out, for each random or time call, which fields its result lands in and what it is used for.

use std::collections::{BTreeSet, HashMap};

use super::field::{Field, Shown};
use super::label;
use super::store::Landing;
use crate::object::rollout::is_workload;
use crate::package::render::{Call, Nature, Trace, fingerprint};

/// What a generated text does in its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It is in a Secret's data or in a selector, where it must not change.
    Fixed,
    /// It is a checksum of configuration in a pod template.
    Digest,
    /// It is there to make a workload roll.
    Rollout,
    JobName,
    /// It is in some other label or annotation.
    Metadata,
    Other,
}

/// Where and how one call's result is used.
#[derive(Clone, Default)]
pub struct Usage {
    /// The fields that show the result, not counting digests.
    pub landings: Vec<Landing>,
    roles: BTreeSet<Role>,
}

impl Usage {
    pub fn has_landed(&self) -> bool {
        !self.landings.is_empty()
    }

    /// Whether the value is meant to change with each revision, because it forces a rollout or names a Job.
    pub fn is_transient(&self, call: &Call) -> bool {
        let has = |role| self.roles.contains(&role);
        let rolls = has(Role::Rollout) && (call.nature() == Nature::Time || !has(Role::Other));
        !has(Role::Fixed) && (rolls || has(Role::JobName))
    }
}

/// The calls whose results appear in `shown`, and the calls that went into their arguments.
pub fn calls_behind(trace: &Trace, shown: &Shown) -> Vec<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), trace.forms.calls([shown.form]));
    while let Some(call) = pending.pop() {
        if found.insert(call) {
            pending.extend(&trace.calls[call].inputs);
        }
    }
    found.into_iter().collect()
}

pub fn role(trace: &Trace, field: &Field, shown: &Shown) -> Role {
    let (form, in_pods) = (&trace.forms[shown.form], field.path.iter().any(|step| step == "template"));
    let first = &trace.calls[form.first_call];
    let in_metadata = field.path.iter().any(|step| step == "metadata");
    // `randAlpha 8 | sha256sum` and `now | sha256sum` are hashes, but not checksums of configuration.
    let is_bare = !form.is_mixed && (first.position.is_hashed || first.nature() == Nature::Time);
    let rolls = field.starts_with(&["spec", "template", "metadata"])
        || first.nature() == Nature::Time && field.starts_with(&["spec", "template", "spec"]);
    match () {
        _ if field.secret_key().is_some() || field.starts_with(&["spec", "selector"]) => Role::Fixed,
        _ if in_pods && form.is_digest && (in_metadata && !is_bare || first.position.included.is_some()) => {
            Role::Digest
        }
        _ if is_workload(&field.id) && rolls => Role::Rollout,
        _ if field.id.is("batch", "Job") && field.starts_with(&["metadata", "name"]) => Role::JobName,
        _ if in_metadata && !field.starts_with(&["metadata", "name"]) => Role::Metadata,
        _ => Role::Other,
    }
}

/// The usage of each call, in the order of `trace.calls`.
pub fn usages(trace: &Trace, fields: &[Field]) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); trace.calls.len()];
    for (field, shown) in fields.iter().flat_map(|field| field.shown.iter().map(move |shown| (field, shown))) {
        let (role, mut counts) = (role(trace, field, shown), HashMap::<_, usize>::new());
        for index in calls_behind(trace, shown).into_iter().filter(|_| role != Role::Digest) {
            let (call, label) = (&trace.calls[index], &shown.label);
            let count = counts.entry((&call.function, call.position.item)).or_default();
            usages[index].roles.insert(role);
            usages[index].landings.push(Landing {
                place: field.place,
                is_secret: field.secret_key().is_some(),
                shape: label.shape,
                label: label.long,
                short_label: label.short,
                context: label.context,
                name: label.name,
                key_word: label.word,
                shown: shown_scalars(call, field, shown),
                nth: std::mem::replace(count, *count + 1),
            });
        }
    }
    usages
}

/// Identifies a loop item that has no name field, such as `{team: web, role: ro}`, by a fingerprint of the scalars that
/// the chart prints from it near the generated value. 0 if there are none.
pub fn shown_scalars(call: &Call, field: &Field, shown: &Shown) -> u64 {
    if !call.position.is_nameless {
        return 0;
    }
    let around =
        [&field.id.name, &shown.label.line].into_iter().chain(field.path.last()).map(|text| label::words(text));
    let around = Vec::from_iter(around);
    let is_shown = |scalar: &&String| {
        let words = label::words(scalar);
        !words.is_empty() && around.iter().any(|text| text.windows(words.len()).any(|window| window == words))
    };
    let scalars = Vec::from_iter(call.position.scalars.iter().flat_map(|scalars| scalars.iter()).filter(is_shown));
    if scalars.is_empty() { 0 } else { fingerprint(&scalars) }
}
