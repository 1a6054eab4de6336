//! Go's quoted strings.

use std::fmt::Write;

use crate::syntax::gotemplate::text;

/// Appends a text as `%q` prints it.
pub fn quote(out: &mut String, text: &str) {
    quote_with(out, text, '"', false);
}

pub(super) fn quote_with(out: &mut String, text: &str, mark: char, ascii_only: bool) {
    out.reserve(text.len() + 2);
    out.push(mark);
    for character in text.chars() {
        let code = character as u32;
        let _ = match character {
            _ if character == mark || character == '\\' => write!(out, "\\{character}"),
            ' '..='~' => out.write_char(character),
            '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            _ if character.is_ascii() || text::raw_byte(character).is_some() => write!(out, "\\x{:02x}", code as u8),
            _ if !ascii_only && is_printable(character) => out.write_char(character),
            ..='\u{ffff}' => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
    }
    out.push(mark);
}

/// Whether Go takes a character for printable.
pub fn is_printable(character: char) -> bool {
    // Rust escapes the same classes, and combining marks too if they come first.
    matches!(character, ' '..='~') || format!(" {character}").escape_debug().count() == 2
}
