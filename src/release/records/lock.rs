//! The right to write to a release.
//!
//! The lock is an annotation on the inventory. One conditional write therefore proves that the inventory has not
//! changed since the plan, takes the lock and lists the objects to come. A run that lost the lock cannot
//! overwrite its successor's inventory.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::erase::erase;
use super::lease::{ANNOTATION, Lease};
use super::{Inventory, StoredInventory, Writer, parts};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;

/// A held lock.
pub struct Lock<'a> {
    client: &'a Client,
    writer: &'a Writer<'a>,
    owner: &'a ReleaseId,
    lease: Lease<'a>,
    may_have_parts: bool,
    /// The parts that this run has read or written.
    intact_parts: HashSet<String>,
}

impl<'a> Lock<'a> {
    /// Takes the lock and stores `during`, the inventory for the duration of the run. Returns `None` if the stored
    /// inventory is no longer the one that was `seen`.
    pub async fn take(
        writer: &'a Writer<'a>,
        owner: &'a ReleaseId,
        seen: Option<&StoredInventory>,
        during: &Inventory,
    ) -> Result<Option<Self>> {
        let version = seen.and_then(|record| record.version.clone()).unwrap_or_default();
        let may_have_parts = seen.is_some_and(|record| record.may_have_parts);
        let intact_parts = seen.map(|record| record.intact_parts.clone()).unwrap_or_default();
        let subject = format!("release {:?}", owner.name());
        let lease = Lease::new(writer.client, Some(writer), owner.inventory_id(), subject, version);
        let mut lock = Self { client: writer.client, writer, owner, lease, may_have_parts, intact_parts };
        let (mut body, parts) = lock.encode(during);
        if parts.is_empty() {
            if may_have_parts {
                body["data"][parts::KEY] = "".into();
            }
            return Ok(lock.lease.seize(body).await?.then_some(lock));
        }
        // Only the lock's holder may write parts, so the first write takes the lock and leaves the lists as they are.
        let first = if lock.lease.is_stored() {
            json!({})
        } else {
            lock.encode(&Inventory { status: during.status, ..Inventory::default() }).0
        };
        if !lock.lease.seize(first).await? {
            return Ok(None);
        }
        lock.store(body, &parts).await?;
        Ok(Some(lock))
    }

    /// Writes the new parts, then the inventory that names them, and only then deletes the earlier ones.
    async fn store(&mut self, mut body: Value, parts: &[Value]) -> Result<()> {
        if !self.may_have_parts {
            self.lease.update(json!({"data": {parts::KEY: ""}})).await?;
            self.may_have_parts = true;
        }
        let listed = parts::list(self.client, self.owner).await?;
        let is_there = |name: &str| self.intact_parts.contains(name) && listed.iter().any(|part| part.name == name);
        parts::store(self.writer, self.owner, parts.iter().filter(|part| !is_there(parts::name_of(part)))).await?;
        self.intact_parts = parts.iter().map(|part| parts::name_of(part).to_owned()).collect();
        if parts.is_empty() {
            body["data"][parts::KEY] = "".into();
        }
        body["metadata"]["annotations"][ANNOTATION] = self.lease.holder();
        self.lease.update(body).await?;
        erase(self.writer, "configmaps", listed.iter().filter(|part| !self.intact_parts.contains(&part.name))).await
    }

    /// Replaces an inventory that has parts by a small one, so that one deletion removes it whole.
    pub async fn shed_parts(&mut self, small: &Inventory) -> Result<()> {
        if self.may_have_parts { self.store(self.encode(small).0, &[]).await } else { Ok(()) }
    }

    /// Renews the lock for as long as it is polled, and returns only once the lock is lost.
    pub async fn hold(&mut self) -> anyhow::Error {
        self.lease.hold().await
    }

    /// Deletes the inventory, and the lock with it.
    pub async fn delete(self) -> Result<()> {
        self.lease.delete().await
    }

    /// Stores the final inventory and gives the lock up.
    pub async fn release(mut self, inventory: &Inventory) -> Result<()> {
        let (mut body, parts) = self.encode(inventory);
        if self.may_have_parts || !parts.is_empty() {
            self.store(body.clone(), &parts).await?;
        }
        if parts.is_empty() {
            body["data"][parts::KEY] = Value::Null;
        }
        self.lease.release(body).await
    }

    /// The inventory's ConfigMap, and its parts.
    fn encode(&self, inventory: &Inventory) -> (Value, Vec<Value>) {
        let mut body = inventory.encode(self.owner);
        body["data"]["updated"] = format!("{:.0}", self.client.now()).into();
        let parts = parts::split(&mut body, self.owner);
        (body, parts)
    }
}
