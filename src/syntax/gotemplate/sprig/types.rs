//! Emptiness, types, equality and copies.

use anyhow::{Result, ensure};

use super::Family;
use crate::syntax::gotemplate::{Args, Function, List, Map, MapKind, Value, budget};

pub const FUNCTIONS: Family = &[
    ("default", Function::variadic(1, |args| Ok(args.get(1).filter(|v| v.is_true()).unwrap_or(&args[0]).clone()))),
    ("empty", Function::new(1, |args| Ok((!args[0].is_true()).into()))),
    ("coalesce", Function::variadic(0, |args| Ok(args.iter().find(|v| v.is_true()).cloned().unwrap_or_default()))),
    ("all", Function::variadic(0, |args| Ok(args.iter().all(Value::is_true).into()))),
    ("any", Function::variadic(0, |args| Ok(args.iter().any(Value::is_true).into()))),
    ("ternary", Function::new(3, |args| Ok(args[usize::from(!args.bool(2)?)].clone()))),
    ("typeOf", Function::new(1, |args| Ok(args[0].type_name().into()))),
    ("typeIs", Function::new(2, |args| Ok((**args.string(0)? == *args[1].type_name()).into()))),
    ("typeIsLike", Function::new(2, type_is_like)),
    ("kindOf", Function::new(1, |args| Ok(args[0].kind().into()))),
    ("kindIs", Function::new(2, |args| Ok((**args.string(0)? == *args[1].kind()).into()))),
    ("deepEqual", Function::new(2, |args| Ok(holds(&args[..1], &args[1])?.into()))),
    ("deepCopy mustDeepCopy", Function::new(1, deep_copy)),
];

fn type_is_like(args: Args) -> Result<Value> {
    let (wanted, actual) = (&**args.string(0)?, args[1].type_name());
    Ok((wanted == actual || actual.strip_prefix('*') == Some(wanted)).into())
}

/// Whether an item equals `wanted` in type and content.
pub fn holds(items: &[Value], wanted: &Value) -> Result<bool> {
    wanted.ensure_finite()?;
    for item in items {
        if equal(wanted, item) {
            return Ok(true);
        }
        budget::check()?;
    }
    Ok(false)
}

/// Deep equality. It terminates if `a` passed [`Value::ensure_finite`].
fn equal(a: &Value, b: &Value) -> bool {
    budget::work(1);
    match (a, b) {
        (Value::String(a), Value::String(b)) => {
            budget::work(a.len().min(b.len()) / budget::BYTES_A_STEP);
            a == b
        }
        _ if a.type_name() != b.type_name() => false,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (Value::Bytes(a), Value::Bytes(b)) => a == b,
        (Value::List(a), Value::List(b)) => {
            a.is_nil() == b.is_nil() && a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b))
        }
        (Value::Map(a), Value::Map(b)) if a.kind == b.kind => {
            let (a, b) = (a.borrow(), b.borrow());
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        (Value::Map(_), _) => false,
        (Value::Object(a), Value::Object(b)) => equal(&a.to_data(), &b.to_data()),
        _ => a.as_integer() == b.as_integer(),
    }
}

fn deep_copy(args: Args) -> Result<Value> {
    ensure!(!args[0].is_nil(), "cannot copy nil");
    args[0].ensure_finite()?;
    Ok(copy(&args[0]))
}

/// A deep copy. Only maps are mutable, so everything else is shared.
fn copy(value: &Value) -> Value {
    match value {
        Value::List(list) if list.iter().any(|item| matches!(item, Value::List(_) | Value::Map(_))) => {
            List::new(list.kind, list.iter().map(copy).collect()).into()
        }
        Value::Map(map) if map.kind != MapKind::Nil => {
            let mut entries = map.borrow().clone();
            entries.values_mut().for_each(|item| *item = copy(item));
            Map::new(map.kind, entries).into()
        }
        other => other.clone(),
    }
}
