//! Values on their way into and out of minijinja.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use minijinja::value::{DynObject, Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

use super::tree::why_not_text;
use crate::package::values::{self, Map, Number};
use crate::syntax::yaml::MAX_DEPTH;

/// A number or a boolean that was not written the way it would print, such as `1.10` or `yes`.
#[derive(Debug)]
struct Spelled {
    value: Value,
    written: values::Value,
}

impl Object for Spelled {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.value.is_true()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.value.cmp(&other.downcast_ref::<Self>()?.value))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.written.spelling().unwrap_or_default())
    }
}

pub(super) fn invalid(message: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

pub(super) fn import(written: &values::Value) -> Value {
    let (value, spelling) = match written {
        values::Value::Null => return ().into(),
        values::Value::String(text) => return text.as_str().into(),
        values::Value::List(items) => return items.iter().map(import).collect(),
        values::Value::Map(map) => {
            return Value::from_pairs(map.iter().map(|(key, item)| (key.as_str(), import(item))));
        }
        values::Value::Bool(value, spelling) => (Value::from(*value), spelling),
        values::Value::Number(Number::Int(value) | Number::Whole(value), spelling) => ((*value).into(), spelling),
        values::Value::Number(Number::Float(value), spelling) => ((*value).into(), spelling),
    };
    if usual_spelling(&value) == spelling {
        value
    } else {
        Value::from_object(Spelled { value, written: written.clone() })
    }
}

/// How a value prints by default. Booleans are lowercase, where minijinja would print `True`.
fn usual_spelling(value: &Value) -> CompactString {
    if value.kind() == ValueKind::Bool { value.is_true().to_compact_string() } else { value.to_compact_string() }
}

/// Fails for an undefined value, with an error that names it. The empty result of an `if` without `else` is allowed, as
/// it is when printed.
pub(super) fn defined(state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { state.format(value.clone()).map(drop) } else { Ok(()) }
}

/// Converts a minijinja value to chart values. Fails if any part is undefined or is not data.
pub(super) fn export(state: &mut State, value: &Value) -> Result<values::Value, Error> {
    export_at(state, value, 0)
}

fn export_at(state: &mut State, value: &Value, depth: usize) -> Result<values::Value, Error> {
    descend(state, value, depth)?;
    if let Some(spelled) = value.downcast_object_ref::<Spelled>() {
        return Ok(spelled.written.clone());
    }
    Ok(match value.kind() {
        ValueKind::Undefined => defined(state, value).map(|()| values::Value::String(CompactString::default()))?,
        ValueKind::None => values::Value::Null,
        ValueKind::Bool => values::Value::Bool(value.is_true(), usual_spelling(value)),
        ValueKind::Number => {
            let number = match value.as_i64().filter(|_| value.is_integer()) {
                Some(integer) => Number::Whole(integer),
                None => {
                    let float = f64::try_from(value.clone())?;
                    crate::syntax::yaml::json_number(float).map_err(invalid)?;
                    Number::Float(float)
                }
            };
            values::Value::Number(number, usual_spelling(value))
        }
        ValueKind::String => values::Value::String(value.as_str().unwrap_or_default().into()),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.checked().map(|item| export_at(state, &item?, depth + 1));
            values::Value::List(items.collect::<Result<_, _>>()?)
        }
        ValueKind::Map if !is_macro(value) => {
            let entries = value
                .try_iter()?
                .map(|key| Ok((text(state, &key)?.into(), export_at(state, &value.get_item(&key)?, depth + 1)?)));
            entries.collect::<Result<Map, Error>>()?.into()
        }
        ValueKind::Bytes => return Err(invalid("binary data cannot be printed: add `| b64encode`")),
        _ => return Err(invalid("this is not data; if it is a macro or a function, call it")),
    })
}

/// Whether the value is a macro, which otherwise looks like a map of its attributes.
fn is_macro(value: &Value) -> bool {
    value.get_attr("caller").is_ok_and(|caller| !caller.is_undefined()) && value.to_string().starts_with("<macro ")
}

/// Checks the depth and charges fuel for one node, since a small template can build a huge tree of shared parts.
pub(super) fn descend(state: &State, value: &Value, depth: usize) -> Result<(), Error> {
    check_depth(depth)?;
    state.consume_fuel(2 + value.as_str().map_or(0, str::len) as u64 / 64)
}

pub(super) fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("lists and maps nest more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

/// A scalar as the user spelled it.
pub(super) fn text(state: &mut State, value: &Value) -> Result<String, Error> {
    let exported = export(state, value)?;
    match why_not_text(&exported) {
        Some((message, help)) => Err(invalid(format!("{message}: {help}"))),
        None => Ok(exported.spelling().unwrap_or_default().into()),
    }
}

/// Replaces every [`Spelled`] in `value` with its plain number or boolean, for arithmetic and comparison.
pub(super) fn unspelled(state: &State, value: &Value) -> Result<Value, Error> {
    Ok(replace_spelled(state, value, 0)?.unwrap_or_else(|| value.clone()))
}

/// Like [`unspelled`], but leaves lists and maps as they are.
pub(super) fn unspelled_scalar(value: &Value) -> Value {
    value.downcast_object_ref::<Spelled>().map_or(value, |spelled| &spelled.value).clone()
}

/// The work of [`unspelled`]. Returns `None` if `value` holds no [`Spelled`].
fn replace_spelled(state: &State, value: &Value, depth: usize) -> Result<Option<Value>, Error> {
    let items: Vec<Value> = match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value
            .try_iter()?
            .checked()
            .map(|item| {
                descend(state, value, depth)?;
                item
            })
            .collect::<Result<_, _>>()?,
        ValueKind::Map if !value.is_kwargs() => value
            .try_iter()
            .into_iter()
            .flatten()
            .map(|key| {
                descend(state, value, depth)?;
                value.get_item(&key)
            })
            .collect::<Result<_, _>>()?,
        _ => return Ok(value.downcast_object_ref::<Spelled>().map(|spelled| spelled.value.clone())),
    };
    let replaced = items.iter().map(|item| replace_spelled(state, item, depth + 1)).collect::<Result<Vec<_>, _>>()?;
    if replaced.iter().all(Option::is_none) {
        return Ok(None);
    }
    let items = replaced.into_iter().zip(items).map(|(new, old)| new.unwrap_or(old));
    Ok(Some(match value.kind() {
        ValueKind::Map => Value::from_pairs(value.try_iter()?.zip(items)),
        _ if value.is_tuple() => Tuple::from(items.collect::<Vec<_>>()).into(),
        _ => items.collect(),
    }))
}
