//! An inventory that someone deleted is made again from the revisions.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};

use super::{History, Inventory, Status, StoredInventory};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::object::rollout;

/// Whether a run was killed before it had stored the parts of the inventory that it created.
pub(super) fn is_blank(record: &StoredInventory) -> bool {
    record.inventory.revision == 0 && record.inventory.all().next().is_none()
}

/// Builds an inventory of every object in any revision. That may list too much, but only objects that the release still
/// owns are ever deleted.
pub(super) async fn recover(
    client: &Client,
    owner: &ReleaseId,
    history: &History,
    blank: Option<StoredInventory>,
) -> Result<Option<StoredInventory>> {
    let Some(latest) = history.latest() else { return Ok(None) };
    let mut inventory = Inventory {
        revision: latest.number,
        origin: latest.origin.clone(),
        status: Status::Failed,
        dropped: BTreeSet::from([rollout::key_id(owner)]),
        ..Inventory::default()
    };
    for summary in &history.summaries {
        let revision = history.load(client, summary.number).await;
        let set =
            revision.with_context(|| format!("{} is missing, and cannot be recovered", owner.inventory_id()))?.set;
        inventory.dropped.append(&mut inventory.objects);
        inventory.dropped.append(&mut inventory.hooks);
        inventory.objects = set.objects.into_iter().map(|object| object.id).collect();
        inventory.hooks = set.hooks.into_iter().map(|hook| hook.object.id).collect();
    }
    inventory.dropped.retain(|id| !inventory.objects.contains(id) && !inventory.hooks.contains(id));
    let updated = latest.created.clone();
    let (version, holder) = blank.map_or((None, None), |blank| (blank.version, blank.holder));
    // The parts of the deleted inventory may have stayed.
    let (may_have_parts, intact_parts) = (true, HashSet::new());
    Ok(Some(StoredInventory {
        owner: owner.clone(),
        inventory,
        updated,
        version,
        holder,
        may_have_parts,
        intact_parts,
    }))
}
