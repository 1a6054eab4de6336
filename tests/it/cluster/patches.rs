//! Patches from one revision to the next.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

fn chart() -> Cluster {
    let cluster = Cluster::new();
    cluster.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    cluster.write_objects("c/templates/a.yaml", &[&config_map("main", "{{ .Values.word }}")]);
    let append = |name: &str| {
        let operation = json!([{"op": "add", "path": format!("/data/{name}"), "value": "yes"}]).to_string();
        cluster.write(
            format!("{name}.yaml"),
            json!({"patches": [{"target": {"name": "main"}, "patch": operation}]}).to_string(),
        );
    };
    ["a", "b"].into_iter().for_each(append);
    cluster
}

#[test]
fn they_are_stored_and_reused_when_values_are() {
    let cluster = chart();
    let after = |words: &str| {
        cluster.waybill(words).succeeds();
        let data = cluster.get(&config_map("main", ""))["data"].take();
        Vec::from_iter(data.as_object().unwrap().keys().cloned()).join(" ")
    };
    assert_eq!(after("install app c --set word=1 --patch a.yaml"), "a key");
    assert_eq!(after("upgrade app c"), "a key");
    assert_eq!(after("upgrade app c --reuse-values --set word=2 --patch b.yaml"), "a b key");
    cluster.waybill("upgrade app c --reuse-values --patch b.yaml").succeeds().wrote_nothing();
    cluster.write("all.yaml", cluster.waybill("get patches app").succeeds().stdout_has("# Source: a.yaml").stdout);
    assert_eq!(after("upgrade app c --set word=3"), "key");
    assert_eq!(after("rollback app"), "a b key");
    cluster.waybill("diff app c --set word=2 --patch all.yaml --exit-code").succeeds();
}

#[test]
fn a_generated_password_stays_through_a_patch_that_renames_its_secret() {
    let cluster = chart();
    let keys = "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: {{ randAlpha 16 }}, b: {{ randAlpha 16 }}}}";
    cluster.write("c/templates/keys.yaml", keys);
    cluster.waybill("apply app c --set word=1").succeeds();
    let before = cluster.get(&secret("keys", ""))["data"].take();
    let entry =
        json!({"target": {"name": "keys"}, "options": {"allowNameChange": true}, "patch": "metadata: {name: other}"});
    cluster.write("p.yaml", json!({"patches": [entry]}).to_string());

    cluster.waybill("apply app c --set word=2 --patch p.yaml --prune").succeeds();
    cluster.waybill("apply app c --set word=2 --patch p.yaml --prune").succeeds().wrote_nothing();

    assert_eq!(cluster.get(&secret("other", ""))["data"], before);
}
