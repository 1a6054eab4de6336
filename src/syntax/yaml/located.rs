//! A document of settings, whose errors show their lines.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Outline, SizeLimit, read_json_within};
use crate::syntax::diagnostic::{self, Diagnostic};
use crate::syntax::redact;
use crate::words::nearest;

/// One document, with the text that it stands in.
pub struct Located<'a> {
    /// Its content.
    pub value: Value,
    file: &'a str,
    text: &'a str,
    index: usize,
}

impl<'a> Located<'a> {
    /// Reads every document that is not empty.
    pub fn read(file: &'a str, text: &'a str) -> Result<Vec<Self>, Diagnostic> {
        let documents = read_json_within(file, text, &mut { SizeLimit::VALUES })?;
        Ok(documents.into_iter().enumerate().map(|(index, value)| Self { value, file, text, index }).collect())
    }

    /// The document as a `T`. A key without a value counts as absent.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(without_nulls(&self.value)).map_err(|error| {
            let (path, message) = (error.path().to_string(), error.inner().to_string());
            let names = Vec::from_iter(message.split('`').skip(1).step_by(2));
            match (message.rsplit_once(", expected "), &names[..]) {
                (_, [key, known @ ..]) if message.starts_with("unknown field") => {
                    let help = nearest(key, known.iter().copied()).map_or_else(
                        || format!("the keys here are {}", known.join(", ")),
                        |near| format!("did you mean {near}?"),
                    );
                    self.fault(&path, format!("unknown key {key}")).help(help)
                }
                // The rest of serde's message quotes the value, which may be secret.
                (Some((_, expected)), _) => {
                    self.fault(&path, format!("expected {}", expected.replace("sequence", "list")))
                }
                _ => self.fault(&path, message.replace("missing field", "missing key").replace('`', "")),
            }
        })
    }

    /// An error that points at a path such as `releases[0].name`.
    pub fn fault(&self, path: &str, message: impl Into<String>) -> Diagnostic {
        let span = Outline::read(self.text).get(self.index).map(|root| root.nearest(path).span.clone());
        let fault = Diagnostic::new(message, self.file, self.text, span.unwrap_or_default());
        if diagnostic::makes_secret(self.text) || redact::is_suggested_by(fault.excerpt()) {
            fault.masked()
        } else {
            fault
        }
    }
}

/// `value` without the entries whose value is null.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
