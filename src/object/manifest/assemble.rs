//! Turns rendered documents into one owned, ordered set.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{
    ARGO_HOOK, GroupKind, HOOK_ANNOTATION, Hook, HookEvent, Object, ObjectId, ReleaseId, Scope, built_in, normalize,
    text,
};
use crate::words::with_lines;

/// One YAML document, before it is known to be an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The file that it came from.
    pub source: Arc<str>,
    /// Its content.
    pub body: Value,
}

/// What a package yields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Set {
    /// The owned objects, in order.
    pub objects: Vec<Object>,
    /// The hooks, in the order of their files.
    pub hooks: Vec<Hook>,
}

impl Set {
    /// The objects, then those of the hooks.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object))
    }

    /// The objects, then those of the hooks, mutably.
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        self.objects.iter_mut().chain(self.hooks.iter_mut().map(|hook| &mut hook.object))
    }

    /// Whether both have the same objects and hooks, from whichever files.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.all().map(|object| &object.body).eq(other.all().map(|object| &object.body))
    }
}

/// A set, and what was wrong with its documents.
pub struct Assembled {
    /// The documents that are objects.
    pub set: Set,
    /// What is wrong with the other documents.
    pub problems: Vec<Problem>,
    /// A line for each hook that is left out, since it names an event that does not exist.
    pub unknown_hooks: Vec<String>,
}

/// Why a document cannot be part of a set.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// It names the file and the object.
    pub message: String,
    /// The file, the object and the path of the field, if the problem lies in one field.
    pub place: Option<(Arc<str>, ObjectId, String)>,
}

impl Assembled {
    /// Fails with all problems together.
    pub fn checked(self) -> Result<Self> {
        match self.problems.as_slice() {
            [] => Ok(self),
            [problem] => bail!("{problem}"),
            all => bail!(with_lines(format!("the manifests have {} problems", all.len()), all)),
        }
    }
}

/// Checks, places, marks and orders the objects.
///
/// A kind's scope comes from the set's own CRDs, else from `discovered`, else from the built-in kinds.
pub fn assemble(
    documents: Vec<Document>,
    owner: &ReleaseId,
    discovered: &dyn Fn(&GroupKind) -> Option<Scope>,
) -> Assembled {
    let mut flat = Vec::new();
    documents.into_iter().for_each(|document| flatten(document, &mut flat));
    let defined: BTreeMap<_, _> = flat.iter().filter_map(|document| defined_kind(&document.body)).collect();
    let scope = |kind: &GroupKind| {
        let known = defined.get(kind).copied().or_else(|| discovered(kind)).or_else(|| built_in::scope(kind));
        known.unwrap_or(Scope::Namespaced)
    };

    let (mut set, mut problems) = (BTreeMap::<ObjectId, Object>::new(), Vec::new());
    let (mut hooks, mut unknown_hooks) = (Vec::new(), Vec::new());
    let mut argo_hooks = BTreeMap::new();
    let mut positions = BTreeMap::<Arc<str>, usize>::new();
    for Document { source, mut body } in flat {
        name_hook(&mut body, hooks.len(), &mut argo_hooks);
        let position = positions.entry(source.clone()).and_modify(|position| *position += 1).or_insert(1);
        let mut object = match normalize::identify(body, &source, owner.namespace(), &scope) {
            Ok(object) => object,
            Err(cause) => {
                problems.push(Problem { message: format!("{source}: object {position}: {cause}"), place: None });
                continue;
            }
        };
        let mut causes = normalize::clean(&mut object);
        if object.id == owner.inventory_id() {
            causes.push(("metadata.name".into(), "is taken by the release's inventory"));
        }
        problems.extend(causes.into_iter().map(|(path, cause)| Problem {
            message: format!("{source}: {}: {path} {cause}", object.id),
            place: Some((source.clone(), object.id.clone(), path)),
        }));
        if let Some(events) = object.annotation(HOOK_ANNOTATION) {
            match HookEvent::parse_all(events) {
                Some(events) => hooks.push(Hook { object, events }),
                None => unknown_hooks.push(format!(
                    "{} ({source}) is left out, since {HOOK_ANNOTATION}: {events:?} names an unknown event",
                    object.id
                )),
            }
            continue;
        }
        match set.entry(object.id.clone()) {
            Entry::Vacant(slot) => drop(slot.insert(object)),
            Entry::Occupied(first) if first.get().body == object.body => {}
            Entry::Occupied(first) => {
                let (id, other) = (object.id, &first.get().source);
                let message = format!("{id} is defined twice, with different content: in {other} and in {source}");
                problems.push(Problem { message, place: Some((source, id, "metadata.name".into())) });
            }
        }
    }

    let mut objects: Vec<_> = set.into_values().collect();
    objects.iter_mut().chain(hooks.iter_mut().map(|hook| &mut hook.object)).for_each(|object| owner.mark(object));
    objects.sort_by_cached_key(|object| (object.stage(), !object.id.is_namespace()));
    Assembled { set: Set { objects, hooks }, problems, unknown_hooks }
}

/// Identifies documents that another tool applies, and changes nothing in them but a missing namespace. An object of
/// an unknown kind gets none, since it may be cluster-scoped. Of two copies of an object, the last counts.
pub fn place(documents: Vec<Document>, namespace: &str) -> Result<Vec<Object>> {
    let mut flat = Vec::new();
    documents.into_iter().for_each(|document| flatten(document, &mut flat));
    let defined: BTreeMap<_, _> = flat.iter().filter_map(|document| defined_kind(&document.body)).collect();
    let known = |kind: &GroupKind| defined.get(kind).copied().or_else(|| built_in::scope(kind));
    let (mut objects, mut places) = (Vec::<Object>::new(), BTreeMap::new());
    for Document { source, mut body } in flat {
        let (has_namespace, prefix) =
            (!text(&body["metadata"]["namespace"]).is_empty(), &body["metadata"]["generateName"]);
        let is_unnamed = body["metadata"]["name"].is_null() && prefix.is_string();
        if is_unnamed {
            body["metadata"]["name"] = format!("{}{}", text(prefix), objects.len()).into();
        }
        let scope = |kind: &GroupKind| known(kind).unwrap_or(Scope::Namespaced);
        let mut object = normalize::identify(body, &source, namespace, &scope).with_context(|| source.clone())?;
        let is_in_doubt = !has_namespace && known(&object.id.group_kind()).is_none();
        if let Some(metadata) = object.body["metadata"].as_object_mut().filter(|_| is_unnamed || is_in_doubt) {
            metadata.retain(|key, _| !(is_unnamed && key == "name" || is_in_doubt && key == "namespace"));
        }
        let hook = object.annotation(HOOK_ANNOTATION).or(object.annotation(ARGO_HOOK)).map(String::from);
        let place = *places.entry((object.id.clone(), hook)).or_insert(objects.len());
        match objects.get_mut(place) {
            Some(earlier) => *earlier = object,
            None => objects.push(object),
        }
    }
    Ok(objects)
}

/// Gives a hook with `generateName` a fixed name, so that later runs find it. It is deleted before each run, so the
/// name is free.
fn name_hook(body: &mut Value, index: usize, argo_hooks: &mut BTreeMap<String, usize>) {
    let metadata = &body["metadata"];
    let Some(prefix) = metadata["generateName"].as_str().filter(|_| metadata["name"].is_null()) else { return };
    let index = match &metadata["annotations"] {
        annotations if annotations[HOOK_ANNOTATION].is_string() => index,
        annotations if annotations[ARGO_HOOK].is_string() => {
            *argo_hooks.entry(prefix.into()).and_modify(|count| *count += 1).or_default()
        }
        _ => return,
    };
    body["metadata"]["name"] = format!("{prefix}{index}").into();
}

/// Expands a `List` into its items. A custom kind may end in `List` too, but then its objects have names.
pub fn flatten(Document { source, mut body }: Document, flat: &mut Vec<Document>) {
    let item_kind = text(&body["kind"]).strip_suffix("List").map(String::from);
    let has_items = body.get("items").is_some_and(|items| items.is_array() || items.is_null());
    match item_kind.filter(|kind| has_items && (kind.is_empty() || body["metadata"]["name"].is_null())) {
        Some(kind) => {
            let Value::Array(items) = body["items"].take() else { return };
            for mut item in items {
                // The API server leaves the type out of the items of a typed list.
                if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                    fields.entry("apiVersion").or_insert_with(|| body["apiVersion"].clone());
                    fields.entry("kind").or_insert_with(|| kind.as_str().into());
                }
                flatten(Document { source: source.clone(), body: item }, flat);
            }
        }
        None if body.is_null() => {}
        None => flat.push(Document { source, body }),
    }
}

fn defined_kind(body: &Value) -> Option<(GroupKind, Scope)> {
    let is_crd =
        body["kind"] == "CustomResourceDefinition" && text(&body["apiVersion"]).starts_with("apiextensions.k8s.io/");
    let spec = is_crd.then(|| &body["spec"])?;
    let scope = if spec["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced };
    Some((GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"])), scope))
}
