//! A release in the JSON that Helm prints, for the scripts that read that. Secret values are hidden.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cluster::Client;
use crate::object::diff::conceal;
use crate::object::manifest::ReleaseId;
use crate::package::values;
use crate::release::intent::Desired;
use crate::release::records::{HelmRelease, History, Revision, RevisionStatus, Summary};
use crate::syntax::redact::{HIDDEN, Redactor};

/// After a run. `made` is the revision that it made, or would have made.
pub(super) async fn after_run(client: &Client, owner: &ReleaseId, made: Option<Revision>) -> Result<Value> {
    let history = History::read(client, owner).await?;
    let mut revision = match made {
        Some(revision) => revision,
        None => history.load(client, history.latest().context("no revision is stored")?.number).await?,
    };
    let redactor = Desired::of(revision.clone(), None).redactor();
    for object in revision.set.all_mut() {
        let mut body = Some(object.body.take());
        conceal(&object.id, &mut None, &mut body, &redactor);
        object.body = body.unwrap_or_default();
    }
    let unstored = Summary::of(&revision, RevisionStatus::Pending, format!("{:.0}", client.now()));
    let summary = history.summaries.iter().find(|it| it.number == revision.number).unwrap_or(&unstored);
    let mut release = HelmRelease { owner, history: &history, summary }.to_json(&revision);
    release["chart"] = serde_json::json!({"metadata": release["chart"]["metadata"]});
    release["info"]["notes"] = redactor.redact(&revision.notes).into();
    revision.decrypted.hide(&mut release["config"]);
    redact(&mut release["config"], &redactor, &values::secrets(&revision.given));
    Ok(release)
}

/// `secrets` are hidden however short they are.
fn redact(value: &mut Value, redactor: &Redactor, secrets: &BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, redactor, secrets)),
        Value::String(text) if !secrets.contains(text) || text.is_empty() => *text = redactor.redact(text).into_owned(),
        Value::String(_) => *value = HIDDEN.into(),
        Value::Number(number) if secrets.contains(&number.to_string()) => *value = HIDDEN.into(),
        _ => {}
    }
}
