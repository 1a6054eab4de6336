//! What may be a credential, and was not recovered, is recorded as one, so that the planner guards it.

use std::collections::{BTreeMap, HashSet};

use super::Applied;
use super::pair::Pair;
use crate::generated::{Credential, Layers, SecretKey, Store, label};

/// `original` is the store that the recovery began with.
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
        // Where the store knew the key, a part that is missing is only new.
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
