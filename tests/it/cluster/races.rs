//! Objects that appear, change hands or come to hold data between the plan and its steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Command, Fault, Outcome, eventually};

/// Calls `meddle` after the command has made its plan, and before its first write.
fn meddled_with(cluster: &Cluster, command: Command, meddle: impl FnOnce()) -> Outcome {
    meddled_with_at(cluster, command, "", meddle)
}

/// The same, before its first write to a path that holds `path`.
fn meddled_with_at(cluster: &Cluster, command: Command, path: &'static str, meddle: impl FnOnce()) -> Outcome {
    let flags = Arc::new([false; 2].map(AtomicBool::new));
    let shared = flags.clone();
    let proxy = cluster.proxy(move |call| {
        let [is_there, is_meddled] = &*shared;
        if call.is_write() && call.path.contains(path) {
            is_there.store(true, Ordering::SeqCst);
            eventually("the objects have changed", || is_meddled.load(Ordering::SeqCst));
        }
        Fault::None
    });
    let (run, [is_there, is_meddled]) = (command.env("KUBECONFIG", &proxy.kubeconfig).spawn(), &*flags);
    eventually("the run gets there", || is_there.load(Ordering::SeqCst));
    meddle();
    is_meddled.store(true, Ordering::SeqCst);
    run.wait()
}

fn apply_as_other(cluster: &Cluster, object: &Value) {
    cluster.waybill("apply other - --take-ownership").stdin(manifests(&[object])).succeeds();
}

#[test]
fn what_is_created_during_the_run_is_not_overwritten() {
    let cluster = Cluster::new();
    let widgets = cluster.create(&crd(&cluster.group, "Widget"));
    cluster.create(&resource(&widgets, "served"));
    let set = [&config_map("a", "1"), &resource(&widgets, "b"), &cluster_role(&cluster.unique("c"))];

    for object in set {
        let mut theirs = Value::Null;
        let run = meddled_with(&cluster, cluster.apply(&[object], ""), || theirs = cluster.create(object));

        run.exited(1).stderr_has("does not own").stderr_has("--take-ownership").never_says("Nothing was changed");
        cluster.uninstall("").succeeds();
        assert_eq!(cluster.get(object), theirs);
    }
}

#[test]
fn a_run_that_is_refused_halfway_is_undone_on_request() {
    let cluster = Cluster::new();
    let (ours, theirs) = (config_map("ours", "1"), config_map("contested", "theirs"));
    let apply = cluster.apply(&[&ours, &config_map("contested", "ours")], "--atomic");

    meddled_with(&cluster, apply, || drop(cluster.create(&theirs))).exited(1).stderr_has("was uninstalled");

    cluster.assert_absent(&[&ours]);
    assert_eq!(cluster.get(&theirs)["data"]["key"], "theirs");
}

#[test]
fn the_releases_namespace_is_not_taken_from_whoever_creates_it_first() {
    let cluster = Cluster::new();
    let home = namespace(&cluster.unique("home"));
    let apply = cluster.apply(&[&home], &format!("-n {}", home.name()));

    meddled_with(&cluster, apply, || drop(cluster.create(&home))).exited(1).stderr_has("does not own");
}

#[test]
fn a_hook_does_not_overwrite_what_is_created_just_before_it() {
    let cluster = Cluster::new();
    let (hook, theirs) =
        (config_map("early", "ours").annotated("helm.sh/hook", "pre-install"), config_map("early", "theirs"));
    let apply = cluster.apply(&[&hook, &config_map("a", "1")], "");

    meddled_with_at(&cluster, apply, "/early", || drop(cluster.create(&theirs))).exited(1).stderr_has("does not own");

    assert_eq!(cluster.get(&theirs)["data"]["key"], "theirs");
}

#[test]
fn a_crd_that_another_release_creates_or_joins_during_the_run_keeps_its_spec() {
    for is_installed in [false, true] {
        let cluster = Cluster::new();
        let widgets = crd(&cluster.group, "Widget");
        if is_installed {
            cluster.install(&[&widgets]);
        }
        let apply = cluster.apply(&[&widgets.with("spec.names.shortNames", ["w"])], "");

        meddled_with(&cluster, apply, || apply_as_other(&cluster, &widgets)).exited(1).stderr_has("releases share");

        assert_eq!(cluster.get(&widgets)["spec"]["names"]["shortNames"], Value::Null);
    }
}

#[test]
fn an_equal_crd_that_another_release_creates_during_the_run_is_shared() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");

    let run = meddled_with(&cluster, cluster.apply(&[&widgets], ""), || apply_as_other(&cluster, &widgets));

    run.exited(0).stderr_has("shared");
    assert_eq!(cluster.status(), "deployed");
}

#[test]
fn what_kubernetes_creates_in_answer_to_the_run_is_the_releases() {
    let cluster = Cluster::new();
    let space = namespace(&cluster.unique("new"));
    let account = service_account("default").in_namespace(space.name()).with("automountServiceAccountToken", false);

    let run = meddled_with_at(&cluster, cluster.apply(&[&space, &account], ""), "/serviceaccounts/", || {
        eventually("the controller has made it", || cluster.find(&account).is_some());
    });

    run.exited(0).never_says("planned again");
    assert_eq!(cluster.get(&account)["automountServiceAccountToken"], false);
}

#[test]
fn what_is_taken_during_the_run_is_not_updated() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);
    let (apply, theirs) = (cluster.apply(&[&config_map("a", "2")], ""), config_map("a", "theirs"));

    meddled_with(&cluster, apply, || apply_as_other(&cluster, &theirs)).exited(1).stderr_has("does not own");

    assert_eq!(cluster.get(&theirs)["data"]["key"], "theirs");
}

#[test]
fn an_object_that_is_edited_before_every_attempt_is_still_updated() {
    let cluster = Arc::new(Cluster::new());
    cluster.install(&[&config_map("busy", "1")]);
    let editor = Arc::downgrade(&cluster);
    let proxy = cluster.proxy(move |call| {
        if let Some(editor) = editor.upgrade().filter(|_| call.is_write() && call.path.contains("/busy")) {
            editor.edit(&config_map("busy", ""), json!({"data": {"noise": fastrand::u64(..).to_string()}}));
        }
        Fault::None
    });

    let apply = cluster.apply(&[&config_map("busy", "2")], "");
    apply.env("KUBECONFIG", &proxy.kubeconfig).succeeds().never_says("planned again");

    assert_eq!(cluster.get(&config_map("busy", ""))["data"]["key"], "2");
}

/// A volume stands for claims too, which the control plane binds before any plan could see them unbound.
#[test]
fn storage_that_is_bound_during_the_run_is_not_deleted() {
    let cluster = Cluster::new();
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}});
    let volume = object("v1", "PersistentVolume", &cluster.unique("data")).with("spec", spec);
    cluster.install(&[&volume]);
    cluster.uninstall("--dry-run").succeeds().stderr_has("would delete PersistentVolume");

    let run = meddled_with(&cluster, cluster.uninstall(""), || cluster.set_status(&volume, json!({"phase": "Bound"})));

    run.exited(0).stderr_has("--with-volumes");
    cluster.assert_present(&[&volume]);
}

#[test]
fn what_is_taken_during_the_run_is_not_recreated() {
    let cluster = Cluster::new();
    let fixed = |value| config_map("fixed", value).with("immutable", true);
    cluster.install(&[&fixed("1")]);

    let run =
        meddled_with(&cluster, cluster.apply(&[&fixed("2")], "--recreate"), || apply_as_other(&cluster, &fixed("1")));

    run.exited(1).stderr_has("does not own");
    assert_eq!(cluster.get(&fixed(""))["data"]["key"], "1");
}

#[test]
fn what_is_taken_or_protected_during_the_run_is_not_deleted() {
    let cluster = Cluster::new();
    let [taken, protected, edited] = ["taken", "protected", "edited"].map(|name| config_map(name, "1"));
    cluster.install(&[&taken, &protected, &edited]);

    let run = meddled_with(&cluster, cluster.uninstall(""), || {
        apply_as_other(&cluster, &taken);
        cluster.edit(&protected, json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
        cluster.edit(&edited, json!({"data": {"key": "2"}}));
    });

    run.exited(0).stderr_has("resource-policy");
    cluster.assert_present(&[&taken, &protected]);
    cluster.assert_absent(&[&edited, &inventory("app")]);
}
