//! The pods and warning events around objects, which tell why one is not ready.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::health::{condition_at, explanation};
use crate::cluster::{ApiError, Client, Collection, concurrently};
use crate::object::manifest::{GroupKind, ObjectId, items, text};

/// Pods and warning events, each filed under the object that it is about and under that object's workload.
#[derive(Default)]
pub struct PodDiagnosis {
    pods: Vec<Value>,
    pods_of: HashMap<ObjectId, Vec<usize>>,
    events: Vec<Value>,
    events_of: HashMap<ObjectId, Vec<usize>>,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
}

impl PodDiagnosis {
    /// Reads the namespaces of `ids`, at three requests each.
    pub async fn read<'a>(client: &Client, ids: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        // Events about cluster-wide objects go to `default`.
        let mut namespaces = BTreeMap::new();
        for id in ids {
            let namespace = if id.namespace.is_empty() { "default" } else { &id.namespace };
            *namespaces.entry(namespace).or_insert(false) |= makes_pods(id);
        }
        let read = concurrently(namespaces, async |(namespace, has_pods)| {
            let (pods, sets) =
                (Collection::core("pods", namespace), Collection::new("apps", "v1", "replicasets", namespace));
            let pods = async { if has_pods { client.scan(&pods, "", slim).await } else { Ok(Vec::new()) } };
            let sets = async { if has_pods { client.list_meta(&sets).await } else { Ok(Vec::new()) } };
            futures::join!(pods, sets, client.warning_events(namespace))
        });
        let (mut diagnosis, mut owners) = (Self::default(), HashMap::new());
        for (pods, sets, events) in read.await {
            let (pods, sets, events) = (diagnosis.or_gap(pods), diagnosis.or_gap(sets), diagnosis.or_gap(events));
            diagnosis.pods.extend(pods);
            diagnosis.events.extend(events);
            for set in &sets {
                let owner =
                    set.owner_references.first().map(|by| id(&by.api_version, &by.kind, &set.namespace, &by.name));
                owners.extend(owner.map(|owner| (set.id(&GroupKind::new("apps", "ReplicaSet")), owner)));
            }
        }
        diagnosis
            .pods
            .sort_by(|a, b| text(&a["metadata"]["creationTimestamp"]).cmp(text(&b["metadata"]["creationTimestamp"])));
        diagnosis.events.sort_by(|a, b| last_seen(a).cmp(last_seen(b)));
        for (index, pod) in diagnosis.pods.iter().enumerate() {
            let (own, owner) = (pod_id(pod), &pod["metadata"]["ownerReferences"][0]);
            owners.extend(owner.is_object().then(|| (own.clone(), referred(owner, &own.namespace))));
            owner_graph(&owners, &own).for_each(|id| diagnosis.pods_of.entry(id.clone()).or_default().push(index));
        }
        for (index, event) in diagnosis.events.iter().enumerate() {
            owner_graph(&owners, &subject(event))
                .for_each(|id| diagnosis.events_of.entry(id.clone()).or_default().push(index));
        }
        diagnosis
    }

    fn or_gap<T>(&mut self, read: Result<Vec<T>, ApiError>) -> Vec<T> {
        read.map_err(|error| self.gaps.push(error.to_string())).unwrap_or_default()
    }

    /// The pods of a workload, or a pod itself, oldest first.
    pub fn pods(&self, id: &ObjectId) -> impl DoubleEndedIterator<Item = &Value> {
        self.pods_of.get(id).into_iter().flatten().map(|index| &self.pods[*index])
    }

    /// The warnings about an object or its pods, oldest first.
    pub fn events(&self, id: &ObjectId) -> impl DoubleEndedIterator<Item = &Value> {
        self.events_of.get(id).into_iter().flatten().map(|index| &self.events[*index])
    }

    /// What holds an object up: the distinct troubles of its pods, or else the last warning. Not yet redacted.
    pub fn causes(&self, id: &ObjectId) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let troubles = self.pods(id).rev().filter_map(|pod| {
            let name = text(&pod["metadata"]["name"]);
            let trouble = self.trouble(pod).filter(|trouble| seen.insert(trouble.replace(name, "")))?;
            Some(format!("pod {name}: {trouble}"))
        });
        let causes: Vec<_> = troubles.take(3).collect();
        if causes.is_empty() { self.events(id).next_back().map(explanation).into_iter().collect() } else { causes }
    }

    fn trouble(&self, pod: &Value) -> Option<String> {
        if pod["status"]["phase"] == "Succeeded" || condition_at(pod, "Ready", "True").is_some() {
            return None;
        }
        containers(pod)
            .find_map(container_trouble)
            .or_else(|| condition_at(pod, "PodScheduled", "False").map(explanation))
            .or_else(|| pod["status"]["reason"].is_string().then(|| explanation(&pod["status"])))
            .or_else(|| self.events(&pod_id(pod)).next_back().map(explanation))
    }
}

/// The statuses of a pod's containers, in the order in which they start.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["status"]["initContainerStatuses"]).iter().chain(items(&pod["status"]["containerStatuses"]))
}

/// The object that an event is about.
pub fn subject(event: &Value) -> ObjectId {
    referred(&event["involvedObject"], text(&event["involvedObject"]["namespace"]))
}

/// When an event last happened, in whichever field its reporter uses.
pub fn last_seen(event: &Value) -> &str {
    let times = [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    times.into_iter().find_map(Value::as_str).unwrap_or(text(&event["metadata"]["creationTimestamp"]))
}

pub(super) fn container_trouble(container: &Value) -> Option<String> {
    let exit = |state: &Value| {
        let code = state["terminated"]["exitCode"].as_i64().filter(|code| *code != 0)?;
        Some(format!("exited with code {code} ({})", explanation(&state["terminated"])))
    };
    let (name, waiting) = (text(&container["name"]), &container["state"]["waiting"]);
    let last = exit(&container["lastState"]).filter(|_| container["ready"] != true);
    Some(match (text(&waiting["reason"]), last) {
        ("CrashLoopBackOff", Some(last)) => format!("container {name} is in CrashLoopBackOff, and last {last}"),
        ("" | "ContainerCreating" | "PodInitializing", last) => {
            format!("container {name} {}", exit(&container["state"]).or(last)?)
        }
        ("ImagePullBackOff" | "ErrImagePull" | "ErrImageNeverPull" | "InvalidImageName", _) => {
            format!("the image {} cannot be pulled: {}", text(&container["image"]), explanation(waiting))
        }
        _ => format!("container {name} is in {}", explanation(waiting)),
    })
}

/// A custom resource may own pods too, directly or through a ReplicaSet.
fn makes_pods(id: &ObjectId) -> bool {
    !id.namespace.is_empty() && super::health::takes_time(id)
}

fn slim(mut pod: Value) -> Option<Value> {
    let pod_fields = pod.as_object_mut()?;
    pod_fields.remove("spec");
    pod_fields.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
    Some(pod)
}

/// A pod, its ReplicaSet and its Deployment.
fn owner_graph<'a>(owners: &'a HashMap<ObjectId, ObjectId>, id: &'a ObjectId) -> impl Iterator<Item = &'a ObjectId> {
    std::iter::successors(Some(id), |id| owners.get(*id)).take(3)
}

fn pod_id(pod: &Value) -> ObjectId {
    ObjectId::new("", "Pod", text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}

fn referred(reference: &Value, namespace: &str) -> ObjectId {
    id(text(&reference["apiVersion"]), text(&reference["kind"]), namespace, text(&reference["name"]))
}

fn id(api_version: &str, kind: &str, namespace: &str, name: &str) -> ObjectId {
    ObjectId::new(&GroupKind::from_api_version(api_version, kind).0.group, kind, namespace, name)
}
