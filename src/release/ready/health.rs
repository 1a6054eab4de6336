//! Whether an object is ready, from its status alone.

use serde_json::Value;

use super::workloads;
use crate::object::manifest::{ObjectId, is_built_in, items, text};

/// How an object is doing, and why if it is not ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It is what its spec asks for.
    Ready,
    /// Its controller has not acted on the latest spec.
    Behind(String),
    /// It may still get there.
    Progressing(String),
    /// Its controller has given up.
    Failed(String),
}

impl Health {
    /// Judges a live object.
    pub fn of(id: &ObjectId, live: &Value) -> Self {
        if live["metadata"]["deletionTimestamp"].is_string() {
            return Self::Progressing("it is being deleted".into());
        }
        let Some(rule) = rule(id) else { return Self::Ready };
        // Older kubelets never report a generation, so a pod's says nothing.
        let lag = behind(live, &live["status"]).filter(|_| !id.is("", "Pod"));
        lag.unwrap_or_else(|| rule(live))
    }

    /// Why it is not ready.
    pub fn reason(&self) -> &str {
        match self {
            Self::Ready => "",
            Self::Behind(reason) | Self::Progressing(reason) | Self::Failed(reason) => reason,
        }
    }
}

/// Whether objects of this kind can exist and yet not be ready.
pub(super) fn takes_time(id: &ObjectId) -> bool {
    rule(id).is_some()
}

fn rule(id: &ObjectId) -> Option<fn(&Value) -> Health> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => workloads::deployment,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("apps", "DaemonSet") => workloads::daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set,
        ("batch", "Job") => workloads::job,
        ("", "Pod") => workloads::pod,
        ("", "PersistentVolumeClaim") => claim,
        ("policy", "PodDisruptionBudget") => |live| unseen(live).unwrap_or(Health::Ready),
        ("apiregistration.k8s.io", "APIService") => |live| awaiting(live, "Available"),
        _ if id.is_crd() => crd,
        _ if is_built_in(&id.group_kind()) => return None,
        _ => custom,
    })
}

/// `report` is a status or one of its conditions. Some controllers write the number as a string.
fn behind(live: &Value, report: &Value) -> Option<Health> {
    let seen = &report["observedGeneration"];
    let (seen, latest) = (seen.as_i64().or_else(|| text(seen).parse().ok())?, live["metadata"]["generation"].as_i64()?);
    (seen < latest).then(|| match seen {
        ..=0 => Health::Behind(UNSEEN.into()),
        _ => Health::Behind(format!("its controller has acted on generation {seen}, and the latest is {latest}")),
    })
}

const UNSEEN: &str = "its controller has not acted on it yet";

/// For kinds whose controllers always report a generation.
pub(super) fn unseen(live: &Value) -> Option<Health> {
    live["status"]["observedGeneration"].is_null().then(|| Health::Behind(UNSEEN.into()))
}

pub(super) fn condition<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    items(&live["status"]["conditions"]).iter().find(|condition| condition["type"] == name)
}

pub(super) fn condition_at<'a>(live: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    condition(live, name).filter(|condition| condition["status"] == status)
}

/// The reason and message of a condition, an event or a container's state.
pub(super) fn explanation(report: &Value) -> String {
    let parts = [text(&report["reason"]), text(&report["message"]).trim()];
    match parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ") {
        words if words.is_empty() && report["type"].is_string() => {
            format!("{} is {}", text(&report["type"]), text(&report["status"]))
        }
        words => words,
    }
}

fn awaiting(live: &Value, name: &str) -> Health {
    match condition(live, name) {
        Some(condition) if condition["status"] == "True" => Health::Ready,
        Some(condition) => Health::Progressing(explanation(condition)),
        None => Health::Progressing(format!("it is not {} yet", name.to_lowercase())),
    }
}

fn claim(live: &Value) -> Health {
    match text(&live["status"]["phase"]) {
        "Bound" => Health::Ready,
        "Lost" => Health::Failed("its volume is lost".into()),
        _ => Health::Progressing("it is not bound to a volume".into()),
    }
}

fn crd(live: &Value) -> Health {
    match condition_at(live, "NamesAccepted", "False") {
        Some(names) => Health::Failed(explanation(names)),
        None => awaiting(live, "Established"),
    }
}

fn custom(live: &Value) -> Health {
    let ready = condition(live, "Ready");
    if let Some(stalled) = condition_at(live, "Stalled", "True") {
        behind(live, stalled).unwrap_or_else(|| Health::Failed(explanation(stalled)))
    } else if let Some(reconciling) = condition_at(live, "Reconciling", "True") {
        Health::Progressing(explanation(reconciling))
    } else {
        ready.map_or(Health::Ready, |ready| behind(live, ready).unwrap_or_else(|| awaiting(live, "Ready")))
    }
}
