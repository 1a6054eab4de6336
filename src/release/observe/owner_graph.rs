//! Who owns whom, by `ownerReferences`.

use std::collections::{HashMap, HashSet};

use crate::cluster::{Catalog, Client, concurrently};
use crate::object::manifest::{GroupKind, Meta, OwnerReference, Scope};

/// Real chains have a few links. The bound also ends a cycle.
const DEEPEST: usize = 12;

enum Ancestor {
    /// The uids of its own owners.
    Present(Vec<String>),
    Gone,
    Unreadable,
}

/// The ancestors of some objects, by uid.
#[derive(Default)]
pub struct OwnerGraph(HashMap<String, Ancestor>);

impl OwnerGraph {
    /// Follows the owners of `objects` upwards, and stops at the `known` uids.
    pub async fn trace<'a>(
        client: &Client,
        catalog: &Catalog,
        objects: impl Iterator<Item = &'a Meta>,
        known: &HashSet<String>,
    ) -> Self {
        let mut owner_graph = Self::default();
        let mut pending = Vec::new();
        objects.for_each(|object| owner_graph.learn(catalog, object, &mut pending));
        while !pending.is_empty() {
            let mut asked = HashSet::new();
            pending.retain(|(_, owner)| {
                !known.contains(&owner.uid)
                    && !owner_graph.0.contains_key(&owner.uid)
                    && asked.insert(owner.uid.clone())
            });
            let read = concurrently(std::mem::take(&mut pending), async |(namespace, owner)| {
                let (kind, version) = GroupKind::from_api_version(&owner.api_version, &owner.kind);
                let found = match catalog.find(&kind) {
                    Ok(Some(served)) => {
                        let read = client.meta(&served.collection(&namespace).named(&owner.name)).await.ok();
                        // The garbage collector looks an owner up at the reference's version. If that is not served, it
                        // cannot learn that the owner is gone.
                        read.filter(|live| served.serves(version) || live.iter().any(|live| live.uid == owner.uid))
                    }
                    _ => None,
                };
                (owner.uid, found)
            });
            for (uid, found) in read.await {
                match found {
                    Some(Some(owner)) if owner.uid == uid => owner_graph.learn(catalog, &owner, &mut pending),
                    Some(_) => drop(owner_graph.0.insert(uid, Ancestor::Gone)),
                    None => drop(owner_graph.0.insert(uid, Ancestor::Unreadable)),
                }
            }
        }
        owner_graph
    }

    /// The graph of objects whose owners are all among them, or are roots.
    #[cfg(test)]
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Meta>) -> Self {
        let mut graph = Self::default();
        objects.into_iter().for_each(|object| graph.learn(&Catalog::default(), object, &mut Vec::new()));
        graph
    }

    fn learn(&mut self, catalog: &Catalog, object: &Meta, pending: &mut Vec<(String, OwnerReference)>) {
        let is_namespaced = |owner: &OwnerReference| {
            catalog.scope(&GroupKind::from_api_version(&owner.api_version, &owner.kind).0) == Some(Scope::Namespaced)
        };
        // The garbage collector never takes a cluster-wide object that names a namespaced owner.
        let stays = object.namespace.is_empty() && object.owner_references.iter().any(is_namespaced);
        let owners = if stays { &[] } else { object.owner_references.as_slice() };
        self.0.insert(object.uid.clone(), Ancestor::Present(owners.iter().map(|owner| owner.uid.clone()).collect()));
        pending.extend(owners.iter().map(|owner| (object.namespace.clone(), owner.clone())));
    }

    /// Whether the object is one of `roots`, or sure to be garbage-collected without them.
    pub fn goes_with(&self, uid: &str, roots: &HashSet<String>) -> bool {
        self.goes(uid, roots, false, DEEPEST)
    }

    /// Whether deleting `roots` may be what makes the garbage collector take the object.
    pub fn may_cascade_to(&self, uid: &str, roots: &HashSet<String>) -> bool {
        self.goes(uid, roots, true, DEEPEST) && !self.goes(uid, &HashSet::new(), false, DEEPEST)
    }

    /// Whether deleting `roots` surely makes the garbage collector take the object. Unlike in `may_cascade_to`, an
    /// unreadable owner is assumed to stay.
    pub fn cascades_to(&self, uid: &str, roots: &HashSet<String>) -> bool {
        self.goes_with(uid, roots) && self.may_cascade_to(uid, roots)
    }

    fn goes(&self, uid: &str, roots: &HashSet<String>, if_unreadable: bool, depth: usize) -> bool {
        roots.contains(uid)
            || match self.0.get(uid) {
                Some(Ancestor::Present(owners)) if depth > 0 && !owners.is_empty() => {
                    owners.iter().all(|owner| self.goes(owner, roots, if_unreadable, depth - 1))
                }
                Some(Ancestor::Gone) => true,
                Some(Ancestor::Unreadable) => if_unreadable,
                _ => false,
            }
    }
}
