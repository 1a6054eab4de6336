//! Digests of configuration in the pod templates of Jinja workloads, so that a change rolls them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::{may_restart, references, rolls_by_default};
use crate::object::manifest::{Object, ObjectId, ReleaseId};

fn is_stamped(object: &Object) -> bool {
    may_restart(object) && rolls_by_default(object) && object.body["spec"]["template"]["metadata"].is_object()
}

/// The workloads that read a Secret of the set, whose digest takes a key.
pub fn needs_key(objects: &[Object]) -> Vec<&ObjectId> {
    let secrets: std::collections::HashSet<_> =
        objects.iter().map(|object| &object.id).filter(|id| id.is_secret()).collect();
    let reads_one = |workload: &&Object| references(workload).iter().any(|reference| secrets.contains(&reference.id));
    objects.iter().filter(|object| is_stamped(object)).filter(reads_one).map(|workload| &workload.id).collect()
}

/// The names of pod annotations, with their digests.
pub type Annotations = Vec<(&'static str, String)>;

/// Adds the digests to a set.
pub fn stamp(objects: &mut [Object], key: Option<&[u8]>) {
    let digests = digests(objects, key);
    for object in objects {
        digests.get(&object.id).into_iter().for_each(|annotations| annotate(&mut object.body, annotations));
    }
}

/// The digests of each workload. Without a key Secrets are left out, since anyone who can read a pod could test guesses.
pub fn digests(objects: &[Object], key: Option<&[u8]>) -> HashMap<ObjectId, Annotations> {
    let set: HashMap<_, _> = objects.iter().map(|object| (&object.id, &object.body)).collect();
    let mut digests = HashMap::<_, Annotations>::new();
    for workload in objects.iter().filter(|object| is_stamped(object)) {
        let references = references(workload);
        for (kind, annotation, key) in
            [("ConfigMap", "waybill.dev/config-digest", Some(&[][..])), ("Secret", "waybill.dev/secret-digest", key)]
        {
            let read: Vec<_> = (references.iter().filter(|reference| reference.id.kind == kind))
                .filter_map(|reference| Some((&reference.id.name, reference.content(set.get(&reference.id)?))))
                .collect();
            if let Some(Ok(mac)) = key.filter(|_| !read.is_empty()).map(Hmac::<Sha256>::new_from_slice) {
                let digest = mac.chain_update(json!(read).to_string()).finalize().into_bytes();
                digests.entry(workload.id.clone()).or_default().push((annotation, hex::encode(&digest[..16])));
            }
        }
    }
    digests
}

/// Writes digests into a workload's pod template.
pub fn annotate(workload: &mut Value, digests: &Annotations) {
    let annotations = &mut workload["spec"]["template"]["metadata"]["annotations"];
    if annotations.is_object() || annotations.is_null() {
        digests.iter().for_each(|(name, digest)| annotations[name] = digest.as_str().into());
    }
}

/// The Secret that holds the HMAC key for a release's Secret digests.
pub fn key_id(owner: &ReleaseId) -> ObjectId {
    ObjectId::new("", "Secret", owner.namespace(), &format!("waybill-{}-key", owner.name()))
}

/// The Secret with the digest key. It joins the set, so it is written before the workloads and pruned like any other.
pub fn key_secret(owner: &ReleaseId, key: &[u8]) -> Object {
    let id = key_id(owner);
    let body = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": id.name, "namespace": id.namespace},
        "data": {"key": BASE64_STANDARD.encode(key)},
    });
    let mut secret = Object { id, version: "v1".into(), source: "waybill".into(), body };
    owner.mark(&mut secret);
    secret
}
