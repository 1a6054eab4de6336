//! The tree of values.

use compact_str::{CompactString, ToCompactString};
use indexmap::IndexMap;

use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::yaml::{self, Builder, NODE_WEIGHT, Opened, Resolved, Scalar, Shape, SizeLimit, View};

/// A map that keeps the order in which its keys were written.
pub type Map = IndexMap<CompactString, Value, foldhash::fast::RandomState>;

/// One value. Booleans and numbers remember their spelling, so that `tag: 1.10` can stay `1.10` in text.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Nothing.
    #[default]
    Null,
    /// A boolean and its spelling, such as `yes`.
    Bool(bool, CompactString),
    /// A number and its spelling, such as `010`.
    Number(Number, CompactString),
    /// A string.
    String(CompactString),
    /// A list.
    List(Vec<Value>),
    /// A map.
    Map(Box<Map>),
}

/// A number, and what Helm would take it for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// From `--set`: an int64 to Helm.
    Int(i64),
    /// An integer from a file or from JSON, held exactly: a float64 to Helm.
    Whole(i64),
    /// Any other number, always finite.
    Float(f64),
}

impl Value {
    /// The value under a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Map(map) = self { map.get(key) } else { None }
    }

    /// The value at a path such as `image.tag`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |value, key| value.get(key))
    }

    /// The text of a string, or the spelling of a number or a boolean.
    pub fn spelling(&self) -> Option<&str> {
        match self {
            Self::Bool(_, text) | Self::Number(_, text) | Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// How many bytes a copy of the value counts against a [`SizeLimit`].
    pub fn weight(&self) -> usize {
        match self {
            Self::List(items) => NODE_WEIGHT + items.iter().map(Self::weight).sum::<usize>(),
            Self::Map(map) => weight_of(map),
            other => NODE_WEIGHT + other.spelling().map_or(0, str::len),
        }
    }

    /// The same value without spellings.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value, _) => (*value).into(),
            Self::Number(Number::Int(value) | Number::Whole(value), _) => (*value).into(),
            Self::Number(Number::Float(value), _) => yaml::json_number(*value).ok().into(),
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, value)| (key.as_str(), value.to_json())).collect(),
        }
    }
}

/// How many bytes a copy of the map counts against a [`SizeLimit`].
pub fn weight_of(map: &Map) -> usize {
    NODE_WEIGHT + map.iter().map(|(key, value)| NODE_WEIGHT + key.len() + value.weight()).sum::<usize>()
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(Box::new(map))
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(value) => Self::Bool(value, value.to_compact_string()),
            serde_json::Value::Number(number) => Self::Number(
                number.as_i64().map_or_else(|| Number::Float(number.as_f64().unwrap_or_default()), Number::Whole),
                number.to_compact_string(),
            ),
            serde_json::Value::String(text) => Self::String(text.into()),
            serde_json::Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            serde_json::Value::Object(map) => {
                map.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<Map>().into()
            }
        }
    }
}

impl View for Value {
    fn with_shape<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        visit(match self {
            Self::Null => Shape::Null,
            Self::Bool(value, _) => Shape::Bool(*value),
            Self::Number(Number::Int(value) | Number::Whole(value), _) => Shape::Int((*value).into()),
            Self::Number(Number::Float(value), _) => Shape::Float(*value),
            Self::String(text) => Shape::Text(text),
            Self::List(items) => Shape::List(items),
            Self::Map(map) => Shape::Map(map.iter().map(|(key, value)| (key.as_str(), value)).collect()),
        })
    }
}

/// Reads every document of a YAML text. Values often hold passwords, so an error shows only keys.
pub fn read(file: &str, text: &str) -> Result<Vec<Value>, Diagnostic> {
    yaml::read_within(file, text, &mut Tree, &mut { SizeLimit::VALUES }).map_err(Diagnostic::masked)
}

struct Tree;

impl Builder for Tree {
    type Node = Value;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Value, String> {
        let (resolved, text) = (scalar.resolve()?, scalar.text.into());
        Ok(match resolved {
            Resolved::Null => Value::Null,
            Resolved::Bool(value) => Value::Bool(value, text),
            Resolved::Int(value) => {
                Value::Number(i64::try_from(value).map_or(Number::Float(value as f64), Number::Whole), text)
            }
            Resolved::Float(value) => yaml::json_number(value).map(|_| Value::Number(Number::Float(value), text))?,
            Resolved::Text => Value::String(text),
        })
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        Value::List(items)
    }

    fn map(&mut self, entries: Vec<(CompactString, Value)>) -> Value {
        entries.into_iter().collect::<Map>().into()
    }

    fn open(&mut self, node: Value) -> Opened<Value> {
        match node {
            Value::Map(map) => Opened::Map(map.into_iter().collect()),
            Value::List(items) => Opened::List(items),
            _ => Opened::Scalar,
        }
    }
}
