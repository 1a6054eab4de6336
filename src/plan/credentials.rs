//! Which keys of live Secrets a run changes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::deletions::Deletions;
use super::guard::credential::{self, Change, Request};
use super::{CredentialChange, Refusal};
use crate::cluster::Meta;
use crate::generated::{Generated, SecretKey};
use crate::intent::Intent;
use crate::manifest::ObjectId;
use crate::observe::Observed;
use crate::secrets;

/// The credentials that change, or the refusal of those that must not.
pub(super) fn plan(
    intent: Intent<'_>,
    observed: &Observed<'_>,
    deletions: &Deletions<'_>,
) -> Result<Vec<CredentialChange>, Refusal> {
    let (desired, mut changes) = (intent.desired, Vec::new());
    let mut compare = |id: &ObjectId, meta: Option<&Meta>, live: Option<&Value>, body: &Value| {
        let is_owned = meta.is_none_or(|meta| meta.is_owned_by(intent.owner));
        let mut before = BTreeMap::from_iter(
            live.into_iter().flat_map(|live| SecretKey::entries(id, live)).map(|(key, value)| (key, value.to_owned())),
        );
        for (key, _) in SecretKey::entries(id, body).filter(|_| live.is_some() || meta.is_none()) {
            let displaced = (!before.contains_key(&key)).then(|| displaced(&desired.generated, &key)).flatten();
            before.extend(displaced.map(|value| (key, value)));
        }
        for (key, live) in before {
            let desired = body["data"][key.key()].as_str().map(String::from);
            changes.extend((desired.as_ref() != Some(&live)).then_some((key, live, desired, is_owned)));
        }
    };
    for trial in &observed.trials {
        // The dry run tells which keys stay because someone else added them.
        compare(
            &trial.object.id,
            trial.live.as_ref(),
            trial.before.as_ref(),
            trial.after.as_ref().unwrap_or(&trial.object.body),
        );
    }
    let in_set = |id: &ObjectId| observed.trials.iter().any(|trial| trial.object.id == *id);
    for trial in observed
        .hooks
        .iter()
        .filter(|it| it.hook.object.id.is_secret() && intent.is_due(it.hook) && !in_set(&it.hook.object.id))
    {
        compare(&trial.hook.object.id, trial.live.as_ref(), trial.secret.as_ref(), &trial.hook.object.body);
    }
    for removal in deletions.deleted().filter(|_| !intent.policy.uninstall) {
        compare(&removal.dropped.id, Some(removal.live), removal.dropped.content.as_ref(), &Value::Null);
    }
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let changes = changes.iter().map(|(key, live, desired, is_owned)| Change {
        key: key.clone(),
        live,
        desired: desired.as_deref(),
        is_owned: *is_owned,
    });
    let request = Request {
        generated: &desired.generated,
        targets: &intent.policy.regenerate,
        given: &desired.revision.iter().flat_map(|revision| secrets::scalars(&revision.given)).collect::<Vec<_>>(),
        secrets: &desired.given_secrets,
        previous_secrets: &desired.previous_secrets,
        now: observed.now,
    };
    credential::check(&request, &Vec::from_iter(changes))
}

/// What a key that is not live held of the values that this run discards. A volume that stayed may still need them.
fn displaced(Generated { before, after, .. }: &Generated, key: &SecretKey) -> Option<String> {
    let discarded =
        before.credentials.get(key)?.iter().filter(|it| it.values.iter().any(|id| !after.values.contains_key(id)));
    let lines = Vec::from_iter(discarded.map(|it| [it.lead.as_str(), &it.text].concat()));
    (!lines.is_empty()).then(|| BASE64_STANDARD.encode(lines.join("\n")))
}
