//! Keeps the objects and Secret keys that a chart leaves out only because they already exist in the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::credential::SecretKey;
use super::renderer::{Render, Renderer, Request};
use crate::object::manifest::{Meta, Object, ObjectId, ReleaseId, Set};

/// Adds the left-out objects and Secret keys back to the render's set. Returns the left-out hooks, which stay in the
/// cluster and do not run again.
pub async fn keep(
    renderer: &mut Renderer<'_>,
    request: &Request<'_>,
    render: &mut Render,
    previous: Option<&Set>,
    takes_ownership: bool,
) -> Result<BTreeSet<ObjectId>> {
    let (set, found) = (&mut render.traced.set, &render.found);
    let stored = HashMap::<_, _>::from_iter(previous.iter().flat_map(|set| &set.objects).map(|it| (&it.id, it)));
    let rendered = BTreeSet::from_iter(set.all().map(|object| object.id.clone()));
    let is_own = |(id, live): &(&ObjectId, &Value)| {
        stored.contains_key(id) || may_be_own(id, live, request.context.owner, takes_ownership)
    };
    let mut missing = BTreeSet::from_iter(found.iter().filter(is_own).map(|(id, _)| id.clone()));
    missing.retain(|id| !rendered.contains(id));

    // A credential also stays if the chart prints it only on an install.
    let keys = SecretKey::all(set.all());
    let mut lost = SecretKey::all(stored.values().copied());
    lost.retain(|key, _| !keys.contains_key(key) && request.store.credentials.contains_key(key));
    missing.extend(lost.keys().map(SecretKey::secret));
    if missing.is_empty() {
        return Ok(BTreeSet::new());
    }
    let mut absent = request.clone();
    absent.hidden.extend(missing.iter().cloned());
    absent.context.is_upgrade &= lost.is_empty();
    let is_foreign = |id| {
        !stored.contains_key(id) && found.get(id).is_some_and(|live| !Meta::of(live).is_owned_by(request.context.owner))
    };
    let doubt = || format!("cannot tell whether the chart still wants {}", crate::words::some_of(missing.iter()));
    let Set { objects, hooks } = match renderer.render(&absent).await {
        Ok(render) => render.traced.set,
        // A chart that fails to render without another release's Secret cannot be the one that creates it.
        Err(_) if missing.iter().all(is_foreign) => return Ok(BTreeSet::new()),
        Err(error) => return Err(error.context(doubt())),
    };

    let wanted = SecretKey::all(objects.iter());
    let mut lost_keys = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in lost.iter().filter(|(key, _)| wanted.contains_key(key)) {
        lost_keys.entry(key.secret()).or_default().push((key.key(), *value));
    }
    for object in &mut set.objects {
        for (key, value) in lost_keys.get(&object.id).into_iter().flatten() {
            let live = found.get(&object.id).and_then(|live| live["data"][key].as_str());
            object.body["data"][key] = live.unwrap_or(value).into();
        }
    }
    for object in objects.iter().filter(|object| missing.contains(&object.id) && !rendered.contains(&object.id)) {
        let object = stored.get(&object.id).copied().unwrap_or(object).clone();
        let live = found.get(&object.id);
        set.objects.push(with_live_data(object, live));
    }
    set.objects.sort_by_cached_key(|object| (object.stage(), !object.id.is_namespace(), object.id.clone()));
    Ok(hooks
        .into_iter()
        .map(|hook| hook.object.id)
        .filter(|id| missing.contains(id) && !rendered.contains(id))
        .collect())
}

/// Whether an object that `lookup` found belongs to the release, or would be taken over if the chart rendered it.
pub fn may_be_own(id: &ObjectId, live: &Value, owner: &ReleaseId, takes_ownership: bool) -> bool {
    let meta = Meta::of(live);
    // Take over the Secret too, or its old release would delete it while this release's pods still read it.
    let is_taken =
        takes_ownership && id.is_secret() && id.namespace == owner.namespace() && !meta.other_owners(owner).is_empty();
    is_taken || meta.is_owned_by(owner)
}

/// Copies a Secret's live values into `object`. The chart means to leave the Secret alone, so a rotated value stays.
fn with_live_data(mut object: Object, live: Option<&Value>) -> Object {
    let data = object.body.get_mut("data").and_then(Value::as_object_mut).filter(|_| object.id.is_secret());
    for (key, value) in data.into_iter().flatten() {
        live.and_then(|live| live["data"].get(key)).into_iter().for_each(|live| value.clone_from(live));
    }
    object
}
