//! A server that fails now and then, or for good.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Call, Cluster, Fault, eventually};

const LIFE: [&str; 6] = [
    "apply app one --prune --wait",
    "diff app two",
    "apply app two --prune --wait",
    "status app",
    "rollback app",
    "uninstall app --with-crds --wait",
];

/// Lives through the faults, and is after each command where an undisturbed release is.
fn lives_through(policies: impl IntoIterator<Item = impl Fn(&mut Call) -> Fault + Send + Sync + 'static>) {
    let undisturbed = Cluster::new();
    undisturbed.write_shop(false);
    let pictures = LIFE.map(|words| (undisturbed.waybill(words).succeeds(), undisturbed.picture()).1);
    for policy in policies {
        let cluster = Cluster::new();
        cluster.write_shop(false);
        let proxy = cluster.proxy(policy);
        let mut passwords = Vec::new();
        for (words, expected) in LIFE.iter().zip(&pictures) {
            let run = cluster.waybill(words).env("KUBECONFIG", &proxy.kubeconfig).succeeds();
            assert_eq!(&cluster.picture(), expected, "{run}");
            passwords.extend(cluster.shop_password());
            assert!(passwords.is_sorted_by(|a, b| a == b), "the password changed:\n{run}");
        }
        assert_eq!(passwords.len(), LIFE.len() - 1);
        proxy.assert_faulted();
    }
}

/// Fails every other attempt at a request, if `choose` has a fault for it.
fn alternating(choose: impl FnMut(&Call) -> Fault + Send) -> impl Fn(&mut Call) -> Fault + Send + Sync {
    let state = Mutex::new((choose, HashMap::new()));
    move |call| {
        let (choose, failed_last) = &mut *state.lock().unwrap();
        let failed_last: &mut bool = failed_last.entry((call.method.clone(), call.path.clone())).or_default();
        let fault = if *failed_last { Fault::None } else { choose(call) };
        *failed_last = fault != Fault::None;
        fault
    }
}

#[test]
fn passing_faults_change_nothing() {
    let faults = [429, 500, 502, 503, 504].map(Fault::Status).into_iter().chain([Fault::Hangup, Fault::LostReply]);
    lives_through((0..4).map(|seed| {
        let (mut random, faults) = (fastrand::Rng::with_seed(seed), Vec::from_iter(faults.clone()));
        alternating(move |_| if random.u8(..3) == 0 { faults[random.usize(..faults.len())] } else { Fault::None })
    }));
}

#[test]
fn the_reply_to_every_write_may_be_lost() {
    lives_through([alternating(|call| if call.is_write() { Fault::LostReply } else { Fault::None })]);
}

#[test]
fn every_watch_may_expire() {
    lives_through([|call: &mut Call| if call.path.contains("watch=true") { Fault::Expired } else { Fault::None }]);
}

#[test]
fn a_server_that_stays_down_is_given_up() {
    let cluster = Cluster::new();
    let proxy = cluster.proxy(|call| if call.path.contains("/b?") { Fault::Status(503) } else { Fault::None });

    let run = cluster.apply(&[&config_map("a", "1"), &config_map("b", "1")], "").env("KUBECONFIG", &proxy.kubeconfig);

    run.is_refused().stderr_has("503");
    proxy.assert_faulted();
}

#[test]
fn an_api_that_is_down_stops_only_what_needs_it() {
    let cluster = Cluster::new();
    let (definition, settings) = (crd(&cluster.group, "Topic"), config_map("settings", "1"));
    cluster.create(&definition);
    cluster.create(&resource(&definition, "theirs"));
    cluster.install(&[&settings, &resource(&definition, "ours")]);
    // A real APIService that is down would keep the other tests' namespaces from being deleted.
    let group = cluster.group.clone();
    let proxy = cluster.proxy(move |call| {
        if matches!(call.path.as_str(), "/api" | "/apis") {
            call.accept = "application/json".into();
        }
        if call.path.contains(&group) { Fault::Status(503) } else { Fault::None }
    });

    let prune = cluster.apply(&[&settings], "--prune").env("KUBECONFIG", &proxy.kubeconfig);
    prune.is_refused().stderr_has("does not answer");
    cluster.apply(&[&config_map("settings", "2")], "").env("KUBECONFIG", &proxy.kubeconfig).succeeds();

    assert_eq!(cluster.listed("dropped"), ["ours"]);
    proxy.assert_faulted();
}

/// A release with a CRD and two resources of its own, beside one of a user's, which sorts last.
fn with_foreign_resource(cluster: &Cluster) -> Value {
    let definition = crd(&cluster.group, "Topic");
    cluster.install(&[&definition, &resource(&definition, "a"), &resource(&definition, "b")]);
    cluster.create(&resource(&definition, "theirs"))
}

#[test]
fn a_list_whose_token_expires_is_read_again() {
    let cluster = Cluster::new();
    let theirs = with_foreign_resource(&cluster);
    let expired = Mutex::new(false);
    let proxy = cluster.proxy(move |call| {
        call.path = call.path.replace("limit=500", "limit=1");
        let expires = call.path.contains("/topics?") && call.path.contains("continue=");
        if expires && !std::mem::replace(&mut expired.lock().unwrap(), true) { Fault::Status(410) } else { Fault::None }
    });

    cluster.uninstall("--with-crds").env("KUBECONFIG", &proxy.kubeconfig).is_refused().stderr_has("/theirs");

    cluster.assert_present(&[&theirs]);
    proxy.assert_faulted();
}

#[test]
fn no_failed_read_leads_to_a_deletion() {
    let cluster = Cluster::new();
    with_foreign_resource(&cluster);
    let reads = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = reads.clone();
    let recorder = cluster.proxy(move |call| {
        seen.lock().unwrap().insert(call.path.clone());
        Fault::None
    });
    cluster.uninstall("--with-crds").env("KUBECONFIG", &recorder.kubeconfig).is_refused();
    let reads = reads.lock().unwrap().clone();
    assert!(reads.len() > 8, "{reads:?}");

    for (path, code) in reads.into_iter().flat_map(|path| [403, 404, 503].map(|code| (path.clone(), code))) {
        println!("{code} for {path}");
        let proxy = cluster.proxy(move |call| if call.path == path { Fault::Status(code) } else { Fault::None });
        cluster.uninstall("--with-crds").env("KUBECONFIG", &proxy.kubeconfig).fails().wrote_nothing();
        proxy.assert_faulted();
    }
}

#[test]
fn a_write_that_loses_the_race_for_a_quota_is_repeated() {
    let cluster = Cluster::new();
    let quota = object("v1", "ResourceQuota", "limits").with("spec.hard.configmaps", "1000");
    cluster.create(&quota);
    eventually("the quota counts", || cluster.get(&quota)["status"]["used"].is_object());
    let set: Vec<_> = (0..20).map(|index| config_map(&format!("counted-{index}"), "1")).collect();
    let mut run = cluster.apply(&Vec::from_iter(&set), "").spawn();

    // Each edit outdates the copy that admission holds, as another API server's counting does.
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_over.load(Ordering::SeqCst) {
                    cluster.edit(&quota, json!({"metadata": {"annotations": {"n": fastrand::u64(..).to_string()}}}));
                }
            });
        }
        eventually("the writes are under way", || run.has_ended() || set.iter().any(|one| cluster.find(one).is_some()));
        is_over.store(true, Ordering::SeqCst);
    });

    run.wait().exited(0);
    cluster.assert_present(&Vec::from_iter(&set));
}

#[test]
fn an_object_that_is_too_large_to_store_is_sent_once() {
    let cluster = Cluster::new();
    let large = deployment("large", "web:1").with("spec.template.spec.containers.0.args", ["x".repeat(2 << 20)]);

    let run = cluster.apply(&[&large], "").fails().stderr_has("/large");

    assert_eq!(run.writes().iter().filter(|write| write.ends_with("deployments/large")).count(), 1);
}
