//! TOML in Helm's layout: plain keys come before tables, and tables are indented.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use toml::value::Datetime;

use crate::syntax::gotemplate::sprig::lists::as_list;
use crate::syntax::gotemplate::sprig::time::{self, Moment};
use crate::syntax::gotemplate::{Key, MAX_TEXT, Map, Value, budget, fmt};

/// Ends the writing early. It is never shown, since the budget fails the call.
const SPENT: &str = "toml: the value is too large";

/// The inner error is a message that `toToml` gives as its result.
pub fn write(value: &Value) -> Result<Result<String, &'static str>> {
    ensure!(!value.is_nil(), "TOML has no nil");
    value.ensure_finite()?;
    let mut out = String::new();
    let written = match &*data(value) {
        Value::Map(map) => table(&mut out, &[], map),
        Value::Nil => return Ok(Ok("[]".into())),
        list if is_nested(list) => Err("toml: top-level values must be Go maps or structs"),
        other => inline(other).map(|text| out = text),
    };
    fmt::ensure_fits(&out)?;
    Ok(written.map(|()| out))
}

fn data(value: &Value) -> Cow<'_, Value> {
    match value {
        Value::List(list) if list.is_nil() => Cow::Owned(Value::Nil),
        Value::Object(object) if value.downcast::<Moment>().is_none() => Cow::Owned(object.to_data()),
        _ => Cow::Borrowed(value),
    }
}

/// Whether it is a table, or a list of nothing else.
fn is_nested(value: &Value) -> bool {
    let is_map = |value: &Value| matches!(*data(value), Value::Map(_));
    is_map(value) || matches!(value, Value::List(list) if !list.is_empty() && list.iter().all(is_map))
}

/// The entries that are not nil, in the order of writing.
fn entries(map: &Map) -> Vec<(Key, Value)> {
    let mut entries: Vec<_> = map.sorted().into_iter().map(|(key, item)| (key, data(&item).into_owned())).collect();
    entries.retain(|(_, item)| !item.is_nil());
    entries.sort_by_key(|(_, item)| is_nested(item));
    entries
}

fn table(out: &mut String, path: &[String], map: &Map) -> Result<(), &'static str> {
    let indent = "  ".repeat(path.len());
    for (name, value) in entries(map) {
        budget::spend(path.iter().map(String::len).sum::<usize>() / budget::BYTES_A_STEP).map_err(|_| SPENT)?;
        let inner = [path, &[key(&name)]].concat();
        let (tables, [open, close]) = match &value {
            Value::Map(_) => (std::slice::from_ref(&value), ["[", "]\n"]),
            Value::List(list) if is_nested(&value) => (&list[..], ["[[", "]]\n"]),
            _ => {
                out.extend([&indent, &key(&name), " = ", &inline(&value)?, "\n"]);
                continue;
            }
        };
        for item in tables {
            // Stop early, since each heading repeats the whole path. The caller rejects text over the limit.
            if out.len() > MAX_TEXT {
                return Ok(());
            }
            let gap = if !out.is_empty() && (path.is_empty() || open == "[[") { "\n" } else { "" };
            out.extend([gap, &indent, open, &inner.join("."), close]);
            if let Value::Map(map) = &*data(item) {
                table(out, &inner, map)?;
            }
        }
    }
    Ok(())
}

fn inline(value: &Value) -> Result<String, &'static str> {
    budget::spend(1).map_err(|_| SPENT)?;
    let value = data(value);
    if let Some(list) = as_list(&value) {
        return Ok(format!("[{}]", list.iter().map(inline).collect::<Result<Vec<_>, _>>()?.join(", ")));
    }
    let printed = |value: &Value| fmt::to_str(value).unwrap_or_default().to_string();
    Ok(match &*value {
        Value::Nil | Value::Missing => return Err("toml: cannot encode array with nil element"),
        Value::String(text) => quote(text),
        Value::Float(number) if !number.is_finite() => number.to_string().to_lowercase(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e6 => format!("{number:.1}"),
        Value::Map(map) => {
            let pairs = entries(map).into_iter().map(|(name, item)| Ok(format!("{} = {}", key(&name), inline(&item)?)));
            format!("{{{}}}", pairs.collect::<Result<Vec<_>, &str>>()?.join(", "))
        }
        Value::Object(time) => printed(&time.to_data()),
        other => printed(other),
    })
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { name.into() } else { quote(name) }
}

/// TOML's escapes are JSON's, and DEL needs one too.
fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub fn read(text: &str) -> Result<Value, String> {
    text.parse()
        .map(|table| import(toml::Value::Table(table)))
        .map_err(|error: toml::de::Error| format!("toml: {}", error.message()))
}

fn import(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => Value::Int64(number),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(value) => value.into(),
        toml::Value::Datetime(written) => moment(written).map_or_else(|| written.to_string().into(), Value::object),
        toml::Value::Array(items) => Vec::from_iter(items.into_iter().map(import)).into(),
        toml::Value::Table(entries) => {
            Map::from_iter(entries.into_iter().map(|(key, item)| (key, import(item)))).into()
        }
    }
}

fn moment(written: Datetime) -> Option<Moment> {
    let (layout, zone_name) = match (written.date, written.time, written.offset) {
        (_, _, Some(_)) => ("2006-01-02T15:04:05Z07:00", None),
        (None, ..) => ("15:04:05", Some("time-local")),
        (_, None, _) => ("2006-01-02", Some("date-local")),
        _ => ("2006-01-02T15:04:05", Some("datetime-local")),
    };
    let moment = time::parse(layout, &written.to_string(), TimeZone::system())?;
    Some(Moment { zone_name: zone_name.map(String::from).or(moment.zone_name), zoned: moment.zoned })
}
