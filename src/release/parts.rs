//! The further ConfigMaps of an inventory that outgrows one. See docs/formats.md.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::erase::erase;
use super::inventory::LISTS;
use crate::cluster::{Client, Collection, HOUSEKEEPER, Meta, Mode, Partial, concurrently};
use crate::manifest::{MANAGED_BY_LABEL, Owner, text};

/// The inventory's key that names its parts. While it is there, even empty, parts may exist.
pub(super) const KEY: &str = "parts";
const LABEL: &str = "waybill.dev/inventory-part-of";
/// A ConfigMap holds 1 MiB.
const CAPACITY: usize = 900_000;

/// Moves the lists out of an inventory that is too large, and returns the ConfigMaps that hold them.
pub(super) fn split(inventory: &mut Value, owner: &Owner) -> Vec<Value> {
    let (data, mut parts) = (&mut inventory["data"], Vec::new());
    if LISTS.iter().map(|key| text(&data[key]).len()).sum::<usize>() <= CAPACITY {
        return parts;
    }
    for key in LISTS {
        let list = std::mem::replace(&mut data[key], "".into());
        let mut rest = text(&list);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(CAPACITY));
            // Named by its content, a new part never overwrites one that the stored inventory still needs.
            let digest = Sha256::new().chain_update(key).chain_update(piece).finalize();
            let name = format!("{}{}", prefix(owner), hex::encode(&digest[..10]));
            parts.push(json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": name, "labels": {LABEL: owner.name(), MANAGED_BY_LABEL: "waybill"}},
                "data": {key: piece},
            }));
        }
    }
    data[KEY] = parts.iter().map(|part| format!("{}\n", name_of(part))).collect::<String>().into();
    parts
}

/// Reads an inventory's parts, and puts their lists back into it.
pub(super) async fn join(client: &Client, owner: &Owner, inventory: &mut Value) -> Result<()> {
    let read = concurrently(text(&inventory["data"][KEY]).lines(), async |name| {
        let part = client.get::<Value>(&collection(owner).named(name)).await?;
        part.with_context(|| format!("its part, ConfigMap {name}, is missing"))
    });
    let parts = read.await.into_iter().collect::<Result<Vec<_>>>()?;
    for key in LISTS.into_iter().filter(|_| !parts.is_empty()) {
        inventory["data"][key] = parts.iter().map(|part| text(&part["data"][key])).collect::<String>().into();
    }
    Ok(())
}

pub(super) async fn store(client: &Client, owner: &Owner, parts: &[Value]) -> Result<()> {
    let stored = concurrently(parts, async |part| {
        let at = collection(owner).named(name_of(part));
        let stored = client.apply::<Partial>(&at, part, HOUSEKEEPER, Mode::Commit).await;
        stored.map(drop).map_err(|error| anyhow!("writing ConfigMap {}: {}", at.name(), error.cause()))
    });
    stored.await.into_iter().collect()
}

/// Deletes all of a release's parts but `needed`, also those that a killed run left. The caller holds the lock.
pub(super) async fn sweep(client: &Client, owner: &Owner, needed: &[Value]) -> Result<()> {
    let is_spare = |meta: &Meta| is_part(meta, owner) && needed.iter().all(|part| name_of(part) != meta.name);
    let (collection, selector) = (collection(owner), format!("{LABEL}={}", owner.name()));
    let spare = client.scan(&collection, &selector, |part: Partial| Some(part.metadata).filter(is_spare)).await;
    erase(client, "configmaps", &spare.context("listing the inventory's parts")?).await
}

/// Whether a ConfigMap in the release's namespace is one of its parts.
pub(super) fn is_part(meta: &Meta, owner: &Owner) -> bool {
    meta.labels.get(LABEL).is_some_and(|name| name == owner.name()) && meta.name.starts_with(&prefix(owner))
}

fn prefix(owner: &Owner) -> String {
    format!("waybill.{}.inventory-", owner.name())
}

fn collection(owner: &Owner) -> Collection {
    Collection::core("configmaps", owner.namespace())
}

fn name_of(part: &Value) -> &str {
    text(&part["metadata"]["name"])
}
