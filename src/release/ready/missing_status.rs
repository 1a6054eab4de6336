//! A custom resource with no status counts as ready, since many never get one. A new one gets a grace period first.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Target;
use crate::cluster::{Client, Collection, concurrently};
use crate::object::crd::Definition;
use crate::object::manifest::{ObjectId, is_built_in, text};

/// How long a controller gets to write a first status, once all else is ready.
pub(super) const GRACE: Duration = Duration::from_secs(5);
const NEW: SignedDuration = SignedDuration::from_secs(30);

pub(super) fn has_no_status(live: &Value) -> bool {
    live["status"].as_object().is_none_or(|status| status.is_empty())
}

pub(super) fn is_new_without_status(id: &ObjectId, live: &Value, now: Timestamp) -> bool {
    let created = text(&live["metadata"]["creationTimestamp"]).parse();
    has_no_status(live) && !is_built_in(&id.group_kind()) && created.is_ok_and(|then| now.duration_since(then) < NEW)
}

/// The `unreported` resources whose CRD defines a status that can show readiness.
pub(super) async fn due_to_report<'t, 'a>(client: &Client, unreported: Vec<&'t Target<'a>>) -> Vec<&'t Target<'a>> {
    let mut by_crd: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for target in unreported {
        by_crd.entry(format!("{}.{}", target.at.collection().plural(), target.id.group)).or_default().push(target);
    }
    let due = concurrently(by_crd, async |(name, targets)| match client.get(&Collection::crds().named(&name)).await {
        Ok(Some(crd)) if !Definition(&crd).versions().iter().any(reports_readiness) => Vec::new(),
        // A CRD that cannot be read may well define such a status.
        _ => targets,
    });
    due.await.concat()
}

fn reports_readiness(version: &Value) -> bool {
    let fields = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    let is_open = fields.is_null() && version["subresources"]["status"].is_object();
    is_open || fields["conditions"].is_object() || fields["observedGeneration"].is_object()
}
