//! Records text that may be a credential but could not be recovered, so that the planner guards it too.

use std::collections::{BTreeMap, HashSet};

use super::Applied;
use super::pair::Pair;
use crate::object::manifest::Set;
use crate::release::generated::{Credential, Layers, SecretKey, Store, label};
use crate::syntax::redact;

/// Adds applied Secret text that the recovery did not reproduce to the credentials of `store`. `original` is the store
/// that the recovery began with.
pub fn note(original: &Store, store: &mut Store, pairs: &[Pair], applied: &Applied) {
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
        // If the store already knew this key's credentials, a part missing from the applied value is just new.
        if pairs.iter().any(|pair| pair.applied.is_none()) && held(original).is_empty() {
            let held = held(store);
            let own = field.shown.iter().map(|shown| shown.text.as_str()).chain(held.iter().map(String::as_str));
            let literal = field.literal();
            let own = HashSet::<_>::from_iter(own.chain([literal.as_str()]).flat_map(label::words));
            let others = label::words(layers.plain()).into_iter().filter(|word| word.len() >= 8 && !own.contains(word));
            texts.extend(others.filter(|_| !held.is_empty()));
            texts.extend(held.is_empty().then(|| Credential::text_of(layers.plain())));
        }
        let credential =
            |text: &str| Credential { text: text.into(), is_whole: field.is_whole, ..Credential::default() };
        unexplained.entry(key).or_default().extend(texts.into_iter().filter(|text| !text.is_empty()).map(credential));
    }
    for (key, credentials) in unexplained.into_iter().filter(|(_, credentials)| !credentials.is_empty()) {
        store.credentials.entry(key).or_default().extend(credentials);
    }
}

/// Records passwords that the chart behind `applied` generated and the current chart does not. `rendered` comes from
/// the same user values, so a random-looking word that only `applied` has is taken for such a password.
pub fn note_dropped(store: &mut Store, applied: &Set, rendered: &Set) {
    let rendered = SecretKey::all(rendered.all());
    for (key, value) in SecretKey::all(applied.all()) {
        let Some(now) = rendered.get(&key).filter(|now| **now != value) else { continue };
        let (before, now) = (Layers::of(value), Layers::of(now));
        let known =
            store.credentials.get(&key).into_iter().flatten().flat_map(|credential| label::words(&credential.text));
        let explained = HashSet::<_>::from_iter(known.chain(label::words(now.plain())));
        let is_whole = label::words(before.plain()).len() == 1;
        let lines =
            before.plain().lines().filter(|line| is_whole || redact::is_suggested_by(line) || line.contains("://"));
        let dropped = lines.flat_map(label::words).filter(|word| looks_random(word) && !explained.contains(word));
        let dropped =
            Vec::from_iter(dropped.map(|word| Credential { text: word.into(), is_whole, ..Credential::default() }));
        if !dropped.is_empty() {
            store.credentials.entry(key).or_default().extend(dropped);
        }
    }
}

/// Random text switches between digits and the two cases far more often than words do, even in camel case.
fn looks_random(word: &str) -> bool {
    let classes = Vec::from_iter(word.chars().map(|c| (c.is_numeric(), c.is_uppercase())));
    word.len() >= 8 && 4 * classes.windows(2).filter(|pair| pair[0] != pair[1]).count() > word.len()
}
