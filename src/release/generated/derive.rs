//! Random text that is the same in every render, for controllers, which have no store.
//!
//! Each text follows from a secret key, the release, and the field that it lands in. People's passwords depend on how,
//! so that must not change.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, bail};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::field::{self, Field, Shown};
use super::landing;
use super::replay::MAX_ROUNDS;
use crate::object::manifest::{self, ReleaseId};
use crate::package::render::{Call, Context, Loaded, Nature, Piece, Rendering, Replay, Replayed, ValueId, fingerprint};
use crate::package::values;

/// What each call is for, by [`crate::package::render::Position::key`].
type Purposes = HashMap<u64, Value>;

struct Seeds {
    /// Has the key and the release.
    mac: Hmac<Sha256>,
    purposes: Purposes,
}

impl Replay for Seeds {
    fn result(&self, _: &Call) -> Option<Replayed> {
        None
    }

    fn replacement(&self, _: ValueId, _: &str) -> Option<&str> {
        None
    }

    fn seed(&self, call: &Call) -> Option<[u8; 32]> {
        // Two texts must never share a salt.
        let salted = (call.nature() == Nature::Salted).then(|| call.arguments_fingerprint());
        let purpose = self.purposes.get(&call.position.key).cloned().unwrap_or(call.position.key.into());
        let message = json!([call.function, purpose, salted]).to_string();
        is_derived(call).then(|| self.mac.clone().chain_update(message).finalize().into_bytes().into())
    }
}

fn is_derived(call: &Call) -> bool {
    matches!(call.nature(), Nature::Random | Nature::Salted) && call.function != "genPrivateKey"
}

/// Renders with random text that follows from `key`. `context` is left with the generator that gives it.
pub fn render(loaded: &Loaded, context: &mut Context, key: &[u8]) -> Result<Rendering> {
    let release = json!(["generated", context.owner.namespace(), context.owner.name()]).to_string();
    // An editor or `kubectl create secret` may add or drop the key's last line break.
    let mac = Hmac::new_from_slice(key.trim_ascii_end())?.chain_update(release);
    let mut purposes = Purposes::new();
    // Where a text lands is known only after a render.
    for round in 0..MAX_ROUNDS {
        context.generator =
            context.generator.replaying(Rc::new(Seeds { mac: mac.clone(), purposes: purposes.clone() }));
        let rendering = if round == 0 { loaded.render(context) } else { loaded.render_again(context) }?;
        let found = find_purposes(&rendering, loaded, context.owner)?;
        if found == purposes {
            return Ok(rendering);
        }
        purposes = found;
    }
    bail!("cannot derive the random values: the chart's output takes a new form with each")
}

fn find_purposes(Rendering { trace, pieces, .. }: &Rendering, loaded: &Loaded, owner: &ReleaseId) -> Result<Purposes> {
    if trace.marked.is_empty() || !trace.calls.iter().any(is_derived) {
        return Ok(Purposes::new());
    }
    let documents = if loaded.is_edited() { trace.unedited.clone() } else { Piece::parse_all(pieces)? };
    let fields = field::find(trace, &manifest::assemble(documents, owner, &|_| None).set, owner.namespace());

    // Of the fields that show a text, its home is the Secret's key that holds it alone. A new copy changes nothing.
    let mut homes = HashMap::<usize, (_, &Field, &Shown)>::new();
    for (field, shown) in fields.iter().flat_map(|field| field.shown.iter().map(move |shown| (field, shown))) {
        let direct = trace.forms.calls([shown.form]);
        let behind = landing::calls_behind(trace, shown).into_iter();
        for call in behind.filter(|_| landing::role(trace, field, shown) != landing::Role::Digest) {
            let rank = (field.secret_key().is_none(), !direct.contains(&call), !field.is_whole, &field.id, &field.path);
            if homes.get(&call).is_none_or(|(best, ..)| rank < *best) {
                homes.insert(call, (rank, field, shown));
            }
        }
    }

    let inputs = fingerprint(&(&loaded.package.metadata.version, values::encode(&loaded.given)));
    let (mut purposes, mut counts) = (Purposes::new(), HashMap::<_, usize>::new());
    for (index, (call, usage)) in trace.calls.iter().zip(landing::usages(trace, &fields)).enumerate() {
        let Some((_, field, shown)) = homes.get(&index).filter(|_| is_derived(call)) else { continue };
        let is_whole_key = field.is_whole && field.secret_key().is_some();
        let item = if trace.forms.shared_calls.contains(&index) { 0 } else { call.position.item };
        let within = (!is_whole_key).then(|| (item, landing::shown_scalars(call, field, shown), shown.label.word));
        let count = counts.entry((&call.function, field.place, within)).and_modify(|count| *count += 1).or_default();
        // A text that forces a rollout or names a Job has to change when the release does.
        purposes
            .insert(call.position.key, json!([field.place, within, count, usage.is_transient(call).then_some(inputs)]));
    }
    Ok(purposes)
}
