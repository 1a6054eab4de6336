//! Go's comparisons, which never mix integers with floats.

use std::cmp::Ordering;
use std::rc::Rc;

use anyhow::{Error, Result, anyhow};

use crate::syntax::gotemplate::{Args, MapKind, Value};

pub fn equals_any(args: Args) -> Result<Value> {
    for other in args.rest(1) {
        if equal(&args[0], other)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (&*left.plain(), &*right.plain()) {
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (a, b) if a.is_nil() || b.is_nil() || a.kind() == b.kind() && (is_nil(a) || is_nil(b)) => {
            Ok(is_nil(a) == is_nil(b))
        }
        (Value::Object(a), Value::Object(b)) if a.kind() == b.kind() => {
            Ok(Rc::ptr_eq(a, b) || a.kind() == "struct" && format!("{a:?}") == format!("{b:?}"))
        }
        _ => Ok(order(left, right)? == Some(Ordering::Equal)),
    }
}

pub fn less(args: Args, or_equal: bool) -> Result<bool> {
    Ok(order(&args[0], &args[1])?.is_some_and(|order| order.is_lt() || or_equal && order.is_eq()))
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.kind == MapKind::Nil,
        _ => value.is_nil(),
    }
}

fn order(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    match (&*left.plain(), &*right.plain()) {
        (Value::String(left), Value::String(right)) => Ok(Some(left.cmp(right))),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (a, b) => a.as_integer().zip(b.as_integer()).map(|(a, b)| Some(a.cmp(&b))).ok_or_else(|| mismatch(left, right)),
    }
}

fn mismatch(left: &Value, right: &Value) -> Error {
    let mixes_numbers =
        [(left, right), (right, left)].iter().any(|(a, b)| matches!(a, Value::Float(_)) && b.as_integer().is_some());
    let advice = if mixes_numbers { " (numbers in values files are floats: convert with `int`)" } else { "" };
    anyhow!("cannot compare {} with {}{advice}", left.type_name(), right.type_name())
}
