//! `apply` makes the cluster match the set, and records it.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

#[test]
fn a_first_apply_creates_owns_and_records_every_object() {
    let cluster = Cluster::new();
    let namespace = &cluster.namespace;
    let set = [&config_map("a", "1"), &deployment("b", "web:1"), &service("c")];

    let run = cluster.apply(&set, "").succeeds().stderr_has(&format!("ConfigMap {namespace}/a created"));

    assert_eq!(run.stdout, "");
    for object in set {
        let managers = cluster.get(object)["metadata"]["managedFields"].take();
        let ours = managers.as_array().unwrap().iter().find(|entry| entry["operation"] == "Apply").unwrap();
        assert_eq!(ours["manager"], format!("waybill/{namespace}/app"));
    }
    assert_eq!(cluster.get(&inventory("app"))["data"]["format"], "1");
    assert_eq!(cluster.listed("objects"), ["a", "b", "c"]);
    assert!(!cluster.is_locked());
}

#[test]
fn the_inventory_is_the_applyset_parent_of_the_objects() {
    let cluster = Cluster::new();
    let web = deployment("web", "web:1");
    cluster.install(&[&web]);

    let parent = cluster.get(&inventory("app"))["metadata"].take();
    let id = parent["labels"]["applyset.kubernetes.io/id"].as_str().unwrap();
    assert_eq!(cluster.get(&web)["metadata"]["labels"]["applyset.kubernetes.io/part-of"], id);
    assert_eq!(parent["annotations"]["applyset.kubernetes.io/contains-group-kinds"], "Deployment.apps");
}

#[test]
fn an_unchanged_apply_writes_nothing() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    let widget = resource(&widgets, "one");
    let web = deployment("web", "web:1").with("spec.template.spec.containers.0.resources.limits.cpu", 0.5);
    let set = [
        &widgets,
        &widget,
        &web,
        &service("web"),
        &secret("login", "hunter2"),
        &cluster_role(&cluster.unique("reader")),
        &config_map("null", "1").with("metadata.annotations", json!(null)),
        &config_map("empty", "1").with("metadata.annotations", json!({})),
    ];
    cluster.install(&set);
    cluster.set_status(&widget, json!({"ready": true}));
    eventually("the Deployment is ready", || cluster.get(&web)["status"]["readyReplicas"] == 1);

    cluster.apply(&set, "--prune").succeeds().wrote_nothing();
    cluster.diff(&set, "--exit-code").succeeds().stdout_has("No changes");
}

#[test]
fn a_change_writes_only_the_object_that_changed() {
    let cluster = Cluster::new();
    let same = config_map("same", "1");
    cluster.install(&[&same, &config_map("a", "1")]);

    let changed = config_map("a", "2");
    let run = cluster.apply(&[&same, &changed], "").succeeds().stderr_has("/a configured");

    assert_eq!(cluster.get(&changed)["data"]["key"], "2");
    let writes: Vec<_> = run.writes().iter().filter(|write| !write.contains("waybill")).collect();
    assert_eq!(writes, ["patch configmaps/a"]);
}

#[test]
fn removed_fields_really_go() {
    let cluster = Cluster::new();
    let (web, login) = (deployment("web", "web:1"), secret("login", "hunter2"));
    let with_tls = web
        .with("spec.template.spec.containers.0.env", [json!({"name": "TLS", "value": "on"})])
        .with("spec.template.spec.volumes", [json!({"name": "certs", "secret": {"secretName": "tls"}})]);
    cluster.install(&[&with_tls, &login.with("stringData.old", "x")]);

    let volumes = json!([{"name": "certs", "emptyDir": {}}]);
    cluster.apply(&[&web.with("spec.template.spec.volumes", volumes.clone()), &login], "").succeeds();

    let pod = cluster.get(&web)["spec"]["template"]["spec"].take();
    assert_eq!(pod["volumes"], volumes);
    assert_eq!(pod["containers"][0].get("env"), None);
    assert_eq!(cluster.get(&login)["data"].get("old"), None);
}

#[test]
fn hand_edits_and_deletions_are_repaired() {
    let cluster = Cluster::new();
    let [edited, emptied, deleted] = ["edited", "emptied", "deleted"].map(|name| config_map(name, "ours"));
    let set = [&edited, &emptied, &deleted];
    cluster.install(&set);
    cluster.edit(&edited, json!({"data": {"key": "theirs"}}));
    cluster.edit(&emptied, json!({"data": null}));
    cluster.delete(&deleted);

    cluster.apply(&set, "").succeeds();

    for object in set {
        assert_eq!(cluster.get(object)["data"]["key"], "ours", "{}", object.title());
    }
}

#[test]
fn fields_that_others_added_stay() {
    let cluster = Cluster::new();
    let a = config_map("a", "1");
    cluster.install(&[&a]);
    cluster.edit(&a, json!({"data": {"theirs": "x"}}));

    cluster.apply(&[&config_map("a", "2")], "").succeeds();

    assert_eq!(cluster.get(&a)["data"], json!({"key": "2", "theirs": "x"}));
}

#[test]
fn a_dry_run_writes_nothing() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("changed", "1"), &config_map("dropped", "1")]);

    let next = [&config_map("changed", "2"), &config_map("new", "1")];
    cluster.apply(&next, "--prune --dry-run").succeeds().wrote_nothing();
}

#[test]
fn a_missing_namespace_is_created_only_on_request() {
    let cluster = Cluster::new();
    let home = cluster.unique("new");
    let a = config_map("a", "1");

    cluster.apply(&[&a], &format!("-n {home}")).is_refused().stderr_has(&home).stderr_has("--create-namespace");
    cluster.diff(&[&a], &format!("-n {home} --create-namespace")).succeeds().wrote_nothing();
    cluster.apply(&[&a], &format!("-n {home} --create-namespace")).succeeds();

    cluster.assert_present(&[&a.in_namespace(&home), &inventory("app").in_namespace(&home)]);
}

#[test]
fn names_that_need_escaping_in_a_url_are_applied_and_pruned() {
    let cluster = Cluster::new();
    let stays = config_map("stays", "1");
    let odd = role("a:b c?d#e", json!([rule("", &["pods"], &["get"])]));
    let roles = || cluster.kubectl("get roles -o name").succeeds().stdout;

    cluster.install(&[&stays, &odd]);
    assert!(roles().contains(odd.name()));

    cluster.apply(&[&stays], "--prune").succeeds();
    assert_eq!(roles(), "");
}

#[test]
fn a_workload_can_leave_its_default_strategy_and_return_to_it() {
    let stateful = deployment("web", "web:1").with("kind", "StatefulSet").with("spec.serviceName", "web");
    for (rolling, field, other) in
        [(deployment("web", "web:1"), "strategy", "Recreate"), (stateful, "updateStrategy", "OnDelete")]
    {
        let changed = rolling.with(&format!("spec.{field}.type"), other);
        for is_adopted in [false, true] {
            let cluster = Cluster::new();
            if is_adopted {
                drop(cluster.create(&rolling))
            } else {
                cluster.install(&[&rolling])
            }
            let before = cluster.get(&rolling);

            cluster.diff(&[&changed], "--take-ownership").succeeds().stdout_has(other).stdout_has("-    rollingUpdate");
            cluster.apply(&[&changed], "--take-ownership").succeeds();

            let after = cluster.get(&rolling);
            assert_eq!(after["spec"], before["spec"].with(field, json!({"type": other})));
            assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
            cluster.apply(&[&changed], "").succeeds().wrote_nothing();
            cluster.install(&[&rolling]);
            assert_eq!(cluster.get(&rolling)["spec"][field]["type"], "RollingUpdate");
        }
    }
}
