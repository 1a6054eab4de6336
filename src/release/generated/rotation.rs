//! Which stored values are to be generated anew.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use anyhow::{Result, bail};

use super::certificate;
use super::credential::SecretKey;
use super::store::Store;
use crate::package::render::{Nature, ValueId};

/// What `--regenerate` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Every generated value.
    All,
    /// The values in the Secrets of this name, or in one key of them.
    Secret(String, Option<String>),
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, key) = text.split_once('/').map_or((text, None), |(name, key)| (name, Some(key)));
        if name.is_empty() || key.is_some_and(|key| key.is_empty() || key.contains('/')) {
            return Err("expected SECRET or SECRET/KEY");
        }
        Ok(Self::Secret(name.into(), key.map(String::from)))
    }
}

impl Target {
    /// Whether it names this key.
    pub fn covers(&self, key: &SecretKey) -> bool {
        let Self::Secret(name, wanted) = self else { return true };
        key.secret().name == *name && wanted.as_ref().is_none_or(|wanted| wanted == key.key())
    }
}

/// Why a value may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// `--regenerate` names it.
    Requested,
    /// It is a certificate in the last third of its life.
    Due,
    /// It is a certificate whose names or issuer changed.
    Reissued,
}

/// The values that `targets` name, and the certificates that are due at `now`.
pub fn spent(store: &Store, targets: &[Target], now: jiff::Timestamp) -> BTreeMap<ValueId, Cause> {
    if targets.contains(&Target::All) {
        return store.values.keys().map(|id| (*id, Cause::Requested)).collect();
    }
    let mut spent = BTreeMap::new();
    for (id, value) in store.values.iter().filter(|(_, value)| !value.landings.is_empty()) {
        if value.certificate().is_some_and(|pem| certificate::is_due(pem, now)) {
            spent.extend(with_keyless_issuers(store, *id).into_iter().map(|id| (id, Cause::Due)));
        }
    }
    let named = store.credentials.iter().filter(|(key, _)| targets.iter().any(|target| target.covers(key)));
    for credential in named.flat_map(|(_, credentials)| credentials) {
        // Regenerate the inputs too: a new hash needs a new password. A new certificate keeps its CA, unless the CA is
        // a stand-in.
        let ids = store
            .with_inputs(&credential.values, |input| input.nature() != Nature::Certificate || input.stand_in.is_some());
        spent.extend(ids.into_iter().map(|id| (id, Cause::Requested)));
    }
    spent
}

/// A certificate, and the CAs above it that cannot sign a new one because their keys were never printed.
pub fn with_keyless_issuers(store: &Store, certificate: ValueId) -> BTreeSet<ValueId> {
    store.with_inputs(&[certificate], |input| input.nature() == Nature::Certificate && input.stand_in.is_some())
}

/// A Secret or key that was to be regenerated holds no generated value.
#[derive(Debug, thiserror::Error)]
#[error("{target} names no generated credential")]
pub struct UnknownTarget {
    /// `SECRET` or `SECRET/KEY`.
    pub target: String,
    /// The keys that hold one, in the same form.
    pub known: Vec<String>,
}

/// Fails if a target names none of the `keys` that hold generated values.
pub fn check(keys: &BTreeSet<&SecretKey>, targets: &[Target]) -> Result<()> {
    for target in targets.iter().filter(|target| !keys.iter().any(|key| target.covers(key))) {
        let Target::Secret(name, key) = target else { continue };
        let known = keys.iter().map(|key| format!("{}/{}", key.secret().name, key.key())).collect();
        bail!(UnknownTarget { target: key.as_ref().map_or(name.clone(), |key| format!("{name}/{key}")), known });
    }
    Ok(())
}
