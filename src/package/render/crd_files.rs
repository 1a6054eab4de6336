//! The objects under `crds/`. Helm applies these files one by one, without its rules for templates.

use std::collections::HashMap;

use serde_json::Value;

use crate::object::manifest::{Document, HOOK_ANNOTATION, ObjectId};

/// Removes hook annotations and duplicates, to match what Helm installs. Returns a note for each replaced object.
pub(super) fn settle(documents: &mut Vec<Document>) -> Vec<String> {
    for Document { body, .. } in documents.iter_mut() {
        // Charts that also supported Helm 2 mark CRDs as hooks, but files under `crds/` never run as hooks.
        if let Some(annotations) = body.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.shift_remove(HOOK_ANNOTATION);
        }
    }
    keep_last_copies(documents)
}

/// Keeps the last copy of each object, since a chart and its subcharts may each ship the same CRD.
fn keep_last_copies(documents: &mut Vec<Document>) -> Vec<String> {
    let (mut places, mut replaced) = (HashMap::new(), Vec::new());
    for document in std::mem::take(documents) {
        let id = ObjectId::of(&document.body);
        let place = *places.entry(id.clone()).or_insert(documents.len());
        match documents.get_mut(place).filter(|_| !id.name.is_empty()) {
            Some(earlier) if earlier.body == document.body => {}
            Some(earlier) => {
                replaced.push(format!("{id} in {} gives way to the one in {}", earlier.source, document.source));
                *earlier = document;
            }
            None => documents.push(document),
        }
    }
    replaced
}
