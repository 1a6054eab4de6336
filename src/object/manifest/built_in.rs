//! The kinds that Kubernetes ships, for when there is no cluster to ask.

use super::{GroupKind, Scope};

/// Each stable API with its namespaced and its cluster-scoped kinds.
const APIS: &[(&str, &str, &str)] = &[
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("authentication.k8s.io/v1", "", "SelfSubjectReview TokenReview"),
    ("authorization.k8s.io/v1", "LocalSubjectAccessReview", "SelfSubjectAccessReview SubjectAccessReview"),
    ("autoscaling/v1", "HorizontalPodAutoscaler", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("events.k8s.io/v1", "Event", ""),
    ("flowcontrol.apiserver.k8s.io/v1", "", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io/v1", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    (
        "storage.k8s.io/v1",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
];

/// Cluster-scoped kinds that only older or newer clusters serve.
const OTHER_RELEASES: &[(&str, &str, &str)] = &[
    ("admissionregistration.k8s.io/v1beta1", "", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"),
    ("certificates.k8s.io/v1beta1", "", "ClusterTrustBundle"),
    ("policy/v1beta1", "", "PodSecurityPolicy"),
];

/// Each stable `apiVersion` with its kinds.
pub fn built_in_apis() -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
    APIS.iter()
        .map(|(api, namespaced, cluster)| (*api, namespaced.split_whitespace().chain(cluster.split_whitespace())))
}

/// Whether Kubernetes ships the kind.
pub fn is_built_in(kind: &GroupKind) -> bool {
    scope(kind).is_some()
}

/// The scope of a kind, if it is built in.
pub fn scope(kind: &GroupKind) -> Option<Scope> {
    let listed = |kinds: &str| kinds.split(' ').any(|name| name == kind.kind);
    APIS.iter()
        .chain(OTHER_RELEASES)
        .filter(|(api, ..)| api.split_once('/').map_or("", |(group, _)| group) == kind.group)
        .find_map(|(_, namespaced, cluster)| {
            listed(namespaced).then_some(Scope::Namespaced).or(listed(cluster).then_some(Scope::Cluster))
        })
}
