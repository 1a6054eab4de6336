//! The further ConfigMaps of an inventory that outgrows one. See docs/formats.md.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Writer;
use super::inventory::LISTS;
use crate::cluster::{Client, Collection, Mode, Partial, concurrently};
use crate::object::manifest::{HOUSEKEEPER, MANAGED_BY_LABEL, Meta, ReleaseId, text};

/// The inventory's key that names its parts. While it is there, even empty, parts may exist.
pub(super) const KEY: &str = "parts";
pub(super) const LABEL: &str = "waybill.dev/inventory-part-of";
/// A ConfigMap holds 1 MiB.
const CAPACITY: usize = 900_000;

/// Moves the lists out of an inventory that is too large, and returns the ConfigMaps that hold them.
pub(super) fn split(inventory: &mut Value, owner: &ReleaseId) -> Vec<Value> {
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
            let name = name_for(owner, key, piece);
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

/// Reads an inventory's parts, and puts their lists back into it. Returns the names of those that nobody edited.
pub(super) async fn join(client: &Client, owner: &ReleaseId, inventory: &mut Value) -> Result<HashSet<String>> {
    let read = concurrently(text(&inventory["data"][KEY]).lines(), async |name| {
        let part = client.get::<Value>(&collection(owner).named(name)).await?;
        part.with_context(|| format!("its part, ConfigMap {name}, is missing"))
    });
    let parts = read.await.into_iter().collect::<Result<Vec<_>>>()?;
    for key in LISTS.into_iter().filter(|_| !parts.is_empty()) {
        inventory["data"][key] = parts.iter().map(|part| text(&part["data"][key])).collect::<String>().into();
    }
    let is_intact = |part: &&Value| {
        let mut lists = part["data"].as_object().into_iter().flatten();
        lists.all(|(key, piece)| name_for(owner, key, text(piece)) == name_of(part)) && part["data"].is_object()
    };
    Ok(parts.iter().filter(is_intact).map(|part| name_of(part).to_owned()).collect())
}

/// All of a release's parts, also those that a killed run left.
pub(super) async fn list(client: &Client, owner: &ReleaseId) -> Result<Vec<Meta>> {
    let keep = |part: Partial| Some(part.metadata).filter(|meta| is_part(meta, owner));
    let listed = client.scan(&collection(owner), &format!("{LABEL}={}", owner.name()), keep).await;
    listed.context("listing the inventory's parts")
}

pub(super) async fn store(writer: &Writer<'_>, owner: &ReleaseId, parts: impl Iterator<Item = &Value>) -> Result<()> {
    let stored = concurrently(parts, async |part: &Value| {
        let at = collection(owner).named(name_of(part));
        let stored =
            writer.record(async || writer.client.apply::<Partial>(&at, part, HOUSEKEEPER, Mode::Commit).await).await;
        stored.map(drop).map_err(|error| anyhow!("writing ConfigMap {}: {}", at.name(), error.cause()))
    });
    stored.await.into_iter().collect()
}

/// Whether a ConfigMap in the release's namespace is one of its parts.
pub(super) fn is_part(meta: &Meta, owner: &ReleaseId) -> bool {
    meta.labels.get(LABEL).is_some_and(|name| name == owner.name()) && meta.name.starts_with(&prefix(owner))
}

/// Names a part by its content, so that a new part never overwrites one that the stored inventory still needs.
fn name_for(owner: &ReleaseId, key: &str, piece: &str) -> String {
    let digest = Sha256::new().chain_update(key).chain_update(piece).finalize();
    format!("{}{}", prefix(owner), hex::encode(&digest[..10]))
}

fn prefix(owner: &ReleaseId) -> String {
    format!("waybill.{}.inventory-", owner.name())
}

fn collection(owner: &ReleaseId) -> Collection {
    Collection::core("configmaps", owner.namespace())
}

pub(super) fn name_of(part: &Value) -> &str {
    text(&part["metadata"]["name"])
}
