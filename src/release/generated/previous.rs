//! The revision that a release is at, and how a new render compares with it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::credential::decode;
use crate::object::manifest::{HOOK_ANNOTATION, ObjectId, Set};
use crate::package::values;

/// An annotation on pod templates in revisions stored in format 1. It is kept, since removing it would restart the
/// pods.
const RENEWED: &str = "waybill.dev/renewed";

/// The revision that the release is at.
#[derive(Clone, Copy)]
pub struct Previous<'a> {
    /// The objects and hooks that the revision applied.
    pub set: &'a Set,
    /// The user's values.
    pub given: &'a values::Map,
    /// The `.Release.IsUpgrade` that its templates saw.
    pub is_upgrade: bool,
    /// The `.Release.Revision` that its templates saw.
    pub revision: u32,
    /// Whether it was deployed, and the store holds exactly what it generated.
    pub is_recorded: bool,
    /// Whether it is known to hold no generated value.
    pub is_fixed: bool,
    /// Whether Helm rendered it.
    pub is_from_helm: bool,
    /// Whether it came from the same version of the chart.
    pub is_same_chart: bool,
}

/// Whether `set` equals the previous revision's set, ignoring `finished_hooks` and which file each object came from.
pub fn is_same(set: &Set, finished_hooks: &BTreeSet<ObjectId>, previous: Previous<'_>) -> bool {
    fn index<'a>(set: &'a Set, without: &BTreeSet<ObjectId>) -> BTreeMap<(&'a ObjectId, Option<&'a str>), &'a Value> {
        let objects = set.all().filter(|object| !without.contains(&object.id));
        objects.map(|object| ((&object.id, object.annotation(HOOK_ANNOTATION)), &object.body)).collect()
    }
    let (now, before) = (index(set, finished_hooks), index(previous.set, finished_hooks));
    let is_alike = |((key, a), (other, b)): ((&(&ObjectId, _), &&Value), (_, &&Value))| {
        key == other
            && (a == b || previous.is_from_helm && without_final_breaks(key.0, a) == without_final_breaks(key.0, b))
    };
    now.len() == before.len() && now.iter().zip(&before).all(is_alike)
}

/// The body without trailing newlines in its `data` values. Helm 3 and Helm 4 treat the blank lines at the end of a
/// document differently, which changes a block scalar that ends there.
fn without_final_breaks(id: &ObjectId, body: &Value) -> Value {
    let mut body = body.clone();
    for value in body.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut()) {
        let plain = value.as_str().and_then(|text| if id.is_secret() { decode(text) } else { Some(text.into()) });
        plain.into_iter().for_each(|plain| *value = plain.trim_end_matches('\n').into());
    }
    body
}

pub fn keep_renewal_marks(set: &mut Set, previous: &Set) {
    let mark = |body: &Value| body["spec"]["template"]["metadata"]["annotations"].get(RENEWED).cloned();
    let mut marks =
        HashMap::<_, _>::from_iter(previous.objects.iter().filter_map(|it| Some((&it.id, mark(&it.body)?))));
    for object in &mut set.objects {
        let metadata = object.body.pointer_mut("/spec/template/metadata").filter(|found| found.is_object());
        if let Some((mark, metadata)) = marks.remove(&object.id).zip(metadata)
            && (metadata["annotations"].is_object() || metadata["annotations"].is_null())
        {
            metadata["annotations"][RENEWED] = mark;
        }
    }
}
