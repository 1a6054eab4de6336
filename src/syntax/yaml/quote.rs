//! Chooses how a string is written, so that it reads back as the same string.

use super::cursor::is_unusual;
use super::{Resolved, resolve_plain};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    Plain,
    Single,
    Double,
    Literal,
}

pub(super) fn choose(text: &str, portable: bool) -> Quoting {
    if is_prose(text) {
        Quoting::Plain
    } else if text.bytes().fold(false, |any, byte| any | is_unusual(byte))
        && text.chars().any(|c| c != '\n' && needs_escape(c))
    {
        Quoting::Double
    } else if text.contains('\n') {
        if text.ends_with(' ') || text.contains(" \n") { Quoting::Double } else { Quoting::Literal }
    } else if resolve_plain(text) != Resolved::Text
        || text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') && (is_base_60(text) || is_date(text))
        || portable && is_typed_elsewhere(text)
    {
        Quoting::Double
    } else if looks_like_syntax(text) {
        Quoting::Single
    } else {
        Quoting::Plain
    }
}

/// A one-pass check that recognises most strings that need no quotes.
fn is_prose(text: &str) -> bool {
    let is_mark = |byte: u8| is_unusual(byte) | (byte == b'\n') | (byte == b':') | (byte == b'#');
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.bytes().fold(false, |any, byte| any | is_mark(byte))
        && !text.ends_with(' ')
        && resolve_plain(text) == Resolved::Text
}

/// U+2028 and U+2029 break a line in YAML 1.1 but not in 1.2, so only their escapes mean the same in both.
pub(super) fn needs_escape(c: char) -> bool {
    !matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

pub(super) fn escape(c: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    match (NAMED.chars().zip("0abtnvfre\"\\N_LP".chars()).find(|&(named, _)| named == c), u32::from(c)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}

fn looks_like_syntax(text: &str) -> bool {
    let bytes = text.as_bytes();
    matches!(bytes, [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..])
        || bytes.first().is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first))
        || text.ends_with([' ', ':'])
        || bytes.windows(2).any(|pair| pair == b": " || pair == b" #")
}

/// Whether the text is a base-60 number such as `1:30`, which is 90 in YAML 1.1.
fn is_base_60(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    whole.split_once(':').is_some_and(|(first, rest)| {
        first.starts_with(|c: char| c.is_ascii_digit())
            && digits(first)
            && digits(fraction)
            && rest.split(':').all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
    })
}

/// A real date, alone or with a time.
fn is_date(text: &str) -> bool {
    let parses = |format: &str| jiff::fmt::strtime::parse(format, text).is_ok_and(|time| time.to_date().is_ok());
    starts_with_year(text)
        && ["", " %H:%M:%S%.f", "T%H:%M:%S%.fZ", "t%H:%M:%S%.fZ", "T%H:%M:%S%.f%:z", "t%H:%M:%S%.f%:z"]
            .iter()
            .any(|time| parses(&format!("%Y-%m-%d{time}")))
}

fn starts_with_year(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-') && text.bytes().take(4).all(|byte| byte.is_ascii_digit())
}

/// Strings that Helm leaves bare, but other readers take for a merge key, a date or a huge number.
fn is_typed_elsewhere(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let only = |text: &str, others: &[u8]| text.bytes().all(|byte| byte.is_ascii_digit() || others.contains(&byte));
    matches!(text, "<<" | "=")
        || starts_with_year(text) && only(text, b"-+:. TtZ")
        || ["0x", "0o", "0b"].iter().any(|base| unsigned.strip_prefix(base).is_some_and(|n| only(n, b"abcdefABCDEF_")))
        || unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && text.replace('_', "0").parse::<f64>().is_ok()
}
