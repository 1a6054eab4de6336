//! The API versions that Kubernetes has deprecated or removed.

use super::{Finding, Severity};
use crate::object::manifest::{Object, text};

type Entry = (&'static str, &'static str, u64, Option<u64>, &'static str);

/// Each entry: an API version, its kinds (empty for all), the minor releases that deprecated and removed it, and its
/// replacement.
const RETIRED: &[Entry] = &[
    ("v1", "ComponentStatus", 19, None, ""),
    ("v1", "Endpoints", 33, None, "discovery.k8s.io/v1 EndpointSlice"),
    (
        "admissionregistration.k8s.io/v1beta1",
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
        16,
        Some(22),
        "admissionregistration.k8s.io/v1",
    ),
    (
        "admissionregistration.k8s.io/v1beta1",
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
        31,
        Some(34),
        "admissionregistration.k8s.io/v1",
    ),
    ("apiextensions.k8s.io/v1beta1", "", 16, Some(22), "apiextensions.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", "", 19, Some(22), "apiregistration.k8s.io/v1"),
    ("apps/v1beta1", "", 8, Some(16), "apps/v1"),
    ("apps/v1beta2", "", 9, Some(16), "apps/v1"),
    ("authentication.k8s.io/v1beta1", "SelfSubjectReview", 30, Some(33), "authentication.k8s.io/v1"),
    ("authentication.k8s.io/v1beta1", "TokenReview", 19, Some(22), "authentication.k8s.io/v1"),
    ("authorization.k8s.io/v1beta1", "", 19, Some(22), "authorization.k8s.io/v1"),
    ("autoscaling/v2beta1", "", 22, Some(25), "autoscaling/v2"),
    ("autoscaling/v2beta2", "", 23, Some(26), "autoscaling/v2"),
    ("batch/v1beta1", "", 21, Some(25), "batch/v1"),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 19, Some(22), "certificates.k8s.io/v1"),
    ("coordination.k8s.io/v1beta1", "Lease", 19, Some(22), "coordination.k8s.io/v1"),
    ("discovery.k8s.io/v1beta1", "", 21, Some(25), "discovery.k8s.io/v1"),
    ("events.k8s.io/v1beta1", "", 22, Some(25), "events.k8s.io/v1"),
    ("extensions/v1beta1", "DaemonSet Deployment ReplicaSet", 8, Some(16), "apps/v1"),
    ("extensions/v1beta1", "Ingress", 14, Some(22), "networking.k8s.io/v1"),
    ("extensions/v1beta1", "NetworkPolicy", 9, Some(16), "networking.k8s.io/v1"),
    ("extensions/v1beta1", "PodSecurityPolicy", 11, Some(16), ""),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "", 23, Some(26), "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", 26, Some(29), "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", 29, Some(32), "flowcontrol.apiserver.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", "Ingress IngressClass", 19, Some(22), "networking.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", "IPAddress ServiceCIDR", 34, Some(37), "networking.k8s.io/v1"),
    ("node.k8s.io/v1beta1", "", 22, Some(25), "node.k8s.io/v1"),
    ("policy/v1beta1", "PodDisruptionBudget", 21, Some(25), "policy/v1"),
    ("policy/v1beta1", "PodSecurityPolicy", 21, Some(25), ""),
    ("rbac.authorization.k8s.io/v1alpha1", "", 17, Some(22), "rbac.authorization.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1beta1", "", 17, Some(22), "rbac.authorization.k8s.io/v1"),
    ("resource.k8s.io/v1beta1", "", 35, Some(38), "resource.k8s.io/v1"),
    (
        "resource.k8s.io/v1beta2",
        "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
        36,
        Some(39),
        "resource.k8s.io/v1",
    ),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", 14, Some(22), "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "CSIDriver StorageClass VolumeAttachment", 19, Some(22), "storage.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "CSINode", 17, Some(22), "storage.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 24, Some(27), "storage.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "VolumeAttributesClass", 34, Some(37), "storage.k8s.io/v1"),
];

/// Replacements that arrived after the deprecation, with the minor release that added them and what to use until then.
const LATECOMERS: &[(&str, u64, &str)] = &[
    ("autoscaling/v2", 23, "autoscaling/v2beta2"),
    ("flowcontrol.apiserver.k8s.io/v1", 26, "flowcontrol.apiserver.k8s.io/v1beta2"),
    ("flowcontrol.apiserver.k8s.io/v1", 29, "flowcontrol.apiserver.k8s.io/v1beta3"),
];

fn entry(object: &Object) -> Option<&'static Entry> {
    let covers = |kinds: &str| kinds.is_empty() || kinds.split(' ').any(|kind| kind == object.id.kind);
    RETIRED.iter().find(|(listed, kinds, ..)| object.body["apiVersion"] == *listed && covers(kinds))
}

pub(super) fn is_listed(object: &Object) -> bool {
    entry(object).is_some()
}

/// A finding if the object's API version is deprecated or removed in Kubernetes 1.`minor`.
pub(super) fn check(object: &Object, minor: u64) -> Option<Finding> {
    let (api, (_, _, deprecated, removed, heir)) = (text(&object.body["apiVersion"]), entry(object)?);
    let interim = LATECOMERS.iter().find(|(late, since, _)| late == heir && minor < *since);
    let heir = interim.map_or(heir, |(.., interim)| interim);
    let advice = if heir.is_empty() { String::new() } else { format!("; use {heir}") };
    let say = |severity: Severity, fate: &str, since: u64| {
        severity.at(object, "apiVersion", format!("{api} {fate} Kubernetes 1.{since}{advice}"))
    };
    match removed.filter(|removed| *removed <= minor) {
        Some(removed) => Some(say(Severity::Error, "was removed in", removed)),
        None => (*deprecated <= minor).then(|| say(Severity::Warning, "is deprecated since", *deprecated)),
    }
}
