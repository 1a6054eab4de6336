//! Deletions that would hang, or take data with them.

use serde_json::json;

use super::takeover::{stateful_set, webhook};
use crate::support::fixtures::{Edit, claim, config_map, crd, deployment, resource};
use crate::support::{Cluster, eventually};

const FINALIZER: &str = "example.com/cleanup";

#[test]
fn a_timeout_names_the_finalizer_and_leaves_the_operator_running() {
    let cluster = Cluster::new();
    let (definition, operator) = (crd(&cluster.group, "Widget"), deployment("operator", "operator:1"));
    let widget = resource(&definition, "one");
    cluster.install(&[&definition, &operator, &widget]);
    cluster.edit(&widget, json!({"metadata": {"finalizers": [FINALIZER]}}));

    let outcome = cluster.uninstall("--with-crds --timeout 1s").fails();
    outcome.stderr_has("/one, held by finalizer example.com/cleanup").stderr_has("--remove-finalizers");
    cluster.assert_present(&[&operator, &definition]);

    cluster.uninstall("--with-crds --timeout 1s --remove-finalizers").succeeds();
    cluster.assert_absent(&[&operator, &definition]);
}

#[test]
fn a_crd_that_waits_names_its_resources_and_keeps_its_own_finalizer() {
    let cluster = Cluster::new();
    let (definition, operator) = (crd(&cluster.group, "Widget"), deployment("operator", "operator:1"));
    cluster.install(&[&definition, &operator]);
    cluster.create(&resource(&definition, "theirs").with("metadata.finalizers", [FINALIZER]));
    let flags = "--with-crds --delete-foreign --backup-dir saved --timeout 1s";

    cluster.uninstall(flags).fails().stderr_has("/theirs, held by finalizer example.com/cleanup");
    cluster.assert_present(&[&operator]);

    cluster.uninstall(&format!("{flags} --remove-finalizers")).succeeds();
    cluster.install(&[&definition]);
    cluster.assert_absent(&[&resource(&definition, "theirs")]);
}

#[test]
fn the_operator_outlives_the_finalizers_of_descendants() {
    let cluster = Cluster::new();
    let (definition, operator) = (crd(&cluster.group, "Widget"), deployment("operator", "operator:1"));
    let parent = resource(&definition, "parent");
    cluster.install(&[&definition, &operator, &parent]);
    cluster.create(
        &resource(&definition, "child").owned_by(&cluster.get(&parent)).with("metadata.finalizers", [FINALIZER]),
    );

    cluster.uninstall("--timeout 1s").fails().stderr_has("/child, held by finalizer");
    cluster.assert_present(&[&operator]);
}

#[test]
fn a_resource_that_appears_during_the_run_saves_its_crd() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    let (ours, theirs) = (resource(&definition, "ours"), resource(&definition, "theirs"));
    cluster.install(&[&definition, &ours]);
    cluster.edit(&ours, json!({"metadata": {"finalizers": [FINALIZER]}}));
    let run = cluster.uninstall("--with-crds").spawn();
    eventually("the deletion starts", || cluster.get(&ours)["metadata"]["deletionTimestamp"].is_string());

    cluster.create(&theirs);
    cluster.edit(&ours, json!({"metadata": {"finalizers": null}}));

    run.wait().exited(1).stderr_has("/theirs");
    cluster.assert_present(&[&definition, &theirs]);
}

#[test]
fn a_dead_webhook_of_the_release_does_not_block_its_uninstall() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    let rule =
        json!({"apiGroups": [cluster.group], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]});
    let objects = [&definition, &webhook(&cluster, json!([rule])), &resource(&definition, "one")];
    cluster.install(&objects);
    eventually("the webhook takes effect", || {
        cluster.kubectl(&format!("delete {} one --dry-run=server", definition.name())).run().code == Some(1)
    });

    cluster.uninstall("--with-crds").succeeds();
    cluster.assert_absent(&objects);
}

#[test]
fn a_deletion_that_would_cascade_to_a_claim_is_refused() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    let widget = resource(&definition, "db");
    cluster.install(&[&definition, &widget]);
    let between = cluster.create(&config_map("between", "1").owned_by(&cluster.get(&widget)));
    cluster.create(&claim("data").owned_by(&between));
    eventually("the claim is bound", || cluster.get(&claim("data"))["status"]["phase"] == "Bound");

    cluster.uninstall("").is_refused().stderr_has("/data").stderr_has("--with-volumes");
    cluster.uninstall("--with-volumes").succeeds();
}

#[test]
fn claims_that_a_stateful_set_leaves_are_reported() {
    let cluster = Cluster::new();
    let left = claim("data-db-0");
    cluster.install(&[&stateful_set("db")]);
    eventually("the claim is bound", || cluster.find(&left).is_some_and(|live| live["status"]["phase"] == "Bound"));

    cluster.uninstall("").succeeds().stderr_has("/data-db-0").stderr_has("--with-volumes=all");
    cluster.assert_present(&[&left]);
}
