//! A run is cut off at each of its writes in turn. What follows must end as if nothing had happened.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault, Running, eventually};

const INSTALL: &str = "apply app one --prune";
const UPGRADE: &str = "apply app two --prune";
const UNINSTALL: &str = "uninstall app --with-crds";

/// Lets `allowed` writes through, and kills the run at the next. Returns false if the run ended before that.
pub fn kill_after(cluster: &Cluster, words: &str, allowed: usize) -> bool {
    let writes = Arc::new(AtomicUsize::new(0));
    let counter = writes.clone();
    let proxy = cluster.proxy(move |call| {
        if call.is_write() && counter.fetch_add(1, Ordering::SeqCst) >= allowed { Fault::Stall } else { Fault::None }
    });
    let mut run = cluster.waybill(words).env("KUBECONFIG", &proxy.kubeconfig).spawn();
    eventually("the run gets there", || run.has_ended() || writes.load(Ordering::SeqCst) > allowed);
    if run.has_ended() {
        run.wait().exited(0);
        return false;
    }
    run.kill();
    eventually("the write stalls", || proxy.has_faulted());
    proxy.drain();
    true
}

fn survives_each_kill(prepare: impl Fn(&Cluster), words: &str, uninstalls_from: usize) {
    let prepared = || {
        let cluster = Cluster::new();
        prepare(&cluster);
        cluster
    };
    let undisturbed = prepared();
    let writes = undisturbed.waybill(words).succeeds().writes().len();
    let expected = undisturbed.picture();

    let mut kills = 0;
    for (allowed, uninstalls) in (0..writes).flat_map(|allowed| [(allowed, false), (allowed, true)]) {
        if uninstalls && allowed < uninstalls_from {
            continue;
        }
        let cluster = prepared();
        let before = cluster.shop_password();
        // A slow run renews its lock, and so has more writes than a quick one.
        if !kill_after(&cluster, words, allowed) {
            break;
        }
        kills += 1;
        let at_the_kill = cluster.shop_password();
        if cluster.find(&inventory("app")).is_some() {
            cluster.set_lock(Some(2001));
        }
        let (next, expected) =
            if uninstalls { ("uninstall app --with-crds --ignore-not-found", &[][..]) } else { (words, &expected[..]) };
        let run = cluster.waybill(next).succeeds();
        assert_eq!(cluster.picture(), expected, "after a kill at write {allowed}:\n{run}");
        let passwords = Vec::from_iter([before, at_the_kill, cluster.shop_password()].into_iter().flatten());
        assert!(passwords.is_sorted_by(|a, b| a == b), "a kill at write {allowed} changed the password:\n{run}");
    }
    println!("`{words}` survived {kills} kills");
    assert!(kills > 5 && kills + 2 >= writes, "only {kills} kills were tried, for {writes} writes");
}

fn after(commands: &'static [&str], migrates: bool) -> impl Fn(&Cluster) {
    move |cluster| {
        cluster.write_shop(migrates);
        commands.iter().for_each(|words| drop(cluster.waybill(words).succeeds()));
    }
}

#[test]
fn an_install() {
    survives_each_kill(after(&[], false), INSTALL, 0);
}

#[test]
fn an_upgrade_with_prune() {
    survives_each_kill(after(&[INSTALL], false), UPGRADE, 0);
}

#[test]
fn a_migration() {
    survives_each_kill(after(&[INSTALL], true), UPGRADE, 0);
}

#[test]
fn a_rollback() {
    survives_each_kill(after(&[INSTALL, UPGRADE], false), "rollback app", 0);
}

#[test]
fn an_uninstall() {
    survives_each_kill(after(&[INSTALL], false), UNINSTALL, usize::MAX);
}

#[test]
fn an_adoption() {
    let by_helm = |cluster: &Cluster| {
        cluster.write_shop(false);
        cluster.helm("install app one").succeeds();
    };
    // Until the first write the release is Helm's, and an uninstall is refused.
    survives_each_kill(by_helm, "adopt app", 1);
}

fn with_killed_adoption(command: &str) -> Cluster {
    let cluster = Cluster::new();
    cluster.write_shop(false);
    cluster.helm("install app one").succeeds();
    assert!(kill_after(&cluster, command, 1));
    cluster.set_lock(None);
    cluster
}

#[test]
fn an_uninstall_does_not_finish_an_adoption_that_helm_has_overtaken() {
    let cluster = with_killed_adoption("adopt app");
    cluster.helm("uninstall app").succeeds();
    cluster.helm("install app one").succeeds();

    cluster.waybill(UNINSTALL).is_refused().stderr_has("waybill adopt app").never_says("--take-ownership");
}

#[test]
fn an_uninstall_takes_no_crd_that_the_adoption_left_out() {
    let cluster = with_killed_adoption("adopt app --skip-crds");

    cluster.waybill(UNINSTALL).succeeds();

    assert_eq!(cluster.picture(), [r#"CRD ["v1"]"#]);
}

#[test]
fn a_dry_run_shows_the_uninstall_that_follows_an_interrupted_adoption() {
    let cluster = with_killed_adoption("adopt app");

    let preview = cluster.waybill(&format!("{UNINSTALL} --dry-run")).succeeds().wrote_nothing();
    let run = cluster.waybill(UNINSTALL).succeeds();

    let foreseen: BTreeSet<_> = preview.stderr.lines().filter_map(|line| line.strip_prefix("would delete ")).collect();
    let deleted: BTreeSet<_> = run.stderr.lines().filter_map(|line| line.strip_suffix(" deleted")).collect();
    assert!(deleted.len() > 3 && foreseen == deleted, "{preview}\n{run}");
}

#[test]
fn the_lock_of_a_killed_run_expires_by_itself() {
    let cluster = Cluster::new();
    cluster.write_shop(false);
    assert!(kill_after(&cluster, INSTALL, 2));
    let lock = cluster.get(&inventory("app"))["metadata"]["annotations"]["waybill.dev/lock"].take();
    let lock: Value = serde_json::from_str(lock.as_str().unwrap()).unwrap();
    let expires: Timestamp = lock["expires"].as_str().unwrap().parse().unwrap();
    assert!(expires < Timestamp::now() + SignedDuration::from_secs(15));

    cluster.waybill(INSTALL).succeeds();

    assert_eq!(cluster.status(), "deployed");
}

/// An install that hangs at its ConfigMap, before its Deployment.
fn stalled_install(cluster: &Cluster) -> Running {
    cluster.write_shop(false);
    let proxy = cluster
        .proxy(|call| if call.is_write() && call.path.contains("/settings") { Fault::Stall } else { Fault::None });
    let run = cluster.waybill(INSTALL).arg("--atomic").env("KUBECONFIG", &proxy.kubeconfig).spawn();
    eventually("it is under way", || cluster.find(&secret("login", "")).is_some());
    run
}

#[test]
fn a_signal_frees_the_lock() {
    for signal in ["INT", "TERM"] {
        let cluster = Cluster::new();

        stalled_install(&cluster).signal(signal).exited(1).stderr_has("interrupted");

        assert!(!cluster.is_locked());
        cluster.waybill(INSTALL).succeeds();
    }
}

#[test]
fn a_run_that_loses_its_lock_stops_writing() {
    let cluster = Cluster::new();
    let run = stalled_install(&cluster);

    cluster.set_lock(Some(2999));

    run.wait().exited(1).stderr_has("lost its lock").stderr_has("was not undone");
    cluster.assert_absent(&[&deployment("web", "")]);
    assert!(cluster.get(&inventory("app")).to_string().contains("another-run"));
}

#[test]
fn a_signal_stops_an_uninstall_between_two_releases() {
    let cluster = Cluster::new();
    for name in ["first", "second"] {
        cluster.waybill(&format!("apply {name} -")).stdin(manifests(&[&config_map(name, "1")])).succeeds();
    }
    let proxy = cluster.proxy(|call| if call.path.contains("/waybill-second") { Fault::Stall } else { Fault::None });
    let run = cluster.waybill("uninstall first second").env("KUBECONFIG", &proxy.kubeconfig).spawn();
    eventually("the second is being read", || proxy.has_faulted());

    run.signal("INT").exited(1).stderr_has("interrupted");

    cluster.assert_present(&[&config_map("second", "")]);
}
