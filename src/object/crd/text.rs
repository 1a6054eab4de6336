//! A large CRD whose `spec` stays text, for output that only passes it on. Building its schemas, and writing them
//! again, would take most of a render's time.

use serde_json::Value;

use crate::syntax::yaml::{self, Json};

/// Below this, building the tree costs little.
const LARGE: usize = 8 << 10;
/// The key in `spec` that holds its text, in place of `versions`.
const TEXT: &str = "\0text";

/// Reads one document in this form, if it is a large CRD in block style.
pub fn read(document: &str) -> Option<Value> {
    let start = memchr::memmem::find(document.as_bytes(), b"\nspec:\n").filter(|_| document.len() >= LARGE)? + 1;
    let (head, rest) = document.split_at(start);
    head.contains("kind: CustomResourceDefinition").then_some(())?;
    let mut lines = memchr::memchr_iter(b'\n', rest.as_bytes()).map(|at| at + 1);
    let end = lines.find(|at| !rest[*at..].starts_with([' ', '\n', '\r', '#'])).unwrap_or(rest.len());
    let (spec, tail) = rest.split_at(end);
    // Each part is read alone, so an alias from one to the other fails here.
    let [mut body] = <[Value; 1]>::try_from(yaml::read_json("", &[head, tail].concat()).ok()?).ok()?;
    let mut summary = yaml::read_entries("", spec, &mut Json, &|depth, key| depth != 2 || key != "versions").ok()??;
    let is_crd = body["kind"] == "CustomResourceDefinition" && body["spec"].is_null() && summary["spec"].is_object();
    is_crd.then(|| {
        summary["spec"][TEXT] = if spec.ends_with('\n') { spec.into() } else { format!("{spec}\n").into() };
        body["spec"] = summary["spec"].take();
        body
    })
}

/// Of a CRD in this form, all but its `spec`, and the text of that.
pub fn parts(body: &Value) -> Option<(Value, &str)> {
    let text = body["spec"][TEXT].as_str()?;
    let others = body.as_object()?.iter().filter(|(key, _)| *key != "spec");
    Some((others.map(|(key, value)| (key, value.clone())).collect(), text))
}
