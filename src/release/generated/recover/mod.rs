//! Recovers the generated values of objects that were applied without a store: by Helm, or by another release.
//!
//! Each round renders the chart, compares the generated parts with the applied objects, and copies the applied values
//! that differ into the store. A final render with nothing left to copy confirms what was recovered.

mod extract;
mod pair;
mod unexplained;
mod verify;

use std::collections::{BTreeSet, HashMap, HashSet};

use pair::{Pair, known_calls};
use serde_json::Value as Json;
pub use unexplained::note_dropped;
use verify::contradicts_arguments;

use super::replay::Traced;
use super::store::{Outcome, Store, StoredValue};
use super::{Credential, certificate, landing, record};
use crate::object::manifest::ObjectId;
use crate::package::render::{Nature, ValueId};
use crate::syntax::gotemplate::{Origin, generated_part};

/// One round recovers values that are printed whole, the next derived ones, and a third confirms them. Two are spare.
const MAX_ROUNDS: usize = 5;

/// The objects as they were applied.
pub type Applied = HashMap<ObjectId, Json>;

pub struct Recovery<'a> {
    /// The store that the recovery began with.
    original: &'a Store,
    /// Whether this chart version rendered the applied objects. If so, any fixed text that went into a hash is the
    /// same.
    is_same_chart: bool,
    /// The values copied from the applied objects. They are replayed for any arguments until the recovery ends.
    changed: BTreeSet<ValueId>,
    /// Recovered certificates whose names differ from the ones that their calls ask for.
    misnamed: BTreeSet<ValueId>,
    rounds: usize,
}

pub enum Step {
    /// Render with this store, and call [`Recovery::step`] again.
    Again(Store),
    Done(Store),
}

impl<'a> Recovery<'a> {
    pub fn new(original: &'a Store, is_same_chart: bool) -> Self {
        Self { original, is_same_chart, changed: BTreeSet::new(), misnamed: BTreeSet::new(), rounds: 0 }
    }

    /// Runs one round on `traced`, a render that was made with `store`.
    pub fn step(&mut self, store: &Store, traced: &Traced, applied: &Applied) -> Step {
        let (mut store, ids) = record::record(store, traced, &BTreeSet::new());
        let pairs = pair::find(self.original, traced, applied, &ids);
        self.rounds += 1;
        if self.rounds < MAX_ROUNDS
            && (self.take_whole(&mut store, traced, &pairs, &ids)
                || self.take_derived(&mut store, traced, &pairs, &ids))
        {
            store.values.iter_mut().filter(|(id, _)| self.changed.contains(id)).for_each(|(_, it)| it.arguments = None);
            return Step::Again(store);
        }
        self.conclude(&mut store, traced, &pairs, &ids);
        unexplained::note(self.original, &mut store, &pairs, applied);
        // These renders are never applied, so a value that one of them replaced is still the live one.
        for (id, value) in self.original.values.iter().filter(|(_, value)| !value.landings.is_empty()) {
            if !store.values.contains_key(id) && !value.is_transient {
                self.restore(&mut store, *id);
            }
        }
        for (key, credentials) in &self.original.credentials {
            for unrecovered in credentials.iter().filter(|credential| credential.values.is_empty()) {
                let known = store.credentials.entry(key.clone()).or_default();
                known.extend((!known.contains(unrecovered)).then(|| unrecovered.clone()));
            }
        }
        Step::Done(store)
    }

    /// Restores an original value, and drops the values that recovery renders generated for its fields.
    fn restore(&self, store: &mut Store, id: ValueId) {
        let value = &self.original.values[&id];
        let is_successor = |other: &ValueId, it: &StoredValue| {
            let shares_field =
                || it.landings.iter().any(|a| value.landings.iter().any(|b| (a.place, a.label) == (b.place, b.label)));
            other.0 >= self.original.next && !self.changed.contains(other) && it.item == value.item && shares_field()
        };
        store.values.retain(|other, it| !is_successor(other, it));
        store.values.insert(id, value.clone());
        for (key, credentials) in &self.original.credentials {
            let own = credentials.iter().filter(|credential| credential.values.contains(&id)).cloned();
            store.credentials.entry(key.clone()).or_default().extend(own);
        }
    }

    /// Copies into the store the applied values that are printed unmodified. If two fields disagree, the first wins.
    /// Returns whether anything changed.
    fn take_whole(&mut self, store: &mut Store, traced: &Traced, pairs: &[Pair], ids: &[Option<ValueId>]) -> bool {
        let (mut seen, mut has_changed) = (HashSet::new(), false);
        for pair in pairs.iter().filter(|pair| pair.applied.is_some()) {
            let (call, part) = match &traced.trace.forms[pair.shown.form].origin {
                Origin::Call(call) => (*call, ""),
                Origin::Field(call, part) => (*call, part.as_str()),
                _ => continue,
            };
            let Some((applied, id)) = pair.differing().zip(ids[call]).filter(|_| !seen.contains(&(call, part))) else {
                seen.insert((call, part));
                continue;
            };
            seen.insert((call, part));
            let Some(value) = store.values.get_mut(&id) else { continue };
            let applied = unindented(applied);
            match (&mut value.result, part) {
                (Outcome::Text(text), _) => text.replace_range(generated_part(&value.function, text), &applied),
                (Outcome::Number(number), _) => *number = applied.parse().unwrap_or(*number),
                (Outcome::Pair(pem, _), "Cert") => {
                    self.misnamed.extend((certificate::names(pem) != certificate::names(&applied)).then_some(id));
                    *pem = applied + "\n";
                }
                (Outcome::Pair(_, key), _) => *key = applied + "\n",
                (Outcome::Time(..), _) => continue,
            }
            value.stand_in = None;
            self.changed.insert(id);
            has_changed = true;
        }
        has_changed
    }

    /// Recovers values that are only printed through a function such as a hash, by storing the function's applied
    /// output. Returns whether anything changed.
    fn take_derived(&mut self, store: &mut Store, traced: &Traced, pairs: &[Pair], ids: &[Option<ValueId>]) -> bool {
        let (forms, known) = (&traced.trace.forms, known_calls(traced, pairs));
        let mut has_changed = false;
        for (pair, applied) in pairs.iter().filter_map(|pair| Some((pair, pair.differing()?))) {
            let (form, calls) = (&forms[pair.shown.form], forms.calls([pair.shown.form]));
            let is_time = calls.iter().all(|call| traced.trace.calls[*call].nature() == Nature::Time) && !form.is_mixed;
            let is_hashed_password = form.is_digest
                && pair.field.id.is_secret()
                && traced.trace.calls[form.first_call].position.included.is_none();
            // Unless this holds, the difference may come from a change to the chart rather than a generated value.
            let is_generated = calls.iter().any(|call| !known.contains(call))
                && (self.is_same_chart
                    || (!form.is_mixed || is_hashed_password) && applied.len() == pair.shown.text.len()
                    || is_time);
            let value = ids[form.first_call].and_then(|id| store.values.get_mut(&id));
            if let (Origin::Derived(_), true, Some(value)) = (&form.origin, is_generated, value) {
                let replacements = &mut value.stand_in.get_or_insert_default().replacements;
                // The rendered text may itself be a replacement from an earlier round.
                let derived = replacements.iter().find(|(_, real)| **real == pair.shown.text).map(|(it, _)| it.clone());
                if derived.is_none() || self.rounds == 1 {
                    replacements.entry(derived.unwrap_or(pair.shown.text.clone())).insert_entry(applied.into());
                    self.changed.extend(calls.iter().filter_map(|call| ids[*call]));
                    has_changed = true;
                }
            }
        }
        has_changed
    }

    /// Marks the values that could not be recovered in full as stand-ins, and those that do not fit their call's
    /// arguments as outdated.
    fn conclude(&self, store: &mut Store, traced: &Traced, pairs: &[Pair], ids: &[Option<ValueId>]) {
        let (trace, known) = (&traced.trace, known_calls(traced, pairs));
        let is_changed = |call: &usize| ids[*call].is_some_and(|id| self.changed.contains(&id));
        for pair in pairs.iter().filter(|pair| pair.is_proven()) {
            let behind = landing::calls_behind(trace, pair.shown);
            let unknown =
                behind.iter().filter(|call| !known.contains(call) && trace.calls[**call].nature() != Nature::Time);
            let (is_taken, shown) = (behind.iter().any(is_changed), trace.forms.calls([pair.shown.form]));
            for call in unknown.filter(|_| is_taken) {
                let Some(value) = ids[*call].and_then(|id| store.values.get_mut(&id)) else { continue };
                // A CA that was already stored does not become a stand-in because it signed a recovered certificate.
                if is_changed(call) || ids[*call].is_some_and(|id| id.0 >= self.original.next) {
                    let proven = &mut value.stand_in.get_or_insert_default().proven;
                    proven.extend(
                        shown.binary_search(call).is_ok().then(|| Credential::text_of(&pair.shown.text).into()),
                    );
                }
            }
        }
        for (index, id) in ids.iter().enumerate().filter(|(index, _)| is_changed(index)) {
            let call = &trace.calls[index];
            let is_real = |input: &usize| {
                let value = ids[*input].and_then(|id| store.values.get(&id));
                value.is_some_and(|value| match (&value.stand_in, value.certificate()) {
                    (Some(stand_in), Some(pem)) => stand_in.proven.contains(Credential::text_of(pem)),
                    (stand_in, _) => stand_in.is_none(),
                })
            };
            let is_outdated = id.is_some_and(|id| self.misnamed.contains(&id))
                || call.inputs.iter().all(is_real) && contradicts_arguments(call);
            id.and_then(|id| store.values.get_mut(&id)).into_iter().for_each(|value| value.is_outdated = is_outdated);
        }
    }
}

/// Removes the indentation and `\n` escapes from PEM text, to restore the form that the function returned.
fn unindented(text: &str) -> String {
    if !text.starts_with("-----BEGIN ") {
        return text.into();
    }
    Vec::from_iter(text.replace("\\n", "\n").lines().map(str::trim)).join("\n")
}
