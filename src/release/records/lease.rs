//! A lock in an annotation of a ConfigMap, which runs out unless its holder renews it.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Writer;
use crate::cluster::{ApiError, Client, Collection, Location, Mode, Partial, Problem, Propagation};
use crate::object::manifest::{ObjectId, text};

pub(super) const ANNOTATION: &str = "waybill.dev/lock";
/// How long others respect the lock after a renewal, which is how long a killed run blocks its release.
const LIFETIME: Duration = Duration::from_secs(13);
/// How long the holder relies on the lock. The gap to `LIFETIME` covers the server clock's one-second steps and writes
/// in flight.
const TRUST: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockHolder {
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

/// One run's hold on a ConfigMap. Each write is conditional, so a run that lost the lock overwrites nothing.
pub struct Lease<'a> {
    client: &'a Client,
    writer: Option<&'a Writer<'a>>,
    id: ObjectId,
    at: Location,
    /// What is locked, such as `release "shop"`.
    subject: String,
    name: String,
    version: String,
    renewed: Instant,
}

impl<'a> Lease<'a> {
    /// A lease that is not held yet. `version` is the ConfigMap's as it was seen, or empty if there was none.
    pub fn new(
        client: &'a Client,
        writer: Option<&'a Writer<'a>>,
        id: ObjectId,
        subject: String,
        version: String,
    ) -> Self {
        let name = format!("process {} (run {:08x})", std::process::id(), fastrand::u32(..));
        let at = Collection::core("configmaps", &id.namespace).named(&id.name);
        Self { client, writer, id, at, subject, name, version, renewed: Instant::now() }
    }

    /// Writes `patch`, and gives the lock up.
    pub async fn release(mut self, mut patch: Value) -> Result<()> {
        patch["metadata"]["annotations"][ANNOTATION] = Value::Null;
        self.update(patch).await
    }

    async fn write<T>(&self, write: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
        match self.writer {
            Some(writer) => writer.record(write).await,
            None => write().await,
        }
    }

    pub(super) fn is_stored(&self) -> bool {
        !self.version.is_empty()
    }

    /// Takes the lock by writing `body`. Returns false if the ConfigMap is no longer as it was seen.
    pub async fn seize(&mut self, body: Value) -> Result<bool> {
        // A webhook may hold the first attempt up for longer than the lock lasts.
        let started = Cell::new(Instant::now());
        let attempt = async || {
            let mut body = body.clone();
            started.set(Instant::now());
            body["metadata"]["annotations"][ANNOTATION] = self.holder();
            if self.is_stored() {
                self.patch(body).await
            } else {
                self.client.create(self.at.collection(), &body, Mode::Commit).await
            }
        };
        let written = self.write(attempt).await;
        self.renewed = started.get();
        match written {
            Ok(Partial { metadata }) => self.version = metadata.resource_version,
            // A write whose answer was lost conflicts with its own repetition.
            Err(error) if error.problem() == Problem::Conflict => return self.is_still_ours().await,
            Err(error) if error.problem() == Problem::NotFound && self.is_stored() => return Ok(false),
            Err(error) => return Err(anyhow!("writing {}: {}", self.id, error.cause())),
        }
        Ok(true)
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
                return anyhow!("the lock on {} could not be renewed in time", self.subject);
            }
        }
    }

    /// Deletes the ConfigMap, and the lock with it.
    pub async fn delete(mut self) -> Result<()> {
        loop {
            let unmoved = json!({"resourceVersion": self.version});
            let delete = async || self.client.delete(&self.at, unmoved.clone(), Propagation::Background).await;
            match self.write(delete).await {
                Err(error) if error.problem() == Problem::Conflict && self.is_still_ours().await? => {}
                outcome => return outcome.map(drop).with_context(|| format!("deleting {}", self.id)),
            }
        }
    }

    pub(super) async fn update(&mut self, patch: Value) -> Result<()> {
        loop {
            match self.write(async || self.patch(patch.clone()).await).await {
                Ok(Partial { metadata }) => {
                    self.version = metadata.resource_version;
                    return Ok(());
                }
                Err(error) if matches!(error.problem(), Problem::Conflict | Problem::NotFound) => {
                    match self.read().await? {
                        Some(stored) if self.holds(&stored) => self.version = version_of(&stored),
                        Some(stored) if is_own_release(&stored, &patch) => return Ok(()),
                        _ => return Err(anyhow!("this run lost its lock on {}", self.subject)),
                    }
                }
                Err(error) => return Err(anyhow!("writing {}: {}", self.id, error.cause())),
            }
        }
    }

    async fn patch(&self, mut patch: Value) -> Result<Partial, ApiError> {
        patch["metadata"]["resourceVersion"] = self.version.as_str().into();
        self.client.patch(&self.at.clone().urgent(), &patch).await
    }

    async fn is_still_ours(&mut self) -> Result<bool> {
        let stored = self.read().await?.filter(|stored| self.holds(stored));
        Ok(stored.map(|stored| self.version = version_of(&stored)).is_some())
    }

    async fn read(&self) -> Result<Option<Value>> {
        self.client.get(&self.at.clone().urgent()).await.with_context(|| format!("reading {}", self.id))
    }

    fn holds(&self, stored: &Value) -> bool {
        LockHolder::of(stored).is_some_and(|holder| holder.name == self.name)
    }

    pub(super) fn holder(&self) -> Value {
        let expires = format!("{:.3}", self.client.now() + LIFETIME);
        json!(LockHolder { name: self.name.clone(), expires }).to_string().into()
    }
}

fn version_of(stored: &Value) -> String {
    text(&stored["metadata"]["resourceVersion"]).to_owned()
}

/// Whether the final write went through, and only its answer was lost.
fn is_own_release(stored: &Value, patch: &Value) -> bool {
    patch["data"].as_object().is_some_and(|data| data.iter().all(|(key, value)| stored["data"][key] == *value))
}
