//! One object of a desired set.

use std::sync::Arc;

use serde_json::Value;

use super::ObjectId;

/// An object as it is printed or applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Its identity, which agrees with `body`.
    pub id: ObjectId,
    /// The version part of `apiVersion`.
    pub version: String,
    /// The file that it came from.
    pub source: Arc<str>,
    /// The whole object.
    pub body: Value,
}

impl Object {
    /// The value of one of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }
}

/// The elements of a list. A missing list is an empty one, as it is to Kubernetes.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. A missing string is an empty one, as it is to Kubernetes.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
