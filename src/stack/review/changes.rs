//! Matches the objects of the two sides.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use crate::object::manifest::{ARGO_HOOK, HOOK_ANNOTATION, Object, ObjectId};
use crate::stack::release::{Kind, Output, Release};
use crate::stack::render::Rendered;

/// An object that differs between the sides, or in its release.
pub struct Change<'a> {
    pub release: &'a Release,
    /// The release that had it, if that is another.
    pub from: Option<&'a Release>,
    pub id: &'a ObjectId,
    pub before: Option<&'a Object>,
    pub after: Option<&'a Object>,
}

/// The releases of one side.
pub struct Side<'a> {
    pub all: &'a [Rendered],
    by_name: HashMap<(String, String), &'a Rendered>,
    /// By cluster.
    pub objects: HashMap<(&'a str, &'a ObjectId), &'a Object>,
}

impl<'a> Side<'a> {
    pub fn new(all: &'a [Rendered]) -> Self {
        let by_name = all.iter().map(|it| ((it.release.to_string(), it.release.cluster.clone()), it)).collect();
        let mut side = Self { all, by_name, objects: HashMap::new() };
        side.objects = side
            .outputs()
            .flat_map(|(release, output)| output.objects.iter().map(|it| ((&*release.cluster, &it.id), it)))
            .collect();
        side
    }

    pub fn find(&self, release: &Release) -> Option<&'a Rendered> {
        self.by_name.get(&(release.to_string(), release.cluster.clone())).copied()
    }

    /// The `spec` of a release that is one of Flux's Kustomizations, or else null.
    pub fn kustomization(&self, release: &Release) -> Value {
        let id = ObjectId::new("kustomize.toolkit.fluxcd.io", "Kustomization", &release.namespace, &release.name);
        let found = [&*release.cluster, ""]
            .into_iter()
            .find_map(|cluster| self.objects.get(&(cluster, &id)).map(|it| it.body["spec"].clone()));
        found.filter(|_| release.kind == Kind::Kustomization).unwrap_or_default()
    }

    pub fn outputs(&self) -> impl Iterator<Item = (&'a Release, &'a Output)> + use<'a> {
        self.all.iter().filter_map(|it| Some((&it.release, it.outcome.as_ref().ok()?)))
    }
}

/// The annotation that makes an object a hook.
pub fn hook(object: &Object) -> Option<&str> {
    object.annotation(HOOK_ANNOTATION).or(object.annotation(ARGO_HOOK))
}

/// Equal, with the keys in the same order. That is far quicker to tell, since no key is looked up.
fn is_identical(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && is_identical(a.1, b.1))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_identical(a, b)),
        _ => one == other,
    }
}

pub fn find<'a>(base: &Side<'a>, head: &Side<'a>) -> Vec<Change<'a>> {
    let objects =
        |side: &Side<'a>, release| side.find(release).and_then(|it| it.outcome.as_ref().ok()).map(|it| &it.objects[..]);
    // A release that broke may be the one that leads to those that are missing.
    let has_broken = head.all.iter().any(|it| it.outcome.is_err() && objects(base, &it.release).is_some());
    let gone = base
        .outputs()
        .filter(|(release, _)| (!has_broken || release.kind == Kind::Release) && head.find(release).is_none());
    let mut changes = Vec::new();
    for (release, _) in head.outputs().chain(gone) {
        let (old, new) = (objects(base, release).unwrap_or_default(), objects(head, release).unwrap_or_default());
        if old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_identical(&old.body, &new.body)) {
            continue;
        }
        let mut old = IndexMap::<_, _>::from_iter(old.iter().map(|it| ((&it.id, hook(it)), it)));
        let mut add = |id, before, after| changes.push(Change { release, from: None, id, before, after });
        for after in new {
            let before = old.swap_remove(&(&after.id, hook(after)));
            if before.is_none_or(|before| before.body != after.body) {
                add(&after.id, before, Some(after));
            }
        }
        old.into_values().for_each(|before| add(&before.id, Some(before), None));
    }

    let key = |change: &Change<'a>| (&*change.release.cluster, change.id);
    let deleted = changes.iter().enumerate().filter(|(_, it)| it.after.is_none());
    let mut deleted = HashMap::<_, _>::from_iter(deleted.map(|(index, it)| (key(it), (index, it.release, it.before))));
    let mut moved = HashSet::new();
    for change in changes.iter_mut().filter(|it| it.before.is_none()) {
        if let Some((index, from, before)) = deleted.remove(&key(change)) {
            (change.from, change.before) =
                (Some(from).filter(|it| it.to_string() != change.release.to_string()), before);
            moved.insert(index);
        }
    }
    changes.into_iter().enumerate().filter(|(index, _)| !moved.contains(index)).map(|(_, it)| it).collect()
}
