//! Writing an object whole, where server-side apply cannot bring it to the rendered state.
//!
//! An apply refuses some of what a plain create accepts, such as a repeated variable or a null. It also keeps what no
//! manager owns, such as the default of a field that has since changed.

use serde_json::{Value, json};

use super::{applied_by, entries, replacing_entries, set};
use crate::object::manifest::{ReleaseId, items, text};

/// Whether the result of an apply may differ from what a first install gives.
pub fn may_diverge(before: &Value, after: &Value, rendered: &Value, owner: &ReleaseId) -> bool {
    let (old, new) = (applied_by(before, owner.manager()), applied_by(after, owner.manager()));
    let is_unfinished =
        entries(before).iter().any(|entry| entry["manager"] == owner.manager() && entry["operation"] != "Apply");
    is_unfinished || set::outlasts(old, new, after) || is_distorted(rendered, before, after)
}

/// The merge patch that joins the release's `managedFields` into one Apply entry, after a create or a replacement.
pub fn as_applied(live: &Value, rendered: &Value, owner: &ReleaseId) -> Value {
    let (ours, mut others): (Vec<_>, Vec<_>) =
        entries(live).iter().cloned().partition(|it| it["manager"] == owner.manager());
    let mut fields = json!({});
    ours.iter().for_each(|entry| set::add(&mut fields, &entry["fieldsV1"]));
    others.push(super::applied_entry(live, owner, set::present_in(&fields, rendered)));
    replacing_entries(live, others)
}

/// Whether an emptied map became a null, a list grew past the rendered one, a cleared text stayed, or a default rests
/// on an image that changed.
fn is_distorted(rendered: &Value, before: &Value, after: &Value) -> bool {
    match rendered {
        Value::Object(fields) => {
            let pulls_always = |it: &Value| {
                it["image"].as_str().map(|image| {
                    image.ends_with(":latest") || !image.rsplit('/').next().is_some_and(|name| name.contains(':'))
                })
            };
            let has_stale_policy = rendered["imagePullPolicy"].is_null()
                && pulls_always(before).zip(pulls_always(rendered)).is_some_and(|(a, b)| a != b);
            let is_field_distorted = |(name, field): (&String, &Value)| match after.get(name) {
                Some(Value::Null) => field.is_object(),
                Some(stored) => is_distorted(field, &before[name], stored),
                None => false,
            };
            has_stale_policy || fields.iter().any(is_field_distorted)
        }
        Value::Array(elements) => {
            let twin = |list: &'_ Value, (index, element): (usize, &Value)| {
                let named = element.get("name").and_then(|name| items(list).iter().position(|it| it["name"] == *name));
                named.unwrap_or(index)
            };
            items(after).len() > elements.len().max(items(before).len())
                || elements
                    .iter()
                    .enumerate()
                    .any(|it| is_distorted(it.1, &before[twin(before, it)], &after[twin(after, it)]))
        }
        // An empty `serviceAccountName` is filled in again from its old alias, `serviceAccount`.
        _ => (rendered.is_null() || *rendered == "") && !text(after).is_empty() && after == before,
    }
}

/// `rendered` with the fields of `live` that others own, with or without those of hand edits.
pub fn with_others(live: &Value, rendered: &Value, owner: &ReleaseId, keeps_edits: bool) -> Value {
    let (mut whole, mut owned) = (rendered.clone(), json!({}));
    for entry in entries(live) {
        set::add(&mut owned, &entry["fieldsV1"]);
        let is_edit = text(&entry["manager"]).starts_with("kubectl") && entry.get("subresource").is_none();
        if entry["manager"] != owner.manager() {
            set::fill(&mut whole, live, &entry["fieldsV1"], keeps_edits || !is_edit);
        }
    }
    // Fields that nobody owns at these levels were assigned at creation, such as an address or a default class.
    for parents in [&[][..], &["spec"], &["metadata", "labels"], &["metadata", "annotations"]] {
        let (source, fields) =
            parents.iter().fold((live, &owned), |(it, set), name| (&it[name], &set[format!("f:{name}")]));
        for (name, value) in
            source.as_object().into_iter().flatten().filter(|(name, _)| fields.get(format!("f:{name}")).is_none())
        {
            let parent =
                parents.iter().try_fold(&mut whole, |it, name| (it.is_object() || it.is_null()).then(|| &mut it[name]));
            if let Some(parent) = parent.filter(|it| (it.is_object() || it.is_null()) && it.get(name).is_none()) {
                parent[name] = value.clone();
            }
        }
    }
    whole
}

/// The JSON patch that turns `live` into `whole`. A conditional one fails if the object has changed since.
pub fn replacing_content(live: &Value, whole: &Value, is_conditional: bool) -> Value {
    let names = [live, whole].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    let names =
        std::collections::BTreeSet::from_iter(names.filter(|name| !matches!(name.as_str(), "metadata" | "status")));
    let escaped = names.iter().map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1")));
    let metadata = ["labels", "annotations", "finalizers", "ownerReferences"].map(|name| format!("/metadata/{name}"));
    let operation = |path: String| match whole.pointer(&path) {
        Some(value) => Some(json!({"op": "add", "path": path, "value": value})),
        None => live.pointer(&path).map(|_| json!({"op": "remove", "path": path})),
    };
    let version =
        json!({"op": "add", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    escaped.chain(metadata).filter_map(operation).chain(is_conditional.then_some(version)).collect()
}
