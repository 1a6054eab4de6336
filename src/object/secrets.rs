//! Which values of a set's objects are secret.

use serde_json::Value;

use crate::object::manifest::{ObjectId, text};
use crate::syntax::redact::Redactor;

/// A redactor for the values of the Secrets among `objects`.
pub fn redactor<'a>(objects: impl IntoIterator<Item = (&'a ObjectId, &'a Value)>) -> Redactor {
    let mut redactor = Redactor::default();
    add_to(&mut redactor, objects);
    redactor
}

/// Adds the values of the Secrets among `objects` to a redactor.
pub fn add_to<'a>(redactor: &mut Redactor, objects: impl IntoIterator<Item = (&'a ObjectId, &'a Value)>) {
    for (id, body) in objects {
        redactor.add_name(id.to_string());
        if let Some(data) = body["data"].as_object().filter(|_| id.is_secret()) {
            redactor.add_encoded(data.values().map(text));
            data.keys().for_each(|key| redactor.add_key(key.clone()));
        }
    }
}
