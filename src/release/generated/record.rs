//! Brings the store up to date with a render.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::credential::{Credential, Layers, Search, SecretKey};
use super::field::Shown;
use super::replay::Traced;
use super::store::{Outcome, StandIn, Store, StoredValue};
use crate::package::render::{Call, Nature, Position, ValueId};

/// The shortest text that is searched for. A shorter one would match in other keys by chance.
const DISTINCT: usize = 8;

/// The store after the render `traced`, and the id of each call's value. Values that the render did not need are kept.
pub fn record(before: &Store, traced: &Traced, spent: &BTreeSet<ValueId>) -> (Store, Vec<Option<ValueId>>) {
    let mut store = Store { credentials: BTreeMap::new(), ..before.clone() };
    let ids = record_values(&mut store, traced);
    store.credentials = credentials(before, traced, &ids);
    let current = HashSet::<_>::from_iter(ids.iter().flatten().copied());
    let places = HashSet::<_>::from_iter(traced.fields.iter().map(|field| field.place));
    let replaced = HashSet::<_>::from_iter(traced.owners.iter().flatten());

    // A chart can read a value back with `lookup`, which keeps the value in the set although no call returns it.
    let keys = SecretKey::all(traced.set.all());
    let mut in_set = HashSet::new();
    for (key, credentials) in &store.credentials {
        let held = keys.get(key).map(|value| Layers::of(value).credentials(credentials)).unwrap_or_default();
        in_set.extend(held.iter().flat_map(|credential| store.with_inputs(&credential.values, |_| true)));
    }
    store.values.retain(|id, value| {
        let is_overwritten = spent.contains(id) && value.landings.iter().any(|at| places.contains(&at.place));
        if current.contains(id) {
            return true;
        } else if replaced.contains(id) || is_overwritten {
            value.landings.retain(|at| !places.contains(&at.place));
            return in_set.contains(id);
        }
        !value.landings.is_empty() && !value.is_transient
    });
    for (key, credentials) in &mut store.credentials {
        let texts = credentials.iter().map(|credential| credential.text.as_str());
        let mut held = keys.get(key).map(|value| Layers::of(value).hold(texts).into_iter());
        credentials.retain(|credential| {
            let is_held = held.as_mut().and_then(Iterator::next);
            let is_known =
                !credential.values.is_empty() && credential.values.iter().all(|id| store.values.contains_key(id));
            is_known || is_held.unwrap_or(credential.values.is_empty())
        });
    }
    store.credentials.retain(|_, credentials| !credentials.is_empty());
    (store, ids)
}

fn record_values(store: &mut Store, Traced { trace, usages, fields, .. }: &Traced) -> Vec<Option<ValueId>> {
    let places = HashSet::<_>::from_iter(fields.iter().map(|field| field.place));
    let landed = trace.calls.iter().zip(usages).filter(|(_, usage)| usage.has_landed());
    let mut claimed = HashSet::<_>::from_iter(landed.filter_map(|(call, _)| call.replayed));
    let long_text = |(id, value): (&ValueId, &StoredValue)| match &value.result {
        Outcome::Text(text) if text.len() >= DISTINCT => Some((text.clone(), *id)),
        _ => None,
    };
    let by_text = BTreeMap::from_iter(store.values.iter().filter_map(long_text));
    let mut ids: Vec<Option<ValueId>> = Vec::new();
    for (call, usage) in trace.calls.iter().zip(usages) {
        let earlier = call.replayed.map(|id| (id, store.values[&id].clone()));
        // A call whose result reaches no field may have replayed a wrong guess, so it must not change how that stored
        // value is identified.
        let kept = earlier.as_ref().filter(|(id, value)| {
            usage.has_landed() || (value.landings.is_empty() || value.key == call.position.key) && claimed.insert(*id)
        });
        let Some(result) = Outcome::of(&call.value) else {
            ids.push(None);
            continue;
        };
        let id = kept.map_or(ValueId(store.next), |(id, _)| *id);
        store.next += u32::from(kept.is_none());
        // An argument that the chart now reads back by `lookup` is still the same value.
        let read_back = call.arguments.iter().filter_map(|argument| by_text.get(argument.as_str()?)).copied();
        let earlier_inputs = earlier.iter().flat_map(|(_, earlier)| earlier.inputs.iter().copied());
        let mut inputs = BTreeSet::from_iter(call.inputs.iter().filter_map(|input| ids[*input]));
        if inputs.is_empty() && call.nature() != Nature::Time {
            inputs.extend(read_back.chain(earlier_inputs).filter(|input| *input != id));
        }
        let mut value = described(call, result, inputs.into_iter().collect());
        value.stand_in = match &earlier {
            Some((_, earlier)) => earlier.stand_in.clone(),
            None => call.is_stand_in.then(StandIn::default),
        };
        match kept {
            Some((_, earlier)) if !usage.has_landed() && !earlier.landings.is_empty() => {}
            _ => {
                // Remember the Secret keys that this render lacks, since their Secret may be switched on again.
                let dormant = kept.iter().flat_map(|(_, earlier)| &earlier.landings);
                value.landings = dormant.filter(|at| at.is_secret && !places.contains(&at.place)).copied().collect();
                value.landings.extend(&usage.landings);
                value.is_transient = usage.is_transient(call) && value.landings.len() == usage.landings.len();
                store.values.insert(id, value);
            }
        }
        ids.push(Some(id));
    }
    ids
}

fn described(call: &Call, result: Outcome, inputs: Vec<ValueId>) -> StoredValue {
    let Position { key, site, item, detail, is_counted, is_nameless, .. } = call.position;
    StoredValue {
        function: call.function.clone(),
        arguments: Some(call.arguments_fingerprint()),
        result,
        key,
        site,
        item,
        detail,
        repeats: call.repeats,
        is_counted,
        is_nameless,
        inputs,
        ..StoredValue::default()
    }
}

/// The credentials in each Secret key: the ones in this render, and the earlier ones that it does not replace.
fn credentials(before: &Store, traced: &Traced, ids: &[Option<ValueId>]) -> BTreeMap<SecretKey, Vec<Credential>> {
    let Traced { set, trace, fields, .. } = traced;
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (field, key) in fields.iter().filter_map(|field| Some((field, field.secret_key()?))) {
        let item = |shown: &Shown| trace.calls[trace.forms[shown.form].first_call].position.item;
        // Some charts build a password from several calls, down to one for each character.
        let joined = Vec::from_iter(field.shown.chunk_by(|a, b| b.is_joined && item(a) == item(b)));
        let is_whole = joined.len() == 1 && field.literal().trim().is_empty();
        let credential = |parts: &&[Shown]| {
            let calls = trace.forms.calls(parts.iter().map(|shown| shown.form)).into_iter();
            let values = calls.filter(|call| trace.calls[*call].nature() != Nature::Time).filter_map(|call| ids[call]);
            let text = Credential::text_of(&String::from_iter(parts.iter().map(|shown| shown.text.as_str()))).into();
            Credential {
                text,
                values: values.collect(),
                item: item(&parts[0]),
                name: parts[0].label.name,
                lead: parts[0].label.lead.clone(),
                is_whole,
            }
        };
        all.entry(key).or_default().extend(joined.iter().map(credential).filter(|it| !it.values.is_empty()));
    }
    // A chart can also move a credential to another key by `lookup`.
    let earlier = Vec::from_iter(before.credentials.values().flatten().filter(|it| it.text.len() >= DISTINCT));
    let mut unknown = SecretKey::all(set.all());
    unknown.retain(|key, _| !all.contains_key(key) && !before.credentials.contains_key(key) && !earlier.is_empty());
    let search = (!unknown.is_empty()).then(|| Search::new(earlier.iter().map(|credential| credential.text.as_str())));
    for ((key, value), search) in unknown.into_iter().zip(search.iter().cycle()) {
        let layers = Layers::of(value);
        let moved =
            |index: usize| Credential { is_whole: layers.plain() == earlier[index].text, ..earlier[index].clone() };
        all.insert(key, search.found_in(&layers).map(moved).collect());
    }
    for (key, earlier) in &before.credentials {
        let current = all.entry(key.clone()).or_default();
        let texts = HashSet::<_>::from_iter(current.iter().map(|credential| credential.text.clone()));
        let values = HashSet::<_>::from_iter(current.iter().map(|credential| credential.values.clone()));
        current.extend(earlier.iter().filter(|it| !texts.contains(&it.text) && !values.contains(&it.values)).cloned());
    }
    all
}
