//! Hooks and `waybill test`.

use serde_json::{Value, json};

use crate::support::fixtures::{Edit, config_map, crd, object, service_account};
use crate::support::{Cluster, eventually};

fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object("batch/v1", "Job", name).with("spec", json!({"backoffLimit": 0, "template": {"spec": pod}}))
}

fn pod(name: &str, image: &str) -> Value {
    object("v1", "Pod", name).with("spec", job(name, image)["spec"]["template"]["spec"].take())
}

fn hook(object: &Value, events: &str, weight: i32, policy: Option<&str>) -> Value {
    let mut annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()});
    if let Some(policy) = policy {
        annotations["helm.sh/hook-delete-policy"] = policy.into();
    }
    object.with("metadata.annotations", annotations)
}

fn pods(cluster: &Cluster) -> usize {
    cluster.get_path(&format!("/api/v1/namespaces/{}/pods", cluster.namespace)).unwrap()["items"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn hooks_run_by_event_and_weight_and_only_when_something_changes() {
    let cluster = Cluster::new();
    let hooks = [
        hook(&job("a-second", "task"), "pre-install,pre-upgrade", 5, None),
        hook(&job("z-first", "task"), "pre-install", -5, None),
        hook(&job("last", "task"), "post-install", 0, Some("hook-succeeded")),
        hook(&job("never", "task"), "pre-rollback", 0, None),
    ];
    let apply = |value: &str, flags: &str| {
        cluster.apply(&[&config_map("main", value), &hooks[0], &hooks[1], &hooks[2], &hooks[3]], flags).succeeds()
    };
    apply("1", "")
        .wrote_in_order("z-first", "a-second")
        .wrote_in_order("a-second", "main")
        .wrote_in_order("main", "last");
    cluster.assert_present(&[&hooks[0], &hooks[1]]);
    cluster.assert_absent(&[&hooks[2], &hooks[3]]);
    let uids = || [0, 1].map(|index| cluster.get(&hooks[index])["metadata"]["uid"].take());
    let first = uids();

    apply("1", "--prune").wrote_nothing();
    cluster.edit(&config_map("main", ""), json!({"data": {"key": "by hand"}}));
    apply("1", "");
    apply("2", "--no-hooks");
    assert_eq!(uids(), first);

    apply("3", "");
    assert!(uids()[0] != first[0] && uids()[1] == first[1]);

    cluster.uninstall("").succeeds();
    cluster.assert_absent(&[&hooks[0], &hooks[1]]);
    eventually("the pods of all hooks are gone", || pods(&cluster) == 0);
}

#[test]
fn a_failed_hook_stops_the_run_says_why_and_runs_again() {
    let cluster = Cluster::new();
    let (main, broken) =
        (config_map("main", "1"), hook(&job("migrate", "crash"), "pre-install", 0, Some("hook-succeeded")));
    for _ in 0..2 {
        cluster
            .apply(&[&main, &broken], "")
            .fails()
            .stderr_has("/migrate")
            .stderr_has("Error")
            .wrote_in_order("create secrets", "jobs/migrate");
        cluster.assert_absent(&[&main]);
        cluster.assert_present(&[&broken]);
    }
    let tidy = hook(&job("migrate", "crash"), "pre-install", 0, Some("hook-failed"));
    cluster.apply(&[&main, &tidy], "").fails();
    cluster.assert_absent(&[&tidy]);

    cluster.install(&[&main, &hook(&job("migrate", "task"), "pre-install", 0, None)]);
    cluster.assert_present(&[&main]);
}

#[test]
fn the_preflight_checks_hooks_and_allows_for_what_they_create() {
    let cluster = Cluster::new();
    let account = hook(&service_account("runner"), "pre-install", 0, None);
    let user = pod("user", "app").with("spec.serviceAccountName", "runner");
    let invalid = hook(&job("late", "task").with("spec.bogus", 1), "post-install", 0, None);
    cluster.apply(&[&account, &user, &invalid], "").is_refused().stderr_has("bogus");
    cluster.install(&[&account, &user]);
    cluster.assert_present(&[&user]);
}

#[test]
fn a_hook_does_not_replace_an_object_of_someone_else() {
    let cluster = Cluster::new();
    cluster.create(&config_map("theirs", "1"));
    let ours = hook(&config_map("theirs", "2"), "post-install", 0, None);
    cluster.apply(&[&config_map("main", "1"), &ours], "").is_refused().stderr_has("/theirs");
}

#[test]
fn what_happens_during_a_hook_is_planned_for() {
    let cluster = Cluster::new();
    let (steady, slow) = (config_map("steady", "1"), hook(&pod("slow", "stuck"), "pre-upgrade", 0, None));
    cluster.install(&[&steady, &config_map("main", "1"), &slow]);
    let run = cluster.apply(&[&steady, &config_map("main", "2"), &slow], "").spawn();
    eventually("the hook is under way", || {
        cluster.find(&slow).is_some_and(|pod| pod["status"]["containerStatuses"].is_array())
    });

    cluster.delete(&steady);
    cluster.set_status(&slow, json!({"phase": "Succeeded"}));

    run.wait().exited(0);
    cluster.assert_present(&[&steady]);
}

#[test]
fn delete_hooks_surround_the_uninstall_and_leave_nothing() {
    let cluster = Cluster::new();
    let (before, after) =
        (hook(&job("before", "task"), "pre-delete", 0, None), hook(&job("after", "task"), "post-delete", 0, None));
    cluster.install(&[&config_map("main", "1"), &before, &after]);

    let outcome = cluster.uninstall("").succeeds();

    let place = |name: &str| outcome.stderr.find(name).unwrap();
    assert!(place("/before ran") < place("/main deleted") && place("/main deleted") < place("/after ran"));
    cluster.assert_absent(&[&before, &after]);
    assert_eq!(pods(&cluster), 0);
}

#[test]
fn tests_run_on_request_and_a_failure_leaves_the_release_deployed() {
    let cluster = Cluster::new();
    let (good, bad) = (hook(&pod("good", "task"), "test", 0, None), hook(&pod("bad", "crash"), "test", 1, None));
    cluster.install(&[&config_map("main", "1"), &good, &bad]);
    cluster.assert_absent(&[&good]);

    cluster.waybill("test app --filter !name=bad").succeeds().stderr_has("1 test passed");
    cluster.waybill("test app").fails().stderr_has("/bad");
    assert_eq!(cluster.status(), "deployed");

    cluster.uninstall("").succeeds();
    cluster.assert_absent(&[&good, &bad]);
}

#[test]
fn the_plan_that_ran_after_a_hook_is_recorded_and_reported() {
    let cluster = Cluster::new();
    let (stays, goes) = (config_map("stays", "1"), config_map("goes", "1"));
    cluster.install(&[&stays, &goes]);
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "stuck"}]});
    let hook = object("v1", "Pod", "migrate").with("spec", pod).annotated("helm.sh/hook", "pre-upgrade");

    let run = cluster.apply(&[&stays, &hook, &crd(&cluster.group, "Widget")], "").spawn();
    eventually("the hook runs", || cluster.find(&hook).is_some_and(|it| it["status"]["containerStatuses"].is_array()));
    cluster.delete(&stays);
    cluster.delete(&goes);
    cluster.set_status(&hook, json!({"phase": "Succeeded"}));

    run.wait().exited(0).stderr_has("2 created, 0 configured, 0 deleted, 0 unchanged").never_says("Kept");
    assert_eq!(cluster.listed("dropped"), [""; 0]);
}

#[test]
fn an_unknown_event_is_a_warning_and_an_error_in_lint() {
    let cluster = Cluster::new();
    let typo = config_map("typo", "1").annotated("helm.sh/hook", "pre-instal");
    cluster.write_objects("app.yaml", &[&config_map("a", "1"), &typo]);

    for command in ["render app app.yaml", "apply app app.yaml"] {
        cluster.waybill(command).succeeds().stderr_has("\"pre-instal\" names an unknown event");
    }
    cluster.waybill("lint app.yaml").fails();
    cluster.assert_absent(&[&typo]);
}
