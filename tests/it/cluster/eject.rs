//! A release passes to Helm, which can then change, remove and uninstall all of it.

use serde_json::{Value, json};

use super::kills::kill_after;
use crate::support::Cluster;
use crate::support::fixtures::*;

/// With `--set trim=true` it loses a variable and a ConfigMap.
fn installed() -> Cluster {
    let cluster = Cluster::new();
    let web = deployment("web", "web:1")
        .with("spec.template.spec.containers.0.envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    let full = manifests(&[&web.with("spec.minReadySeconds", 1), &config_map("extra", "1")]);
    let hook = config_map("bye", "1").annotated("helm.sh/hook", "pre-delete");
    cluster.write_chart_with_crd("c", "crds", &crd(&cluster.group, "Widget"));
    cluster.write_objects("c/templates/config.yaml", &[&config_map("settings", "v{{ .Values.word }}"), &hook]);
    cluster.write(
        "c/templates/web.yaml",
        format!("{{{{ if .Values.trim }}}}\n{}{{{{ else }}}}\n{full}{{{{ end }}}}", manifests(&[&web])),
    );
    cluster.waybill("install app c --set word=1 -l team=shop").succeeds();
    cluster.waybill("upgrade app c --set word=2 --restart-on-config").succeeds();
    cluster
}

#[track_caller]
fn assert_only_helms(cluster: &Cluster) {
    let all = cluster.kubectl("get deployments,configmaps,secrets --show-managed-fields -o json").succeeds().json();
    for object in all["items"].as_array().unwrap().iter().filter(|it| it["type"] != "helm.sh/release.v1") {
        let metadata = object["metadata"].to_string().replace(&cluster.group, "");
        assert!(!metadata.contains("waybill") && !metadata.contains("applyset"), "{metadata}");
    }
    let history = cluster.helm("history app -o json").succeeds().json();
    assert_eq!(
        Value::from_iter(history.as_array().unwrap().iter().map(|it| it["status"].clone())),
        json!(["superseded", "deployed"])
    );
}

#[test]
fn helm_upgrades_rolls_back_and_uninstalls_it_with_no_restart() {
    let (cluster, web) = (installed(), deployment("web", ""));
    let pods = cluster.get(&web)["spec"]["template"].take();
    cluster.waybill("eject app --dry-run").succeeds().wrote_nothing();

    cluster.waybill("eject app").succeeds();

    assert_only_helms(&cluster);
    assert_eq!(cluster.helm("list -q -l team=shop").succeeds().stdout, "app\n");
    cluster.helm("upgrade app c --reuse-values --set trim=true").succeeds();
    let spec = cluster.get(&web)["spec"].take();
    assert_eq!((&spec["template"], &spec["minReadySeconds"]), (&pods, &Value::Null));
    assert_eq!(cluster.get(&config_map("settings", ""))["data"]["key"], "v2");
    cluster.assert_absent(&[&config_map("extra", "")]);
    cluster.helm("rollback app 1").succeeds();
    assert_eq!(cluster.get(&config_map("settings", ""))["data"]["key"], "v1");
    cluster.helm("uninstall app --wait").succeeds();
    cluster.assert_absent(&[&web, &config_map("settings", "")]);
    cluster.assert_present(&[&crd(&cluster.group, "Widget"), &config_map("bye", "")]);
}

#[test]
fn it_can_be_adopted_and_ejected_again() {
    let cluster = installed();
    for words in ["eject app", "adopt app", "eject app", "eject app"] {
        cluster.waybill(words).succeeds();
    }
    cluster.helm("upgrade app c --set trim=true").succeeds();
    cluster.assert_absent(&[&config_map("extra", ""), &inventory("app")]);
    cluster.assert_present(&[&crd(&cluster.group, "Widget")]);
}

#[test]
fn a_release_that_failed_is_refused() {
    let cluster = Cluster::new();
    cluster.apply(&[&deployment("web", "stuck")], "--wait --timeout 1s").fails();
    cluster.waybill("eject app").fails().wrote_nothing().stderr_has("is failed");
}

#[test]
fn it_survives_a_kill_at_each_write() {
    let mut kills = 0;
    loop {
        let cluster = installed();
        if !kill_after(&cluster, "eject app", kills) {
            break;
        }
        kills += 1;
        cluster.set_lock(Some(2001));
        cluster.waybill("eject app").succeeds();
        assert_only_helms(&cluster);
    }
    assert!(kills > 10, "only {kills} kills were tried");
}
