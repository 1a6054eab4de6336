//! What the API server checks between the fields of a pod, and between a workload and its pods.

use std::collections::HashSet;

use serde_json::Value;

use super::{Found, is_set};
use crate::object::manifest::{Object, items, text};
use crate::object::selector::Selector;
use crate::words::nearest;

/// The pod or the pod template of an object that runs pods, and its path with a dot at the end.
pub fn pod_template(Object { id, body, .. }: &Object) -> Option<(&'static str, &Value)> {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Pod") => Some(("", body)),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") => {
            Some(("spec.template.", &body["spec"]["template"]))
        }
        ("batch", "CronJob") => {
            Some(("spec.jobTemplate.spec.template.", &body["spec"]["jobTemplate"]["spec"]["template"]))
        }
        _ => None,
    }
}

pub(super) fn check(object: &Object, found: &mut Found) {
    let Some((at, template)) = pod_template(object).filter(|(_, template)| template["spec"].is_object()) else {
        return;
    };
    let (spec, pod) = (&object.body["spec"], &template["spec"]);
    let (restart, restart_path) = (text(&pod["restartPolicy"]), format!("{at}spec.restartPolicy"));
    if object.id.group == "apps" {
        let selector = Selector::of(&spec["selector"]);
        found.add_if(spec["selector"].is_object() && selector.keys().next().is_none(), "spec.selector", "is empty");
        let misses = !selector.matches(&template["metadata"]["labels"]);
        found.add_if(misses, "spec.selector", "does not match the labels of the pod template");
        found.add_if(matches!(restart, "Never" | "OnFailure"), restart_path, "must be Always");
        found.add_if(
            is_set(&pod["activeDeadlineSeconds"]),
            format!("{at}spec.activeDeadlineSeconds"),
            "is only for Jobs and Pods",
        );
    } else if object.id.group == "batch" {
        found.add_if(matches!(restart, "" | "Always"), restart_path, "must be Never or OnFailure");
    }
    let lacks_servers = pod["dnsPolicy"] == "None" && !is_set(&pod["dnsConfig"]["nameservers"]);
    found.add_if(lacks_servers, format!("{at}spec.dnsPolicy"), "None needs dnsConfig.nameservers");

    let claims = items(&spec["volumeClaimTemplates"]).iter().map(|claim| &claim["metadata"]);
    let volumes = HashSet::<_>::from_iter(items(&pod["volumes"]).iter().chain(claims).map(|it| text(&it["name"])));
    let names = HashSet::<_>::from_iter(items(&pod["containers"]).iter().map(|it| text(&it["name"])));
    for list in ["initContainers", "containers"] {
        for (index, container) in items(&pod[list]).iter().enumerate() {
            let at = format!("{at}spec.{list}[{index}]");
            check_container(container, &at, &volumes, found);
            if list == "initContainers" {
                found.add_if(
                    names.contains(text(&container["name"])),
                    format!("{at}.name"),
                    "is the name of a container too",
                );
                let keys = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"].into_iter();
                for key in keys.filter(|key| is_set(&container[key]) && container["restartPolicy"] != "Always") {
                    found.add_if(true, format!("{at}.{key}"), "needs restartPolicy: Always in an init container");
                }
            }
        }
    }
}

fn check_container(container: &Value, at: &str, volumes: &HashSet<&str>, found: &mut Found) {
    for list in ["volumeMounts", "volumeDevices"] {
        let names = items(&container[list]).iter().map(|mount| text(&mount["name"])).enumerate();
        for (index, name) in names.filter(|(_, name)| !name.is_empty() && !volumes.contains(name)) {
            let hint = nearest(name, volumes.iter().copied()).map(|near| format!("; did you mean {near}?"));
            let message = format!("the pod has no volume {name:?}{}", hint.unwrap_or_default());
            found.add_if(true, format!("{at}.{list}[{index}].name"), message);
        }
    }
    for probe in ["livenessProbe", "startupProbe"] {
        if container[probe]["successThreshold"].as_i64() > Some(1) {
            found.add_if(true, format!("{at}.{probe}.successThreshold"), "must be 1");
        }
    }
}
