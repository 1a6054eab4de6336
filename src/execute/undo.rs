//! What an undo has to know of the run that failed.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::time::Instant;

use super::all_of;
use super::retry::{CACHE_LAG, retry_while};
use crate::cluster::{ApiError, Client, Location, Meta, Partial, Problem, concurrently};
use crate::fields;
use crate::manifest::{ObjectId, Owner};
use crate::plan::{Action, Plan, Step};
use crate::release::Record;

/// The cluster as a run found it.
#[derive(Default)]
pub struct Found {
    /// The objects that the release had.
    pub listed: BTreeSet<ObjectId>,
    /// Other people's objects that the run set out to take over, each as it was.
    taken: Vec<(ObjectId, Location, Value)>,
}

impl Found {
    /// For a plan that is about to run.
    pub fn before(plan: &Plan<'_>, record: Option<&Record>) -> Self {
        let writes = || plan.steps().filter_map(|step| if let Step::Write(write) = step { Some(write) } else { None });
        let mut listed = BTreeSet::from_iter(record.iter().flat_map(|record| record.inventory.all()).cloned());
        let mut taken = Vec::new();
        for write in writes() {
            let id = &write.trial.object.id;
            match &write.trial.original {
                Some(original) if write.action == Action::Adopt && !id.is_crd() => {
                    taken.push((id.clone(), write.at.clone(), original.clone()))
                }
                // One that cannot be given back is kept.
                Some(_) => listed.extend([id.clone()]),
                None if write.action == Action::Create => drop(listed.take(id)),
                None => {}
            }
        }
        Self { listed, taken }
    }

    /// Gives each object that was taken over its content and its managers back. Returns how many.
    pub async fn give_back(&self, client: &Client, owner: &Owner) -> Result<usize> {
        let restore = async |at: &Location, original: &Value| {
            let is_taken =
                |live: &Value| Meta::of(live).uid == Meta::of(original).uid && Meta::of(live).is_owned_by(owner);
            let Some(live) = client.get::<Value>(at).await?.filter(is_taken) else { return Ok(0) };
            let restored = fields::restore(client, at, &live, original, owner).await?;
            let managers = fields::replacing_entries(&restored, fields::entries(original).to_vec());
            client.patch::<Partial>(at, &managers).await.map(|_| 1)
        };
        let restored = concurrently(&self.taken, async |(id, at, original)| {
            let is_race = |error: &ApiError| error.problem() == Problem::Conflict;
            let restored = retry_while(is_race, Instant::now() + CACHE_LAG, async || restore(at, original).await).await;
            restored.map_err(|error| anyhow!("{id}: giving it back: {}", error.cause()))
        });
        let mut count = 0;
        all_of(restored.await.into_iter().map(|restored| restored.map(|one| count += one)))?;
        Ok(count)
    }
}
