//! Values as JSON that loses nothing: not their order, their spelling, nor whether a number came from `--set`.

use anyhow::{Context, Result, bail};
use serde_json::{Value as Json, json};

use super::{Map, Number, Value};

/// The stored form. docs/formats.md describes it.
pub fn encode(map: &Map) -> Json {
    map.iter().map(|(key, value)| (key.as_str(), encode_value(value))).collect()
}

fn encode_value(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::String(text) => text.as_str().into(),
        Value::Map(map) => encode(map),
        Value::List(items) => json!(["list", items.iter().map(encode_value).collect::<Json>()]),
        Value::Bool(value, text) => json!(["bool", value, text.as_str()]),
        Value::Number(Number::Int(value), text) => json!(["int", value, text.as_str()]),
        Value::Number(Number::Whole(value), text) => json!(["whole", value, text.as_str()]),
        Value::Number(Number::Float(value), text) => json!(["float", value, text.as_str()]),
    }
}

/// Reads the stored form.
pub fn decode(stored: &Json) -> Result<Map> {
    let entries = stored.as_object().context("the stored values are not a map")?;
    entries.iter().map(|(key, value)| Ok((key.into(), decode_value(value)?))).collect()
}

fn decode_value(stored: &Json) -> Result<Value> {
    let spelling = || stored[2].as_str().unwrap_or_default().into();
    Ok(match (stored, stored[0].as_str(), &stored[1]) {
        (Json::Null, ..) => Value::Null,
        (Json::String(text), ..) => Value::String(text.into()),
        (Json::Object(_), ..) => decode(stored)?.into(),
        (_, Some("list"), Json::Array(items)) => Value::List(items.iter().map(decode_value).collect::<Result<_>>()?),
        (_, Some("bool"), Json::Bool(value)) => Value::Bool(*value, spelling()),
        (_, Some("int"), value) if let Some(value) = value.as_i64() => Value::Number(Number::Int(value), spelling()),
        (_, Some("whole"), value) if let Some(value) = value.as_i64() => {
            Value::Number(Number::Whole(value), spelling())
        }
        (_, Some("float"), value) if let Some(value) = value.as_f64() => {
            Value::Number(Number::Float(value), spelling())
        }
        _ => bail!("a stored value has an unknown form"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_types_spellings_and_order() {
        let text = "z: 1.10\na: [yes, 010, ~, {list: [bool]}]\n";
        let Value::Map(mut map) = super::super::read("values.yaml", text).unwrap().remove(0) else { panic!() };
        map.insert("set".into(), Value::Number(Number::Int(7), "7".into()));
        let back = decode(&serde_json::from_str(&encode(&map).to_string()).unwrap()).unwrap();
        assert!(back.iter().eq(map.iter()));
    }
}
