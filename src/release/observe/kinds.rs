//! The kinds that exist now, and those that will once the set's CRDs are in place.

use std::collections::HashMap;

use crate::cluster::{ApiError, Catalog, Location};
use crate::object::crd::Definition;
use crate::object::manifest::{GroupKind, Object, ObjectId, Served};

/// Resolves objects to addresses.
pub struct Kinds<'a> {
    /// What the cluster serves before the run.
    pub catalog: &'a Catalog,
    defined: HashMap<GroupKind, (&'a Object, Option<Served>)>,
}

impl<'a> Kinds<'a> {
    /// `objects` may hold CRDs.
    pub fn new(catalog: &'a Catalog, objects: impl Iterator<Item = &'a Object>) -> Self {
        let crds = objects.filter(|object| object.id.is_crd());
        let defined = crds.map(|crd| (Definition(&crd.body).kind(), (crd, Definition(&crd.body).served())));
        Self { catalog, defined: defined.collect() }
    }

    /// The set's CRD for an object's kind.
    pub fn crd_of(&self, id: &ObjectId) -> Option<&'a Object> {
        self.defined.get(&id.group_kind()).map(|(crd, _)| *crd)
    }

    /// How an object's kind is served after the set's CRDs are applied.
    pub fn afterwards(&self, id: &ObjectId) -> Result<Option<&Served>, ApiError> {
        let kind = id.group_kind();
        self.defined.get(&kind).map_or_else(|| self.catalog.find(&kind), |(_, served)| Ok(served.as_ref()))
    }

    /// Where a desired object is written.
    pub fn destination(&self, Object { id, version, .. }: &Object) -> Result<Location, ApiError> {
        let kind = id.group_kind();
        match self.afterwards(id)? {
            Some(served) if served.serves(version) => Ok(served.collection_at(version, &id.namespace).named(&id.name)),
            Some(Served { versions, .. }) => {
                Err(ApiError::local(format!("{kind} is not served at {version}, only at {}", versions.join(", "))))
            }
            None => Err(ApiError::local(format!("the cluster has no kind {kind}, and no CRD of this set serves it"))),
        }
    }
}
