//! `html`, `js` and `urlquery`.

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::syntax::gotemplate::{Args, NO_VALUE, Value, fmt, text};

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

fn joined(args: Args) -> Result<String> {
    fmt::sprint(
        &args.iter().map(|value| if value.is_nil() { NO_VALUE.into() } else { value.clone() }).collect::<Vec<_>>(),
    )
}

pub fn html(args: Args) -> Result<Value> {
    let entities = [('&', "&amp;"), ('"', "&#34;"), ('\'', "&#39;"), ('<', "&lt;"), ('>', "&gt;"), ('\0', "\u{fffd}")];
    Ok(entities.iter().fold(joined(args)?, |text, (character, entity)| text.replace(*character, entity)).into())
}

pub fn js(args: Args) -> Result<Value> {
    let mut out = String::new();
    for character in joined(args)?.chars() {
        match character {
            '\\' | '\'' | '"' => out.extend(['\\', character]),
            _ if character == '\x7f' || fmt::is_printable(character) && !"<>&=".contains(character) => {
                out.push(character)
            }
            _ => out.push_str(&format!("\\u{:04X}", character as u32)),
        }
    }
    Ok(out.into())
}

pub fn url_query(args: Args) -> Result<Value> {
    Ok(percent_encode(&text::to_bytes(&joined(args)?), QUERY).to_string().replace(' ', "+").into())
}
