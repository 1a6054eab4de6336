//! A release's own webhook that is down blocks neither its records, nor its repair, nor its uninstall.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault, eventually};

/// It checks every write in the test's namespace, and nothing answers.
fn dead_webhook(cluster: &Cluster) -> Value {
    let resources = ["configmaps", "secrets", "deployments", "jobs", "widgets"];
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": resources, "operations": ["*"]});
    super::takeover::webhook(cluster, json!([rule]))
}

fn job(name: &str, events: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    object("batch/v1", "Job", name).with("spec.template.spec", pod).annotated("helm.sh/hook", events)
}

fn await_blocking(cluster: &Cluster) {
    eventually("the webhook takes effect", || {
        cluster.kubectl("create configmap probe --dry-run=server").run().stderr.contains("failed calling webhook")
    });
}

#[test]
fn the_release_is_repaired_and_uninstalled_and_the_webhook_ends_as_rendered() {
    for selector in [Value::Null, json!({}), json!({"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]})] {
        let cluster = Cluster::new();
        let mut webhook = dead_webhook(&cluster);
        if !selector.is_null() {
            webhook["webhooks"][0]["objectSelector"] = selector;
        }
        let (hook, repaired) = (job("migrate", "pre-upgrade,pre-delete"), deployment("backend", "backend:2"));
        cluster.install(&[&webhook, &hook, &deployment("backend", "crash"), &config_map("old", "1")]);
        await_blocking(&cluster);
        let installed = cluster.get(&webhook)["webhooks"].take();

        cluster.apply(&[&webhook, &hook, &repaired], "--prune").succeeds();

        assert_eq!(cluster.get(&repaired)["spec"]["template"]["spec"]["containers"][0]["image"], "backend:2");
        assert_eq!(cluster.get(&webhook)["webhooks"], installed);
        cluster.apply(&[&webhook, &hook, &repaired], "--prune").succeeds().wrote_nothing();
        await_blocking(&cluster);
        cluster.uninstall("").succeeds();
        cluster.assert_absent(&[&webhook, &repaired, &config_map("old", "1"), &inventory("app")]);
    }
}

#[test]
fn a_custom_resource_and_other_peoples_objects_still_have_to_pass() {
    let cluster = Cluster::new();
    let (webhook, widgets) = (dead_webhook(&cluster), crd(&cluster.group, "Widget"));
    cluster.install(&[&webhook, &widgets]);
    await_blocking(&cluster);

    let next = [&webhook, &widgets, &config_map("a", "1"), &resource(&widgets, "one")];
    let run = cluster.apply(&next, "--timeout 3s").spawn();
    eventually("the run is under way", || cluster.find(next[2]).is_some());
    cluster.kubectl("create configmap theirs").fails().stderr_has("failed calling webhook");

    run.wait().exited(1).stderr_has("failed calling webhook");
    cluster.assert_absent(&[next[3]]);
    assert_eq!(cluster.status(), "failed");
}

#[test]
fn someone_elses_webhook_is_left_alone() {
    let cluster = Cluster::new();
    let theirs = cluster.create(&dead_webhook(&cluster));
    await_blocking(&cluster);

    let ours = dead_webhook(&cluster).with("metadata.name", cluster.unique("ours"));
    cluster.apply(&[&ours], "").fails().stderr_has("failed calling webhook");

    assert_eq!(cluster.get(&theirs), theirs);
}

#[test]
fn the_next_apply_removes_an_exemption_that_a_run_left() {
    let cluster = Cluster::new();
    let webhook = dead_webhook(&cluster);
    cluster.install(&[&webhook]);
    await_blocking(&cluster);
    let writes = std::sync::atomic::AtomicUsize::new(0);
    let proxy = cluster.proxy(move |call| {
        let is_webhook = call.is_write() && call.path.contains("webhookconfigurations");
        if is_webhook && writes.fetch_add(1, std::sync::atomic::Ordering::SeqCst) > 1 {
            Fault::Status(400)
        } else {
            Fault::None
        }
    });
    let next = [&webhook, &config_map("a", "1")];
    cluster.apply(&next, "").env("KUBECONFIG", &proxy.kubeconfig).fails().stderr_has("restoring the selector");
    assert_ne!(cluster.get(&webhook)["webhooks"][0]["objectSelector"], json!({}));

    cluster.install(&next);

    assert_eq!(cluster.get(&webhook)["webhooks"][0]["objectSelector"], json!({}));
}
