//! Go's `fmt` package.

mod number;
mod quote;
mod spec;
mod verbs;

use anyhow::{Result, ensure};
pub use quote::{is_printable, quote};
use spec::Spec;

use super::{MAX_TEXT, Str, Value, budget};

/// Appends a value as `%v` prints it.
pub fn write(out: &mut String, value: &Value) -> Result<()> {
    if let Value::String(text) = value {
        out.push_str(text);
        return Ok(());
    }
    verbs::argument(out, value, 'v', Spec::default())
}

/// A value as `%v` prints it.
pub fn to_str(value: &Value) -> Result<Str> {
    if let Value::String(text) = value {
        return Ok(text.clone());
    }
    let mut out = String::new();
    write(&mut out, value)?;
    budget::keep(out.len());
    Ok(out.into())
}

/// Go's `Sprint`, which puts a space between two values if neither is a string.
pub fn sprint(values: &[Value]) -> Result<String> {
    let mut out = String::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.as_str().is_none() && values[index - 1].as_str().is_none() {
            out.push(' ');
        }
        write(&mut out, value)?;
        ensure_fits(&out)?;
    }
    Ok(out)
}

/// Go's `Sprintf`.
pub fn sprintf(format: &str, values: &[Value]) -> Result<String> {
    let mut out = String::with_capacity(format.len() + 64);
    let mut reader = spec::Reader::new(format, values);
    while let Some(at) = reader.rest.find('%') {
        out.push_str(&reader.rest[..at]);
        reader.rest = &reader.rest[at + 1..];
        if let Some((value, verb, spec)) = reader.directive(&mut out) {
            verbs::argument(&mut out, value, verb, spec)?;
        }
        ensure_fits(&out)?;
    }
    out.push_str(reader.rest);
    let unused = reader.unused();
    for (index, value) in unused.iter().enumerate() {
        out.push_str(if index == 0 { "%!(EXTRA " } else { ", " });
        verbs::with_type(&mut out, value, Spec::default())?;
    }
    if !unused.is_empty() {
        out.push(')');
    }
    Ok(out)
}

/// Fails if a text has grown past the limit.
pub fn ensure_fits(text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_TEXT, "the text is over the limit of {} MiB", MAX_TEXT >> 20);
    Ok(())
}
