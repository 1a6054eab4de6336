//! The functions that Go's templates have built in, and those that Helm's engine adds.

mod access;
mod compare;
mod escape;

use anyhow::{Result, bail};

use super::tree::Callee;
use super::{Args, Function, Value, fmt, sprig};

/// An error message that the chart raised with `fail` or `required`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

/// The function with this name. Sprig's `slice` takes the place of Go's.
pub(super) fn find(name: &str) -> Option<Callee> {
    let (exactly, at_least) = (Function::new, Function::variadic);
    Some(Callee::Native(match name {
        "and" => return Some(Callee::And),
        "or" => return Some(Callee::Or),
        "include" => return Some(Callee::Include),
        "tpl" => return Some(Callee::Tpl),
        "lookup" => return Some(Callee::Lookup),
        "not" => exactly(1, |args| Ok((!args[0].is_true()).into())),
        "eq" => at_least(2, compare::equals_any),
        "ne" => exactly(2, |args| Ok((!compare::equal(&args[0], &args[1])?).into())),
        "lt" => exactly(2, |args| Ok(compare::less(args, false)?.into())),
        "le" => exactly(2, |args| Ok(compare::less(args, true)?.into())),
        "gt" => exactly(2, |args| Ok((!compare::less(args, true)?).into())),
        "ge" => exactly(2, |args| Ok((!compare::less(args, false)?).into())),
        "len" => exactly(1, access::length),
        "index" => at_least(1, access::index),
        "print" => at_least(0, |args| Ok(fmt::sprint(&args)?.into())),
        "printf" => at_least(1, |args| Ok(fmt::sprintf(args.string(0)?, args.rest(1))?.into())),
        "println" => at_least(0, |args| Ok((fmt::sprintf(&vec!["%v"; args.len()].join(" "), &args)? + "\n").into())),
        "html" => at_least(0, escape::html),
        "js" => at_least(0, escape::js),
        "urlquery" => at_least(0, escape::url_query),
        "call" => at_least(1, |args| bail!("a value of type {} is not a function", args[0].type_name())),
        "fail" => exactly(1, refuse),
        "required" => exactly(2, required),
        _ => sprig::find(name)?,
    }))
}

fn refuse(args: Args) -> Result<Value> {
    Err(Refusal(args.string(0)?.to_string()).into())
}

fn required(args: Args) -> Result<Value> {
    args.string(0)?;
    if args[1].is_nil() || args[1].as_str() == Some("") { refuse(args) } else { Ok(args[1].clone()) }
}
