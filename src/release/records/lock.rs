//! The right to write to a release.
//!
//! The lock is an annotation on the inventory. One conditional write therefore proves that the inventory has not
//! changed since the plan, takes the lock and lists the objects to come. A run that lost the lock cannot
//! overwrite its successor's inventory.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::erase::erase;
use super::stored_inventory::location;
use super::{Inventory, StoredInventory, Writer, parts};
use crate::cluster::{ApiError, Client, Mode, Partial, Problem, Propagation};
use crate::object::manifest::{ReleaseId, text};

const ANNOTATION: &str = "waybill.dev/lock";
/// How long others respect the lock after a renewal, which is how long a killed run blocks its release.
const LIFETIME: Duration = Duration::from_secs(13);
/// How long the holder relies on the lock. The gap to `LIFETIME` covers the server clock's one-second steps and writes
/// in flight.
const TRUST: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LockHolder {
    #[serde(rename = "holder")]
    pub name: String,
    expires: String,
}

impl LockHolder {
    pub fn of(config_map: &Value) -> Option<Self> {
        serde_json::from_str(config_map["metadata"]["annotations"][ANNOTATION].as_str()?).ok()
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires.parse().is_ok_and(|expires: Timestamp| now < expires)
    }
}

/// A held lock.
pub struct Lock<'a> {
    client: &'a Client,
    writer: &'a Writer<'a>,
    owner: &'a ReleaseId,
    name: String,
    version: String,
    renewed: Instant,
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
        let name = format!("process {} (run {:08x})", std::process::id(), fastrand::u32(..));
        let version = seen.and_then(|record| record.version.clone()).unwrap_or_default();
        let may_have_parts = seen.is_some_and(|record| record.may_have_parts);
        let intact_parts = seen.map(|record| record.intact_parts.clone()).unwrap_or_default();
        let mut lock = Self {
            client: writer.client,
            writer,
            owner,
            name,
            version,
            renewed: Instant::now(),
            may_have_parts,
            intact_parts,
        };
        let (mut body, parts) = lock.encode(during);
        if parts.is_empty() {
            if may_have_parts {
                body["data"][parts::KEY] = "".into();
            }
            return Ok(lock.seize(body).await?.then_some(lock));
        }
        // Only the lock's holder may write parts, so the first write takes the lock and leaves the lists as they are.
        let first = if lock.is_stored() {
            json!({})
        } else {
            lock.encode(&Inventory { status: during.status, ..Inventory::default() }).0
        };
        if !lock.seize(first).await? {
            return Ok(None);
        }
        lock.store(body, &parts).await?;
        Ok(Some(lock))
    }

    fn is_stored(&self) -> bool {
        !self.version.is_empty()
    }

    async fn seize(&mut self, body: Value) -> Result<bool> {
        // A webhook may hold the first attempt up for longer than the lock lasts.
        let started = Cell::new(Instant::now());
        let attempt = async || {
            let mut body = body.clone();
            started.set(Instant::now());
            body["metadata"]["annotations"][ANNOTATION] = self.holder();
            if self.is_stored() {
                self.patch(body).await
            } else {
                self.client.create(location(self.owner).collection(), &body, Mode::Commit).await
            }
        };
        let written = self.writer.record(attempt).await;
        self.renewed = started.get();
        match written {
            Ok(Partial { metadata }) => self.version = metadata.resource_version,
            // A write whose answer was lost conflicts with its own repetition.
            Err(error) if error.problem() == Problem::Conflict => return self.is_still_ours().await,
            Err(error) if error.problem() == Problem::NotFound && self.is_stored() => return Ok(false),
            Err(error) => return Err(anyhow!("writing {}: {}", self.owner.inventory_id(), error.cause())),
        }
        Ok(true)
    }

    /// Writes the new parts, then the inventory that names them, and only then deletes the earlier ones.
    async fn store(&mut self, mut body: Value, parts: &[Value]) -> Result<()> {
        if !self.may_have_parts {
            self.update(json!({"data": {parts::KEY: ""}})).await?;
            self.may_have_parts = true;
        }
        let listed = parts::list(self.client, self.owner).await?;
        let is_there = |name: &str| self.intact_parts.contains(name) && listed.iter().any(|part| part.name == name);
        parts::store(self.writer, self.owner, parts.iter().filter(|part| !is_there(parts::name_of(part)))).await?;
        self.intact_parts = parts.iter().map(|part| parts::name_of(part).to_owned()).collect();
        if parts.is_empty() {
            body["data"][parts::KEY] = "".into();
        }
        body["metadata"]["annotations"][ANNOTATION] = self.holder();
        self.update(body).await?;
        erase(self.writer, "configmaps", listed.iter().filter(|part| !self.intact_parts.contains(&part.name))).await
    }

    /// Replaces an inventory that has parts by a small one, so that one deletion removes it whole.
    pub async fn shed_parts(&mut self, small: &Inventory) -> Result<()> {
        if self.may_have_parts { self.store(self.encode(small).0, &[]).await } else { Ok(()) }
    }

    /// Renews the lock for as long as it is polled, and returns only once the lock is lost.
    pub async fn hold(&mut self) -> anyhow::Error {
        loop {
            sleep_until(self.renewed + RENEWAL).await;
            let (started, deadline) = (Instant::now(), self.renewed + TRUST);
            if started < deadline {
                let renewal = self.update(json!({"metadata": {"annotations": {ANNOTATION: self.holder()}}}));
                match timeout_at(deadline, renewal).await {
                    Ok(Ok(())) => self.renewed = started,
                    Ok(Err(error)) => return error,
                    Err(_) => {}
                }
            }
            if self.renewed != started {
                return anyhow!("the lock on release {:?} could not be renewed in time", self.owner.name());
            }
        }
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
        body["metadata"]["annotations"][ANNOTATION] = Value::Null;
        self.update(body).await
    }

    /// Deletes the inventory, and the lock with it.
    pub async fn delete(mut self) -> Result<()> {
        loop {
            let unmoved = json!({"resourceVersion": self.version});
            let delete =
                async || self.client.delete(&location(self.owner), unmoved.clone(), Propagation::Background).await;
            match self.writer.record(delete).await {
                Err(error) if error.problem() == Problem::Conflict && self.is_still_ours().await? => {}
                outcome => return outcome.map(drop).with_context(|| format!("deleting {}", self.owner.inventory_id())),
            }
        }
    }

    async fn update(&mut self, patch: Value) -> Result<()> {
        loop {
            match self.writer.record(async || self.patch(patch.clone()).await).await {
                Ok(Partial { metadata }) => {
                    self.version = metadata.resource_version;
                    return Ok(());
                }
                Err(error) if matches!(error.problem(), Problem::Conflict | Problem::NotFound) => {
                    match self.read().await? {
                        Some(stored) if self.holds(&stored) => self.version = version_of(&stored),
                        Some(stored) if is_own_release(&stored, &patch) => return Ok(()),
                        _ => return Err(anyhow!("this run lost its lock on release {:?}", self.owner.name())),
                    }
                }
                Err(error) => return Err(anyhow!("writing {}: {}", self.owner.inventory_id(), error.cause())),
            }
        }
    }

    async fn patch(&self, mut patch: Value) -> Result<Partial, ApiError> {
        patch["metadata"]["resourceVersion"] = self.version.as_str().into();
        self.client.patch(&location(self.owner).urgent(), &patch).await
    }

    async fn is_still_ours(&mut self) -> Result<bool> {
        let stored = self.read().await?.filter(|stored| self.holds(stored));
        Ok(stored.map(|stored| self.version = version_of(&stored)).is_some())
    }

    async fn read(&self) -> Result<Option<Value>> {
        self.client
            .get(&location(self.owner).urgent())
            .await
            .with_context(|| format!("reading {}", self.owner.inventory_id()))
    }

    fn holds(&self, stored: &Value) -> bool {
        LockHolder::of(stored).is_some_and(|holder| holder.name == self.name)
    }

    fn holder(&self) -> Value {
        let expires = format!("{:.3}", self.client.now() + LIFETIME);
        json!(LockHolder { name: self.name.clone(), expires }).to_string().into()
    }

    /// The inventory's ConfigMap, and its parts.
    fn encode(&self, inventory: &Inventory) -> (Value, Vec<Value>) {
        let mut body = inventory.encode(self.owner);
        body["data"]["updated"] = format!("{:.0}", self.client.now()).into();
        let parts = parts::split(&mut body, self.owner);
        (body, parts)
    }
}

fn version_of(stored: &Value) -> String {
    text(&stored["metadata"]["resourceVersion"]).to_owned()
}

/// Whether the final write went through, and only its answer was lost.
fn is_own_release(stored: &Value, patch: &Value) -> bool {
    patch["data"].as_object().is_some_and(|data| data.iter().all(|(key, value)| stored["data"][key] == *value))
}
