//! A release overwrites and deletes only what is its own.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::*;

/// Installs a release, lets `meddle` make a ConfigMap from its live `old`, and checks that this
/// ConfigMap comes untouched through a prune, and through an uninstall, that delete something else.
fn survives_deletion(meddle: impl Fn(&Cluster, &Value) -> Value) {
    for uninstall in [false, true] {
        let cluster = Cluster::new();
        let [stays, old, goes] = ["stays", "old", "goes"].map(|name| config_map(name, "1"));
        cluster.install(&[&stays, &old, &goes]);
        let theirs = meddle(&cluster, &cluster.get(&old));

        if uninstall { cluster.uninstall("") } else { cluster.apply(&[&stays], "--prune") }.succeeds();

        assert_eq!(cluster.get(&theirs), theirs);
        cluster.assert_absent(&[&goes]);
    }
}

fn lookalike(name: &str, ours: &Value) -> Value {
    config_map(name, "theirs")
        .with("metadata.labels", ours["metadata"]["labels"].clone())
        .with("metadata.annotations", ours["metadata"]["annotations"].clone())
}

#[test]
fn copied_labels_cause_no_deletion() {
    survives_deletion(|cluster, old| cluster.create(&lookalike("copy", old)));
}

#[test]
fn an_edited_inventory_causes_no_deletion() {
    survives_deletion(|cluster, old| {
        let lines = cluster.get(&inventory("app"))["data"]["objects"].as_str().unwrap().replace("/old", "/copy");
        cluster.edit(&inventory("app"), json!({"data": {"objects": lines}}));
        assert_eq!(cluster.listed("objects"), ["copy", "goes", "stays"]);
        cluster.create(&lookalike("copy", old))
    });
}

#[test]
fn an_object_that_was_replaced_by_hand_is_not_deleted() {
    survives_deletion(|cluster, old| {
        cluster.delete(old);
        cluster.create(&lookalike("old", old))
    });
}

#[test]
fn an_object_that_the_inventory_does_not_list_is_not_deleted() {
    survives_deletion(|cluster, old| {
        let copy = lookalike("copy", old);
        let words = format!("apply --server-side --field-manager=waybill/{}/app -f -", cluster.namespace);
        cluster.kubectl(&words).stdin(manifests(&[&copy])).succeeds();
        cluster.get(&copy)
    });
}

#[test]
fn an_object_that_was_only_edited_by_hand_is_still_pruned() {
    let cluster = Cluster::new();
    let (stays, old) = (config_map("stays", "1"), config_map("old", "1"));
    cluster.install(&[&stays, &old]);
    cluster.edit(&old, json!({"data": {"key": "edited"}}));

    cluster.apply(&[&stays], "--prune").succeeds();

    cluster.assert_absent(&[&old]);
}

#[test]
fn an_object_that_someone_else_made_is_not_overwritten() {
    let cluster = Cluster::new();
    cluster.create(&config_map("differs", "theirs"));
    cluster.create(&config_map("equal", "1"));

    let set = [&config_map("new", "1"), &config_map("differs", "ours"), &config_map("equal", "1")];
    cluster.apply(&set, "").is_refused().stderr_has("/differs").stderr_has("/equal");
}

#[test]
fn an_object_of_another_release_is_not_overwritten() {
    let cluster = Cluster::new();
    let shared = config_map("shared", "1");
    cluster.waybill("apply rival -").stdin(manifests(&[&shared])).succeeds();

    cluster.apply(&[&shared], "").is_refused().stderr_has("/shared").stderr_has("rival");
}

#[test]
fn a_release_of_the_same_name_in_another_namespace_is_another_release() {
    let cluster = Cluster::new();
    let global = cluster_role(&cluster.unique("reader"));
    cluster.install(&[&global]);

    let elsewhere = format!("-n {}", cluster.another_namespace("other"));
    cluster.apply(&[&global], &elsewhere).is_refused().stderr_has(global.name());
}

#[test]
fn a_config_map_that_only_has_the_name_of_the_inventory_is_left_alone() {
    let cluster = Cluster::new();
    cluster.create(&inventory("app").with("data.key", "theirs"));

    cluster.apply(&[&config_map("a", "1")], "").fails().wrote_nothing().stderr_has("waybill-app");
    cluster.uninstall("").fails().wrote_nothing();
}

#[test]
fn an_inventory_in_a_newer_format_is_left_alone() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);
    cluster.edit(&inventory("app"), json!({"data": {"format": "999"}}));

    cluster.apply(&[&config_map("b", "1")], "--prune").fails().wrote_nothing().stderr_has("999");
    cluster.uninstall("").fails().wrote_nothing();
}
