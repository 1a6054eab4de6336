//! Deleting the ConfigMaps and Secrets in which a release is recorded.

use anyhow::{Context, Result};
use serde_json::json;

use super::Exempt;
use super::Writer;
use crate::cluster::{Collection, Propagation, concurrently};
use crate::object::manifest::Meta;

/// Deletes the objects that were `listed`, and none that has taken one's name since.
pub(super) async fn erase<'a>(
    writer: &Writer<'_>,
    plural: &str,
    listed: impl IntoIterator<Item = &'a Meta>,
) -> Result<()> {
    let deleted = concurrently(listed, async |Meta { namespace, name, uid, labels, .. }: &Meta| {
        let what = if labels.contains_key("owner") { Exempt::HelmRecords } else { Exempt::Records };
        let at = Collection::core(plural, namespace).named(name);
        let deleted = writer
            .send(what, async || writer.client.delete(&at, json!({"uid": uid}), Propagation::Background).await)
            .await;
        deleted.map(drop).with_context(|| format!("deleting {plural}/{name}"))
    });
    deleted.await.into_iter().collect()
}
