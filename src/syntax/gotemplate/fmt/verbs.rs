//! Prints one value for one `printf` verb.

use anyhow::Result;

use super::quote::quote_with;
use super::spec::Spec;
use super::{ensure_fits, number};
use crate::syntax::gotemplate::{Object, Value, text};

pub fn argument(out: &mut String, value: &Value, verb: char, spec: Spec) -> Result<()> {
    match verb {
        'T' => spec.pad(out, value.type_name()),
        _ if value.is_nil() && verb != 'v' => wrong_verb(out, value, verb, spec)?,
        _ if value.is_nil() => spec.pad(out, "<nil>"),
        _ => {
            value.ensure_finite()?;
            let start = out.len();
            part(out, value, verb, spec)?;
            // Go has another name for the type when the bytes are not inside something else.
            if spec.go_syntax && matches!(value, Value::Bytes(_)) {
                out.replace_range(start..start + value.type_name().len(), "[]byte");
            }
        }
    }
    Ok(())
}

/// Prints `type=value`, as in Go's `%!` error text.
pub fn with_type(out: &mut String, value: &Value, spec: Spec) -> Result<()> {
    if !value.is_nil() {
        out.extend([value.type_name(), "="]);
    }
    argument(out, value, 'v', spec)
}

fn wrong_verb(out: &mut String, value: &Value, verb: char, spec: Spec) -> Result<()> {
    out.extend(['%', '!', verb, '(']);
    with_type(out, value, if value.is_nil() { Spec::default() } else { spec })?;
    out.push(')');
    Ok(())
}

fn part(out: &mut String, value: &Value, verb: char, spec: Spec) -> Result<()> {
    let printed = match value {
        Value::Missing | Value::Nil => {
            Some(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" }).map(|nil| out.push_str(nil))
        }
        Value::Bool(value) => matches!(verb, 't' | 'v').then(|| spec.pad(out, if *value { "true" } else { "false" })),
        Value::Uint8(_) | Value::Uint64(_) if spec.go_syntax => {
            value.as_integer().and_then(|integer| number::integer(out, integer, 'x', Spec { sharp: true, ..spec }))
        }
        Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_) => {
            value.as_integer().and_then(|integer| number::integer(out, integer, verb, spec))
        }
        Value::Float(float) => number::float(out, *float, verb, spec),
        Value::String(text) => string(out, text, verb, spec),
        Value::Bytes(bytes) if "sqxX".contains(verb) => string(out, &text::from_bytes(bytes), verb, spec),
        Value::Bytes(bytes) if verb == 'v' && spec == Spec::default() => {
            number::bytes(out, bytes);
            return ensure_fits(out);
        }
        Value::Bytes(bytes) => {
            return sequence(out, value, ["[", "]"], spec, bytes.iter(), |out, byte| {
                part(out, &Value::Uint8(*byte), verb, spec)
            });
        }
        Value::List(list) => {
            return sequence(out, value, ["[", "]"], spec, list.iter(), |out, item| part(out, item, verb, spec));
        }
        Value::Map(map) => {
            return sequence(out, value, ["map[", "]"], spec, map.sorted(), |out, (key, item)| {
                part(out, &key.as_str().into(), verb, spec)?;
                out.push(':');
                part(out, &item, verb, spec)
            });
        }
        Value::Object(inner) => return object(out, value, &**inner, verb, spec),
    };
    printed.map_or_else(|| wrong_verb(out, value, verb, spec), Ok)?;
    ensure_fits(out)
}

fn object(out: &mut String, value: &Value, object: &dyn Object, verb: char, spec: Spec) -> Result<()> {
    if !spec.go_syntax && object.string().and_then(|text| string(out, &text, verb, spec)).is_some() {
        return ensure_fits(out);
    }
    if let Some(plain) = object.underlying() {
        return part(out, &plain, verb, spec);
    }
    let open = if object.kind() == "ptr" { "&{" } else { "{" };
    sequence(out, value, [open, "}"], spec, object.fields(), |out, (name, field)| {
        if spec.field_names || spec.go_syntax {
            out.extend([name, ":"]);
        }
        part(out, &field, verb, spec)
    })
}

fn sequence<T>(
    out: &mut String,
    whole: &Value,
    [open, close]: [&str; 2],
    spec: Spec,
    items: impl IntoIterator<Item = T>,
    mut print: impl FnMut(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.extend(if spec.go_syntax { [whole.type_name(), "{"] } else { [open, ""] });
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(if spec.go_syntax { ", " } else { " " });
        }
        print(out, item)?;
    }
    out.push_str(if spec.go_syntax { "}" } else { close });
    Ok(())
}

fn string(out: &mut String, text: &str, verb: char, spec: Spec) -> Option<()> {
    let cut = spec.precision.and_then(|count| text.char_indices().nth(count)).map_or(text, |(end, _)| &text[..end]);
    let mut printed = String::new();
    match verb {
        's' | 'v' if !spec.go_syntax => {
            spec.pad(out, cut);
            return Some(());
        }
        'q' if spec.sharp && !cut.contains(|c: char| c == '`' || c.is_ascii_control() && c != '\t') => {
            printed.extend(["`", cut, "`"]);
        }
        'q' | 'v' => quote_with(&mut printed, cut, '"', spec.plus),
        'x' | 'X' => {
            for (index, byte) in text::to_bytes(text).iter().take(spec.precision.unwrap_or(usize::MAX)).enumerate() {
                let gap = if spec.space && index > 0 { " " } else { "" };
                let prefix = if spec.sharp && (spec.space || index == 0) { "0x" } else { "" };
                printed.extend([gap, prefix, &hex::encode([*byte])]);
            }
            if verb == 'X' {
                printed.make_ascii_uppercase();
            }
        }
        _ => return None,
    }
    spec.pad(out, &printed);
    Some(())
}
