//! Unchanged objects are not sent to the server, and every edit is still found.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault, Webhook, eventually};

/// The names of the objects that an apply sends, in dry runs too.
fn sent(cluster: &Cluster, set: &[&Value]) -> Vec<String> {
    sent_with(cluster, set, "")
}

fn sent_with(cluster: &Cluster, set: &[&Value], flags: &str) -> Vec<String> {
    let names = Arc::new(Mutex::new(Vec::new()));
    let seen = names.clone();
    let proxy = cluster.proxy(move |call| {
        let name = call.path.split('?').next().unwrap().rsplit('/').next().unwrap();
        if call.method == "PATCH" && !name.starts_with("waybill") {
            seen.lock().unwrap().push(name.to_owned());
        }
        Fault::None
    });
    cluster.apply(set, flags).env("KUBECONFIG", &proxy.kubeconfig).succeeds();
    names.lock().unwrap().clone()
}

fn labelled(object: Value) -> Value {
    object.with("metadata.labels.tier", "front").annotated("note", "ours")
}

#[test]
fn only_what_changed_is_sent() {
    let cluster = Cluster::new();
    let (definition, web) = (crd(&cluster.group, "Topic"), labelled(deployment("web", "web:1")));
    let (topic, login) = (resource(&definition, "orders"), secret("login", "planted"));
    cluster.install(&[&definition, &topic, &web, &login]);
    cluster.set_status(&topic, json!({"phase": "Ready"}));
    eventually("its controller has reported", || cluster.get(&web)["status"]["readyReplicas"] == 1);

    assert_eq!(sent(&cluster, &[&definition, &topic, &web, &login]), [""; 0]);
    let changed = [&definition, &topic, &web, &secret("login", "another")];
    assert_eq!(sent(&cluster, &changed), ["login", "login"]);
    assert_eq!(sent(&cluster, &changed), [""; 0]);
}

#[test]
fn every_kind_of_edit_is_repaired() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Topic");
    let objects = [
        (resource(&definition, "orders"), json!({"spec": {"size": 9}})),
        (deployment("web", "web:1").with("spec.replicas", 0), json!({"spec": {"replicas": 1}})),
        (config_map("settings", "1"), json!({"data": {"key": null}})),
        (service("door").with("spec.sessionAffinity", "None"), json!({"spec": {"sessionAffinity": "ClientIP"}})),
        (definition.with("spec.names.shortNames", ["a"]), json!({"spec": {"names": {"shortNames": ["b"]}}})),
    ]
    .map(|(object, edit)| (labelled(object), edit));
    let set = objects.each_ref().map(|(object, _)| object);
    cluster.install(&set);

    for (object, edit) in &objects {
        let (label, annotation) = (json!({"labels": {"tier": null}}), json!({"annotations": {"note": "theirs"}}));
        for edit in [edit.clone(), json!({"metadata": label}), json!({"metadata": annotation})] {
            cluster.edit(object, edit);
            cluster.diff(&set, "--exit-code").run().exited(2);
            cluster.apply(&set, "").succeeds().stderr_has(&format!("{} configured", object.name()));
            cluster.apply(&set, "").succeeds().wrote_nothing();
        }
    }
}

#[test]
fn a_label_from_a_failed_run_is_taken_off_again() {
    let cluster = Cluster::new();
    let web = deployment("web", "web:1");
    let definition = crd(&cluster.group, "Topic");
    cluster.install(&[&web]);
    let proxy = cluster
        .proxy(|call| if call.is_write() && call.path.contains("/orders") { Fault::Status(400) } else { Fault::None });
    let failing = [&web.with("metadata.labels.extra", "yes"), &definition, &resource(&definition, "orders")];
    cluster.apply(&failing, "").env("KUBECONFIG", &proxy.kubeconfig).fails();
    assert_eq!(cluster.get(&web)["metadata"]["labels"]["extra"], "yes");

    cluster.install(&[&web]);

    assert_eq!(cluster.get(&web)["metadata"]["labels"]["extra"], Value::Null);
}

#[test]
fn what_a_webhook_rewrote_is_asked_about_again() {
    let (cluster, server) = (Cluster::new(), Webhook::start());
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]});
    let webhook = (super::takeover::webhook(&cluster, json!([rule])).with("kind", "MutatingWebhookConfiguration"))
        .with("webhooks.0.clientConfig", server.client_config())
        .with("webhooks.0.objectSelector.matchLabels.tier", "front");
    let settings = labelled(config_map("settings", "rendered"));
    let is_rewritten = || {
        let probe = cluster
            .kubectl("create --dry-run=server -o json -f -")
            .stdin(manifests(&[&labelled(config_map("probe", ""))]));
        probe.succeeds().json()["data"]["key"] == "rewritten"
    };
    cluster.create(&webhook);
    eventually("the webhook takes effect", is_rewritten);
    cluster.install(&[&settings]);
    cluster.apply(&[&settings], "").succeeds().wrote_nothing();
    cluster.delete(&webhook);
    eventually("the webhook is gone", || !is_rewritten());

    cluster.install(&[&settings]);

    assert_eq!(cluster.get(&settings)["data"]["key"], "rendered");
}

#[test]
fn refresh_sends_everything_and_another_spelling_nothing() {
    let cluster = Cluster::new();
    let limits = json!({"cpu": 0.5, "memory": "1024Mi"});
    let web = deployment("web", "web:1").with("spec.template.spec.containers.0.resources.limits", limits);
    cluster.install(&[&web]);

    assert_eq!(sent(&cluster, &[&web]), [""; 0]);
    assert_eq!(sent_with(&cluster, &[&web], "--refresh"), ["web"]);
}
