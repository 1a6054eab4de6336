//! Deleting the ConfigMaps and Secrets in which a release is recorded.

use anyhow::{Context, Result};
use serde_json::json;

use crate::cluster::{Client, Collection, Meta, Propagation, concurrently};

/// Deletes the objects that were `listed`, and none that has taken one's name since.
pub(super) async fn erase<'a>(client: &Client, plural: &str, listed: impl IntoIterator<Item = &'a Meta>) -> Result<()> {
    let deleted = concurrently(listed, async |Meta { namespace, name, uid, .. }: &Meta| {
        let at = Collection::core(plural, namespace).named(name);
        let deleted = client.delete(&at, json!({"uid": uid}), Propagation::Background).await;
        deleted.map(drop).with_context(|| format!("deleting {plural}/{name}"))
    });
    deleted.await.into_iter().collect()
}
