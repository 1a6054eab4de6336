//! What leaves the set leaves the cluster, unless the set looks like a mistake.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

#[test]
fn dropped_objects_are_deleted_wherever_they_are() {
    let cluster = Cluster::new();
    let (stays, new) = (config_map("stays", "1"), service("new"));
    let far = config_map("far", "1").in_namespace(&cluster.another_namespace("far"));
    let (near, global) = (config_map("near", "1"), cluster_role(&cluster.unique("reader")));
    cluster.install(&[&stays, &near, &far, &global]);

    let run = cluster.apply(&[&stays, &new], "--prune").succeeds().stderr_has("/near deleted");

    run.wrote_in_order("services/new", "delete configmaps/near");
    cluster.assert_absent(&[&near, &far, &global]);
    cluster.assert_present(&[&stays, &new]);
    assert_eq!(cluster.listed("objects"), ["new", "stays"]);
    assert!(cluster.listed("dropped").is_empty());
}

#[test]
fn without_the_flag_a_dropped_object_is_reported_and_remembered() {
    let cluster = Cluster::new();
    let (stays, old) = (config_map("stays", "1"), config_map("old", "1"));
    cluster.install(&[&stays, &old]);

    cluster.apply(&[&stays], "").succeeds().stderr_has("/old").stderr_has("--prune");
    cluster.assert_present(&[&old]);
    assert_eq!(cluster.listed("dropped"), ["old"]);
    cluster.apply(&[&stays], "").succeeds().wrote_nothing();

    cluster.apply(&[&stays], "--prune").succeeds();
    cluster.assert_absent(&[&old]);
}

#[test]
fn a_dropped_object_that_returns_is_not_pruned() {
    let cluster = Cluster::new();
    let (stays, back) = (config_map("stays", "1"), config_map("back", "1"));
    cluster.install(&[&stays, &back]);
    let before = cluster.get(&back);
    cluster.install(&[&stays]);

    cluster.apply(&[&stays, &back], "--prune").succeeds();

    assert_eq!(cluster.get(&back), before);
    assert!(cluster.listed("dropped").is_empty());
}

#[test]
fn what_is_already_gone_is_forgotten() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    let (stays, old) = (config_map("stays", "1"), config_map("old", "1"));
    cluster.install(&[&stays, &old, &widgets, &resource(&widgets, "one")]);
    cluster.kubectl("delete -f -").stdin(manifests(&[&old, &widgets])).succeeds();

    cluster.apply(&[&stays], "--prune").succeeds();

    assert_eq!(cluster.listed("objects"), ["stays"]);
    assert!(cluster.listed("dropped").is_empty());
}

#[test]
fn an_object_that_moves_to_another_api_version_is_the_same_object() {
    let cluster = Cluster::new();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = object("autoscaling/v1", "HorizontalPodAutoscaler", "web")
        .with("spec", json!({"scaleTargetRef": target, "maxReplicas": 2}));
    cluster.install(&[&scaler]);
    let uid = cluster.get(&scaler)["metadata"]["uid"].take();

    cluster.apply(&[&scaler.with("apiVersion", "autoscaling/v2")], "--prune").succeeds();

    assert_eq!(cluster.get(&scaler)["metadata"]["uid"], uid);
}

#[test]
fn a_dropped_crd_is_pruned_with_the_resources_of_the_release() {
    let cluster = Cluster::new();
    let (widgets, mirrors) = (crd(&cluster.group, "Widget"), crd(&cluster.group, "Mirror"));
    cluster.install(&[&widgets, &mirrors, &resource(&mirrors, "ours")]);

    cluster.apply(&[&widgets], "--prune").succeeds();

    cluster.assert_absent(&[&mirrors]);
    cluster.assert_present(&[&widgets]);
}

#[test]
fn a_crd_is_not_pruned_while_the_set_has_its_resources_old_or_new() {
    for is_installed in [false, true] {
        let cluster = Cluster::new();
        let mirrors = crd(&cluster.group, "Mirror");
        let ours = resource(&mirrors, "ours");
        cluster.install(&[&mirrors, &ours][..1 + usize::from(is_installed)]);

        cluster.apply(&[&ours], "--prune").is_refused().stderr_has("1 resource that the release keeps");
        cluster.apply(&[&ours], "--prune --keep-crds").succeeds();

        cluster.assert_present(&[&mirrors, &ours]);
    }
}

#[test]
fn an_empty_set_never_prunes_a_release() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);

    for empty in ["", "# nothing\n---\n", "apiVersion: v1\nkind: List\nitems: []\n"] {
        cluster.waybill("apply app - --prune").stdin(empty).fails().wrote_nothing().stderr_has("uninstall");
        cluster.waybill("diff app -").stdin(empty).fails();
    }
}

#[test]
fn another_chart_prunes_only_on_request() {
    let cluster = Cluster::new();
    for chart in ["shop", "blog"] {
        cluster.write(format!("{chart}/Chart.yaml"), format!("apiVersion: v2\nname: {chart}\nversion: 1.0.0\n"));
        cluster.write_objects(&format!("{chart}/templates/all.yaml"), &[&service(chart)]);
    }
    cluster.waybill("apply app shop").succeeds();

    cluster.waybill("apply app blog --prune").is_refused().stderr_has("shop").stderr_has("--switch-package");
    cluster.waybill("apply app blog --prune --switch-package").succeeds();

    cluster.assert_absent(&[&service("shop")]);
}

#[test]
fn forgotten_values_prune_only_on_request() {
    let cluster = Cluster::new();
    let extra = service("extra");
    cluster.write("shop/values.yaml", "extra: false\n");
    cluster.write_objects("shop/templates/base.yaml", &[&service("base")]);
    cluster.write("shop/templates/extra.yaml.j2", format!("{{% if values.extra %}}\n{extra:#}\n{{% endif %}}\n"));
    cluster.waybill("apply app shop --set extra=true").succeeds();

    cluster.waybill("apply app shop --prune").is_refused().stderr_has("--reset-values");
    cluster.waybill("apply app shop --prune --reset-values").succeeds();

    cluster.assert_absent(&[&extra]);
}
