//! Two runs stay apart, and a run that is killed loses track of nothing.

use serde_json::Value;

use crate::support::fixtures::*;
use crate::support::{Cluster, Fault, eventually};

const FUTURE: Option<u16> = Some(2999);
const PAST: Option<u16> = Some(2001);

fn config_maps(prefix: &str, count: usize) -> Vec<Value> {
    (0..count).map(|index| config_map(&format!("{prefix}-{index:03}"), prefix)).collect()
}

fn live_names(cluster: &Cluster) -> Vec<String> {
    let list = cluster.get_path(&format!("/api/v1/namespaces/{}/configmaps", cluster.namespace)).unwrap();
    let from_sets = list["items"].as_array().unwrap().iter().filter(|item| item["data"]["key"].is_string());
    from_sets.map(|item| item.name().to_owned()).collect()
}

#[test]
fn a_held_lock_stops_every_run_even_one_that_would_change_nothing() {
    let cluster = Cluster::new();
    let a = config_map("a", "1");
    cluster.install(&[&a]);
    cluster.set_lock(FUTURE);

    let flags = "--timeout 1s";
    for run in [cluster.apply(&[&config_map("a", "2")], flags), cluster.apply(&[&a], flags), cluster.uninstall(flags)] {
        run.fails().wrote_nothing().stderr_has("another-run");
    }
}

#[test]
fn a_run_waits_for_the_lock() {
    let cluster = Cluster::new();
    let next = config_map("a", "2");
    cluster.install(&[&config_map("a", "1")]);
    cluster.set_lock(FUTURE);

    let mut run = cluster.apply(&[&next], "").spawn();
    eventually("it says that it waits", || run.has_ended() || run.stderr().contains("another-run"));
    assert_eq!(cluster.get(&next)["data"]["key"], "1");
    cluster.set_lock(None);

    run.wait().exited(0);
    assert_eq!(cluster.get(&next)["data"]["key"], "2");
}

#[test]
fn an_expired_lock_is_taken() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);
    cluster.set_lock(PAST);

    cluster.apply(&[&config_map("a", "2")], "").succeeds();

    assert!(!cluster.is_locked());
}

#[test]
fn of_two_concurrent_applies_one_set_remains_whole() {
    let cluster = Cluster::new();

    // The first round races to create the inventory, and the second to change it.
    for prefixes in [["a", "b"], ["c", "d"]] {
        let sets = prefixes.map(|prefix| config_maps(prefix, 20));
        let runs = sets.each_ref().map(|set| cluster.apply(&Vec::from_iter(set), "--prune").spawn());
        for run in runs {
            run.wait().exited(0);
        }

        let live = live_names(&cluster);
        assert!(sets.iter().any(|set| set.iter().map(Edit::name).eq(&live)), "a mixture remains: {live:?}");
        assert_eq!(cluster.listed("objects"), live);
        assert!(!cluster.is_locked());
    }
}

#[test]
fn a_killed_apply_loses_track_of_nothing() {
    let cluster = Cluster::new();
    let stays = config_map("stays", "1");
    cluster.install(&[&stays, &config_map("old", "1")]);

    let mut run = cluster.apply(&Vec::from_iter(&config_maps("new", 200)), "--prune").spawn();
    eventually("it has begun to write", || run.has_ended() || live_names(&cluster).len() > 2);
    run.kill().never_says("error");

    let listed = [cluster.listed("objects"), cluster.listed("dropped")].concat();
    assert!(live_names(&cluster).iter().all(|name| listed.contains(name)), "only {listed:?} are listed");
    cluster.set_lock(PAST);
    cluster.apply(&[&stays], "--prune").succeeds();
    assert_eq!(live_names(&cluster), ["stays"]);
}

#[test]
fn a_failed_apply_prunes_nothing_frees_the_lock_and_can_be_corrected() {
    let cluster = Cluster::new();
    let (old, new) = (config_map("old", "1"), config_map("new", "1"));
    cluster.install(&[&old]);

    // The range is wrong for this server, so only the real write fails.
    let set = [&new, &node_port_service("door", 32769)];
    let run = cluster.apply(&set, "--prune --node-port-range 30000-40000").fails();

    run.stderr_has("/door").never_says("Nothing was changed.");
    cluster.assert_present(&[&old]);
    assert_eq!(cluster.status(), "failed");
    assert!(!cluster.is_locked());

    cluster.apply(&[&service("door")], "--prune").succeeds();
    cluster.assert_absent(&[&old, &new]);
    assert_eq!(cluster.status(), "deployed");
}

#[test]
fn the_lock_is_renewed_while_slow_writes_take_every_slot() {
    let (cluster, set) = (Cluster::new(), config_maps("slow", 48));
    let proxy = cluster.proxy(|call| {
        if call.is_write() && call.path.contains("/slow-") {
            std::thread::sleep(std::time::Duration::from_secs(11));
        }
        Fault::None
    });

    cluster.apply(&Vec::from_iter(&set), "").env("KUBECONFIG", &proxy.kubeconfig).succeeds();

    assert_eq!(cluster.status(), "deployed");
}
