//! Handing an object to Helm. Neither patch changes its content, so no pod restarts.

use serde_json::{Value, json};

use super::{entries, replacing_entries, set};
use crate::object::manifest::{
    HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, HOUSEKEEPER, MANAGED_BY_LABEL, ObjectId, ReleaseId, text,
};

const HELM_MANAGER: &str = "helm";

/// The merge patch that takes the release's labels off. An object of Helm's manifest gets Helm's marks in their place.
pub fn marking_for_helm(live: &Value, owner: &ReleaseId, is_in_manifest: bool) -> Value {
    let labels = json!({owner.label(&ObjectId::of(live)).0: null});
    let mut metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "labels": labels});
    if is_in_manifest {
        metadata["labels"][MANAGED_BY_LABEL] = "Helm".into();
        metadata["annotations"] = json!({HELM_RELEASE_NAME: owner.name(), HELM_RELEASE_NAMESPACE: owner.namespace()});
    } else if live["metadata"]["labels"][MANAGED_BY_LABEL] == "waybill" {
        metadata["labels"][MANAGED_BY_LABEL] = Value::Null;
    }
    json!({"metadata": metadata})
}

/// The merge patch that gives the release's fields to Helm's field manager, which can then change and remove them.
pub fn giving_fields_to_helm(live: &Value, owner: &ReleaseId) -> Value {
    let (mut fields, mut others) = (json!({}), Vec::new());
    for entry in entries(live) {
        match text(&entry["manager"]) {
            _ if entry.get("subresource").is_some() => others.push(entry.clone()),
            name if name == owner.manager() || name == HELM_MANAGER => set::add(&mut fields, &entry["fieldsV1"]),
            // Helm would remove the annotation of a restart, and so restart the pods again. It gets only the marks.
            HOUSEKEEPER => {
                set::add(&mut fields, &json!({"f:metadata": entry["fieldsV1"].get("f:metadata").unwrap_or(&json!({}))}))
            }
            _ => others.push(entry.clone()),
        }
    }
    let mut entry = super::applied_entry(live, owner, fields);
    entry["manager"] = HELM_MANAGER.into();
    others.push(entry);
    replacing_entries(live, others)
}
