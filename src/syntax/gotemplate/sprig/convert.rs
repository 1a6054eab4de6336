//! Conversions between types. What cannot be read as a number is zero.

use std::num::IntErrorKind;

use anyhow::Result;

use super::Family;
use crate::syntax::gotemplate::{Function, Str, Value, budget, fmt, text};
use crate::syntax::yaml::{Resolved, resolve_plain};

pub const FUNCTIONS: Family = &[
    ("int", Function::new(1, |args| Ok(Value::Int(to_int(&args[0]))))),
    ("int64", Function::new(1, |args| Ok(Value::Int64(to_int(&args[0]))))),
    ("float64", Function::new(1, |args| Ok(to_float(&args[0]).into()))),
    ("atoi", Function::new(1, |args| Ok(Value::Int(clamped_decimal(args.string(0)?))))),
    (
        "toDecimal",
        Function::new(1, |args| Ok(Value::Int64(i64::from_str_radix(&fmt::to_str(&args[0])?, 8).unwrap_or(0)))),
    ),
    ("toString", Function::new(1, |args| Ok(to_text(&args[0])?.into()))),
    ("toStrings", Function::new(1, |args| Ok(Value::strings(to_texts(&args[0])?)))),
];

/// As `%v` prints it, except that bytes are text.
pub fn to_text(value: &Value) -> Result<Str> {
    let Value::Bytes(bytes) = value else { return fmt::to_str(value) };
    budget::keep(bytes.len());
    budget::check().map(|()| text::from_bytes(bytes).into())
}

/// The texts of a list's items, or else of the value itself. Nils are left out.
pub fn to_texts(value: &Value) -> Result<Vec<Str>> {
    let texts = |items: &[Value]| items.iter().filter(|item| !item.is_nil()).map(to_text).collect();
    super::lists::as_list(value).map_or_else(|| texts(std::slice::from_ref(value)), |list| texts(&list))
}

pub fn to_int(value: &Value) -> i64 {
    match *value.plain() {
        Value::Bool(value) => value.into(),
        Value::Float(number) if number.abs() < i64::MAX as f64 => number as i64,
        // What Go gives on x86 for a float that does not fit.
        Value::Float(_) => i64::MIN,
        Value::String(ref text) => prefixed_integer(text).unwrap_or(0),
        ref other => other.as_integer().unwrap_or(0) as i64,
    }
}

pub fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => *number as f64,
        Value::String(text) => {
            let in_range = |number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
            let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
            let joins_digits = |at| is_digit(text.as_bytes()[..at].last()) && is_digit(text.as_bytes().get(at + 1));
            let well_grouped = text.match_indices('_').all(|(at, _)| joins_digits(at));
            text.replace('_', "").parse().ok().filter(|number| well_grouped && in_range(number)).unwrap_or(0.0)
        }
        other => to_int(other) as f64,
    }
}

/// An integer in Go's syntax, where `010` is octal. A fraction of zeros may follow.
fn prefixed_integer(text: &str) -> Option<i64> {
    let text = text.strip_suffix('0').and_then(|rest| rest.trim_end_matches('0').strip_suffix('.')).unwrap_or(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    // YAML has the same integers, but allows underscores anywhere.
    match resolve_plain(text) {
        Resolved::Int(number) if !unsigned.split('_').any(str::is_empty) => number.try_into().ok(),
        _ => None,
    }
}

pub fn clamped_decimal(text: &str) -> i64 {
    text.parse::<i64>().unwrap_or_else(|error| match error.kind() {
        IntErrorKind::PosOverflow => i64::MAX,
        IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}
