//! `status`, `history` and `get` tell what a release is and how it is doing.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault, eventually};

fn status(cluster: &Cluster) -> Value {
    cluster.waybill("status app -o json").succeeds().wrote_nothing().json()
}

fn about(status: &Value, name: &str) -> Value {
    status["objects"].as_array().unwrap().iter().find(|object| object["name"] == name).unwrap().clone()
}

fn columns(rows: &Value, keys: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| keys.iter().map(|key| row[key].clone()).collect::<Value>()).collect()
}

/// Two revisions of a chart with defaults, notes and a hook.
fn chart_applied_twice() -> Cluster {
    let cluster = Cluster::new();
    let hook = config_map("early", "1").annotated("helm.sh/hook", "pre-install");
    cluster.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.0, appVersion: '7'}");
    cluster.write("chart/values.yaml", "{color: red, size: 1}");
    cluster.write("chart/templates/NOTES.txt", "It is {{ .Values.color }}.");
    cluster.write_objects("chart/templates/all.yaml", &[&config_map("a", "{{ .Values.color }}"), &hook]);
    cluster.waybill("apply app chart --set color=green").succeeds();
    cluster.waybill("apply app chart --set color=blue").succeeds();
    cluster
}

#[test]
fn a_stalled_rollout_shows_the_image_that_really_runs() {
    let cluster = Cluster::new();
    cluster.apply(&[&deployment("web", "web:1")], "--wait").succeeds();
    let healthy = about(&status(&cluster), "web");
    assert_eq!(columns(&json!([healthy]), &["health", "drift", "added"]), json!([["ready", null, {}]]));

    cluster.install(&[&deployment("web", "stuck:2")]);

    eventually("the cause shows", || about(&status(&cluster), "web").to_string().contains("stuck:2 cannot be pulled"));
    assert_eq!(columns(&status(&cluster)["images"], &["container", "image", "pods"]), json!([["main", "web:1", 1]]));
    cluster.waybill("status app").succeeds().stdout_has("progressing").stdout_has("web:1");
}

#[test]
fn edits_additions_and_deletions_are_told_apart_without_values() {
    let cluster = Cluster::new();
    let (web, login, gone) = (deployment("web", "web:1"), secret("login", "hunter2-old"), config_map("gone", "1"));
    cluster.install(&[&web, &login, &gone, &config_map("old", "1")]);
    cluster.install(&[&web, &login, &gone]);
    let container = json!({"name": "main", "image": "web:2", "env": [{"name": "DEBUG", "value": "1"}]});
    cluster.edit(&web, json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
    cluster.edit(&login, json!({"stringData": {"password": "hunter2-new", "extra": "hunter2-more"}}));
    cluster.delete(&gone);

    let found = status(&cluster);

    let main = "spec.template.spec.containers[name=main]";
    assert_eq!(
        about(&found, "web")["drift"],
        json!({"fields": [format!("{main}.image")], "managers": ["kubectl-edit"]})
    );
    assert_eq!(about(&found, "web")["added"], json!({"kubectl-edit": [format!("{main}.env[name=DEBUG]")]}));
    assert_eq!(about(&found, "login")["drift"]["fields"], json!(["data.password"]));
    assert_eq!(about(&found, "login")["added"], json!({"kubectl-edit": ["data.extra"]}));
    assert_eq!(about(&found, "gone")["health"], "missing");
    assert_eq!(columns(&found["to_prune"], &["name"]), json!([["old"]]));
    for words in ["status app", "status app -o json"] {
        cluster.waybill(words).succeeds().stdout_has("data.password").never_says("hunter2").never_says("aHVudGVy");
    }
}

#[test]
fn a_stuck_controller_shows_with_its_events() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Cache");
    let (cache, login) = (resource(&definition, "main"), secret("login", "hunter2-old"));
    cluster.install(&[&definition, &cache, &login]);
    cluster.set_status(&cache, json!({"observedGeneration": 1}));
    cluster.install(&[&definition, &cache.with("spec.size", 2), &login]);
    for name in ["main", "not-ours"] {
        let about =
            json!({"apiVersion": cache["apiVersion"], "kind": "Cache", "name": name, "namespace": cluster.namespace});
        let event = object("v1", "Event", name).with("involvedObject", about).with("type", "Warning");
        cluster.create(&event.with("reason", "BadPort").with("message", "cannot use hunter2-old"));
    }

    let found = status(&cluster);

    assert_eq!(about(&found, "main")["health"], "behind");
    assert_eq!(columns(&found["events"], &["reason", "message"]), json!([["BadPort", "cannot use (hidden)"]]));
    cluster.waybill("status app").succeeds().stdout_has("acted on generation 1").never_says("hunter2");
}

#[test]
fn status_works_under_a_lock_and_for_a_user_who_only_reads() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);
    cluster.set_lock(Some(2999));
    assert_eq!(status(&cluster)["locked_by"], "another-run");
    // Only a dry run could tell what this edit means.
    cluster.edit(&config_map("a", ""), json!({"data": {"key": "2"}}));

    for (name, resources) in [("viewer", &["configmaps"][..]), ("auditor", &["configmaps", "secrets"])] {
        let user = cluster.user(name, json!([rule("", resources, &["get", "list"])]));
        let found = cluster.waybill_as(&user, "status app -o json").succeeds().json();
        assert_eq!(about(&found, "a")["health"], "ready");
        assert!(found["unchecked"].to_string().contains("drift"), "{found}");
    }
}

#[test]
fn history_list_and_status_agree_on_the_revision() {
    let cluster = chart_applied_twice();

    let history = |flags| cluster.waybill(&format!("history app -o json {flags}")).succeeds().json();
    let expected = json!([[1, "superseded", "shop-1.2.0", "7"], [2, "deployed", "shop-1.2.0", "7"]]);
    assert_eq!(columns(&history(""), &["revision", "status", "chart", "app_version"]), expected);
    assert_eq!(columns(&history("--max 1"), &["revision"]), json!([[2]]));
    assert_eq!(cluster.waybill("list -o json").succeeds().json()[0]["revision"], "2");
    assert_eq!(columns(&json!([status(&cluster)]), &["revision", "chart"]), json!([[2, "shop-1.2.0"]]));
}

#[test]
fn get_gives_each_part_of_any_revision() {
    let cluster = chart_applied_twice();
    let get = |words: &str| cluster.waybill(&format!("get {words}")).succeeds();

    assert_eq!(get("values app -o json").json(), json!({"color": "blue"}));
    assert_eq!(get("values app --all --revision 1 -o json").json(), json!({"color": "green", "size": 1}));
    get("values app").stdout_has("color: blue");
    get("manifest app --revision 1").stdout_has("key: green").never_says("early");
    assert_eq!(get("manifest app -o json").json()[0]["data"]["key"], "blue");
    get("hooks app").stdout_has("name: early").never_says("blue");
    get("notes app").stdout_has("It is blue.");
    cluster.waybill("get notes app --revision 9").fails().stderr_has("revision 9");
}

#[test]
fn a_release_that_does_not_exist_is_an_error() {
    let cluster = Cluster::new();
    for words in ["status app", "history app", "get values app"] {
        cluster.waybill(words).fails().stderr_has("not found");
    }
}

#[test]
fn list_takes_helms_filters() {
    let cluster = Cluster::new();
    for name in ["web", "web-two", "db"] {
        cluster.waybill(&format!("apply {name} -")).stdin(manifests(&[&config_map(name, "1")])).succeeds();
    }
    cluster.edit(&inventory("db"), json!({"data": {"status": "failed"}}));
    cluster.edit(&inventory("web-two"), json!({"data": {"status": "applying"}}));

    for (flags, expected) in [
        ("--all", json!(["db", "web", "web-two"])),
        ("--filter ^web$", json!(["web"])),
        ("--deployed --failed", json!(["db", "web"])),
        ("--pending", json!(["web-two"])),
        ("--uninstalled --uninstalling", json!([])),
        ("--reverse --offset 1 --max 1", json!(["web"])),
    ] {
        assert_eq!(cluster.waybill(&format!("list -q -o json {flags}")).succeeds().json(), expected, "{flags}");
    }
    cluster.waybill("list -q").succeeds().stdout_has("db\nweb\nweb-two\n").never_says("NAME");
    cluster.waybill("list --filter (").fails().stderr_has("--filter");
}

#[test]
fn a_dropped_object_is_read_once() {
    let (cluster, stays) = (Cluster::new(), config_map("stays", "1"));
    cluster.install(&[&stays, &config_map("old", "1")]);
    cluster.install(&[&stays]);
    let (sender, paths) = mpsc::channel();
    let proxy = cluster.proxy(move |call| {
        sender.send(call.path.clone()).unwrap();
        Fault::None
    });

    let shown = cluster.waybill("status app -o json").env("KUBECONFIG", &proxy.kubeconfig).succeeds().json();

    assert_eq!(shown["to_prune"][0]["name"], "old");
    assert_eq!(paths.try_iter().filter(|path| path.ends_with("/old")).count(), 1);
}
