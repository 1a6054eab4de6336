//! What the guards' tests build their input from, with no cluster.

use serde_json::{Value, json};

use super::Decision;
use crate::cluster::Collection;
use crate::object::manifest::{Meta, Object, ObjectId, ReleaseId};
use crate::release::intent::{Desired, Intent, Policy};
use crate::release::observe::{Contained, Dropped, DryRun, OwnerGraph, Surplus, VolumeClaim};

pub const OURS: &str = "waybill/shop/app";

/// What release `shop/app` is asked to do.
pub struct Asked {
    owner: ReleaseId,
    pub desired: Desired,
    pub policy: Policy,
}

impl Asked {
    /// A request that prunes, with whatever else `allow` sets.
    pub fn with(allow: impl FnOnce(&mut Policy)) -> Self {
        let mut policy = Policy { prune: true, ..Policy::default() };
        allow(&mut policy);
        Self { owner: ReleaseId::new("app", "shop").unwrap(), desired: Desired::default(), policy }
    }

    pub fn plain() -> Self {
        Self::with(|_| {})
    }

    pub fn intent(&self) -> Intent<'_> {
        Intent { owner: &self.owner, desired: &self.desired, policy: &self.policy, is_replan: false }
    }
}

/// `kind` is such as `StatefulSet.apps`.
pub fn id(kind: &str, name: &str) -> ObjectId {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    ObjectId::new(group, kind, if matches!(kind, "Namespace" | "CustomResourceDefinition") { "" } else { "shop" }, name)
}

pub fn object(kind: &str, name: &str, body: Value) -> Object {
    Object { id: id(kind, name), version: "v1".into(), source: "a.yaml".into(), body }
}

pub fn crd() -> Object {
    object("CustomResourceDefinition.apiextensions.k8s.io", "widgets.example.com", json!({"spec": {}}))
}

/// Metadata whose uid is its name. `owners` are uids too.
pub fn meta(name: &str, managers: &[&str], owners: &[&str]) -> Meta {
    let managers = Value::from_iter(managers.iter().map(|manager| json!({"manager": manager})));
    let owners = Value::from_iter(owners.iter().map(|uid| json!({"uid": uid})));
    Meta::of(&json!({"metadata": {"name": name, "uid": name, "managedFields": managers, "ownerReferences": owners}}))
}

/// The dry run of an object that is live, with this content and these managers.
pub fn over<'a>(object: &'a Object, before: Value, managers: &[&str]) -> DryRun<'a> {
    let live = Some(meta(&object.id.name, managers, &[]));
    DryRun { live, before: Some(before), after: Some(object.body.clone()), ..DryRun::untried(object) }
}

/// An object of the release that left the set.
pub fn dropped(object: &Object) -> Dropped {
    let live = Ok(Some(meta(&object.id.name, &[OURS], &[])));
    Dropped { content: Some(object.body.clone()), ..Dropped::new(object.id.clone(), live) }
}

pub fn contained(name: &str, owners: &[&str]) -> Contained {
    let at = Collection::core("widgets", "shop").named(name);
    Contained { id: id("Widget.example.com", name), at, meta: meta(name, &[], owners) }
}

pub fn claim(name: &str, owners: &[&str]) -> VolumeClaim {
    VolumeClaim {
        id: id("PersistentVolumeClaim", name),
        meta: meta(name, &[], owners),
        holds_data: true,
        is_from_controller: true,
    }
}

pub fn surplus(dropped: Vec<Dropped>, claims: Vec<VolumeClaim>) -> Surplus {
    let inside = dropped.iter().flat_map(|one| one.contents.iter().flatten()).map(|one| &one.meta);
    Surplus {
        owner_graph: OwnerGraph::of(inside.chain(claims.iter().map(|claim| &claim.meta))),
        dropped,
        claims: Ok(claims),
        mounts: Ok(Vec::new()),
        likely_owners_in: Default::default(),
        namespaces: Vec::new(),
        staying: Default::default(),
    }
}

/// A StatefulSet `db` with one claim template, `data`.
pub fn stateful_set(replicas: u8, size: &str) -> Object {
    let template = json!({"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": size}}}});
    object("StatefulSet.apps", "db", json!({"spec": {"replicas": replicas, "volumeClaimTemplates": [template]}}))
}

/// The names of other people's objects that a decision deletes, or `None` if it deletes nothing.
pub fn destroyed<'a>(decision: &Decision<'a>) -> Option<Vec<&'a str>> {
    let Decision::Delete(others) = decision else { return None };
    Some(others.iter().map(|one| one.id.name.as_str()).collect())
}
