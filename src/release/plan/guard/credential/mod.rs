//! A live generated credential is replaced only on request, by a value that the user gives, or as a certificate that is
//! due or has other names.
//!
//! This compares the live Secrets with the desired ones. It does not trust how the values were matched to their calls.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use crate::package::render::{Nature, ValueId};
use crate::release::generated::{self, Cause, Credential, Generated, Layers, SecretKey, Store, StoredValue, Target};
use crate::release::plan::Reason;
use crate::release::plan::Refusal;
use crate::syntax::redact;

/// A user's value that is shorter than this could appear in a Secret by chance.
const DISTINCT: usize = 4;

/// What becomes of a live credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CredentialAction {
    /// A new one is generated.
    Rotated(Cause),
    /// The restored revision had a different value.
    RolledBack,
    /// The user's values decide the new one.
    Given,
    /// It was given or edited, and a generated one takes its place.
    Overwritten,
    /// It is no longer in the set.
    Removed,
}

/// A live credential that the run changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CredentialChange {
    /// Where it is.
    pub key: SecretKey,
    /// What becomes of it.
    pub action: CredentialAction,
}

/// A key of a live Secret whose value the run changes. Values are in base64.
pub struct Change<'a> {
    pub key: SecretKey,
    pub live: &'a str,
    /// `None` if the key goes.
    pub desired: Option<&'a str>,
    pub is_owned: bool,
    /// Whether the whole Secret goes.
    pub is_pruned: bool,
}

/// What the user has asked for.
pub struct Request<'a> {
    pub generated: &'a Generated,
    pub targets: &'a [Target],
    /// The user's values.
    pub given: &'a [String],
    /// The user's values under a key such as `password`, now and in the previous revision.
    pub secrets: &'a BTreeSet<String>,
    pub previous_secrets: &'a BTreeSet<String>,
    /// Whether the set has live claims, or StatefulSets that make them.
    pub has_volumes: bool,
    pub now: Timestamp,
}

/// The credentials that change, or the refusal of those that must not.
pub fn check(request: &Request<'_>, changes: &[Change<'_>]) -> Result<Vec<CredentialChange>, Refusal> {
    let Generated { before, after, .. } = request.generated;
    let compared = Vec::from_iter(changes.iter().map(|change| Compared::new(change, before, after)));
    let mut released = generated::spent(before, request.targets, request.now);
    for id in compared.iter().flat_map(|it| it.reissued(before, after)) {
        for id in generated::with_keyless_issuers(before, id) {
            released.entry(id).or_insert(Cause::Reissued);
        }
    }
    // To rename a Secret or a key would give a volume that stays a new password.
    let is_new = |(id, value): &(&ValueId, &StoredValue)| {
        !before.values.contains_key(id)
            && value.nature() == Nature::Random
            && value.landings.iter().any(|at| at.is_secret)
    };
    let newcomers = after.values.iter().filter(|_| request.has_volumes).filter(is_new);
    let newcomers = Newcomers::from_iter(newcomers.map(|(_, it)| (it.function.as_str(), it.arguments, it.item)));
    let (mut allowed, mut refused) = (Vec::new(), Vec::new());
    for compared in &compared {
        let key = compared.change.key.clone();
        match compared.action(request, &released, &newcomers) {
            Ok(action) => allowed.extend(action.map(|action| CredentialChange { key, action })),
            Err(Unasked) => refused.push(key),
        }
    }
    let Some(first) = refused.first() else { return Ok(allowed) };
    Err(Refusal::new(Reason::ReplacesCredentials { first: first.clone(), has_others: refused.len() > 1 })
        .naming(&refused))
}

struct Unasked;

/// The function, the arguments and the loop item of each new password.
type Newcomers<'a> = HashSet<(&'a str, Option<u64>, u64)>;

/// The generated parts of one key, before and after.
struct Compared<'a> {
    change: &'a Change<'a>,
    live: Layers,
    desired: Layers,
    old: Vec<&'a Credential>,
    new: Vec<&'a Credential>,
    lost: Vec<&'a Credential>,
    gained: Vec<&'a Credential>,
}

impl<'a> Compared<'a> {
    fn new(change: &'a Change<'a>, before: &'a Store, after: &'a Store) -> Self {
        let (live, desired) = (Layers::of(change.live), Layers::of(change.desired.unwrap_or_default()));
        let held = |store: &'a Store, layers: &Layers| {
            store.credentials.get(&change.key).map(|all| layers.credentials(all)).unwrap_or_default()
        };
        let absent = |credentials: &[&'a Credential], layers: &Layers| {
            let held = layers.hold(credentials.iter().map(|credential| credential.text.as_str()));
            Vec::from_iter(credentials.iter().zip(held).filter(|(_, is_held)| !is_held).map(|(it, _)| *it))
        };
        let (old, new) = (held(before, &live), held(after, &desired));
        Self { lost: absent(&old, &desired), gained: absent(&new, &live), change, live, desired, old, new }
    }

    /// The lost certificates that the new ones differ from in their names, or in an issuer that the user gave.
    fn reissued(&self, before: &Store, after: &Store) -> Vec<ValueId> {
        let certificates = |store: &Store, credentials: &[&Credential]| {
            let ids = store.with_inputs(&Vec::from_iter(credentials.iter().flat_map(|it| it.values.clone())), |_| true);
            let described = |id: ValueId| {
                let (value, pem) = (&store.values[&id], store.values[&id].certificate()?);
                let given_issuer = generated::issuer_key(pem).filter(|_| value.inputs.is_empty());
                Some((id, generated::certificate_names(pem), given_issuer))
            };
            Vec::from_iter(ids.into_iter().filter_map(described))
        };
        let new = certificates(after, &self.gained);
        let is_reissued = |(id, names, issuer): &(ValueId, _, Option<_>)| {
            let is_same = |(_, other_names, other_issuer): &(_, _, _)| {
                names == other_names && (issuer.is_none() || issuer == other_issuer)
            };
            before.values[id].is_outdated || !new.is_empty() && !new.iter().any(is_same)
        };
        certificates(before, &self.lost).into_iter().filter(is_reissued).map(|(id, ..)| id).collect()
    }

    fn action(
        &self,
        request: &Request<'_>,
        released: &BTreeMap<ValueId, Cause>,
        newcomers: &Newcomers,
    ) -> Result<Option<CredentialAction>, Unasked> {
        let (Change { key, desired, is_owned, .. }, Generated { before, after, is_rollback, .. }) =
            (self.change, request.generated);
        let is_requested = request.targets.iter().any(|target| target.covers(key));
        let successors = Vec::from_iter(self.gained.iter().filter(|it| !random_values(after, it).is_empty()));
        if self.old.is_empty() {
            return match () {
                _ if !successors.is_empty() && is_requested => Ok(Some(CredentialAction::Rotated(Cause::Requested))),
                _ if !successors.is_empty() && !is_owned && !is_rollback => Err(Unasked),
                _ if self.gained.is_empty()
                    && !redact::is_suggested_by(key.key())
                    && !self.loses_given_secret(request) =>
                {
                    Ok(None)
                }
                _ if desired.is_none() => Ok(Some(CredentialAction::Removed)),
                _ if *is_rollback => Ok(Some(CredentialAction::RolledBack)),
                _ => Ok(Some(if successors.is_empty() {
                    CredentialAction::Given
                } else {
                    CredentialAction::Overwritten
                })),
            };
        }
        let accounts = HashSet::<_>::from_iter(successors.iter().map(|it| (it.item, it.name)));
        let items = HashSet::<_>::from_iter(successors.iter().map(|it| it.item));
        let (mut leads, new_leads) =
            (HashMap::<_, usize>::new(), HashSet::<_>::from_iter(successors.iter().map(|it| &it.lead)));
        self.old.iter().for_each(|it| *leads.entry(&it.lead).or_default() += 1);
        let [old_values, new_values] = [(before, &self.old), (after, &self.new)]
            .map(|(store, all)| BTreeSet::from_iter(all.iter().flat_map(|it| random_values(store, it))));
        let has_fresh = !new_values.is_subset(&old_values);
        let is_same_package = before.package == after.package;
        let is_given = std::cell::LazyCell::new(|| {
            self.holds_given_text(request) || is_same_package && !request.secrets.is_subset(request.previous_secrets)
        });
        let rarer_words = std::cell::LazyCell::new(|| self.rarer_words());

        // If the package is the same and the Secret stays, a renamed key means that the values name another account.
        let is_other_account = is_same_package && !self.change.is_pruned;
        let is_renamed = |lost: &Credential| {
            lost.values
                .iter()
                .filter_map(|id| before.values.get(id))
                .any(|it| newcomers.contains(&(it.function.as_str(), it.arguments, it.item)))
        };

        let fate_of = |lost: &Credential| {
            let cause = before.with_inputs(&lost.values, |_| true).iter().find_map(|id| released.get(id).copied());
            let own = random_values(before, lost);
            let is_hash =
                lost.values.iter().any(|id| before.values.get(id).is_some_and(|it| it.nature() == Nature::Salted));
            let has_heir = match lost.name {
                0 => items.contains(&lost.item),
                name => accounts.contains(&(lost.item, name)) || accounts.contains(&(lost.item, 0)),
            };
            let is_succeeded = has_heir
                || !successors.is_empty() && (lost.is_whole || lost.values.is_empty())
                || lost.name == 0 && leads[&lost.lead] == 1 && new_leads.contains(&lost.lead);
            // The credential is derived anew from the same random values, such as a hash with other text in it.
            let is_rederived =
                !own.is_empty() && (own.is_subset(&new_values) || !has_fresh) && (is_hash || is_same_package);
            match cause {
                _ if desired.is_none() => (is_requested || is_other_account || !is_renamed(lost))
                    .then_some(CredentialAction::Removed)
                    .ok_or(Unasked),
                _ if *is_rollback => Ok(CredentialAction::RolledBack),
                _ if is_requested => Ok(CredentialAction::Rotated(Cause::Requested)),
                _ if is_hash && own.is_empty() => Ok(CredentialAction::Given),
                Some(cause) if !successors.is_empty() => Ok(CredentialAction::Rotated(cause)),
                _ if is_succeeded => is_rederived.then_some(CredentialAction::Given).ok_or(Unasked),
                _ if self.is_dropped(lost, request.generated, &rarer_words) => Ok(CredentialAction::Removed),
                _ => is_given.then_some(CredentialAction::Given).ok_or(Unasked),
            }
        };
        let fates = self.lost.iter().map(|lost| fate_of(lost)).collect::<Result<Vec<_>, _>>()?;
        Ok(fates.into_iter().min().or_else(|| self.loses_given_secret(request).then_some(CredentialAction::Given)))
    }

    fn loses_given_secret(&self, request: &Request<'_>) -> bool {
        let withdrawn = request.previous_secrets.difference(request.secrets).filter(|text| text.len() >= DISTINCT);
        self.live.hold(withdrawn.map(String::as_str)).contains(&true)
    }

    /// Whether a credential goes along with its account or its setting, and nothing takes its place.
    fn is_dropped(&self, lost: &Credential, generated: &Generated, rarer_words: &HashSet<&str>) -> bool {
        let word = lost.lead.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_switched_off = generated.has_other_values && generated.before.package == generated.after.package;
        match () {
            _ if lost.is_whole => generated.has_other_values && self.desired.plain().trim().is_empty(),
            _ if (lost.item != 0 || lost.name != 0) && generated.has_other_values => true,
            _ if word.is_empty() => is_switched_off,
            _ => rarer_words.contains(word),
        }
    }

    /// The words that the new value has less often than the live one.
    fn rarer_words(&self) -> HashSet<&str> {
        let mut counts = HashMap::<_, isize>::new();
        for (layers, step) in [(&self.live, 1), (&self.desired, -1)] {
            layers
                .plain()
                .split(|c: char| !c.is_alphanumeric())
                .for_each(|word| *counts.entry(word).or_default() += step);
        }
        counts.into_iter().filter_map(|(word, surplus)| (surplus > 0).then_some(word)).collect()
    }

    /// Whether the new value shows one of the user's values, or that of another Secret, which the live one does not.
    fn holds_given_text(&self, request: &Request<'_>) -> bool {
        let others = request.generated.looked_up.iter().filter(|(key, _)| **key != self.change.key);
        let others = Vec::from_iter(others.map(|(_, value)| Layers::of(value)));
        let texts = request.given.iter().map(String::as_str).chain(others.iter().map(Layers::plain));
        let texts = Vec::from_iter(texts.map(Credential::text_of).filter(|text| !text.is_empty()));
        let (now, before) = (self.desired.hold(texts.iter().copied()), self.live.hold(texts.iter().copied()));
        let is_new = |index: usize| texts[index].len() >= DISTINCT && now[index] && !before[index];
        (0..texts.len()).any(|index| is_new(index) || texts[index] == self.desired.plain().trim())
    }
}

/// The passwords, keys and certificates behind a credential. A hash of a password that the user gave has none.
fn random_values(store: &Store, credential: &Credential) -> BTreeSet<ValueId> {
    let mut ids = store.with_inputs(&credential.values, |_| true);
    ids.retain(|id| matches!(store.values[id].nature(), Nature::Random | Nature::Certificate));
    ids
}

#[cfg(test)]
mod tests;
