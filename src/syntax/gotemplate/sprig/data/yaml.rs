//! Template values to and from YAML.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::NotFinite;
use crate::syntax::gotemplate::sprig::lists::as_list;
use crate::syntax::gotemplate::{Key, MAX_TEXT, Map, MapKind, Value, budget, fmt, text};
use crate::syntax::yaml::{self, Builder, Opened, Options, Resolved, Scalar, Shape, View};

/// What `toYaml` gives.
pub fn to_yaml(value: &Value) -> Result<String> {
    value.ensure_finite()?;
    ensure!(fits_json(value), NotFinite);
    write(value, Options::HELM)
}

pub fn to_pretty(value: &Value) -> Result<String> {
    value.ensure_finite()?;
    write(&without_json(value), Options::HELM_PRETTY)
}

fn write(value: &Value, options: Options) -> Result<String> {
    let mut out = String::new();
    yaml::write_up_to(&mut out, value, options, MAX_TEXT + 1);
    out.pop();
    budget::spend(out.len() / 8)?;
    fmt::ensure_fits(&out)?;
    Ok(out)
}

/// Whether the value can be written as JSON, which Helm's `toYaml` converts to first.
fn fits_json(value: &Value) -> bool {
    match value {
        Value::Float(number) => number.is_finite(),
        Value::List(list) => list.iter().all(fits_json),
        Value::Map(map) => map.borrow().values().all(fits_json),
        _ => true,
    }
}

/// `toYamlPretty` does not go by way of JSON: nil collections are empty, bytes are numbers and fields are lower case.
fn without_json(value: &Value) -> Value {
    match value {
        Value::List(list) => Vec::from_iter(list.iter().map(without_json)).into(),
        Value::Bytes(_) => as_list(value).map_or(Value::Nil, Value::from),
        Value::Map(map) => {
            Map::from_iter(map.borrow().iter().map(|(key, item)| (key.clone(), without_json(item)))).into()
        }
        // The call will fail on the budget anyway, so skip objects, which can be large.
        Value::Object(_) if budget::check().is_err() => Value::Nil,
        Value::Object(object) => match object.fields() {
            fields if fields.is_empty() => without_json(&object.to_data()),
            fields => {
                Map::from_iter(fields.iter().map(|(name, item)| (name.to_lowercase(), without_json(item)))).into()
            }
        },
        other => other.clone(),
    }
}

impl View for Value {
    fn with_shape<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        match self {
            Self::Bool(value) => visit(Shape::Bool(*value)),
            Self::Float(number) => visit(Shape::Float(*number)),
            Self::String(string) => match text::to_bytes(string) {
                std::borrow::Cow::Borrowed(_) => visit(Shape::Text(string)),
                bytes => visit(Shape::Text(&String::from_utf8_lossy(&bytes))),
            },
            Self::Bytes(bytes) => visit(Shape::Text(&BASE64_STANDARD.encode(bytes))),
            Self::List(list) if !list.is_nil() => visit(Shape::List(list)),
            Self::Map(map) if map.kind != MapKind::Nil => {
                visit(Shape::Map(map.borrow().iter().map(|(key, item)| (key.as_str(), item)).collect()))
            }
            Self::Object(object) => object.to_data().with_shape(visit),
            other => visit(other.as_integer().map_or(Shape::Null, Shape::Int)),
        }
    }
}

/// Reads the first document. `empty` stands in for null.
pub fn read(text: &str, empty: Value) -> Result<Value, String> {
    let document = yaml::read_first("", text, &mut Values);
    let document = document.map_err(|fault| format!("error converting YAML to JSON: yaml: {}", fault.message()))?;
    Ok(document.filter(|value| !value.is_nil()).unwrap_or(empty))
}

/// Builds template values, in which every number is a float.
struct Values;

impl Builder for Values {
    type Node = Value;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Value, String> {
        Ok(match scalar.resolve()? {
            Resolved::Null => Value::Nil,
            Resolved::Bool(value) => value.into(),
            Resolved::Int(number) => (number as f64).into(),
            Resolved::Float(number) if number.is_finite() => number.into(),
            Resolved::Float(_) => return Err(NotFinite.to_string()),
            Resolved::Text => scalar.text.into(),
        })
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        items.into()
    }

    fn map(&mut self, entries: Vec<(Key, Value)>) -> Value {
        Map::from_iter(entries).into()
    }

    fn open(&mut self, node: Value) -> Opened<Value> {
        match node {
            Value::Map(map) => Opened::Map(map.sorted()),
            Value::List(list) => Opened::List(list.to_vec()),
            _ => Opened::Scalar,
        }
    }
}
