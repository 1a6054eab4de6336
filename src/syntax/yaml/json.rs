//! YAML to and from JSON trees, which is how manifests are held.

use compact_str::CompactString;
use serde_json::{Number, Value};

use super::{Builder, Opened, Options, Resolved, Scalar, Shape, SizeLimit, View, read_within, write};
use crate::syntax::diagnostic::Diagnostic;

/// Reads every document that is not empty.
pub fn read_json(file: &str, text: &str) -> Result<Vec<Value>, Diagnostic> {
    read_json_within(file, text, &mut { SizeLimit::DOCUMENTS })
}

/// Like [`read_json`], but with a size limit that several texts can share.
pub fn read_json_within(file: &str, text: &str, room: &mut SizeLimit) -> Result<Vec<Value>, Diagnostic> {
    let mut documents = read_within(file, text, &mut Json, room)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// Writes one document, which ends in a newline. Keys keep their order, and no line is folded.
pub fn to_string(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value, Options::MANIFEST);
    text
}

/// Converts a float as Kubernetes does, so `1.0` becomes an integer. Fails for infinity and NaN, which JSON lacks.
pub fn json_number(value: f64) -> Result<Number, String> {
    let whole = (value.fract() == 0.0).then(|| Number::from_i128(value as i128)).flatten();
    whole.or_else(|| Number::from_f64(value)).ok_or_else(|| "Kubernetes has no infinite numbers and no NaN".into())
}

/// Builds JSON trees.
pub struct Json;

impl Builder for Json {
    type Node = Value;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Value, String> {
        Ok(match scalar.resolve()? {
            Resolved::Null => Value::Null,
            Resolved::Bool(value) => value.into(),
            Resolved::Int(value) => Number::from_i128(value).ok_or("this integer is too large")?.into(),
            Resolved::Float(value) => json_number(value)?.into(),
            Resolved::Text => scalar.text.into(),
        })
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        Value::Array(items)
    }

    fn map(&mut self, entries: Vec<(CompactString, Value)>) -> Value {
        Value::Object(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    fn open(&mut self, node: Value) -> Opened<Value> {
        match node {
            Value::Object(map) => Opened::Map(map.into_iter().map(|(key, value)| (key.into(), value)).collect()),
            Value::Array(items) => Opened::List(items),
            _ => Opened::Scalar,
        }
    }
}

impl View for Value {
    fn with_shape<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        visit(match self {
            Self::Null => Shape::Null,
            Self::Bool(value) => Shape::Bool(*value),
            Self::Number(number) => {
                number.as_i128().map_or_else(|| Shape::Float(number.as_f64().unwrap_or_default()), Shape::Int)
            }
            Self::String(text) => Shape::Text(text),
            Self::Array(items) => Shape::List(items),
            Self::Object(map) => Shape::Map(map.iter().map(|(key, value)| (key.as_str(), value)).collect()),
        })
    }
}
