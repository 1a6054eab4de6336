//! A set with a fault anywhere leaves the cluster untouched.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

#[test]
fn an_unknown_field_in_the_last_object_stops_everything() {
    let cluster = Cluster::new();
    let set = [&config_map("fine", "1"), &deployment("web", "web:1").with("spec.replicaz", 2)];

    cluster.apply(&set, "").is_refused().stderr_has("/web").stderr_has("replicaz");
    cluster.apply(&set, "--dry-run").fails().stderr_has("replicaz");
}

#[test]
fn a_node_port_out_of_range_stops_an_upgrade() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1"), &config_map("dropped", "1"), &service("web")]);

    let next = [&config_map("a", "2"), &node_port_service("web", 32769)];
    cluster.apply(&next, "--prune").is_refused().stderr_has("/web").stderr_has("32769").stderr_has("--node-port-range");
}

#[test]
fn the_node_port_range_can_be_set() {
    let cluster = Cluster::new();
    let set = [&node_port_service("web", 32769)];

    cluster.apply(&set, "--dry-run --node-port-range 30000-32769").succeeds();
    cluster.apply(&set, "--dry-run --node-port-range 32770-40000").fails().stderr_has("32769");
}

#[test]
fn all_problems_are_reported_together() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    let set = [
        &config_map("fine", "1"),
        &widgets,
        &resource(&widgets, "misspelt").with("spec.colour", "red"),
        &resource(&widgets, "mistyped").with("spec.size", "large"),
        &deployment("web", "web:1").with("spec.replicaz", 2),
        &node_port_service("door", 32769),
    ];

    // In a namespace that does not exist yet, the server's "not found" hides every other fault.
    for flags in [String::new(), format!("-n {} --create-namespace", cluster.unique("new"))] {
        let run = cluster.apply(&set, &flags).is_refused();
        let named = ["/misspelt", "colour", "/mistyped", "size", "/web", "replicaz", "/door", "32769"];
        named.into_iter().fold(run, |run, text| run.stderr_has(text));
    }
}

#[test]
fn an_unknown_field_in_a_resource_of_an_installed_crd_is_refused() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    let widget = resource(&widgets, "one");
    cluster.install(&[&widgets, &widget]);

    cluster.apply(&[&widgets, &widget.with("spec.colour", "red")], "").is_refused().stderr_has("colour");
}

#[test]
fn a_kind_that_nothing_defines_is_refused() {
    let cluster = Cluster::new();
    let gadget = resource(&crd(&cluster.group, "Gadget"), "one");

    cluster.apply(&[&config_map("fine", "1"), &gadget], "").is_refused().stderr_has("Gadget");
}

#[test]
fn an_object_in_a_namespace_that_nothing_creates_is_refused() {
    let cluster = Cluster::new();
    let nowhere = cluster.unique("nowhere");
    let set = [&config_map("fine", "1"), &config_map("lost", "1").in_namespace(&nowhere)];

    cluster.apply(&set, "").is_refused().stderr_has(&nowhere);
}

#[test]
fn a_change_to_an_immutable_field_is_refused() {
    let cluster = Cluster::new();
    let web = deployment("web", "web:1");
    cluster.install(&[&config_map("a", "1"), &web]);

    let labels = json!({"app": "other"});
    let moved = web.with("spec.selector.matchLabels", labels.clone()).with("spec.template.metadata.labels", labels);
    cluster.apply(&[&config_map("a", "2"), &moved], "").is_refused().stderr_has("/web").stderr_has("selector");
}

#[test]
fn a_missing_file_and_broken_yaml_are_named() {
    let cluster = Cluster::new();
    cluster.write_objects("package/a.yaml", &[&config_map("fine", "1")]);
    cluster.write("package/broken.yaml", "kind: ConfigMap\nmetadata: [unclosed\n");

    for verb in ["apply", "diff"] {
        cluster.waybill(&format!("{verb} app missing.yaml")).fails().wrote_nothing().stderr_has("missing.yaml");
        cluster.waybill(&format!("{verb} app package")).fails().wrote_nothing().stderr_has("broken.yaml");
    }
}

#[test]
fn a_priority_class_gets_a_new_value_by_being_recreated() {
    let cluster = Cluster::new();
    let class =
        |value: u8| object("scheduling.k8s.io/v1", "PriorityClass", &cluster.unique("high")).with("value", value);
    cluster.install(&[&class(1)]);

    cluster.apply(&[&class(2)], "").is_refused().stderr_has("--recreate");
    cluster.apply(&[&class(2)], "--recreate").succeeds();

    assert_eq!(cluster.get(&class(2))["value"], 2);
}

#[test]
fn an_object_that_may_be_too_large_to_store_is_warned_of() {
    let cluster = Cluster::new();
    let notes = crd_with_fields(&cluster.group, "Note", json!({"size": {"type": "string"}}));
    let note = |kib: usize| resource(&notes, "long").with("spec.size", "x".repeat(kib * 1024));
    cluster.apply(&[&notes, &note(1400)], "").succeeds().never_says("most clusters store");

    cluster.diff(&[&notes, &note(1600)], "").succeeds().stderr_has("most clusters store");
    cluster.apply(&[&notes, &note(1600)], "").fails().stderr_has("most clusters store").stderr_has("too large");
}
