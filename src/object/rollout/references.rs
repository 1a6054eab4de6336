//! The ConfigMaps and Secrets that a workload's pods read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::object::manifest::{Object, ObjectId, items, text};

/// What pods read of one ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// The ConfigMap or Secret.
    pub id: ObjectId,
    /// The one key, or `None` for all.
    key: Option<String>,
}

impl Reference {
    /// The entries of `config` that are read, sorted.
    pub fn content<'a>(&self, config: &'a Value) -> BTreeMap<&'a str, &'a str> {
        let entries = ["data", "binaryData"].into_iter().filter_map(|field| config[field].as_object()).flatten();
        let read = entries.filter(|(key, _)| self.key.as_ref().is_none_or(|wanted| wanted == *key));
        read.map(|(key, value)| (key.as_str(), text(value))).collect()
    }
}

/// The kinds in the group `apps` that replace their pods when their template changes.
pub const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// Whether a change to the object's pod template replaces running pods.
pub fn is_workload(id: &ObjectId) -> bool {
    id.group == "apps" && WORKLOADS.contains(&id.kind.as_str())
}

/// Everything that reaches the pods as a file or a variable.
pub fn references(workload: &Object) -> BTreeSet<Reference> {
    let pod = &workload.body["spec"]["template"]["spec"];
    let mut found = BTreeSet::new();
    let mut add = |kind: &str, source: &Value| {
        let Some(name) = source["name"].as_str().or(source["secretName"].as_str()) else { return };
        let id = ObjectId::new("", kind, &workload.id.namespace, name);
        let keys: Vec<_> =
            items(&source["items"]).iter().chain([source]).filter_map(|item| item["key"].as_str()).collect();
        found.extend(keys.iter().map(|key| Reference { id: id.clone(), key: Some((*key).into()) }));
        found.extend(keys.is_empty().then_some(Reference { id, key: None }));
    };
    for volume in items(&pod["volumes"]) {
        for source in items(&volume["projected"]["sources"]).iter().chain([volume]) {
            add("ConfigMap", &source["configMap"]);
            add("Secret", &source["secret"]);
        }
    }
    for container in items(&pod["initContainers"]).iter().chain(items(&pod["containers"])) {
        for source in items(&container["envFrom"]) {
            add("ConfigMap", &source["configMapRef"]);
            add("Secret", &source["secretRef"]);
        }
        for variable in items(&container["env"]) {
            add("ConfigMap", &variable["valueFrom"]["configMapKeyRef"]);
            add("Secret", &variable["valueFrom"]["secretKeyRef"]);
        }
    }
    found
}
