//! The labels and annotations that say whose an object is.

use serde_json::{Value, json};

use crate::object::manifest::{HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, MANAGED_BY_LABEL, Object, ReleaseId};

/// The merge patch that replaces Helm's ownership labels and annotations with the release's.
pub fn marking(object: &Object, owner: &ReleaseId) -> Value {
    let (metadata, label) = (&object.body["metadata"], owner.label(&object.id).0);
    let of = |map: &str, keys: [&str; 2]| Value::from_iter(keys.map(|key| (key, metadata[map][key].clone())));
    let (labels, annotations) =
        (of("labels", [MANAGED_BY_LABEL, label]), of("annotations", [HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE]));
    json!({"metadata": {"labels": labels, "annotations": annotations}})
}

/// `live` after the patch from [`marking`].
pub fn marked(mut live: Value, object: &Object, owner: &ReleaseId) -> Value {
    let patch = marking(object, owner);
    for map in ["labels", "annotations"] {
        let mut entries = live["metadata"][map].as_object().cloned().unwrap_or_default();
        entries.extend(patch["metadata"][map].as_object().cloned().unwrap_or_default());
        entries.retain(|_, value| !value.is_null());
        match live["metadata"].as_object_mut() {
            Some(metadata) if entries.is_empty() => drop(metadata.shift_remove(map)),
            _ => live["metadata"][map] = entries.into(),
        }
    }
    live
}
