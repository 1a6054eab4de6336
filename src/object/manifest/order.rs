//! The order in which objects are applied.

use super::{Object, ObjectId};

/// Objects of one stage do not depend on each other, so they are written at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Namespaces, CRDs, and the classes that other objects name.
    Definitions,
    /// What pods and bindings refer to, and the policies that must hold before a pod starts.
    Configuration,
    /// Bindings and Services. A pod learns of Services only when it starts.
    Wiring,
    /// Whatever runs pods, and the built-in objects that point at it.
    Workloads,
    /// Webhooks, admission policies and APIServices, whose backends now exist.
    Admission,
    /// Resources of CRDs and of aggregated APIs.
    CustomResources,
}

impl Stage {
    /// The stage of an object's kind.
    pub fn of(id: &ObjectId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("", "Namespace" | "PersistentVolume") | ("networking.k8s.io", "IngressClass") => Self::Definitions,
            ("apiextensions.k8s.io" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => Self::Definitions,
            ("", "ServiceAccount" | "ConfigMap" | "Secret" | "ResourceQuota" | "LimitRange")
            | ("networking.k8s.io", "NetworkPolicy")
            | ("policy", "PodSecurityPolicy")
            | ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => Self::Configuration,
            ("", "Service" | "PersistentVolumeClaim") | ("rbac.authorization.k8s.io", _) => Self::Wiring,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Admission,
            (group, _) if is_built_in(group) => Self::Workloads,
            _ => Self::CustomResources,
        }
    }
}

/// Whether Kubernetes ships an API group. A CRD's group must have a dot, but may end in `.k8s.io` (the Gateway API), so
/// the built-in groups with a dot are listed.
fn is_built_in(group: &str) -> bool {
    let prefixes = ["networking", "discovery", "coordination", "certificates", "events", "resource"];
    !group.contains('.')
        || group.strip_suffix(".k8s.io").is_some_and(|rest| prefixes.contains(&rest) || rest.ends_with(".apiserver"))
}

impl Object {
    /// The stage in which this object is written.
    pub fn stage(&self) -> Stage {
        // Kubernetes deletes a token whose ServiceAccount does not exist yet.
        if self.id.is_secret() && self.body["type"] == "kubernetes.io/service-account-token" {
            return Stage::Wiring;
        }
        Stage::of(&self.id)
    }
}
