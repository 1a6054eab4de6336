//! Lists. No function changes its argument.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::convert::{to_int, to_text, to_texts};
use super::types::holds;
use super::{Family, ensure_list_fits};
use crate::syntax::gotemplate::budget::{self, Held};
use crate::syntax::gotemplate::{Args, Function, List, ListKind, Str, Value, fmt};

pub const FUNCTIONS: Family = &[
    ("list tuple", Function::variadic(0, |args| Ok(args.to_vec().into()))),
    ("append push mustAppend mustPush", Function::new(2, |args| joined(&[&list(args, 0)?, args.rest(1)]))),
    ("prepend mustPrepend", Function::new(2, |args| joined(&[args.rest(1), &list(args, 0)?]))),
    ("concat", Function::variadic(0, concat)),
    ("first mustFirst", Function::new(1, |args| Ok(list(args, 0)?.first().cloned().unwrap_or_default()))),
    ("last mustLast", Function::new(1, |args| Ok(list(args, 0)?.last().cloned().unwrap_or_default()))),
    ("rest mustRest", Function::new(1, |args| Ok(remainder(list(args, 0)?.split_first())))),
    ("initial mustInitial", Function::new(1, |args| Ok(remainder(list(args, 0)?.split_last())))),
    ("reverse mustReverse", Function::new(1, |args| Ok(Vec::from_iter(list(args, 0)?.iter().rev().cloned()).into()))),
    ("compact mustCompact", Function::new(1, |args| filtered(args, |item| Ok(item.is_true())))),
    ("without mustWithout", Function::variadic(1, |args| filtered(args, |item| Ok(!holds(args.rest(1), item)?)))),
    ("uniq mustUniq", Function::new(1, unique)),
    ("has mustHas", Function::new(2, |args| Ok((!args[1].is_nil() && holds(&list(args, 1)?, &args[0])?).into()))),
    ("slice mustSlice", Function::variadic(1, slice)),
    ("chunk mustChunk", Function::new(2, chunk)),
    ("sortAlpha", Function::new(1, sort_alpha)),
];

/// The items of a slice of any type. Nothing if they exhaust the budget, which then fails the call.
pub fn as_list(value: &Value) -> Option<List> {
    match &*value.plain() {
        Value::List(list) => Some(list.clone()),
        Value::Bytes(bytes) => {
            let _items = Held::new(bytes.len() * size_of::<Value>());
            budget::check().ok()?;
            Some(List::new(ListKind::Any, bytes.iter().copied().map(Value::Uint8).collect()))
        }
        _ => None,
    }
}

fn list(args: Args, index: usize) -> Result<List> {
    as_list(&args[index]).ok_or_else(|| args.wrong_type(index, "a list"))
}

fn joined(parts: &[&[Value]]) -> Result<Value> {
    let count = parts.iter().map(|part| part.len()).sum();
    ensure_list_fits(count)?;
    Ok(if count == 0 { List::nil(ListKind::Any).into() } else { parts.concat().into() })
}

fn concat(args: Args) -> Result<Value> {
    let lists = (0..args.len()).map(|index| list(args, index)).collect::<Result<Vec<_>>>()?;
    joined(&lists.iter().map(|list| &**list).collect::<Vec<_>>())
}

fn remainder(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or(List::nil(ListKind::Any).into(), |(_, others)| others.to_vec().into())
}

fn filtered(args: Args, mut keep: impl FnMut(&Value) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in list(args, 0)?.iter() {
        budget::spend(1)?;
        if keep(item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

/// Only items that print alike are compared, which keeps long lists fast.
fn unique(args: Args) -> Result<Value> {
    let mut seen = HashMap::<Str, Vec<Value>>::default();
    filtered(args, |item| {
        let text = fmt::to_str(item)?;
        budget::work(text.len() / budget::BYTES_A_STEP);
        let alike = seen.entry(text).or_default();
        let is_new = !holds(alike, item)?;
        alike.extend(is_new.then(|| item.clone()));
        Ok(is_new)
    })
}

fn slice(args: Args) -> Result<Value> {
    let list = list(args, 0)?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index, default| args.get(index).map_or(default, |bound| to_int(bound) as usize);
    let range = bound(1, 0)..bound(2, list.len());
    let items = list.get(range.clone()).with_context(|| format!("the bounds do not fit a list of {}", list.len()))?;
    Ok(match &args[0] {
        Value::Bytes(bytes) => bytes[range].into(),
        _ => List::new(list.kind, items.to_vec()).into(),
    })
}

fn chunk(args: Args) -> Result<Value> {
    let size = args.int(0)?;
    ensure!(size > 0, "the size must be at least 1");
    let chunks = list(args, 1)?.chunks(size as usize).map(|chunk| chunk.to_vec().into()).collect();
    Ok(List::new(ListKind::Lists, chunks).into())
}

fn sort_alpha(args: Args) -> Result<Value> {
    let mut texts = if args[0].is_nil() { vec![to_text(&args[0])?] } else { to_texts(&args[0])? };
    budget::spend(4 * texts.len())?;
    texts.sort_unstable();
    Ok(Value::strings(texts))
}
