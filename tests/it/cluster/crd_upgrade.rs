//! Stored resources are checked before their CRD changes.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::*;

const SCHEMA: &str = "spec.versions.0.schema.openAPIV3Schema.properties";

/// A CRD whose `secureSettings` is a map.
fn stores(cluster: &Cluster) -> Value {
    let fields = json!({
        "size": {"type": "integer"},
        "mode": {"type": "string"},
        "secureSettings": {"type": "object", "properties": {"secretName": {"type": "string"}}},
    });
    crd_with_fields(&cluster.group, "Store", fields)
}

/// The CRD with one part of the schema of `spec` replaced.
fn changed(crd: &Value, path: &str, value: Value) -> Value {
    crd.with(&format!("{SCHEMA}.spec.{path}"), value)
}

fn with_list(crd: &Value) -> Value {
    let item = json!({"type": "object", "properties": {"secretName": {"type": "string"}}});
    changed(crd, "properties.secureSettings", json!({"type": "array", "items": item}))
}

fn holding_a_map(crd: &Value, name: &str) -> Value {
    resource(crd, name).with("spec.mode", "slow").with("spec.secureSettings.secretName", "keys")
}

#[test]
fn each_kind_of_break_is_refused_by_resource_and_field() {
    let cluster = Cluster::new();
    let (old, team) = (stores(&cluster), cluster.another_namespace("team"));
    cluster.install(&[&old, &deployment("operator", "operator:1")]);
    cluster.create_reconciled(&holding_a_map(&old, "first"));
    cluster.create_reconciled(&holding_a_map(&old, "second").in_namespace(&team));
    let fits = json!({"size": 5, "mode": "fast"});
    cluster.create_reconciled(&resource(&old, "innocent").with("spec", fits));
    let rule = json!([{"rule": "self > 2"}]);
    let required = changed(&old, "properties.zone", json!({"type": "string"}));
    let breaks = [
        (with_list(&old), "spec.secureSettings", true),
        (changed(&old, "properties.size.type", json!("string")), "spec.size", false),
        (changed(&required, "required", json!(["zone"])), "zone", false),
        (changed(&old, "properties.mode.enum", json!(["fast"])), "spec.mode", true),
        (changed(&old, "properties.size.x-kubernetes-validations", rule), "spec.size", true),
        (changed(&old, "properties.secureSettings.properties", json!({})), "spec.secureSettings.secretName", true),
    ];

    for (new, field, spares_the_innocent) in breaks {
        let run = cluster.apply(&[&new, &deployment("operator", "operator:2")], "--prune").is_refused();
        let run = run.stderr_has("/first").stderr_has(&format!("{team}/second")).stderr_has(field);
        let run = run.stderr_has("--allow-data-loss");
        let _ = if spares_the_innocent { run.never_says("/innocent") } else { run.stderr_has("/innocent") };
    }
    cluster.diff(&[&with_list(&old)], "").is_refused().stderr_has("spec.secureSettings");
}

#[test]
fn a_change_that_every_resource_fits_touches_none_of_them() {
    let cluster = Cluster::new();
    let old = stores(&cluster);
    cluster.install(&[&old]);
    let theirs = resource(&old, "theirs");
    cluster.create_reconciled(&theirs);
    let before = cluster.get(&theirs);
    let defaulted = changed(&with_list(&old), "properties.zone", json!({"type": "string", "default": "a"}));
    let new = changed(&defaulted, "required", json!(["zone"]));

    cluster.apply(&[&new], "").succeeds();

    assert_eq!(cluster.get(&theirs)["metadata"], before["metadata"]);
    cluster.apply(&[&new], "").succeeds().wrote_nothing();
}

#[test]
fn a_resource_that_the_same_apply_corrects_does_not_block() {
    let cluster = Cluster::new();
    let old = stores(&cluster);
    let ours = holding_a_map(&old, "ours");
    cluster.install(&[&old, &ours]);
    cluster.set_status(&ours, json!({"phase": "Ready"}));
    let uid = cluster.get(&ours)["metadata"]["uid"].take();
    let corrected = ours.with("spec.secureSettings", json!([{"secretName": "keys"}]));

    cluster.apply(&[&with_list(&old), &ours], "").is_refused().stderr_has("secureSettings");
    cluster.apply(&[&with_list(&old), &corrected], "").succeeds();

    let live = cluster.get(&ours);
    assert_eq!([&live["spec"], &live["metadata"]["uid"]], [&corrected["spec"], &uid]);
    assert_eq!(live["status"]["phase"], "Ready");
    cluster.apply(&[&with_list(&old), &corrected], "").succeeds().wrote_nothing();
    cluster.install(&[&with_list(&old), &resource(&old, "ours")]);
    assert_eq!(cluster.get(&ours)["spec"], json!({"size": 1}));
}

#[test]
fn a_field_that_someone_else_set_on_our_resource_is_not_lost() {
    let cluster = Cluster::new();
    let (old, new) = (stores(&cluster), crd(&cluster.group, "Store"));
    let ours = resource(&old, "ours");
    cluster.install(&[&old, &ours]);
    cluster.edit(&ours, json!({"spec": {"mode": "tuned"}}));

    cluster.apply(&[&new, &ours], "").is_refused().stderr_has("/ours").stderr_has("spec.mode");
}

#[test]
fn a_dropped_resource_blocks_unless_the_same_apply_prunes_it() {
    let cluster = Cluster::new();
    let old = stores(&cluster);
    let ours = holding_a_map(&old, "ours");
    cluster.install(&[&old, &ours]);

    cluster.apply(&[&with_list(&old)], "").is_refused().stderr_has("/ours");
    cluster.apply(&[&with_list(&old)], "--prune").succeeds();

    cluster.assert_absent(&[&ours]);
}

#[test]
fn a_dropped_status_field_only_warns() {
    let cluster = Cluster::new();
    let old = stores(&cluster);
    cluster.install(&[&old]);
    cluster.create_reconciled(&resource(&old, "theirs"));
    let status = json!({"type": "object", "properties": {"observedGeneration": {"type": "integer"}}});

    let new = old.with(&format!("{SCHEMA}.status"), status);
    cluster.apply(&[&new], "").succeeds().stderr_has("warning").stderr_has("status.phase");
}

#[test]
fn a_violation_that_was_there_before_only_warns() {
    let cluster = Cluster::new();
    let lax = stores(&cluster);
    cluster.install(&[&lax]);
    cluster.create_reconciled(&holding_a_map(&lax, "theirs"));
    let strict = changed(&lax, "properties.mode.enum", json!(["fast"]));
    cluster.edit(&lax, json!({"spec": strict["spec"]}));

    let new = changed(&strict, "properties.zone", json!({"type": "string"}));
    cluster.apply(&[&new], "").succeeds().stderr_has("warning").stderr_has("/theirs").stderr_has("spec.mode");
}

#[test]
fn allow_data_loss_goes_on_only_after_a_backup() {
    let cluster = Cluster::new();
    let (old, new) = (stores(&cluster), crd(&cluster.group, "Store"));
    cluster.install(&[&old]);
    let theirs = holding_a_map(&old, "theirs");
    cluster.create_reconciled(&theirs);
    cluster.write("a-file", "");

    cluster.apply(&[&new], "--allow-data-loss --backup-dir a-file/saved").fails().stderr_has("a-file");
    assert_eq!(cluster.get(&old)["metadata"]["generation"], 1);
    cluster.apply(&[&new], "--allow-data-loss --backup-dir saved").succeeds().stderr_has("edited to fit the new CRD");

    assert_eq!(cluster.get(&old)["spec"]["versions"], new["spec"]["versions"]);
    let saved = cluster.kubectl("create --dry-run=client -o json").arg("-f").arg(cluster.backup_in("saved")).succeeds();
    assert_eq!(saved.json()["spec"], theirs["spec"]);
}

#[test]
fn a_scope_change_is_refused_whatever_the_flags() {
    let cluster = Cluster::new();
    let old = stores(&cluster);
    cluster.install(&[&old]);
    cluster.create_reconciled(&resource(&old, "theirs"));

    for flags in ["", "--allow-data-loss --recreate"] {
        cluster.apply(&[&old.with("spec.scope", "Cluster")], flags).is_refused().stderr_has("scope");
    }
}

#[test]
fn a_downgrade_that_drops_a_version_in_use_is_refused() {
    let cluster = Cluster::new();
    let newer = versioned(&stores(&cluster), &["v2", "v1"]);
    cluster.install(&[&newer]);
    cluster.create_reconciled(&resource(&newer, "theirs"));

    cluster.apply(&[&stores(&cluster)], "").is_refused().stderr_has(newer.name()).stderr_has("v2");
}

#[test]
fn a_crd_is_checked_and_upgraded_as_it_moves_between_folders() {
    for (from, to) in [("crds", "templates"), ("templates", "crds")] {
        let cluster = Cluster::new();
        let old = stores(&cluster);
        let new = changed(&old, "properties.zone", json!({"type": "string"}));
        cluster.write_chart_with_crd("old", from, &old);
        cluster.write_chart_with_crd("breaking", to, &with_list(&old));
        cluster.write_chart_with_crd("new", to, &new);
        cluster.waybill("apply app old").succeeds();
        let theirs = holding_a_map(&old, "theirs");
        cluster.create_reconciled(&theirs);

        cluster.waybill("apply app breaking --prune").is_refused().stderr_has("spec.secureSettings");
        cluster.waybill("apply app new --prune").succeeds();

        assert_eq!(cluster.get(&old)["spec"]["versions"], new["spec"]["versions"]);
        assert_eq!(cluster.get(&theirs)["spec"], theirs["spec"]);
    }
}

#[test]
fn a_field_at_the_wrong_level_is_an_error_before_the_crd_is_installed_or_changed() {
    let cluster = Cluster::new();
    let (old, new) = (crd(&cluster.group, "Store"), stores(&cluster));
    let misplaced = resource(&new, "ours").with("spec.secretName", "keys");

    cluster.apply(&[&new, &misplaced], "").is_refused().stderr_has("/ours").stderr_has("spec.secretName");
    cluster.install(&[&old]);
    cluster.apply(&[&new, &misplaced], "").is_refused().stderr_has("/ours").stderr_has("spec.secretName");
}

#[test]
fn a_map_becomes_a_list_in_the_apply_that_drops_its_version() {
    let cluster = Cluster::new();
    let (old, new) = (versioned(&stores(&cluster), &["v1beta1"]), with_list(&stores(&cluster)));
    cluster.install(&[&old, &holding_a_map(&old, "ours"), &holding_a_map(&old, "dropped")]);
    cluster.set_status(&resource(&old, "ours"), json!({"phase": "Ready"}));
    let corrected = resource(&new, "ours").with("spec.secureSettings", json!([{"secretName": "keys"}]));

    cluster.apply(&[&new, &corrected], "--prune").succeeds();

    cluster.assert_only_version(&new, "v1");
    assert_eq!(cluster.get(&corrected)["spec"], corrected["spec"]);
    cluster.assert_absent(&[&resource(&new, "dropped")]);
}
