//! Fits text to a width, which counts bytes.

use anyhow::Result;

use super::{Family, ensure_list_fits, ensure_text_fits};
use crate::syntax::gotemplate::{Args, Function, Value, text};

pub const FUNCTIONS: Family = &[
    ("abbrev", Function::new(2, |args| abbreviate(0, args.int(0)?, args.string(1)?))),
    ("abbrevboth", Function::new(3, |args| abbreviate(args.int(0)?, args.int(1)?, args.string(2)?))),
    ("wrap", Function::new(2, |args| wrap(args, "\n", false))),
    ("wrapWith", Function::new(3, |args| wrap(args, args.string(1)?, true))),
];

const DOTS: &[u8] = b"...";

/// Keeps `width` bytes from about `offset` on, dots included.
fn abbreviate(offset: i64, width: i64, whole: &str) -> Result<Value> {
    let bytes = text::to_bytes(whole);
    if width < if offset > 0 { 7 } else { 4 } || bytes.len() <= width as usize {
        return Ok(whole.into());
    }
    let room = width as usize - DOTS.len();
    let start = (offset.max(0) as usize).min(bytes.len() - room);
    Ok(Value::string_from_bytes(&match &bytes[start..] {
        _ if start <= 4 => [&bytes[..room], DOTS].concat(),
        rest if rest.len() > room => [DOTS, &rest[..room - DOTS.len()], DOTS].concat(),
        rest => [DOTS, rest].concat(),
    }))
}

fn wrap(args: Args, newline: &str, break_words: bool) -> Result<Value> {
    let (width, bytes) = (args.int(0)?.max(1) as usize, text::to_bytes(args.string(args.len() - 1)?));
    let newline = text::to_bytes(if newline.is_empty() { "\n" } else { newline });
    let (mut rest, mut lines) = (&*bytes, Vec::new());
    while rest.len() > width {
        let (end, gap) = match (rest[0], memchr::memrchr(b' ', &rest[..=width])) {
            (b' ', _) => {
                rest = &rest[1..];
                continue;
            }
            (_, Some(space)) => (space, 1),
            _ if break_words => (width, 0),
            _ => match memchr::memchr(b' ', rest) {
                Some(space) => (space, 1),
                None => break,
            },
        };
        lines.push(&rest[..end]);
        ensure_list_fits(lines.len())?;
        rest = &rest[end + gap..];
    }
    lines.push(rest);
    ensure_text_fits(lines.len(), newline.len())?;
    Ok(Value::string_from_bytes(&lines.join(&*newline)))
}
