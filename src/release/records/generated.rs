//! The Secret in which a release keeps its generated values. See docs/formats.md.

use std::io::Write;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Writer;
use super::erase::erase;
use super::history::PART;
use super::revision::unpack;
use crate::cluster::{Client, Collection, Mode, Partial, concurrently};
use crate::object::manifest::{HOUSEKEEPER, MANAGED_BY_LABEL, Meta, ObjectId, ReleaseId, text};
use crate::release::generated::Store;

const FORMAT: u32 = 1;
pub(super) const LABEL: &str = "waybill.dev/generated-of";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    store: T,
}

/// A release's generated values, as they were read.
pub struct GeneratedRecord {
    owner: ReleaseId,
    store: Result<Rc<Store>, String>,
    /// The Secrets that were found, including parts that a killed run left unreferenced.
    secrets: Vec<Meta>,
}

impl GeneratedRecord {
    /// Reads a release's generated values. A release that has generated nothing has an empty store.
    pub async fn read(client: &Client, owner: &ReleaseId) -> Result<Self> {
        let collection = Collection::core("secrets", owner.namespace());
        let listed = client.labelled::<Value>(&collection, "", (LABEL, owner.name()), Meta::of).await;
        let mut listed =
            listed.map_err(|error| anyhow!("reading the release's generated values: {}", error.cause()))?;
        listed.retain(|secret| Self::is_part(&Meta::of(secret), owner));
        let store = decode(&listed, &Self::id(owner).name).map(Rc::new).map_err(|error| format!("{error:#}"));
        Ok(Self { owner: owner.clone(), store, secrets: listed.iter().map(Meta::of).collect() })
    }

    /// The Secret that holds the generated values, or their first part.
    pub fn id(owner: &ReleaseId) -> ObjectId {
        ObjectId::new("", "Secret", owner.namespace(), &format!("waybill.{}.generated", owner.name()))
    }

    /// Whether an object is one of the Secrets with the release's generated values.
    pub fn is_part(meta: &Meta, owner: &ReleaseId) -> bool {
        meta.labels.get(LABEL).is_some_and(|name| name == owner.name()) && meta.name.starts_with(&Self::id(owner).name)
    }

    /// Whether the release has a Secret with generated values.
    pub fn exists(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// The generated values, or an error if their Secret cannot be decoded.
    pub fn store(&self) -> Result<&Rc<Store>> {
        self.store.as_ref().map_err(|cause| {
            anyhow!(
                "cannot read {}: {cause}\nhelp: without that Secret, the values are recovered from the live objects\n\
                 Nothing was changed.",
                Self::id(&self.owner)
            )
        })
    }

    /// Replaces the stored values. The first part names the others and is written last, so a read is always complete.
    pub async fn write(&self, writer: &Writer<'_>, store: &Store) -> Result<()> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, store })?)?;
        let (packed, first) = (packer.finish()?, Self::id(&self.owner).name);
        let (head, rest) = packed.split_at(packed.len().min(PART));
        let named = |content| (format!("{first}-{}", hex::encode(&Sha256::digest(content)[..8])), content);
        let parts = Vec::from_iter(rest.chunks(PART).map(named));
        let write = async |name: &str, content: &[u8], parts: &str| {
            let secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "type": "waybill.dev/generated",
                "metadata": {"name": name, "labels": {LABEL: self.owner.name(), MANAGED_BY_LABEL: "waybill"}},
                "data": {"values": BASE64_STANDARD.encode(content), "parts": BASE64_STANDARD.encode(parts)},
            });
            let at = Collection::core("secrets", self.owner.namespace()).named(name);
            let written = writer
                .record(async || writer.client.apply::<Partial>(&at, &secret, HOUSEKEEPER, Mode::Commit).await)
                .await;
            written.map(drop).map_err(|error| anyhow!("storing the generated values: {}", error.cause()))
        };
        let written = concurrently(&parts, async |(name, content)| write(name, content, "").await).await;
        written.into_iter().collect::<Result<()>>()?;
        write(&first, head, &parts.iter().map(|(name, _)| format!("{name}\n")).collect::<String>()).await?;
        let is_outdated = |meta: &&Meta| meta.name != first && parts.iter().all(|(name, _)| *name != meta.name);
        erase(writer, "secrets", self.secrets.iter().filter(is_outdated)).await
    }

    /// Deletes the Secrets. The first part goes first, so that it never names a missing part.
    pub async fn delete(&self, writer: &Writer<'_>) -> Result<()> {
        let (first, others): (Vec<_>, Vec<_>) =
            self.secrets.iter().partition(|it| it.name == Self::id(&self.owner).name);
        erase(writer, "secrets", first).await?;
        erase(writer, "secrets", others).await
    }
}

fn decode(secrets: &[Value], first: &str) -> Result<Store> {
    let find = |name: &str| secrets.iter().find(|secret| secret["metadata"]["name"] == name);
    let entry =
        |secret: &Value, key| BASE64_STANDARD.decode(text(&secret["data"][key])).context("its content is damaged");
    let Some(head) = find(first) else { return Ok(Store::default()) };
    let mut packed = entry(head, "values")?;
    for name in String::from_utf8_lossy(&entry(head, "parts")?).lines() {
        packed.extend(entry(find(name).with_context(|| format!("its part {name} is missing"))?, "values")?);
    }
    let json = unpack(&packed)?;
    // serde's own message could quote a password.
    if let Ok(Versioned { format: FORMAT, store }) = serde_json::from_slice(&json) {
        return Ok(store);
    }
    let format = serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&json).map_or(0, |it| it.format);
    ensure!(format <= FORMAT, "it has format {format}, which needs a newer waybill");
    anyhow::bail!("its content is damaged")
}
