//! What an undo has to know of the run that failed.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::all_of;
use crate::cluster::{ApiError, Client, Location, Mode, concurrently, retry_on_conflict};
use crate::object::fields;
use crate::object::manifest::{Meta, ObjectId, ReleaseId};
use crate::release::plan::{Action, Plan, Step};
use crate::release::records::StoredInventory;

/// The cluster as a run found it.
#[derive(Default)]
pub struct PriorState {
    /// The objects that the release had.
    pub listed: BTreeSet<ObjectId>,
    /// Other people's objects that the run set out to take over, each as it was.
    taken: Vec<(ObjectId, Location, Value)>,
}

impl PriorState {
    /// Captures the state before `plan` runs.
    pub fn before(plan: &Plan<'_>, record: Option<&StoredInventory>) -> Self {
        let writes = || plan.steps().filter_map(|step| if let Step::Write(write) = step { Some(write) } else { None });
        let mut listed = BTreeSet::from_iter(record.iter().flat_map(|record| record.inventory.all()).cloned());
        let mut taken = Vec::new();
        for write in writes() {
            let id = &write.dry_run.object.id;
            match &write.dry_run.original {
                Some(original) if write.action == Action::Adopt && !id.is_crd() => {
                    taken.push((id.clone(), write.at.clone(), original.clone()))
                }
                // An object that cannot be given back counts as listed, so that the undo keeps it.
                Some(_) => listed.extend([id.clone()]),
                None if write.action == Action::Create => drop(listed.take(id)),
                None => {}
            }
        }
        Self { listed, taken }
    }

    /// Restores the content and the field managers of each adopted object. Returns how many were restored.
    pub async fn give_back(&self, client: &Client, owner: &ReleaseId) -> Result<usize> {
        let restore = async |at: &Location, original: &Value| -> Result<usize, ApiError> {
            let is_same = |live: &Value| Meta::of(live).uid == Meta::of(original).uid;
            let content = async || {
                let live = client.get::<Value>(at).await?;
                let Some(live) = live.filter(|live| is_same(live) && Meta::of(live).is_owned_by(owner)) else {
                    return Ok(false);
                };
                client.replace_content(at, &live, original, owner, Mode::Commit).await.map(|_| true)
            };
            // The two writes are retried separately, since the first wakes a controller that races the second.
            if !retry_on_conflict(content).await? {
                return Ok(0);
            }
            let managers = |live: &Value| {
                is_same(live).then(|| fields::replacing_entries(live, fields::entries(original).to_vec()))
            };
            Ok(client.amend(at, managers).await?.map_or(0, |_| 1))
        };
        let restored = concurrently(&self.taken, async |(id, at, original)| {
            let restored = restore(at, original).await;
            restored.map_err(|error| anyhow!("{id}: giving it back: {}", error.cause()))
        });
        let mut count = 0;
        all_of(restored.await.into_iter().map(|restored| restored.map(|one| count += one)))?;
        Ok(count)
    }
}
