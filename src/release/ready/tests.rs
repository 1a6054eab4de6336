use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Health;
use super::diagnosis::container_trouble;
use crate::object::manifest::ObjectId;

/// The health of an object at generation 2, whose controller has seen that unless `status` says otherwise.
fn health(kind: &str, spec: Value, status: Value) -> String {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let status = crate::object::fields::overlay(json!({"observedGeneration": 2}), &status);
    let live = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
    format!("{:?}", Health::of(&ObjectId::new(group, kind, "shop", "web"), &live))
}

fn conditions(list: &[(&str, &str)]) -> Value {
    let conditions = list.iter().map(|(name, status)| json!({"type": name, "status": status, "reason": "Why"}));
    json!({"conditions": conditions.collect::<Vec<_>>()})
}

fn pods(all: u8, updated: u8, ready: u8) -> Value {
    json!({"replicas": all, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready})
}

#[test]
fn a_deployment_is_ready_when_only_new_and_available_pods_remain() {
    let of = |status| health("Deployment.apps", json!({"replicas": 2}), status);
    assert_eq!(of(pods(2, 2, 2)), "Ready");
    assert_eq!(of(pods(3, 1, 2)), r#"Progressing("1 of 2 pods updated")"#);
    assert_eq!(of(pods(2, 2, 1)), r#"Progressing("1 of 2 pods ready")"#);
    assert_eq!(of(pods(3, 2, 2)), r#"Progressing("1 pod still to be replaced or stopped")"#);
    assert_eq!(health("Deployment.apps", json!({"replicas": 0}), json!({})), "Ready");
    assert!(
        health("Deployment.apps", json!({"replicas": 0}), json!({"observedGeneration": null})).starts_with("Behind")
    );
}

#[test]
fn a_failure_of_an_earlier_generation_is_no_failure() {
    let mut late = json!({"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]});
    assert!(health("Deployment.apps", json!({}), late.clone()).starts_with("Failed"));
    late["observedGeneration"] = 1.into();
    assert!(health("Deployment.apps", json!({}), late).starts_with("Behind"));

    let stalled = json!({"conditions": [{"type": "Stalled", "status": "True", "observedGeneration": 1}]});
    assert!(health("Cache.example.com", json!({}), stalled).starts_with("Behind"));
}

#[test]
fn what_waits_for_a_person_is_not_waited_for() {
    assert_eq!(health("Deployment.apps", json!({"paused": true}), pods(1, 0, 1)), "Ready");
    assert_eq!(health("Job.batch", json!({"suspend": true}), json!({})), "Ready");
    assert_eq!(health("StatefulSet.apps", json!({"updateStrategy": {"type": "OnDelete"}}), pods(1, 0, 1)), "Ready");
    let partitioned = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
    assert_eq!(health("StatefulSet.apps", partitioned.clone(), pods(3, 1, 3)), "Ready");
    assert_eq!(health("StatefulSet.apps", partitioned, pods(3, 0, 3)), r#"Progressing("0 of 1 pod updated")"#);
}

#[test]
fn each_kind_has_its_own_sign_of_readiness() {
    let daemons = |ready| json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": ready, "numberAvailable": ready});
    let crd = "CustomResourceDefinition.apiextensions.k8s.io";
    for (kind, status, expected) in [
        ("DaemonSet.apps", daemons(2), "Ready"),
        ("DaemonSet.apps", daemons(1), "Progressing"),
        ("ReplicaSet.apps", pods(1, 0, 1), "Ready"),
        ("ReplicaSet.apps", pods(1, 0, 0), "Progressing"),
        ("Job.batch", json!({"active": 1, "failed": 1}), "Progressing"),
        ("Job.batch", conditions(&[("Complete", "True")]), "Ready"),
        ("Job.batch", conditions(&[("Failed", "True")]), "Failed"),
        ("Pod", conditions(&[("Ready", "True")]), "Ready"),
        ("Pod", json!({"phase": "Running"}), "Progressing"),
        ("Pod", json!({"phase": "Succeeded"}), "Ready"),
        ("Pod", json!({"phase": "Failed"}), "Failed"),
        ("PersistentVolumeClaim", json!({"phase": "Pending"}), "Progressing"),
        ("PersistentVolumeClaim", json!({"phase": "Bound"}), "Ready"),
        ("PodDisruptionBudget.policy", json!({"disruptionsAllowed": 0}), "Ready"),
        ("PodDisruptionBudget.policy", json!({"observedGeneration": null}), "Behind"),
        ("APIService.apiregistration.k8s.io", conditions(&[("Available", "False")]), "Progressing"),
        ("APIService.apiregistration.k8s.io", conditions(&[("Available", "True")]), "Ready"),
        (crd, conditions(&[("Established", "True")]), "Ready"),
        (crd, conditions(&[("NamesAccepted", "False")]), "Failed"),
        ("Service", json!({"loadBalancer": {}}), "Ready"),
        ("Cache.example.com", json!({"observedGeneration": null}), "Ready"),
        ("Cache.example.com", json!({"observedGeneration": "1"}), "Behind"),
        ("Cache.example.com", conditions(&[("Ready", "Unknown")]), "Progressing"),
        ("Cache.example.com", conditions(&[("Ready", "True"), ("Reconciling", "True")]), "Progressing"),
        ("Cache.example.com", conditions(&[("Ready", "True"), ("Stalled", "False")]), "Ready"),
        ("Cache.example.com", conditions(&[("Stalled", "True")]), "Failed"),
        ("Cache.example.com", json!({"conditions": "not a list"}), "Ready"),
    ] {
        assert!(health(kind, json!({}), status.clone()).starts_with(expected), "{kind} with {status}");
    }
}

#[test]
fn a_crash_loop_is_told_with_its_last_exit() {
    let last = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let looping = json!({"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": last});
    assert_eq!(
        container_trouble(&looping).unwrap(),
        "container main is in CrashLoopBackOff, and last exited with code 137 (OOMKilled)"
    );
    assert_eq!(container_trouble(&json!({"ready": true, "state": {"running": {}}, "lastState": last})), None);
    assert_eq!(container_trouble(&json!({"state": {"waiting": {"reason": "PodInitializing"}}})), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn a_rollout_is_ready_only_with_exactly_the_wanted_pods(wanted in 0..3u8, all in 0..4u8, updated in 0..4u8, ready in 0..4u8) {
        let (updated, ready) = (updated.min(all), ready.min(all));
        for kind in ["Deployment.apps", "StatefulSet.apps"] {
            let is_ready = health(kind, json!({"replicas": wanted}), pods(all, updated, ready)) == "Ready";
            prop_assert_eq!(is_ready, [all, updated, ready] == [wanted; 3]);
        }
    }
}
