//! Readiness of pods, and of the kinds that make them.

use serde_json::Value;

use super::health::{Health, condition, condition_at, explanation, unseen};
use crate::object::manifest::text;
use crate::words::count;

fn number(live: &Value, field: &str) -> u64 {
    live["status"][field].as_u64().unwrap_or(0)
}

fn replicas(live: &Value) -> u64 {
    live["spec"]["replicas"].as_u64().unwrap_or(1)
}

/// The first of the counts that has not reached `wanted`.
fn short(live: &Value, wanted: u64, counts: &[(&str, &str)]) -> Option<Health> {
    let (field, state) = counts.iter().find(|(field, _)| number(live, field) < wanted)?;
    Some(Health::Progressing(format!("{} of {} {state}", number(live, field), count(wanted as usize, "pod"))))
}

fn surplus(live: &Value) -> Option<Health> {
    let extra = number(live, "replicas").saturating_sub(replicas(live));
    (extra > 0)
        .then(|| Health::Progressing(format!("{} still to be replaced or stopped", count(extra as usize, "pod"))))
}

pub(super) fn deployment(live: &Value) -> Health {
    // It will not move until someone resumes it.
    if live["spec"]["paused"] == true {
        return Health::Ready;
    }
    let progress = condition(live, "Progressing");
    if progress.is_some_and(|progress| progress["reason"] == "ProgressDeadlineExceeded") {
        return Health::Failed("it made no progress within its progressDeadlineSeconds".into());
    }
    let counts = [("updatedReplicas", "updated"), ("readyReplicas", "ready"), ("availableReplicas", "available")];
    let rolling = progress.filter(|progress| progress["reason"] != "NewReplicaSetAvailable");
    let unsettled = rolling.or_else(|| condition_at(live, "Available", "False"));
    unseen(live)
        .or_else(|| short(live, replicas(live), &counts))
        .or_else(|| surplus(live))
        .or_else(|| unsettled.map(|condition| Health::Progressing(explanation(condition))))
        .unwrap_or(Health::Ready)
}

pub(super) fn stateful_set(live: &Value) -> Health {
    let strategy = &live["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Health::Ready;
    }
    let held_back = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    unseen(live)
        .or_else(|| short(live, replicas(live), &[("readyReplicas", "ready")]))
        .or_else(|| short(live, replicas(live).saturating_sub(held_back), &[("updatedReplicas", "updated")]))
        .or_else(|| surplus(live))
        .unwrap_or(Health::Ready)
}

pub(super) fn daemon_set(live: &Value) -> Health {
    let counts = [("updatedNumberScheduled", "updated"), ("numberReady", "ready"), ("numberAvailable", "available")];
    let by_hand = live["spec"]["updateStrategy"]["type"] == "OnDelete";
    let counts = if by_hand { &counts[1..] } else { &counts };
    unseen(live).or_else(|| short(live, number(live, "desiredNumberScheduled"), counts)).unwrap_or(Health::Ready)
}

pub(super) fn replica_set(live: &Value) -> Health {
    unseen(live)
        .or_else(|| short(live, replicas(live), &[("readyReplicas", "ready"), ("availableReplicas", "available")]))
        .or_else(|| surplus(live))
        .unwrap_or(Health::Ready)
}

pub(super) fn job(live: &Value) -> Health {
    if live["spec"]["suspend"] == true { Health::Ready } else { job_completion(live) }
}

pub(super) fn job_completion(live: &Value) -> Health {
    match condition_at(live, "Failed", "True") {
        Some(failed) => Health::Failed(explanation(failed)),
        None if condition_at(live, "Complete", "True").is_some() => Health::Ready,
        None => Health::Progressing("it has not completed".into()),
    }
}

pub(super) fn pod(live: &Value) -> Health {
    match pod_completion(live) {
        Health::Progressing(_) if condition_at(live, "Ready", "True").is_some() => Health::Ready,
        Health::Progressing(_) => Health::Progressing("it is not ready".into()),
        ended => ended,
    }
}

pub(super) fn pod_completion(live: &Value) -> Health {
    match text(&live["status"]["phase"]) {
        "Succeeded" => Health::Ready,
        "Failed" => Health::Failed("it ended in failure".into()),
        _ => Health::Progressing("it has not completed".into()),
    }
}
