//! Gets a run's writes past the release's own webhook while that cannot be called.
//!
//! A webhook that checks Secrets or Deployments would otherwise block the very run that starts, repairs or removes it.
//! After a call to the webhook has failed, its `objectSelector` is narrowed to skip the release's objects until the
//! stage ends, or its records until the run ends. A first install writes the same objects before the webhook exists.
//! The change is applied under the release's field manager, so the next apply removes it if the run is killed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Inventory, generated, helm, history, inventory, parts};
use crate::cluster::{
    ApiError, CACHE_LAG, Client, Collection, Location, Mode, Partial, retry_on_conflict, retry_while,
};
use crate::object::fields;
use crate::object::manifest::{APPLYSET_LABEL, ReleaseId, items, text};

/// Which writes a webhook is told to skip.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exempt {
    /// The inventory, the revisions and the generated values.
    Records,
    /// The records of Helm, while a release passes from it or to it.
    HelmRecords,
    /// The release's objects.
    Objects,
}

/// Sends the writes of one run.
pub struct Writer<'a> {
    /// The cluster.
    pub client: &'a Client,
    owner: &'a ReleaseId,
    configurations: Vec<Location>,
    /// The webhooks that were changed, by configuration and name, and whether each had a selector before.
    changed: RefCell<BTreeMap<(usize, String), bool>>,
    /// Writes that fail together edit a webhook one after another.
    editing: Mutex<()>,
}

impl<'a> Writer<'a> {
    /// A writer for a release that has, or is about to have, the objects in `inventory`.
    pub fn new(client: &'a Client, owner: &'a ReleaseId, inventory: &Inventory) -> Self {
        let configurations = inventory.all().filter(|id| id.is_webhook_configuration()).map(|id| {
            Collection::new(&id.group, "v1", &format!("{}s", id.kind.to_lowercase()), "").named(&id.name).urgent()
        });
        Self {
            client,
            owner,
            configurations: configurations.collect(),
            changed: RefCell::default(),
            editing: Mutex::default(),
        }
    }

    /// Writes one of the release's records.
    pub async fn record<T>(&self, write: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
        self.send(Exempt::Records, write).await
    }

    /// Sends `write`, and again with an exemption if a webhook of the release cannot be called.
    pub async fn send<T>(&self, what: Exempt, write: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
        let mut outcome = write().await;
        let mut tried = Vec::new();
        while let Some(name) = outcome.as_ref().err().and_then(ApiError::unavailable_webhook).map(String::from) {
            if tried.contains(&name) || !self.exempt(&name, what).await.unwrap_or(false) {
                break;
            }
            let is_lag = |error: &ApiError| error.unavailable_webhook() == Some(&name);
            outcome = retry_while(is_lag, Instant::now() + CACHE_LAG, &write).await;
            tried.push(name);
        }
        outcome
    }

    /// Makes the webhook of this name skip `what`. Returns whether the release has such a webhook and may edit it.
    async fn exempt(&self, name: &str, what: Exempt) -> Result<bool, ApiError> {
        let (_editing, mut is_ours) = (self.editing.lock().await, false);
        for (index, at) in self.configurations.iter().enumerate() {
            let add = |selector: &mut Value| {
                // This is noted before the write, since the run may be interrupted while that is under way.
                self.changed.borrow_mut().entry((index, name.into())).or_insert(!selector.is_null());
                let mut all = items(&selector["matchExpressions"]).to_vec();
                all.extend(Vec::from_iter(self.expressions(what).into_iter().filter(|it| !all.contains(it))));
                selector["matchExpressions"] = all.into();
            };
            is_ours |= self.edit_selector(at, name, add).await?;
        }
        Ok(is_ours)
    }

    /// Ends every exemption.
    pub async fn restore_all(&self) -> Result<()> {
        for what in [Exempt::Objects, Exempt::HelmRecords, Exempt::Records] {
            self.restore(what).await?;
        }
        Ok(())
    }

    /// Ends the exemptions for `what`.
    pub async fn restore(&self, what: Exempt) -> Result<()> {
        let (_editing, changed) = (self.editing.lock().await, self.changed.borrow().clone());
        for ((index, name), had_selector) in &changed {
            let remove = |selector: &mut Value| {
                let Some(fields) = selector.as_object_mut() else { return };
                if let Some(Value::Array(all)) = fields.get_mut("matchExpressions") {
                    all.retain(|it| !self.expressions(what).contains(it));
                }
                fields.retain(|_, value| *value != json!([]));
                if fields.is_empty() && !had_selector {
                    *selector = Value::Null;
                }
            };
            let restored = self.edit_selector(&self.configurations[*index], name, remove).await;
            restored.map_err(|error| anyhow!("restoring the selector of webhook {name:?}: {}", error.cause()))?;
        }
        Ok(())
    }

    /// Edits a webhook's `objectSelector`. Returns false if the webhook or its selector is not the release's.
    async fn edit_selector(&self, at: &Location, name: &str, edit: impl Fn(&mut Value)) -> Result<bool, ApiError> {
        let position = |object: &Value| items(&object["webhooks"]).iter().position(|it| text(&it["name"]) == name);
        retry_on_conflict(async || {
            let live = self.client.get::<Value>(at).await?.unwrap_or_default();
            let mut applied = fields::as_last_applied(&live, self.owner);
            let (Some(ours), Some(stored)) = (position(&applied), position(&live)) else { return Ok(false) };
            let webhook = &mut applied["webhooks"][ours];
            let before = webhook["objectSelector"].clone();
            if before.is_null() && live["webhooks"][stored]["objectSelector"] != json!({}) {
                return Ok(false);
            }
            edit(&mut webhook["objectSelector"]);
            if webhook["objectSelector"] != before {
                webhook.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
                self.client.apply::<Partial>(at, &applied, self.owner.manager(), Mode::Commit).await?;
            }
            Ok(true)
        })
        .await
    }

    fn expressions(&self, what: Exempt) -> Vec<Value> {
        let unless = |key: &str, values: &[&str]| json!({"key": key, "operator": "NotIn", "values": values});
        match what {
            Exempt::Objects => vec![unless(APPLYSET_LABEL, &[self.owner.applyset()])],
            Exempt::Records => [inventory::RELEASE_LABEL, parts::LABEL, history::LABEL, generated::LABEL]
                .map(|label| unless(label, &[self.owner.name()]))
                .into(),
            Exempt::HelmRecords => vec![unless("owner", &["helm", helm::RETIRED])],
        }
    }
}
