//! What the user may have meant by a release that does not exist.

use std::time::Duration;

use super::Connection;
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::records::{NotFound, Records, Status, StoredInventory};
use crate::words::{nearest, some_of};

/// Advice is not worth a long wait on a large cluster.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
#[error("{0}{1}")]
pub(in crate::cli) struct Missing(NotFound, String);

impl Missing {
    /// A read that fails only costs the advice.
    pub(super) async fn explain(client: &Client, connection: &Connection, error: NotFound) -> Self {
        let advice = async {
            let (trace, other) = futures::join!(trace(client, connection, &error.0), other(client, &error.0));
            trace.or(other)
        };
        let advice = tokio::time::timeout(PATIENCE, advice).await.ok().flatten();
        Self(error, advice.map(|advice| format!("\nhelp: {advice}")).unwrap_or_default())
    }
}

/// What is left under this very name.
async fn trace(client: &Client, connection: &Connection, owner: &ReleaseId) -> Option<String> {
    let Records { record, helm, .. } = Records::read(client, owner).await.ok()?;
    if helm.is_live() {
        return Some(format!("Helm manages it; `{}` takes it over", connection.waybill_on("adopt", owner)));
    }
    let record = record?;
    if record.version.is_none() {
        return Some("its inventory is missing; the next apply recovers it from the revisions".into());
    }
    (record.inventory.status == Status::Uninstalled)
        .then(|| format!("it was uninstalled; `{}` shows what it kept", connection.waybill_on("status", owner)))
}

/// The same name in another namespace, or a similar one in this.
async fn other(client: &Client, owner: &ReleaseId) -> Option<String> {
    let records = match StoredInventory::list(client, "", "").await {
        Ok(records) => records,
        Err(_) => StoredInventory::list(client, owner.namespace(), "").await.ok()?,
    };
    let others = || records.iter().flatten().map(|record| &record.owner).filter(|other| *other != owner);
    let namespaces = some_of(others().filter(|other| other.name() == owner.name()).map(ReleaseId::namespace));
    if !namespaces.is_empty() {
        return Some(format!("-n chooses the namespace, and there is a release of this name in {namespaces}"));
    }
    let neighbours = others().filter(|other| other.namespace() == owner.namespace()).map(ReleaseId::name);
    nearest(owner.name(), neighbours).map(|name| format!("did you mean {name:?}?"))
}
