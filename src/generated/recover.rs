//! Recovers the generated values of objects that were applied without a store: by Helm, or by another release.
//!
//! Each round renders, compares the generated parts with the applied objects, and takes over what differs. The last
//! render has nothing left to take over, and so proves what was recovered.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value as Json;

use super::credential::{Credential, Layers, SecretKey};
use super::extract::{Leeway, extract};
use super::field::{self, Field, Shown};
use super::landing::{self, Role};
use super::replay::Traced;
use super::store::{Outcome, Store};
use super::{certificate, label, record};
use crate::gotemplate::{Args, Origin, Value, generated_part, sprig, text};
use crate::manifest::ObjectId;
use crate::render::{Call, Nature, ValueId};

/// Values that are printed whole come first, then what is derived from the others. Two rounds are to spare.
const MAX_ROUNDS: usize = 5;

/// The objects as they were applied.
pub type Applied = HashMap<ObjectId, Json>;

pub struct Recovery<'a> {
    /// The store that the recovery began with.
    original: &'a Store,
    /// Whether the chart is the one that rendered the objects, so that text which went into a hash is the same.
    is_same_chart: bool,
    /// The values that were taken over, which are valid for any arguments until the end.
    changed: BTreeSet<ValueId>,
    /// Certificates for other names than their calls ask for.
    misnamed: BTreeSet<ValueId>,
    rounds: usize,
}

pub enum Step {
    /// Render with this, and come back.
    Again(Store),
    Done(Store),
}

/// A generated part beside the text that was applied in its place.
struct Pair<'a> {
    field: &'a Field,
    shown: &'a Shown,
    applied: Option<String>,
}

impl Pair<'_> {
    fn differing(&self) -> Option<&str> {
        self.applied.as_deref().filter(|applied| !applied.split_whitespace().eq(self.shown.text.split_whitespace()))
    }

    fn is_proven(&self) -> bool {
        self.applied.is_some() && self.differing().is_none()
    }
}

impl<'a> Recovery<'a> {
    pub fn new(original: &'a Store, is_same_chart: bool) -> Self {
        Self { original, is_same_chart, changed: BTreeSet::new(), misnamed: BTreeSet::new(), rounds: 0 }
    }

    /// Takes a render that was made with `store`.
    pub fn step(&mut self, store: &Store, traced: &Traced, applied: &Applied) -> Step {
        let (mut store, ids) = record::record(store, traced, &BTreeSet::new());
        let pairs = self.pairs(traced, applied, &ids);
        self.rounds += 1;
        if self.rounds < MAX_ROUNDS
            && (self.take_whole(&mut store, traced, &pairs, &ids)
                || self.take_derived(&mut store, traced, &pairs, &ids))
        {
            store.values.iter_mut().filter(|(id, _)| self.changed.contains(id)).for_each(|(_, it)| it.arguments = None);
            return Step::Again(store);
        }
        self.conclude(&mut store, traced, &pairs, &ids);
        self.note_unexplained(&mut store, &pairs, applied);
        // A value that a call failed to replace in these renders is still the live one.
        for (id, value) in self.original.values.iter().filter(|(_, value)| !value.landings.is_empty()) {
            if !store.values.contains_key(id) && !value.is_transient {
                self.restore(&mut store, *id);
            }
        }
        Step::Done(store)
    }

    /// Puts a value back, in place of the ones that were generated for its fields and never applied.
    fn restore(&self, store: &mut Store, id: ValueId) {
        let value = &self.original.values[&id];
        let is_successor = |other: &ValueId, it: &super::store::StoredValue| {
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

    fn pairs<'t>(&self, traced: &'t Traced, applied: &Applied, ids: &[Option<ValueId>]) -> Vec<Pair<'t>> {
        let Traced { trace, fields, set, .. } = traced;
        let varies = |form: usize| {
            let first = &trace.calls[trace.forms[form].first_call];
            first.nature() == Nature::Time || first.value.as_integer().is_some()
        };
        let rendered = HashSet::<_>::from_iter(set.all().map(|object| &object.id));
        let mut pairs = Vec::new();
        for field in fields {
            let leeway = |is_whole_key| Leeway { varies: &varies, is_whole_key };
            let renamed = || {
                let (name, own) = (field.name.as_ref()?, &field.id);
                let others = applied.iter().filter(|(id, _)| id.kind == own.kind && !rendered.contains(id));
                let mut fitting =
                    others.filter(|(id, _)| extract(name, &id.name, &leeway(false)).iter().all(Option::is_some));
                fitting.next().filter(|_| fitting.next().is_none()).map(|(_, body)| body)
            };
            let Some(value) = applied.get(&field.id).or_else(renamed).and_then(|body| field::at(body, &field.path))
            else {
                continue;
            };
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let key = field.secret_key();
            let found = extract(&field.parts, &text, &leeway(field.is_whole && key.is_some()));
            let known = key.and_then(|key| self.original.credentials.get(&key)).into_iter().flatten();
            let known =
                HashMap::<_, _>::from_iter(known.map(|credential| (credential.text.as_str(), &credential.values)));
            for (shown, found) in field.shown.iter().zip(found) {
                let own = ids[trace.forms[shown.form].first_call];
                let is_anothers = |text: &String| {
                    known
                        .get(Credential::text_of(text))
                        .is_some_and(|values| !own.is_some_and(|own| values.contains(&own)))
                };
                if landing::role(trace, field, shown) != Role::Digest {
                    pairs.push(Pair { field, shown, applied: found.filter(|text| !is_anothers(text)) });
                }
            }
        }
        pairs
    }

    /// Takes over the results that show as they are. Where two fields disagree, the first counts.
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

    /// Where a function hides the result, as a hash does, the function's own result is taken over.
    fn take_derived(&mut self, store: &mut Store, traced: &Traced, pairs: &[Pair], ids: &[Option<ValueId>]) -> bool {
        let (forms, known) = (&traced.trace.forms, known_calls(traced, pairs));
        let mut has_changed = false;
        for (pair, applied) in pairs.iter().filter_map(|pair| Some((pair, pair.differing()?))) {
            let (form, calls) = (&forms[pair.shown.form], forms.calls([pair.shown.form]));
            // Otherwise the difference is, or may be, the chart's own change.
            let is_generated = calls.iter().any(|call| !known.contains(call)) && (!form.is_mixed || self.is_same_chart);
            let value = ids[form.first_call].and_then(|id| store.values.get_mut(&id));
            if let (Origin::Derived(_), true, Some(value)) = (&form.origin, is_generated, value) {
                let replacements = &mut value.stand_in.get_or_insert_default().replacements;
                // What it shows may itself be an earlier replacement.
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

    /// Marks what stays a stand-in, and what its call would not give.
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
                // A stored CA that signed a recovered certificate is as real as it was.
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

    /// What may be a credential, and was not recovered, is recorded as one, so that the planner guards it.
    fn note_unexplained(&self, store: &mut Store, pairs: &[Pair], applied: &Applied) {
        let mut unexplained = BTreeMap::<SecretKey, Vec<Credential>>::new();
        for pairs in pairs.chunk_by(|a, b| std::ptr::eq(a.field, b.field)) {
            let field = pairs[0].field;
            let Some((key, body)) = field.secret_key().zip(applied.get(&field.id)) else { continue };
            let layers = Layers::of(body["data"][key.key()].as_str().unwrap_or_default());
            let mut texts = Vec::from_iter(pairs.iter().filter_map(Pair::differing).map(Credential::text_of));
            let held = |store: &'_ Store| {
                let known = store.credentials.get(&key).map(|all| layers.credentials(all)).unwrap_or_default();
                Vec::from_iter(known.iter().map(|credential| credential.text.clone()))
            };
            // Where the store knew the key, a part that is missing is only new.
            if pairs.iter().any(|pair| pair.applied.is_none()) && held(self.original).is_empty() {
                let held = held(store);
                let own = field.shown.iter().map(|shown| shown.text.as_str()).chain(held.iter().map(String::as_str));
                let literal = field.literal();
                let own = HashSet::<_>::from_iter(own.chain([literal.as_str()]).flat_map(label::words));
                let others =
                    label::words(layers.plain()).into_iter().filter(|word| word.len() >= 8 && !own.contains(word));
                texts.extend(others.filter(|_| !held.is_empty()));
                texts.extend(held.is_empty().then(|| Credential::text_of(layers.plain())));
            }
            let credential =
                |text: &str| Credential { text: text.into(), is_whole: field.is_whole, ..Credential::default() };
            unexplained
                .entry(key)
                .or_default()
                .extend(texts.into_iter().filter(|text| !text.is_empty()).map(credential));
        }
        for (key, credentials) in unexplained.into_iter().filter(|(_, credentials)| !credentials.is_empty()) {
            store.credentials.entry(key).or_default().extend(credentials);
        }
    }
}

/// The calls whose whole result is proven.
fn known_calls(traced: &Traced, pairs: &[Pair]) -> HashSet<usize> {
    let (mut known, mut parts) = (HashSet::new(), HashSet::new());
    for pair in pairs.iter().filter(|pair| pair.is_proven()) {
        match &traced.trace.forms[pair.shown.form].origin {
            Origin::Call(call) => known.extend([*call]),
            Origin::Field(call, part) => parts.extend([(*call, part.as_str())]),
            _ => {}
        }
    }
    known.extend(parts.iter().filter(|(call, part)| *part == "Cert" && parts.contains(&(*call, "Key"))).map(|it| it.0));
    known
}

/// Whether a recovered result is not one that the call's arguments can give.
fn contradicts_arguments(call: &Call) -> bool {
    let (result, argument) = (call.value.as_str().unwrap_or_default(), |index: usize| call.arguments[index].as_str());
    match call.function.as_str() {
        "bcrypt" | "htpasswd" => {
            let password = text::to_bytes(argument(call.arguments.len() - 1).unwrap_or_default());
            // A live Secret can name any cost, and a high one takes days to check.
            let hash =
                Some(&result[generated_part(&call.function, result)]).filter(|hash| hash.get(4..6) <= Some("12"));
            hash.is_some_and(|hash| bcrypt::verify(password, hash).is_ok_and(|matches| !matches))
        }
        "encryptAES" => {
            let arguments = [call.arguments[0].clone(), call.value.clone()];
            let plain = sprig::find("decryptAES").and_then(|decrypt| decrypt.call(Args::new(&arguments)).ok());
            plain.as_ref().and_then(Value::as_str) != argument(1)
        }
        _ => {
            let pairs = sprig::made_pair(&call.value).zip(call.arguments.iter().find_map(sprig::made_pair));
            pairs.is_some_and(|([own, _], [issuer, _])| certificate::has_other_issuer(&own, &issuer))
        }
    }
}

/// PEM as a function gives it, wherever it was indented or escaped.
fn unindented(text: &str) -> String {
    if !text.starts_with("-----BEGIN ") {
        return text.into();
    }
    Vec::from_iter(text.replace("\\n", "\n").lines().map(str::trim)).join("\n")
}
