//! Revisions, rollback, and Helm's spellings of apply.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::{Edit, config_map, crd, deployment, inventory, resource};

/// The names of the revision Secrets.
fn revisions(cluster: &Cluster) -> Vec<String> {
    let secrets = cluster.get_path(&format!("/api/v1/namespaces/{}/secrets", cluster.namespace)).unwrap();
    secrets["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|secret| Some(secret.name().strip_prefix("waybill.app.")?.into()))
        .collect()
}

fn value(cluster: &Cluster, name: &str) -> Value {
    cluster.get(&config_map(name, ""))["data"]["key"].take()
}

#[test]
fn a_rollback_restores_and_prunes() {
    let cluster = Cluster::new();
    let (old, new) = (config_map("old", "1"), config_map("new", "1"));
    cluster.install(&[&config_map("main", "1"), &old]);
    cluster.apply(&[&config_map("main", "2"), &new], "--prune").succeeds();

    cluster.waybill("rollback app --dry-run").succeeds().wrote_nothing();
    cluster.waybill("rollback app").succeeds();

    assert_eq!(value(&cluster, "main"), "1");
    cluster.assert_present(&[&old]);
    cluster.assert_absent(&[&new]);
    cluster.apply(&[&config_map("main", "1"), &old], "--prune").succeeds().wrote_nothing();
    cluster.waybill("rollback app 2").succeeds();
    assert_eq!(value(&cluster, "main"), "2");
    cluster.waybill("rollback app 9").fails().stderr_has("no revision 9").wrote_nothing();
}

#[test]
fn a_rollback_passes_the_guards_of_apply() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    cluster.install(&[&config_map("main", "1")]);
    cluster.install(&[&config_map("main", "1"), &definition]);
    cluster.create(&resource(&definition, "theirs"));

    cluster.waybill("rollback app 1 --with-crds").is_refused().stderr_has("/theirs");
    cluster.waybill("rollback app 1").succeeds().stderr_has("--with-crds");
    cluster.assert_present(&[&definition]);
}

#[test]
fn a_failed_run_is_undone_on_request() {
    let cluster = Cluster::new();
    let (good, bad) = (deployment("web", "web:1"), deployment("web", "crash"));
    let flags = "--rollback-on-failure --timeout 4s";
    cluster.apply(&[&bad], flags).fails().stderr_has("CrashLoopBackOff").stderr_has("uninstalled");
    cluster.assert_absent(&[&bad, &inventory("app")]);

    cluster.install(&[&good]);
    cluster
        .apply(&[&bad, &config_map("extra", "1")], "--atomic --timeout 4s")
        .fails()
        .stderr_has("rolled back to revision 1");

    assert_eq!(cluster.get(&good)["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");
    cluster.assert_absent(&[&config_map("extra", "1")]);
    assert_eq!(cluster.status(), "deployed");
}

#[test]
fn history_is_bounded_and_goes_with_the_release() {
    let cluster = Cluster::new();
    for value in ["1", "2", "3", "4"] {
        cluster.apply(&[&config_map("main", value)], "--history-max 2").succeeds();
    }
    assert_eq!(revisions(&cluster), ["v3", "v4"]);
    cluster.uninstall("").succeeds();
    assert!(revisions(&cluster).is_empty());
}

#[test]
fn a_revision_past_the_size_of_a_secret_is_split() {
    let cluster = Cluster::new();
    let mut dice = fastrand::Rng::with_seed(5);
    let large: Vec<_> =
        ["a", "b"].map(|name| config_map(name, &(0..800_000).map(|_| dice.alphanumeric()).collect::<String>())).into();
    cluster.install(&[&large[0], &large[1]]);
    assert_eq!(revisions(&cluster), ["v1", "v1.2"]);

    cluster.apply(&[&config_map("a", "small")], "--prune").succeeds();
    cluster.waybill("rollback app").succeeds();

    assert!(value(&cluster, "b") == large[1]["data"]["key"]);
}

fn chart(cluster: &Cluster, defaults: Value) {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {key: {{ toJson .Values | quote }}}\n";
    cluster
        .write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("shop/values.yaml", defaults.to_string())
        .write("shop/templates/a.yaml", template)
        .write("shop/templates/NOTES.txt", "Welcome to {{ .Release.Name }}");
}

#[test]
fn upgrade_reuses_values_as_helm_does() {
    let cluster = Cluster::new();
    let steps = [
        ("install", "--set a=1,b=1"),
        ("upgrade", ""),
        ("upgrade", "--reuse-values --set b=2"),
        ("upgrade", "--reset-then-reuse-values --set c=3"),
        ("upgrade", "--set d=4"),
        ("upgrade", "--reset-values"),
    ];
    for (index, (verb, flags)) in steps.into_iter().enumerate() {
        chart(&cluster, json!({"default": index}));
        cluster.waybill(&format!("{verb} ours shop {flags}")).succeeds().stdout_has("Welcome to ours");
        cluster.helm(&format!("{verb} theirs shop {flags}")).succeeds();
        assert_eq!(value(&cluster, "ours"), value(&cluster, "theirs"), "{verb} {flags}");
    }
}

#[test]
fn install_and_upgrade_know_whether_the_release_exists() {
    let cluster = Cluster::new();
    chart(&cluster, json!({}));
    cluster.waybill("upgrade app shop").fails().stderr_has("--install").wrote_nothing();
    cluster.waybill("upgrade --install app shop --wait --timeout 1m0s --history-max 5").succeeds();
    cluster.waybill("install app shop").fails().stderr_has("exists already").wrote_nothing();
    cluster.waybill("upgrade app shop --force-replace").fails().stderr_has("--recreate");
}
