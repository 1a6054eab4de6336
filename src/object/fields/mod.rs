//! Field ownership: reading and rewriting an object's `managedFields`.

mod handover;
mod ignored_fields;
mod marks;
mod set;
mod stored;
mod takeover;
mod whole;

use serde_json::{Value, json};

use crate::object::manifest::{ObjectId, ReleaseId, items, text};
pub use handover::{giving_fields_to_helm, marking_for_helm};
pub use ignored_fields::without_ignored_fields;
pub use marks::{marked, marking};
pub use set::present_in;
pub use stored::{is_part_of, is_stored_as_rendered};
pub use takeover::{LAST_APPLIED, Takeover};
pub use whole::{as_applied, may_diverge, replacing_content, with_others};

/// An object's `managedFields` entries.
pub fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

/// The fields that a manager has applied.
pub fn applied_by<'a>(object: &'a Value, manager: &str) -> &'a Value {
    let entry = entries(object).iter().find(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
    entry.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// An apply body with the fields of `live` that the release has applied, conditional on its resourceVersion.
pub fn as_last_applied(live: &Value, owner: &ReleaseId) -> Value {
    let mut body = set::extract(applied_by(live, owner.manager()), live);
    if body.is_object() {
        ["apiVersion", "kind"].into_iter().for_each(|key| body[key] = live[key].clone());
        ["name", "resourceVersion"].into_iter().for_each(|key| body["metadata"][key] = live["metadata"][key].clone());
    }
    body
}

/// The managers of the field at `path`.
pub fn managers_of<'a>(object: &'a Value, path: &[&str]) -> Vec<&'a str> {
    let holds =
        |entry: &&Value| path.iter().try_fold(&entry["fieldsV1"], |set, name| set.get(format!("f:{name}"))).is_some();
    entries(object).iter().filter(holds).map(|entry| text(&entry["manager"])).collect()
}

/// Roughly what applying `desired` makes of `live`, for when the server cannot be asked.
pub fn predict_apply(live: &Value, desired: &Value, owner: &ReleaseId) -> Value {
    let mut theirs = json!({});
    let others = entries(live).iter().filter(|entry| entry["manager"] != owner.manager());
    others.for_each(|entry| set::add(&mut theirs, &entry["fieldsV1"]));
    theirs["f:metadata"] = applied_by(live, owner.manager())["f:metadata"].clone();
    let mut remaining = live.clone();
    set::remove(&mut remaining, applied_by(live, owner.manager()), &theirs);
    overlay(remaining, desired)
}

/// `desired` over `live`. Maps merge, and so do lists whose elements have the same names.
pub fn overlay(live: Value, desired: &Value) -> Value {
    match (live, desired) {
        (Value::Object(mut fields), Value::Object(desired)) => {
            for (key, value) in desired {
                let slot = fields.entry(key).or_insert(Value::Null);
                *slot = overlay(slot.take(), value);
            }
            fields.into()
        }
        (Value::Array(elements), Value::Array(desired))
            if elements.len() == desired.len()
                && elements.iter().zip(desired).all(|(a, b)| a["name"].is_string() && a["name"] == b["name"]) =>
        {
            elements.into_iter().zip(desired).map(|(live, desired)| overlay(live, desired)).collect()
        }
        _ => desired.clone(),
    }
}

/// The other managers whose values a forced apply overrides in turning `before` into `after`.
pub fn overridden(before: &Value, after: &Value, ours: &str) -> Vec<String> {
    let kept = |entry: &Value| {
        let keys = ["manager", "operation", "subresource", "fieldsV1"];
        entries(after).iter().any(|later| keys.iter().all(|key| later[key] == entry[key]))
    };
    let lost = entries(before).iter().filter(|entry| entry["manager"] != ours && entry["subresource"] != "status");
    let lost = lost.filter(|entry| entry["manager"] != crate::object::manifest::HOUSEKEEPER);
    lost.filter(|entry| !kept(entry)).map(|entry| text(&entry["manager"]).to_owned()).collect()
}

/// The merge patch by which a release lets go of an object and leaves its content alone.
pub fn letting_go(id: &ObjectId, live: &Value, owner: &ReleaseId) -> Value {
    let others = entries(live).iter().filter(|entry| entry["manager"] != owner.manager()).cloned().collect();
    let mut patch = replacing_entries(live, others);
    patch["metadata"]["labels"][owner.label(id).0] = Value::Null;
    patch
}

/// The entry by which a release owns these fields.
fn applied_entry(live: &Value, owner: &ReleaseId, fields: Value) -> Value {
    json!({
        "manager": owner.manager(),
        "operation": "Apply",
        "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    })
}

/// A merge patch that replaces `managedFields`, if the object has not changed since it was read.
pub fn replacing_entries(live: &Value, mut entries: Vec<Value>) -> Value {
    if entries.is_empty() {
        // The server takes an empty list as "no change", and this as "none".
        entries.push(json!({}));
    }
    json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries}})
}
