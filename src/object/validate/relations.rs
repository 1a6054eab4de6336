//! What the API server checks between the fields of an object, and in its name.

use std::collections::HashSet;

use serde_json::Value;

use super::formats::Format;
use super::{Found, is_set, pods};
use crate::object::manifest::{Object, ObjectId, items, text};

/// The bytes of a ConfigMap's or a Secret's values.
const MAX_DATA: usize = 1 << 20;
const MAX_ANNOTATIONS: usize = 256 << 10;

pub(super) fn check_name(id: &ObjectId, found: &mut Found) {
    let (format, longest) = match (id.group.as_str(), id.kind.as_str()) {
        ("", "Service") => (Format::ServiceName, 63),
        ("", "Namespace") | ("apps", "StatefulSet") => (Format::DnsLabel, 63),
        ("batch", "Job") => (Format::Subdomain, 63),
        // Its Jobs add 11 characters.
        ("batch", "CronJob") => (Format::Subdomain, 52),
        // An aggregated API, such as OpenShift's, has rules of its own.
        (group, _) if group.ends_with(".openshift.io") => return,
        ("rbac.authorization.k8s.io" | "certificates.k8s.io" | "policy" | "apiregistration.k8s.io", _)
        | (_, "Event" | "CSIDriver" | "IPAddress") => return,
        _ => (Format::Subdomain, 253),
    };
    let is_long = id.name.len() > longest;
    found.add_if(
        is_long,
        "metadata.name",
        format!("has {} characters, and a {} allows {longest}", id.name.len(), id.kind),
    );
    found.add_if(!is_long && !format.fits(&id.name), "metadata.name", format!("must be {}", format.wants()));
}

pub(super) fn check(object: &Object, found: &mut Found) {
    let Object { id, body, .. } = object;
    let is_placed = id.namespace.is_empty() || Format::DnsLabel.fits(&id.namespace);
    found.add_if(!is_placed, "metadata.namespace", format!("must be {}", Format::DnsLabel.wants()));
    let annotations = body["metadata"]["annotations"].as_object().into_iter().flatten();
    let size: usize = annotations.map(|(key, value)| key.len() + text(value).len()).sum();
    found.add_if(size > MAX_ANNOTATIONS, "metadata.annotations", "are over the limit of 256 KiB");
    pods::check(object, found);
    match id.kind.as_str() {
        "Service" if body["spec"].is_object() => service(&body["spec"], found),
        "ConfigMap" | "Secret" => data(object, found),
        "RoleBinding" | "ClusterRoleBinding" => binding(body, id.kind == "ClusterRoleBinding", found),
        "Role" => {
            let has_urls = items(&body["rules"]).iter().any(|rule| is_set(&rule["nonResourceURLs"]));
            found.add_if(has_urls, "rules", "nonResourceURLs are only for a ClusterRole");
        }
        "CustomResourceDefinition" if body["spec"].is_object() => definition(&id.name, &body["spec"], found),
        _ => {}
    }
}

fn service(spec: &Value, found: &mut Found) {
    let (kind, ports) = (text(&spec["type"]), items(&spec["ports"]));
    let is_headless = spec["clusterIP"] == "None" || spec["clusterIPs"][0] == "None";
    let is_exposed = matches!(kind, "NodePort" | "LoadBalancer");
    found.add_if(ports.is_empty() && !is_headless && kind != "ExternalName", "spec.ports", "required field is missing");
    found.add_if(
        kind == "ExternalName" && !is_set(&spec["externalName"]),
        "spec.externalName",
        "required field is missing",
    );
    found.add_if(is_headless && is_exposed, "spec.clusterIP", format!("cannot be None for a {kind}"));
    let is_internal = matches!(kind, "" | "ClusterIP");
    let has_policy = is_set(&spec["externalTrafficPolicy"]) && !is_set(&spec["externalIPs"]);
    found.add_if(has_policy && is_internal, "spec.externalTrafficPolicy", "is only for a NodePort or a LoadBalancer");
    for key in ["loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"] {
        found.add_if(is_set(&spec[key]) && kind != "LoadBalancer", format!("spec.{key}"), "is only for a LoadBalancer");
    }
    let mut seen = HashSet::new();
    for (index, port) in ports.iter().enumerate() {
        let at = |key| format!("spec.ports[{index}].{key}");
        found.add_if(
            ports.len() > 1 && !is_set(&port["name"]),
            at("name"),
            "is required where there are several ports",
        );
        found.add_if(
            is_internal && port["nodePort"].as_i64() > Some(0),
            at("nodePort"),
            "is only for a NodePort or a LoadBalancer",
        );
        let protocol = port["protocol"].as_str().filter(|it| !it.is_empty()).unwrap_or("TCP");
        found.add_if(
            port["port"].as_i64().is_some_and(|it| !seen.insert((it, protocol))),
            at("port"),
            "repeats that of an earlier item",
        );
    }
}

fn data(Object { id, body, .. }: &Object, found: &mut Found) {
    let size =
        |key: &str| body[key].as_object().into_iter().flatten().map(|(_, value)| text(value).len()).sum::<usize>();
    let size = if id.is_secret() { size("data") / 4 * 3 } else { size("data") + size("binaryData") / 4 * 3 };
    found.add_if(size > MAX_DATA + 1024, "data", "is over the limit of 1 MiB");
    let keys: &[&str] = match text(&body["type"]).strip_prefix("kubernetes.io/") {
        Some("tls") => &["tls.crt", "tls.key"],
        Some("dockerconfigjson") => &[".dockerconfigjson"],
        Some("dockercfg") => &[".dockercfg"],
        Some("ssh-auth") => &["ssh-privatekey"],
        _ => &[],
    };
    for key in keys.iter().filter(|key| body["data"].get(key).or(body["stringData"].get(key)).is_none()) {
        found.add_if(true, "type", format!("needs the key {key}"));
    }
}

fn binding(body: &Value, is_cluster_wide: bool, found: &mut Found) {
    found.add_if(is_cluster_wide && body["roleRef"]["kind"] == "Role", "roleRef.kind", "must be ClusterRole");
    for (index, subject) in items(&body["subjects"]).iter().enumerate() {
        let (at, group) = (|key| format!("subjects[{index}].{key}"), text(&subject["apiGroup"]));
        if subject["kind"] == "ServiceAccount" {
            found.add_if(
                is_cluster_wide && !is_set(&subject["namespace"]),
                at("namespace"),
                "required field is missing",
            );
            found.add_if(!group.is_empty(), at("apiGroup"), "must be empty for a ServiceAccount");
            let name = text(&subject["name"]);
            found.add_if(
                !name.is_empty() && !Format::Subdomain.fits(name),
                at("name"),
                format!("must be {}", Format::Subdomain.wants()),
            );
        } else {
            found.add_if(
                !matches!(group, "" | "rbac.authorization.k8s.io"),
                at("apiGroup"),
                "must be rbac.authorization.k8s.io",
            );
        }
    }
}

fn definition(name: &str, spec: &Value, found: &mut Found) {
    let expected = format!("{}.{}", text(&spec["names"]["plural"]), text(&spec["group"]));
    found.add_if(name != expected, "metadata.name", format!("must be {expected}"));
    let versions = items(&spec["versions"]);
    let stored = versions.iter().filter(|version| version["storage"] == true).count();
    found.add_if(stored != 1, "spec.versions", "exactly one must have storage: true");
    for (index, version) in versions.iter().enumerate() {
        if let Some(path) = untyped(&version["schema"]["openAPIV3Schema"]) {
            found.add_if(
                true,
                format!("spec.versions[{index}].schema.openAPIV3Schema{path}"),
                "required field is missing",
            );
        }
    }
}

/// The path of the first `type` or `items` that a structural schema lacks.
fn untyped(schema: &Value) -> Option<String> {
    let schema = schema.as_object()?;
    let is_open = || {
        ["x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"]
            .iter()
            .any(|key| schema.get(*key).is_some_and(|it| it == true))
    };
    match schema.get("type").map_or("", text) {
        "" if !is_open() => return Some(".type".into()),
        "array" if !schema.contains_key("items") => return Some(".items".into()),
        _ => {}
    }
    schema.iter().find_map(|(key, child)| match key.as_str() {
        "properties" => {
            child.as_object()?.iter().find_map(|(name, it)| Some(format!(".properties.{name}{}", untyped(it)?)))
        }
        "items" | "additionalProperties" => Some(format!(".{key}{}", untyped(child)?)),
        _ => None,
    })
}
