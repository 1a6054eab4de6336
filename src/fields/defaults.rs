//! A default that outlives its reason.
//!
//! The server gives a rolling workload a `rollingUpdate` that no manager owns. No apply removes it, and it forbids
//! every other strategy. Once the release owns it, the apply that changes the strategy drops it.

use serde_json::{Value, json};

use super::{entries, managers_of, replacing_entries, set};
use crate::manifest::{Object, Owner};

/// The field of `spec` that holds the strategy, if its default is in the way of `object`.
pub fn stale_strategy(object: &Object, live: &Value, owner: &Owner) -> Option<&'static str> {
    let (field, other) = match (object.id.group.as_str(), object.id.kind.as_str()) {
        ("apps", "Deployment") => ("strategy", "Recreate"),
        ("apps", "StatefulSet") => ("updateStrategy", "OnDelete"),
        _ => return None,
    };
    let wanted = &object.body["spec"][field];
    let is_default = managers_of(live, &["spec", field, "rollingUpdate"]).iter().all(|name| *name == owner.manager());
    let is_left = wanted["rollingUpdate"].is_null() && live["spec"][field]["rollingUpdate"].is_object();
    (wanted["type"] == other && is_left && is_default).then_some(field)
}

/// The merge patch that adds that default to the release's fields, and changes nothing else.
pub fn claiming_strategy(live: &Value, field: &str, owner: &Owner) -> Value {
    let claimed = json!({"f:spec": {format!("f:{field}"): {"f:rollingUpdate": {".": {}}}}});
    let mut entries = entries(live).to_vec();
    let ours = entries.iter_mut().filter(|entry| entry["manager"] == owner.manager());
    ours.for_each(|entry| set::add(&mut entry["fieldsV1"], &claimed));
    replacing_entries(live, entries)
}
