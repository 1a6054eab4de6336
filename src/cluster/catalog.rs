//! The kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use super::{ApiError, Collection, Location, Problem};
use crate::object::manifest::{GroupKind, ObjectId, Scope, Served};

impl Served {
    /// Its objects in a namespace (or in all, if that is empty), at the preferred version.
    pub fn collection(&self, namespace: &str) -> Collection {
        self.collection_at(&self.versions[0], namespace)
    }

    /// The kind's objects in a namespace (or in all, if that is empty), at a given version.
    pub fn collection_at(&self, version: &str, namespace: &str) -> Collection {
        let namespace = if self.scope == Scope::Cluster { "" } else { namespace };
        Collection::new(&self.kind.group, version, &self.plural, namespace)
    }

    /// One of its objects, at the preferred version.
    pub fn locate(&self, id: &ObjectId) -> Location {
        self.collection(&id.namespace).named(&id.name)
    }

    /// Reads at the preferred version, then at the others. While a conversion webhook is down, only the stored version
    /// can be read.
    pub async fn at_any_version<T>(
        &self,
        read: impl AsyncFn(&str) -> Result<T, ApiError>,
    ) -> Result<(&str, T), ApiError> {
        let mut version = &self.versions[0];
        let mut result = read(version).await;
        for other in &self.versions[1..] {
            if result.as_ref().is_err_and(|error| error.problem() == Problem::WebhookUnavailable) {
                (version, result) = (other, read(other).await);
            }
        }
        Ok((version, result?))
    }
}

/// What discovery found.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The server's version, such as `v1.34.3`.
    pub version: String,
    pub(super) kinds: BTreeMap<GroupKind, Served>,
    /// Each `group/version`, those without resources too.
    pub(super) group_versions: BTreeSet<String>,
    pub(super) stale: BTreeSet<String>,
}

impl Catalog {
    /// Looks a kind up. `None` means that the cluster surely lacks it. If its API is down, that is an error.
    pub fn find(&self, kind: &GroupKind) -> Result<Option<&Served>, ApiError> {
        match self.kinds.get(kind) {
            None if self.stale.contains(&kind.group) => Err(unavailable(&kind.group)),
            served => Ok(served),
        }
    }

    /// Whether a kind's objects live in namespaces, if the cluster has the kind.
    pub fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.kinds.get(kind).map(|served| served.scope)
    }

    /// The kind of the CRD with this name.
    pub fn defined_by(&self, crd: &str) -> Option<&Served> {
        let (plural, group) = crd.split_once('.')?;
        self.kinds.values().find(|served| served.plural == plural && served.kind.group == group)
    }

    /// Every kind that can have objects in a namespace, or an error if some cannot be known.
    pub fn namespaced(&self) -> Result<impl Iterator<Item = &Served>, ApiError> {
        // The metrics APIs store nothing, and are the ones most often down.
        match self.stale.iter().find(|group| !group.ends_with("metrics.k8s.io")) {
            Some(group) => Err(unavailable(group)),
            None => Ok(self.kinds.values().filter(|served| served.stored && served.scope == Scope::Namespaced)),
        }
    }

    /// Has templates see these APIs too, since they will exist by the time that their objects are written.
    pub fn promise(&mut self, apis: impl IntoIterator<Item = String>) {
        self.group_versions.extend(apis);
    }

    /// Each `group/version` and `group/version/Kind`, as templates ask for them.
    pub fn api_versions(&self) -> Vec<String> {
        let kinds = self.kinds.values().flat_map(|Served { kind, versions, .. }| {
            versions.iter().map(|version| format!("{}/{}", group_version(&kind.group, version), kind.kind))
        });
        self.group_versions.iter().cloned().chain(kinds).collect()
    }
}

pub(super) fn group_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

fn unavailable(group: &str) -> ApiError {
    ApiError::local(format!("the API group {group} is registered, but its APIService does not answer"))
}
