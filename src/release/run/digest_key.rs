//! Adds configuration digests to pod templates, using the HMAC key that the release keeps in a Secret.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::cluster::{Client, Collection};
use crate::object::manifest::{Object, ReleaseId, text};
use crate::object::rollout::{key_id, key_secret, needs_key, stamp};

/// Adds the configuration digests to a rendered or stored set, and the Secret with their key if one is needed.
pub async fn stamp_for_cluster(client: &Client, owner: &ReleaseId, objects: &mut Vec<Object>) -> Result<()> {
    let key = if needs_key(objects).is_empty() { None } else { Some(stored_or_new_key(client, owner).await?) };
    stamp(objects, key.as_deref());
    objects.extend(key.map(|key| key_secret(owner, &key)));
    Ok(())
}

async fn stored_or_new_key(client: &Client, owner: &ReleaseId) -> Result<Vec<u8>> {
    let id = key_id(owner);
    let stored = client.get::<Value>(&Collection::core("secrets", &id.namespace).named(&id.name)).await;
    let stored = stored.with_context(|| format!("reading {id}"))?.unwrap_or_default();
    let mut key = BASE64_STANDARD.decode(text(&stored["data"]["key"])).unwrap_or_default();
    if key.len() < 32 {
        key = vec![0; 32];
        getrandom::fill(&mut key)?;
    }
    Ok(key)
}
