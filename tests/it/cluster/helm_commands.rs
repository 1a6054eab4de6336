//! What scripts that were written for Helm ask of a release.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

fn shop() -> Cluster {
    let cluster = Cluster::new();
    let objects = [
        &config_map("main", "v{{ .Values.word }} {{ .Release.IsInstall }}"),
        &secret("login", "{{ .Values.password }}"),
    ];
    cluster.write("c/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0, appVersion: '2'}");
    cluster.write("c/values.yaml", "{word: 1, password: default-one}").write_objects("c/templates/a.yaml", &objects);
    cluster.write("c/templates/NOTES.txt", "Hello");
    cluster
}

#[test]
fn json_has_helms_fields_and_no_secret() {
    let (ours, helms) = (shop(), shop());
    let compare = |words: &str, fields: &[&str]| {
        let ours = ours.waybill(words).succeeds().never_says("hunter2").json();
        let helms = helms.helm(words).succeeds().json();
        fields.iter().for_each(|it| assert_eq!(ours.pointer(it).unwrap(), helms.pointer(it).unwrap(), "{words}: {it}"));
    };
    let status = ["/name", "/version", "/info/status"];
    let release = [&status[..], &["/info/notes", "/chart/metadata", "/config/word"]].concat();
    compare("install app c --set word=2,password=hunter2 --dry-run=server -o json", &release);
    compare("install app c --set word=2,password=hunter2 -l team=shop -o json", &release);
    compare(
        "upgrade app c --set word=3,password=hunter2 --atomic=false --timeout 0 --server-side true -o json",
        &release,
    );
    compare("status app -o json", &[&status[..], &["/info/notes"]].concat());
    compare("status app --revision 1 -o json", &status);
    compare(
        "get metadata app -o json",
        &["/name", "/chart", "/version", "/appVersion", "/revision", "/status", "/labels/team"],
    );
    ours.waybill("get all app --revision 1").succeeds().stdout_has("STATUS: superseded").stdout_has("key: v2 true");
}

#[test]
fn labels_are_merged_removed_and_selected() {
    let cluster = shop();
    let selected = |selector: &str| cluster.waybill(&format!("list -q --selector={selector}")).succeeds().stdout;
    cluster.waybill("install app c --labels team=shop,tier=web").succeeds();
    cluster.waybill("upgrade app c -l tier=null,stage=prod").succeeds();
    cluster.waybill("upgrade app c -l tier=null").succeeds().wrote_nothing();

    assert_eq!(["team=shop,stage", "tier", "team!=shop"].map(selected), ["app\n", "", ""]);
    cluster.waybill("upgrade app c -l owner=me").fails().stderr_has("reserved");
    cluster.waybill("list -l status=deployed").fails().stderr_has("--filter");
}

#[test]
fn kept_history_brings_a_release_back_and_a_new_install_starts_afresh() {
    let cluster = shop();
    let (main, history) = (config_map("main", ""), || cluster.waybill("history app -o json").succeeds().json());
    cluster.waybill("install app c --set word=2").succeeds();
    cluster.waybill("uninstall app --keep-history").succeeds();
    cluster.assert_absent(&[&main]);
    assert_eq!((history()[0]["status"].take(), cluster.status()), (json!("uninstalled"), json!("uninstalled")));

    cluster.waybill("rollback app 1").succeeds();
    assert_eq!(cluster.get(&main)["data"]["key"], "v2 true");

    cluster.waybill("uninstall app --keep-history").succeeds();
    cluster.waybill("upgrade --install app c").succeeds();
    assert_eq!(
        (cluster.get(&main)["data"]["key"].take(), history()[2]["revision"].take()),
        (json!("v1 true"), json!(3))
    );
}

#[test]
fn helms_variables_for_history_and_storage_are_honoured_or_refused() {
    let cluster = shop();
    for word in 1..=3 {
        cluster.waybill(&format!("upgrade -i app c --set word={word}")).env("HELM_MAX_HISTORY", "2").succeeds();
    }
    assert_eq!(cluster.waybill("history app -o json").succeeds().json().as_array().unwrap().len(), 2);
    for command in ["adopt app", "eject app"] {
        cluster.waybill(command).env("HELM_DRIVER", "configmap").fails().wrote_nothing().stderr_has("HELM_DRIVER");
    }
}
