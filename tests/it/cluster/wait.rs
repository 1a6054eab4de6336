//! `--wait` ends when the release is ready, and otherwise says why it is not.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object("batch/v1", "Job", name).with("spec.backoffLimit", 0).with("spec.template.spec", pod)
}

fn condition(name: &str, status: &str, message: &str) -> Value {
    json!({"conditions": [{"type": name, "status": status, "message": message}]})
}

/// The only pod in the namespace, once the node has reported on it.
fn only_pod(cluster: &Cluster) -> Value {
    let pods = || cluster.get_path(&format!("/api/v1/namespaces/{}/pods", cluster.namespace)).unwrap();
    eventually("a pod has a status", || pods()["items"][0]["status"]["containerStatuses"].is_array());
    object("v1", "Pod", pods()["items"][0].name())
}

#[test]
fn the_wait_ends_when_everything_is_ready() {
    let cluster = Cluster::new();
    let (web, api, once) = (deployment("web", "web:1"), deployment("api", "api:1"), job("once", "once:1"));
    let database = deployment("db", "db:1").with("kind", "StatefulSet").with("spec.replicas", 2);
    cluster.create(&deployment("not-ours", "crash:1"));

    cluster.apply(&[&web, &api, &database, &once, &claim("data"), &service("web")], "--wait").succeeds();

    assert_eq!([&web, &api, &database].map(|one| cluster.get(one)["status"]["readyReplicas"].take()), [1, 1, 2]);
    assert_eq!(cluster.get(&once)["status"]["succeeded"], 1);
}

#[test]
fn a_timeout_names_each_object_and_its_cause() {
    let cluster = Cluster::new();
    let homeless = deployment("homeless", "web:1").with("spec.template.spec.serviceAccountName", "missing");
    let set = [&deployment("loops", "crash:1"), &deployment("hangs", "stuck:1"), &homeless, &deployment("fine", "a")];
    cluster.install(&set);
    eventually("one is ready", || cluster.get(set[3])["status"]["availableReplicas"] == 1);

    cluster
        .apply(&set, "--wait --timeout 3s")
        .fails()
        .stderr_has("timed out waiting for 3 objects")
        .stderr_has("/loops: 0 of 1 pod ready")
        .stderr_has("container main is in CrashLoopBackOff")
        .stderr_has("the image stuck:1 cannot be pulled")
        .stderr_has("FailedCreate")
        .stderr_has("serviceaccount \"missing\" not found")
        .never_says("/fine:");
}

#[test]
fn the_words_of_scheduler_and_kubelet_are_passed_on_without_secrets() {
    let cluster = Cluster::new();
    let set = [&deployment("web", "stuck:1"), &secret("login", "hunter2-hunter2")];
    cluster.install(&set);
    let pod = only_pod(&cluster);

    let waiting = json!({"reason": "CreateContainerConfigError", "message": "configmap \"hunter2-hunter2\" not found"});
    let mut containers = cluster.get(&pod)["status"]["containerStatuses"].take();
    containers[0]["state"]["waiting"] = waiting;
    cluster.set_status(&pod, json!({"containerStatuses": containers}));
    let wait = || cluster.apply(&set, "--wait --timeout 1s").fails();
    wait().stderr_has("configmap \"(hidden)\" not found").never_says("hunter2");

    containers[0]["state"]["waiting"] = json!({"reason": "ContainerCreating"});
    let unschedulable = condition("PodScheduled", "False", "0/3 nodes are available");
    cluster.set_status(&pod, unschedulable.with("containerStatuses", containers));
    wait().stderr_has("0/3 nodes are available");
}

#[test]
fn a_failed_job_ends_the_wait_at_once() {
    let cluster = Cluster::new();

    cluster
        .apply(&[&job("migrate", "crash:1"), &deployment("web", "stuck:1")], "--wait")
        .fails()
        .stderr_has("/migrate: BackoffLimitExceeded")
        .stderr_has("container main exited with code 1")
        .never_says("timed out");
}

#[test]
fn a_failed_hook_shows_its_pods_reason_and_log() {
    let cluster = Cluster::new();
    let hook = job("migrate", "crash:1").annotated("helm.sh/hook", "pre-install");
    cluster.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    cluster.write_objects("chart/templates/all.yaml", &[&hook, &config_map("a", "1")]);

    cluster
        .waybill("apply app chart")
        .fails()
        .stderr_has("container main exited with code 1 (Error)")
        .stderr_has("log of pod migrate-");
}

#[test]
fn a_new_custom_resource_is_waited_for_until_its_controller_calls_it_ready() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Cache");
    let cache = resource(&definition, "main");
    let mut run = cluster.apply(&[&definition, &cache], "--wait").spawn();

    eventually("the run waits", || run.stderr().contains("waiting for Cache"));
    cluster.set_status(&cache, condition("Ready", "False", "warming up"));
    eventually("the run waits on", || run.stderr().matches("waiting for Cache").count() == 2);
    assert!(!run.has_ended());
    cluster.set_status(&cache, condition("Ready", "True", ""));

    run.wait().exited(0).never_says("warning");
}

#[test]
fn a_custom_resource_that_no_controller_reports_on_is_ready_with_a_warning() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Cache");

    let set = [&definition, &resource(&definition, "main")];
    cluster.apply(&set, "--wait --timeout 2s").succeeds().stderr_has("no controller has reported");
}

#[test]
fn a_custom_resource_is_not_ready_while_its_controller_lags_or_has_stalled() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Cache");
    let cache = resource(&definition, "main");
    cluster.install(&[&definition, &cache]);
    cluster.set_status(&cache, condition("Ready", "True", "").with("observedGeneration", 1));
    let set = [&definition, &cache.with("spec.size", 2)];

    cluster.apply(&set, "--wait --timeout 1s").fails().stderr_has("acted on generation 1, and the latest is 2");

    cluster.set_status(&cache, condition("Stalled", "True", "size is too large").with("observedGeneration", 2));
    cluster.apply(&set, "--wait").fails().stderr_has("size is too large").never_says("timed out");
}

#[test]
fn a_user_who_may_not_list_or_watch_can_still_wait() {
    let cluster = Cluster::new();
    let verbs = ["get", "create", "patch"];
    let rules = json!([rule("apps", &["deployments"], &verbs), rule("", &["configmaps", "secrets"], &["*"])]);
    let (user, web) = (cluster.user("deployer", rules), deployment("web", "web:1"));

    cluster.waybill_as(&user, "apply app - --wait").stdin(manifests(&[&web, &deployment("api", "api:1")])).succeeds();

    assert_eq!(cluster.get(&web)["status"]["readyReplicas"], 1);
}

#[test]
fn the_wait_names_only_what_is_not_ready() {
    let cluster = Cluster::new();
    let set = [&crd(&cluster.group, "Widget"), &deployment("loops", "crash:1")];

    cluster.apply(&set, "--wait --timeout 4s").fails().stderr_has("waiting for Deployment");
}
