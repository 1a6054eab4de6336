//! What the API server would reject in an object, as far as that can be told without one.
//!
//! The table of kinds gives the fields and their types. `rules` adds what the server checks in one field or map, and
//! `relations` what it checks between fields.

mod fixed;
mod formats;
mod pods;
mod relations;
mod rules;
mod walk;

pub use fixed::changed_fixed_fields;
pub use pods::pod_template;
use serde_json::Value;
use walk::Walk;

use crate::object::crd::{Fault, Violation};
use crate::object::kinds::Type;
use crate::object::manifest::{Object, text};

/// The faults of an object. Of a kind that is not in the table, only the metadata is checked.
///
/// `Fault::Unknown` marks a field or an enum's value that a newer Kubernetes may have.
pub fn check(object: &Object) -> Vec<Violation> {
    let mut walk = Walk::default();
    match (Type::of(text(&object.body["apiVersion"]), &object.id.kind), Type::named("meta.v1.ObjectMeta")) {
        (Some(of_kind), _) => {
            walk.fields(of_kind, &object.body);
            relations::check(object, &mut walk.found);
        }
        (None, Some(metadata)) => walk.inside("metadata", metadata, &object.body["metadata"]),
        (None, None) => {}
    }
    relations::check_name(&object.id, &mut walk.found);
    walk.found.0
}

#[derive(Default)]
struct Found(Vec<Violation>);

impl Found {
    fn add_if(&mut self, is_wrong: bool, path: impl ToString, message: impl ToString) {
        if is_wrong {
            self.0.push(Violation { path: path.to_string(), fault: Fault::Value, message: message.to_string() });
        }
    }
}

/// Whether a field has a value. To Go, an empty string or list is none.
fn is_set(value: &Value) -> bool {
    !value.is_null() && value != "" && value.as_array().is_none_or(|items| !items.is_empty())
}
