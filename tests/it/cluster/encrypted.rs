//! Values from SOPS in a cluster.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Cluster, Command};

#[test]
fn a_planted_value_shows_in_no_output() {
    let cluster = Cluster::new();
    let web = deployment("web", "web:{{ .Values.motto }}").with("spec.progressDeadlineSeconds", "NUMBER");
    let main = config_map("main", "say {{ .Values.motto }} or {{ .Values.pin }}, {{ .Values.open_unencrypted }}");
    let objects =
        manifests(&[&web, &main]).replace("\"NUMBER\"", "NUMBER").replace("NUMBER", "{{ int .Values.number }}");
    cluster.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/templates/a.yaml", objects);
    cluster.write("c/templates/NOTES.txt", "It is {{ .Values.motto }}.").use_sops("");
    let values = |motto: &str, pin: &str, number: u32| {
        let values = json!({"motto": motto, "pin": pin, "number": number, "open_unencrypted": "visible"});
        cluster.write_encrypted("v.json", &values.to_string());
    };
    let hides = |command: Command| {
        let planted = ["planted", "k7q1", "k7q2", "918273", "ENC["];
        planted.into_iter().fold(command.run(), |outcome, text| outcome.never_says(text))
    };
    let run = |words: &str| hides(cluster.waybill(words)).exited(0);
    let live = || cluster.get(&config_map("main", ""))["data"]["key"].take();

    values("planted-one", "k7q1", 9182731);
    run("diff app c -f v.json").stdout_has("say (hidden) or (hidden), visible");
    run("apply app c -f v.json").stdout_has("It is (hidden).");
    assert_eq!(live(), "say planted-one or k7q1, visible");
    run("apply app c -f v.json").wrote_nothing();
    values("planted-two", "k7q2", 9182732);
    run("diff app c -f v.json").stdout_has("(hidden, changed)");
    run("upgrade app c -f v.json -o json");
    run("diff upgrade app c --reuse-values --set open_unencrypted=other").stdout_has("other");
    run("upgrade app c --reuse-values --set open_unencrypted=other");
    run("rollback app 1");
    assert_eq!(live(), "say planted-one or k7q1, visible");
    for words in
        ["status app", "status app -o json", "history app", "get all app", "get notes app", "get values app -a"]
    {
        run(words);
    }
    run("diff app c --set motto=clear,pin=1,number=1");

    cluster.write("printed.yaml", run("get values app").stdout_has("visible").stdout);
    cluster.waybill("upgrade app c -f printed.yaml").fails().wrote_nothing().stderr_has("in place of a value");
    cluster.waybill("get values app --show-secrets").succeeds().stdout_has("motto: planted-one");

    // The server quotes a bad label.
    cluster
        .write_objects("c/templates/b.yaml", &[&config_map("b", "").with("metadata.labels.a", "{{ .Values.motto }}!")]);
    hides(cluster.waybill("apply app c -f v.json")).exited(1).stderr_has("(hidden)");
}
