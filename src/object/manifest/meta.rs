//! The metadata of a live object, which is all that most decisions need.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{GroupKind, ObjectId, ReleaseId};

/// A live object's metadata. It has no `Debug`, since kubectl's annotation can hold a Secret's values.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<String>,
    pub owner_references: Vec<OwnerReference>,
    managed_fields: Vec<Manager>,
}

/// The object that this one is deleted with.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
}

impl Meta {
    /// The metadata of a whole object.
    pub fn of(object: &serde_json::Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }

    /// The object's identity, given its kind.
    pub fn id(&self, kind: &GroupKind) -> ObjectId {
        ObjectId::new(&kind.group, &kind.kind, &self.namespace, &self.name)
    }

    /// The names of its field managers.
    pub fn managers(&self) -> impl Iterator<Item = &str> {
        self.managed_fields.iter().map(|entry| entry.manager.as_str())
    }

    /// Whether it carries the release's field manager.
    pub fn is_owned_by(&self, owner: &ReleaseId) -> bool {
        self.managers().any(|manager| manager == owner.manager())
    }

    /// Whether Kubernetes' own controllers wrote all of it.
    pub fn is_made_by_kubernetes(&self) -> bool {
        !self.managed_fields.is_empty() && self.managers().all(|manager| manager == "kube-controller-manager")
    }

    /// Adds the release's field manager, as an adoption would.
    pub fn presume_owned_by(&mut self, owner: &ReleaseId) {
        self.managed_fields.push(Manager { manager: owner.manager().into() });
    }

    /// The other releases whose field managers it carries.
    pub fn other_owners(&self, owner: &ReleaseId) -> Vec<ReleaseId> {
        self.managers().filter(|manager| *manager != owner.manager()).filter_map(ReleaseId::from_manager).collect()
    }

    /// The tool that keeps reconciling it, by the marks that it leaves.
    pub fn controller(&self) -> Option<&'static str> {
        let marks = self.labels.keys().chain(self.annotations.keys()).map(String::as_str).chain(self.managers());
        marks.into_iter().find_map(|mark| match mark {
            "argocd.argoproj.io/tracking-id" | "argocd.argoproj.io/instance" => Some("Argo CD"),
            "argocd-controller" | "argocd-application-controller" => Some("Argo CD"),
            "kustomize.toolkit.fluxcd.io/name" | "helm.toolkit.fluxcd.io/name" => Some("Flux"),
            "kustomize-controller" | "helm-controller" => Some("Flux"),
            "olm.managed" | "olm.owner" => Some("OLM"),
            _ => mark.starts_with("operators.coreos.com/").then_some("OLM"),
        })
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// The value of one of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}

/// The annotation that asks for an object to outlive its release.
pub const KEEP_POLICY: &str = "helm.sh/resource-policy";

/// Whether an object is annotated with `helm.sh/resource-policy: keep`.
pub fn has_keep_policy(live: &Meta) -> bool {
    live.annotation(KEEP_POLICY).is_some_and(|value| value.trim().eq_ignore_ascii_case("keep"))
}
