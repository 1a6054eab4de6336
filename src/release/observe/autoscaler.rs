//! A replica count that an autoscaler manages is not the package's to set.

use std::collections::HashSet;

use serde_json::Value;

use crate::cluster::{Client, Collection};
use crate::object::fields;
use crate::object::manifest::{Meta, Object, ObjectId, text};
use crate::release::intent::Intent;

/// `object` with the live replica count left as it is, if an autoscaler targets it.
pub(super) async fn keep_replicas(
    client: &Client,
    intent: Intent<'_>,
    object: &Object,
    live: &Value,
) -> Option<Object> {
    // An autoscaler does nothing at 0 replicas, so only the package can stop or start the workload.
    if object.body["spec"]["replicas"] == 0 || live["spec"]["replicas"] == 0 {
        return None;
    }
    let id = &object.id;
    let is_autoscaler = |id: &ObjectId| id.is("autoscaling", "HorizontalPodAutoscaler");
    let targets = |autoscaler: &Value| {
        let target = &autoscaler["spec"]["scaleTargetRef"];
        text(&target["kind"]) == id.kind && text(&target["name"]) == id.name
    };
    let rendered =
        || intent.desired.objects.iter().filter(|one| is_autoscaler(&one.id) && one.id.namespace == id.namespace);
    let replaced: HashSet<_> = rendered().map(|autoscaler| &autoscaler.id.name).collect();
    let stays = |autoscaler: Value| {
        let meta = Meta::of(&autoscaler);
        let pruned = intent.spares(&ObjectId::new("autoscaling", "", "", ""), &meta).is_none();
        (targets(&autoscaler) && !replaced.contains(&meta.name) && !pruned).then_some(())
    };
    let managers = fields::managers_of(live, &["spec", "replicas"]);
    let collection = Collection::new("autoscaling", "v2", "horizontalpodautoscalers", &id.namespace);
    let scaled = rendered().any(|autoscaler| targets(&autoscaler.body))
        || match client.scan(&collection, "", stays).await {
            Ok(found) => !found.is_empty(),
            Err(_) => managers.contains(&"kube-controller-manager"),
        };
    scaled.then(|| {
        let mut object = object.clone();
        if !fields::entries(live).iter().any(|entry| entry["subresource"] == "scale") {
            // Until the autoscaler has scaled, only the release owns the field, and dropping it would reset it to 1.
            object.body["spec"]["replicas"] = live["spec"]["replicas"].clone();
        } else if let Some(spec) = object.body["spec"].as_object_mut() {
            spec.shift_remove("replicas");
        }
        object
    })
}
