//! Seals, which prove an object unchanged from its metadata alone.
//!
//! A seal is an HMAC of the applied body, the live object's uid, and its generation or resourceVersion. The inventory
//! stores the seals. If the next run computes the same seal, applying would change nothing, so it skips the object's
//! dry run. Any edit, by hand or in the package, gives a different seal.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;

use crate::object::manifest::{Meta, Object, ObjectId};

/// The HMAC key of the seals. It is kept in the revision Secrets, so that someone who can read only the inventory
/// cannot test guesses at a Secret's value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SealKey(String);

/// Kinds whose `generation` counts each change outside `status` and `metadata`.
const COUNTING: [(&str, &str); 8] = [
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("batch", "CronJob"),
    ("batch", "Job"),
    ("networking.k8s.io", "Ingress"),
    ("policy", "PodDisruptionBudget"),
];

impl SealKey {
    /// This key, or a new one if there is none yet.
    pub fn or_new(self) -> Self {
        let mut random = [0; 32];
        if self.0.is_empty() && getrandom::fill(&mut random).is_ok() { Self(hex::encode(random)) } else { self }
    }

    /// The seal of `object`, given the `live` metadata after its apply. `is_custom` says that a CRD defines its kind.
    pub fn seal(&self, object: &Object, live: &Meta, is_custom: bool) -> Option<String> {
        let mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).ok().filter(|_| !self.0.is_empty())?;
        let metadata = object.body["metadata"].as_object()?;
        let is_plain =
            metadata.keys().all(|key| matches!(key.as_str(), "name" | "namespace" | "labels" | "annotations"));
        // Controllers write a status right after each apply, which moves the resourceVersion and not the generation.
        let version = if live.generation > 0 && is_plain && (is_custom || counts_changes(&object.id)) {
            let rendered = |map: &str| metadata.get(map).and_then(|map| map.as_object()).into_iter().flatten();
            let labels = rendered("labels").map(|(key, _)| live.labels.get(key));
            let annotations = rendered("annotations").map(|(key, _)| live.annotations.get(key));
            json!([live.generation, labels.chain(annotations).collect::<Vec<_>>()])
        } else {
            json!(live.resource_version)
        };
        let sealed = serde_json::to_vec(&(&object.body, &live.uid, version)).ok()?;
        Some(BASE64_STANDARD.encode(&mac.chain_update(sealed).finalize().into_bytes()[..9]))
    }
}

fn counts_changes(id: &ObjectId) -> bool {
    COUNTING.iter().any(|(group, kind)| id.is(group, kind))
}
