//! Which keys of live Secrets a run changes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::deletions::Deletions;
use super::guard;
use super::guard::credential::{self, Change, Request};
use super::{CredentialChange, Reason, Refusal};
use crate::object::manifest::{Meta, ObjectId};
use crate::release::generated::{Generated, Layers, SecretKey};
use crate::release::intent::Intent;
use crate::release::observe::{HookDryRun, Observed};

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
            changes.extend((desired.as_ref() != Some(&live)).then_some((key, live, desired, is_owned, body.is_null())));
        }
    };
    for dry_run in &observed.dry_runs {
        // The dry run tells which keys stay because someone else added them.
        compare(
            &dry_run.object.id,
            dry_run.live.as_ref(),
            dry_run.before.as_ref(),
            dry_run.after.as_ref().unwrap_or(&dry_run.object.body),
        );
    }
    let in_set = |id: &ObjectId| observed.dry_runs.iter().any(|dry_run| dry_run.object.id == *id);
    for HookDryRun { hook, live, secret, .. } in
        observed.hooks.iter().filter(|it| it.hook.object.id.is_secret() && !in_set(&it.hook.object.id))
    {
        let id = &hook.object.id;
        if intent.is_due(hook) {
            compare(id, live.as_ref(), secret.as_ref(), &hook.object.body);
        } else if let Some(secret) = secret.as_ref().filter(|_| live.iter().any(|live| live.is_owned_by(intent.owner)))
        {
            let outdated = outdated_keys(&desired.generated, id, secret, &hook.object.body);
            let data = outdated["data"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| (key, hook.object.body["data"][key].clone()));
            compare(id, live.as_ref(), Some(&outdated), &json!({"data": Value::from_iter(data)}));
        }
    }
    for removal in deletions.deleted().filter(|_| !intent.policy.uninstall) {
        compare(removal.id, Some(removal.live), removal.content, &Value::Null);
    }
    let stranded = desired.generated.before.credentials.keys().filter(|key| {
        let is_rendered = || desired.hooks.iter().any(|hook| hook.object.id == key.secret()) || in_set(&key.secret());
        desired.finished_hooks.contains(&key.secret()) && !is_rendered() && displaced(&desired.generated, key).is_some()
    });
    let stranded = Vec::from_iter(stranded);
    if !stranded.is_empty() {
        return Err(Refusal::new(Reason::StrandsCredentials).naming(stranded));
    } else if changes.is_empty() {
        return Ok(Vec::new());
    }
    let changes = changes.iter().map(|(key, live, desired, is_owned, is_pruned)| Change {
        key: key.clone(),
        live,
        desired: desired.as_deref(),
        is_owned: *is_owned,
        is_pruned: *is_pruned,
    });
    let request = Request {
        generated: &desired.generated,
        targets: &intent.policy.regenerate,
        given: &desired
            .revision
            .iter()
            .flat_map(|revision| crate::package::values::scalars(&revision.given))
            .collect::<Vec<_>>(),
        secrets: &desired.given_secrets,
        previous_secrets: &desired.previous_secrets,
        has_volumes: observed
            .dry_runs
            .iter()
            .any(|dry_run| dry_run.live.is_some() && guard::volume::has_claims(&dry_run.object)),
        now: observed.now,
    };
    credential::check(&request, &Vec::from_iter(changes))
}

/// For a Secret key that is not live, the recorded credentials that this run discards. A volume that stayed may still
/// need them.
fn displaced(Generated { before, after, .. }: &Generated, key: &SecretKey) -> Option<String> {
    let discarded =
        before.credentials.get(key)?.iter().filter(|it| it.values.iter().any(|id| !after.values.contains_key(id)));
    let lines = Vec::from_iter(discarded.map(|it| [it.lead.as_str(), &it.text].concat()));
    (!lines.is_empty()).then(|| BASE64_STANDARD.encode(lines.join("\n")))
}

/// A live Secret, reduced to the keys whose generated value `rendered` replaces.
fn outdated_keys(generated: &Generated, id: &ObjectId, live: &Value, rendered: &Value) -> Value {
    let is_outdated = |(key, value): &(SecretKey, &str)| {
        let held =
            |value| generated.before.credentials.get(key).map_or(0, |all| Layers::of(value).credentials(all).len());
        rendered["data"][key.key()].as_str().is_some_and(|now| held(now) < held(value))
    };
    json!({"data": Value::from_iter(SecretKey::entries(id, live).filter(is_outdated).map(|(key, value)| (key.key().to_owned(), value)))})
}
