//! An inventory that is very large, or gone.

use serde_json::Value;

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault};

/// Test hooks are listed without being created, which fills an inventory at little cost.
fn many_hooks() -> Vec<Value> {
    let hook = |index| config_map(&format!("{index:0>240}"), "1").annotated("helm.sh/hook", "test");
    (0..4200).map(hook).collect()
}

fn parts(cluster: &Cluster) -> Vec<Value> {
    let path = format!("/api/v1/namespaces/{}/configmaps", cluster.namespace);
    let list = cluster.get_path(&format!("{path}?labelSelector=waybill.dev/inventory-part-of")).unwrap();
    list["items"].as_array().unwrap().clone()
}

#[test]
fn a_large_inventory_is_split_and_leaves_no_part_behind() {
    let cluster = Cluster::new();
    let (stays, old, hooks) = (config_map("stays", "1"), config_map("old", "1"), many_hooks());
    let large = |objects: &[&Value]| cluster.apply(&Vec::from_iter(hooks.iter().chain(objects.to_vec())), "--prune");
    cluster.install(&[&stays, &old]);

    let proxy = cluster.proxy(|call| {
        let is_part = call.path.contains(".inventory-");
        if call.is_write() && is_part { Fault::LostReply } else { Fault::None }
    });
    large(&[&stays, &old]).env("KUBECONFIG", &proxy.kubeconfig).fails();
    assert_eq!(cluster.listed("objects"), ["old", "stays"]);
    cluster.set_lock(None);

    large(&[&stays]).succeeds().stderr_has("/old deleted");
    let named = cluster.get(&inventory("app"))["data"]["parts"].as_str().unwrap().lines().count();
    assert_eq!(parts(&cluster).len(), named);
    assert_eq!(cluster.waybill("list -o json").succeeds().json()[0]["objects"], 1);
    large(&[&stays]).succeeds().wrote_nothing();

    let part = parts(&cluster).remove(0);
    cluster.delete(&config_map(part.name(), ""));
    cluster.uninstall("").fails().wrote_nothing().stderr_has(part.name());
    let labels = part["metadata"]["labels"].clone();
    cluster.create(&config_map(part.name(), "").with("data", part["data"].clone()).with("metadata.labels", labels));

    cluster.uninstall("").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}

#[test]
fn an_inventory_that_shrinks_is_one_config_map_again() {
    let cluster = Cluster::new();
    let stays = config_map("stays", "1");
    cluster.install(&Vec::from_iter(many_hooks().iter().chain([&stays])));
    assert!(parts(&cluster).len() > 1);

    cluster.apply(&[&stays], "--prune").succeeds();

    assert_eq!(parts(&cluster), [""; 0]);
    assert_eq!(cluster.get(&inventory("app"))["data"]["parts"], Value::Null);
    assert_eq!(cluster.listed("objects"), ["stays"]);
}

#[test]
fn a_deleted_inventory_is_recovered_from_the_revisions() {
    let (stays, old, older) = (config_map("stays", "1"), config_map("old", "1"), config_map("older", "1"));
    let without_inventory = || {
        let cluster = Cluster::new();
        cluster.install(&[&stays, &old, &older]);
        cluster.install(&[&stays, &old]);
        cluster.delete(&inventory("app"));
        cluster
    };

    let cluster = without_inventory();
    cluster.apply(&[&stays, &old], "").succeeds().stderr_has("recovered");
    assert_eq!([cluster.listed("objects"), cluster.listed("dropped")], [vec!["old", "stays"], vec!["older"]]);

    let cluster = without_inventory();
    cluster.apply(&[&stays], "--prune").succeeds();
    cluster.assert_absent(&[&old, &older]);

    let cluster = without_inventory();
    cluster.uninstall("").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}

#[test]
fn a_part_is_written_only_if_it_is_new() {
    let (cluster, hooks) = (Cluster::new(), many_hooks());
    let large = |value| cluster.apply(&Vec::from_iter(hooks.iter().chain([&config_map("settings", value)])), "");
    large("1").succeeds();
    let of_hooks: Vec<_> = parts(&cluster).into_iter().filter(|part| part["data"]["hooks"].is_string()).collect();
    assert_eq!(of_hooks.len(), 2);

    let run = large("2").succeeds();

    assert!(!run.writes().iter().any(|write| of_hooks.iter().any(|part| write.ends_with(part.name()))), "{run}");
    large("2").succeeds().wrote_nothing();
}

#[test]
fn the_parts_of_a_deleted_inventory_go_with_the_next_run() {
    let (cluster, stays) = (Cluster::new(), config_map("stays", "1"));
    cluster.install(&Vec::from_iter(many_hooks().iter().chain([&stays])));
    let left = parts(&cluster).remove(0);
    cluster.apply(&[&stays], "--prune --history-max 1").succeeds();
    cluster.create(&config_map(left.name(), "").with("metadata.labels", left["metadata"]["labels"].clone()));
    cluster.delete(&inventory("app"));

    cluster.apply(&[&stays], "").succeeds().stderr_has("recovered");

    assert_eq!(parts(&cluster), [""; 0]);
}

#[test]
fn a_recovery_that_fails_at_its_parts_loses_track_of_nothing() {
    let (cluster, stays) = (Cluster::new(), config_map("stays", "1"));
    cluster.install(&Vec::from_iter(many_hooks().iter().chain([&stays])));
    cluster.delete(&inventory("app"));
    let proxy = cluster.proxy(|call| if call.path.contains(".inventory-") { Fault::Status(403) } else { Fault::None });
    cluster.uninstall("").env("KUBECONFIG", &proxy.kubeconfig).fails();
    cluster.set_lock(None);

    cluster.uninstall("").succeeds();

    assert_eq!(cluster.picture(), [""; 0]);
}
