//! All that the cluster remembers of a release.

use anyhow::Result;

use super::{GeneratedRecord, HelmRecords, History, StoredInventory, parts, recovery};
use crate::cluster::Client;
use crate::object::manifest::{Meta, ObjectId, ReleaseId};

/// A release's inventory, its revisions, its generated values, and Helm's records under its name.
pub struct Records {
    /// The inventory, if there is one.
    pub record: Option<StoredInventory>,
    /// The revisions.
    pub history: History,
    /// The generated values.
    pub generated: GeneratedRecord,
    /// Helm's records.
    pub helm: HelmRecords,
}

impl Records {
    /// Reads all of a release's records concurrently.
    pub async fn read(client: &Client, owner: &ReleaseId) -> Result<Self> {
        let (record, history, generated, helm) = futures::join!(
            StoredInventory::read(client, owner),
            History::read(client, owner),
            GeneratedRecord::read(client, owner),
            HelmRecords::read(client, owner)
        );
        let (mut record, mut history, helm) = (record?, history?, helm?);
        if record.as_ref().is_none_or(recovery::is_blank) && history.latest().is_some() {
            // An uninstall may have ended between the two reads.
            history = History::read(client, owner).await?;
            record = recovery::recover(client, owner, &history, record).await?;
        }
        Ok(Self { record, history, generated: generated?, helm })
    }

    /// Whether an object is one of the release's records, which are deleted with the release.
    pub fn includes(id: &ObjectId, meta: &Meta, owner: &ReleaseId) -> bool {
        let is_revision = || {
            id.is_secret()
                && (History::is_part(meta, owner)
                    || GeneratedRecord::is_part(meta, owner)
                    || HelmRecords::is_retired(meta, owner))
        };
        let is_inventory = || *id == owner.inventory_id() || (id.is("", "ConfigMap") && parts::is_part(meta, owner));
        id.namespace == owner.namespace() && (is_revision() || is_inventory())
    }
}
