//! Whether the user may write a release's records. Found out later, that would stop a run halfway.

use serde_json::json;

use crate::cluster::{Client, Mode, Partial, Problem, concurrently};
use crate::object::manifest::HOUSEKEEPER;
use crate::release::intent::Intent;
use crate::release::records::{Records, inventory_location};

/// The server's message for each right that the run needs for its inventory and revisions, and lacks.
pub async fn missing_rights(client: &Client, records: &Records, intent: Intent<'_>) -> Vec<String> {
    let (owner, policy, history) = (intent.owner, intent.policy, &records.history);
    let (stores, uninstalls) = (intent.desired.revision.is_some() || intent.desired.stores_generated, policy.uninstall);
    let trims =
        intent.desired.revision.is_some() && (1..=history.summaries.len()).contains(&(policy.history_max as usize));
    let inventory = inventory_location(owner);
    let revision = history.location(history.next_number());
    let probes = [
        (stores, &inventory, Some("ConfigMap")),
        (stores, &revision, Some("Secret")),
        (uninstalls, &inventory, None),
        (uninstalls || trims, &revision, None),
    ];
    let failures = concurrently(probes.into_iter().filter(|(needed, ..)| *needed), async |(_, at, kind)| {
        let Some(kind) = kind else { return client.objection_to_deleting(at).await };
        // An apply takes the right to patch, and for a new object also the right to create.
        let empty = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": at.name()}});
        client.apply::<Partial>(at, &empty, HOUSEKEEPER, Mode::DryRun).await.err()
    });
    let denied = failures.await.into_iter().flatten().filter(|error| error.problem() == Problem::Unauthorized);
    denied.map(|error| error.cause().to_owned()).collect()
}
