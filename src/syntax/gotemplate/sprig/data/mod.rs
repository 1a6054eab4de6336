//! JSON, YAML and TOML. As in Helm, a function without `must` hides its errors in its result.

mod json;
mod toml;
mod yaml;

use anyhow::{Result, ensure};
use json::Style;
pub use yaml::to_yaml;

use super::Family;
use crate::syntax::gotemplate::{Args, Function, List, ListKind, MAX_ITEMS, Map, MapKind, Value, budget};

pub const FUNCTIONS: Family = &[
    ("toYaml", Function::new(1, |args| or_empty(to_yaml(&args[0])))),
    ("mustToYaml", Function::new(1, |args| Ok(to_yaml(&args[0])?.into()))),
    ("toYamlPretty", Function::new(1, |args| Ok(yaml::to_pretty(&args[0])?.into()))),
    ("toJson", Function::new(1, |args| or_empty(json::write(&args[0], Style::Compact)))),
    ("mustToJson", Function::new(1, |args| Ok(json::write(&args[0], Style::Compact)?.into()))),
    ("toPrettyJson", Function::new(1, |args| or_empty(json::write(&args[0], Style::Pretty)))),
    ("mustToPrettyJson", Function::new(1, |args| Ok(json::write(&args[0], Style::Pretty)?.into()))),
    ("toRawJson mustToRawJson", Function::new(1, |args| Ok(json::write(&args[0], Style::Raw)?.into()))),
    ("toToml", Function::new(1, |args| Ok(toml::write(&args[0])?.unwrap_or_else(String::from).into()))),
    ("mustToToml", Function::new(1, |args| Ok(toml::write(&args[0])?.map_err(anyhow::Error::msg)?.into()))),
    ("fromYaml", Function::new(1, |args| Ok(as_map(yaml::read(source(args)?, Map::default().into()), YAML)))),
    ("fromYamlArray", Function::new(1, |args| Ok(as_list(yaml::read(source(args)?, Vec::new().into()), YAML)))),
    ("fromJson", Function::new(1, |args| Ok(as_map(json::read(source(args)?), "")))),
    ("fromJsonArray", Function::new(1, |args| Ok(as_list(json::read(source(args)?), "")))),
    ("mustFromJson", Function::new(1, |args| json::read(source(args)?).map_err(anyhow::Error::msg))),
    ("fromToml", Function::new(1, |args| Ok(as_map(toml::read(source(args)?), "")))),
];

/// The prefix of Helm's error for YAML of the wrong type.
const YAML: &str = "error unmarshaling JSON: while decoding JSON: ";

#[derive(Debug, thiserror::Error)]
#[error("JSON has no infinite numbers and no NaN")]
struct NotFinite;

/// The text to parse. A parser cannot be stopped halfway, so the characters that can start an item are counted first.
fn source(args: Args<'_>) -> Result<&str> {
    let text = args.string(0)?;
    // Counted in bytes and without a branch, this compiles to vector instructions.
    let is_mark = |byte: &u8| b",:=[{-.?".iter().fold(0, |any, mark| any | u8::from(mark == byte));
    let marks: usize =
        text.as_bytes().chunks(128).map(|chunk| usize::from(chunk.iter().map(is_mark).sum::<u8>())).sum();
    ensure!(marks <= MAX_ITEMS, "the text is over the limit of {MAX_ITEMS} separators");
    budget::spend(4 * marks + text.len() / 8)?;
    Ok(text)
}

/// Turns the one error that Helm also hides into an empty string. Errors from waybill's own limits are never hidden.
fn or_empty(text: Result<String>) -> Result<Value> {
    match text {
        Err(error) if error.is::<NotFinite>() => Ok("".into()),
        text => Ok(text?.into()),
    }
}

fn as_map(read: Result<Value, String>, preface: &str) -> Value {
    let mut nil = Map::default();
    nil.kind = MapKind::Nil;
    shaped(read, nil.into(), preface).unwrap_or_else(|message| Map::from_iter([("Error", message.into())]).into())
}

fn as_list(read: Result<Value, String>, preface: &str) -> Value {
    shaped(read, List::nil(ListKind::Any).into(), preface).unwrap_or_else(|message| vec![message.into()].into())
}

/// The parsed value, if it has the same type as `nil`. A null document gives `nil`.
fn shaped(read: Result<Value, String>, nil: Value, preface: &str) -> Result<Value, String> {
    let found = match read? {
        Value::Nil => return Ok(nil),
        value if value.kind() == nil.kind() => return Ok(value),
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind(),
    };
    Err(format!("{preface}json: cannot unmarshal {found} into Go value of type {}", nil.type_name()))
}
