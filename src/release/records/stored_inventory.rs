//! Reading inventories from the cluster.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::inventory::RELEASE_LABEL;
use super::lease::LockHolder;
use super::{Inventory, parts};
use crate::cluster::{Client, Collection, Location, concurrently};
use crate::object::manifest::{ReleaseId, text};

/// There is no such release.
#[derive(Debug, thiserror::Error)]
#[error("release {:?} not found in namespace {:?}", .0.name(), .0.namespace())]
pub struct NotFound(pub ReleaseId);

/// An inventory as it was read.
#[derive(Clone, Debug)]
pub struct StoredInventory {
    /// The release.
    pub owner: ReleaseId,
    /// What it lists.
    pub inventory: Inventory,
    /// When a run last wrote it, in RFC 3339.
    pub updated: String,
    /// The ConfigMap's resourceVersion, which every run that writes anything moves. A recovered one has none.
    pub version: Option<String>,
    pub(super) holder: Option<LockHolder>,
    pub(super) may_have_parts: bool,
    pub(super) intact_parts: HashSet<String>,
}

/// Where a release's inventory is.
pub fn location(owner: &ReleaseId) -> Location {
    Collection::core("configmaps", owner.namespace()).named(&owner.inventory_id().name)
}

impl StoredInventory {
    /// Reads a release's inventory, if it has one.
    pub async fn read(client: &Client, owner: &ReleaseId) -> Result<Option<Self>> {
        let stored = client.get::<Value>(&location(owner)).await;
        let stored = stored.with_context(|| format!("reading {}", owner.inventory_id()))?;
        let Some(stored) = stored else { return Ok(None) };
        Self::complete(client, owner, stored).await
    }

    /// Reads the inventories in a namespace, or in all if it is empty. One that is damaged hides no other.
    /// `labels` is a label selector, or empty.
    pub async fn list(client: &Client, namespace: &str, labels: &str) -> Result<Vec<Result<Self>>> {
        let identify = |stored: Value| {
            let name = text(&stored["metadata"]["name"]).strip_prefix("waybill-")?;
            let owner = ReleaseId::new(name, text(&stored["metadata"]["namespace"])).ok()?;
            Some((owner, stored))
        };
        let listed = client
            .scan(
                &Collection::core("configmaps", namespace),
                format!("{RELEASE_LABEL},{labels}").trim_end_matches(','),
                identify,
            )
            .await;
        let complete = async |(owner, stored)| Self::complete(client, &owner, stored).await.transpose();
        Ok(concurrently(listed.context("listing releases")?, complete).await.into_iter().flatten().collect())
    }

    /// Reads an inventory's parts and decodes it. If a concurrent run has replaced the parts, starts over with the
    /// newer inventory.
    async fn complete(client: &Client, owner: &ReleaseId, mut stored: Value) -> Result<Option<Self>> {
        let unusable = || format!("{} is not an inventory that can be used", owner.inventory_id());
        loop {
            let error = match parts::join(client, owner, &mut stored).await {
                Ok(intact) => return Self::decode(owner.clone(), &stored, intact).with_context(unusable).map(Some),
                Err(error) => error,
            };
            match client.get::<Value>(&location(owner)).await.with_context(unusable)? {
                Some(newer) if newer["data"][parts::KEY] != stored["data"][parts::KEY] => stored = newer,
                Some(_) => return Err(error.context(unusable())),
                None => return Ok(None),
            }
        }
    }

    /// Who holds the lock, if it has not expired.
    pub fn holder(&self, client: &Client) -> Option<&str> {
        self.holder.as_ref().filter(|holder| holder.is_live(client.now())).map(|holder| holder.name.as_str())
    }

    fn decode(owner: ReleaseId, stored: &Value, intact_parts: HashSet<String>) -> Result<Self> {
        Ok(Self {
            owner,
            inventory: Inventory::decode(stored)?,
            updated: text(&stored["data"]["updated"]).into(),
            version: stored["metadata"]["resourceVersion"].as_str().map(String::from),
            holder: LockHolder::of(stored),
            may_have_parts: stored["data"][parts::KEY].is_string(),
            intact_parts,
        })
    }
}
