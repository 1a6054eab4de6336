//! Decides which stored value belongs to which call.
//!
//! A stored value and a call match if they have the same function, the same loop items and a field in common. That
//! settles most cases. Several values in one field are told apart by the rules below, each of which makes a match only
//! if it is unambiguous. An unmatched call gets a new value, and the planner refuses if that would replace a live one.

use std::collections::{HashMap, HashSet};

use super::landing::Usage;
use super::store::{Landing, Store, StoredValue};
use crate::package::render::{Call, ValueId};

/// The identifying properties of a stored value or of a call, in one type so that the two can be compared.
struct Party<'a> {
    function: &'a str,
    key: u64,
    site: u64,
    item: u64,
    detail: u64,
    is_counted: bool,
    is_nameless: bool,
    landings: &'a [Landing],
    /// Whether `site` occurs among both the stored values and the calls, which means the templates were not edited.
    is_site_shared: bool,
}

/// What a stored value and a call must share to match, besides the function. `None` if the rule does not apply.
type Rule = fn(&Party, &Landing) -> Option<[u64; 5]>;

const RULES: [Rule; 13] = [
    // Nothing changed.
    |it, at| Some([at.place, it.item, it.key, at.shape, 0]),
    // The surrounding text names the account that the value is for.
    |it, at| (at.name != 0).then_some([at.place, it.item, at.name, at.key_word, at.nth as u64]),
    // The templates are unchanged, but the user's values changed which call prints after which label.
    |it, at| it.is_site_shared.then_some([at.place, it.item, at.label, at.nth as u64, it.detail]),
    // A loop item without a name field is identified by the scalars that the chart prints from it.
    |it, at| (at.shown != 0).then_some([at.place, it.item, at.shown, at.nth as u64, 0]),
    // The text around the call changed. In a counting loop, only that text identifies the item, so it must match.
    |it, at| Some([at.place, it.item, it.key, if it.is_counted { at.label } else { 0 }, 0]),
    // A loop item kept its name, but its other fields changed.
    |it, at| (!it.is_nameless).then_some([at.place, it.item, it.site, at.nth as u64, 0]),
    // The template was edited.
    |it, at| Some([at.place, it.item, at.shape, at.nth as u64, it.detail]),
    |it, at| Some([at.place, it.item, at.label, at.nth as u64, it.detail]),
    |it, at| Some([at.place, it.item, at.short_label, at.nth as u64, it.detail]),
    |it, at| Some([at.place, it.item, at.context, at.nth as u64, it.detail]),
    |it, at| (!it.is_nameless).then_some([at.place, it.item, at.short_label, at.nth as u64, 0]),
    // The call was edited, and is the field's only one.
    |it, at| {
        (!it.is_site_shared).then_some([
            at.place,
            it.item,
            at.nth as u64,
            if it.is_nameless { it.detail } else { 0 },
            0,
        ])
    },
    // Outside Secrets, a value follows its call to another field.
    |it, _| (!it.is_in_secret()).then_some([it.item, it.key, 0, 0, 0]),
];

/// The last rule: an edit put a loop around the call, or one value now serves all items of a loop.
const RESTRUCTURED: Rule = |_, at| Some([at.place, at.label, at.nth as u64, 0, 0]);

/// For each call, the stored value that matches it. A call whose result reaches no field has none.
pub fn assign(store: &Store, calls: &[Call], usages: &[Usage]) -> Vec<Option<ValueId>> {
    let old_sites = HashSet::<_>::from_iter(store.values.values().map(|value| value.site));
    let new_sites = HashSet::<_>::from_iter(calls.iter().map(|call| call.position.site));
    let stored = store.values.values().map(|value| Party::stored(value, new_sites.contains(&value.site)));
    let called = calls
        .iter()
        .zip(usages)
        .map(|(call, usage)| Party::called(call, usage, old_sites.contains(&call.position.site)));
    let ids = Vec::from_iter(store.values.keys());
    let pairs = pair(&Vec::from_iter(stored), &Vec::from_iter(called));
    pairs.into_iter().map(|old| old.map(|old| *ids[old])).collect()
}

/// For each entry of `new`, the index of its match in `old`.
fn pair(old: &[Party], new: &[Party]) -> Vec<Option<usize>> {
    let (mut pairs, mut taken) = (vec![None; new.len()], vec![false; old.len()]);
    // Two values that are both in Secrets are the same only if they share a key there.
    for in_secrets in [true, false] {
        for (number, rule) in RULES.iter().chain([&RESTRUCTURED]).enumerate() {
            let is_open = |(party, pair): (&Party, &Option<usize>)| pair.is_none() && !party.landings.is_empty();
            if old.is_empty() || !new.iter().zip(&pairs).any(is_open) {
                return pairs;
            }
            let (olds, news) = (sole_holders(old, *rule, in_secrets), sole_holders(new, *rule, in_secrets));
            for (index, party) in new.iter().enumerate() {
                let own = party.features(*rule, in_secrets).filter(|feature| news[feature] == Some(index));
                let is_free = |other: &usize| {
                    !taken[*other]
                        && !party.is_for_other_account(&old[*other])
                        && (in_secrets || !party.is_in_secret() || !old[*other].is_in_secret())
                        && (number < RULES.len() || party.is_in_loop() != old[*other].is_in_loop())
                };
                let found = own.filter_map(|feature| *olds.get(&feature)?).find(is_free);
                if let Some(other) = found.filter(|_| pairs[index].is_none()) {
                    (pairs[index], taken[other]) = (Some(other), true);
                }
            }
        }
    }
    pairs
}

type Feature<'a> = (&'a str, [u64; 5]);

/// For each feature that `rule` yields, the index of the only party that has it, or `None` if several do.
fn sole_holders<'a>(parties: &[Party<'a>], rule: Rule, in_secrets: bool) -> HashMap<Feature<'a>, Option<usize>> {
    let mut holders = HashMap::new();
    for (index, party) in parties.iter().enumerate() {
        for feature in party.features(rule, in_secrets) {
            let holder = holders.entry(feature).or_insert(Some(index));
            *holder = holder.filter(|holder| *holder == index);
        }
    }
    holders
}

impl<'a> Party<'a> {
    fn stored(value: &'a StoredValue, is_site_shared: bool) -> Self {
        let StoredValue { key, site, item, detail, is_counted, is_nameless, .. } = *value;
        let (function, landings) = (&value.function, &value.landings);
        Self { function, key, site, item, detail, is_counted, is_nameless, landings, is_site_shared }
    }

    fn called(call: &'a Call, usage: &'a Usage, is_site_shared: bool) -> Self {
        let crate::package::render::Position { key, site, item, detail, is_counted, is_nameless, .. } = call.position;
        let (function, landings) = (&call.function, &usage.landings);
        Self { function, key, site, item, detail, is_counted, is_nameless, landings, is_site_shared }
    }

    fn features(&self, rule: Rule, in_secrets: bool) -> impl Iterator<Item = Feature<'a>> {
        let landings = self.landings.iter().filter(move |landing| landing.is_secret == in_secrets);
        landings.filter_map(move |landing| Some((self.function, rule(self, landing)?)))
    }

    fn is_in_secret(&self) -> bool {
        // The landings in Secrets come first.
        self.landings.first().is_some_and(|landing| landing.is_secret)
    }

    /// Whether the two are for different accounts: a shared field names them differently, and no field names them
    /// alike.
    fn is_for_other_account(&self, other: &Self) -> bool {
        let named = |party: &Self| {
            Vec::from_iter(party.landings.iter().filter(|at| at.name != 0).map(|at| (at.place, at.name)))
        };
        let (own, theirs) = (named(self), HashSet::<_>::from_iter(named(other)));
        let places = HashSet::<_>::from_iter(theirs.iter().map(|(place, _)| place));
        own.iter().any(|(place, _)| places.contains(place)) && !own.iter().any(|it| theirs.contains(it))
    }

    fn is_in_loop(&self) -> bool {
        self.item != 0 || self.is_nameless
    }
}

#[cfg(test)]
mod tests;
