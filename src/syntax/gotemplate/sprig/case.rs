//! Upper and lower case, and the styles of identifiers.

use anyhow::Result;

use super::Family;
use crate::syntax::gotemplate::{Args, Function, Value, text};

pub const FUNCTIONS: Family = &[
    ("upper", Function::new(1, |args| recase(args, |_, c| upper(c)))),
    ("lower", Function::new(1, |args| recase(args, |_, c| lower(c)))),
    ("title", Function::new(1, |args| recase(args, |before, c| if ends_word(before) { upper(c) } else { c }))),
    ("untitle", Function::new(1, |args| recase(args, |before, c| if before.is_whitespace() { lower(c) } else { c }))),
    ("swapcase", Function::new(1, |args| recase(args, |_, c| if c.is_uppercase() { lower(c) } else { upper(c) }))),
    ("initials", Function::new(1, initials)),
    ("camelcase", Function::new(1, |args| Ok(camel_case(args.string(0)?).into()))),
    ("snakecase", Function::new(1, |args| Ok(delimited(args.string(0)?, '_').into()))),
    ("kebabcase", Function::new(1, |args| Ok(delimited(args.string(0)?, '-').into()))),
];

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(c)
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn ends_word(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
}

/// Changes each character, given the one before it.
fn recase(args: Args, change: impl Fn(char, char) -> char) -> Result<Value> {
    let mut before = ' ';
    Ok(String::from_iter(args.string(0)?.chars().map(|c| change(std::mem::replace(&mut before, c), c))).into())
}

/// The first byte of each word. Sprig takes a byte here, not a character.
fn initials(args: Args) -> Result<Value> {
    let bytes = text::to_bytes(args.string(0)?);
    let words = bytes.split(|&byte| char::from(byte).is_whitespace());
    Ok(String::from_iter(words.filter_map(|word| word.first().copied().map(char::from))).into())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops one connector, such as `_`, before each word but the first. Only the first of a word's leading capitals stays.
fn camel_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        out.extend(text.chars().last());
    }
    let (mut before, mut shouting) = (None, false);
    for c in words.chars() {
        shouting &= c.is_uppercase();
        if !is_connector(c) && before.is_none_or(is_connector) {
            if before.is_some() {
                out.pop();
            }
            shouting = c.is_uppercase();
            out.push(upper(c));
        } else {
            out.push(if shouting { lower(c) } else { c });
        }
        before = Some(c);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Digit,
    Other,
}

fn class(c: char) -> Class {
    match c {
        _ if is_connector(c) => Class::Connector,
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => Class::Other,
        '!'..='~' if c.is_ascii_punctuation() => Class::Punctuation,
        '¡' | '«' | '»' | '¿' | '\u{2010}'..='\u{2027}' | '、' | '。' => Class::Punctuation,
        // Chinese characters have no case, and do not continue a word.
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Class::Other,
        _ if c.is_uppercase() => Class::Upper,
        _ if c.is_alphabetic() => Class::Lower,
        _ if c.is_numeric() => Class::Digit,
        _ => Class::Other,
    }
}

/// Splits text into runs of one character class. A capital before lowercase letters starts their run.
fn runs(mut text: &str) -> Vec<(Class, &str)> {
    let mut runs = Vec::new();
    while let Some(first) = text.chars().next() {
        let kind = class(first);
        let end_of = |from: usize, kind: Class| {
            let belongs = |c| class(c) == kind || kind == Class::Punctuation && matches!(c, '-' | '_');
            text.len() - text[from..].trim_start_matches(belongs).len()
        };
        let mut end = end_of(0, kind);
        if kind == Class::Upper && text[end..].starts_with(|c| class(c) == Class::Lower) {
            end = if end == first.len_utf8() { end_of(end, Class::Lower) } else { text.floor_char_boundary(end - 1) };
        }
        runs.push((kind, &text[..end]));
        text = &text[end..];
    }
    runs
}

/// Digits join the small letters after them (`http_2xx`), or else the word before them (`utf8`).
fn delimited(text: &str, delimiter: char) -> String {
    let runs = runs(text);
    let mut out = String::new();
    let (mut before, mut starts_with_digit) = (Class::Connector, false);
    for (index, &(kind, run)) in runs.iter().enumerate() {
        let is_mark = |kind| matches!(kind, Class::Connector | Class::Punctuation);
        let continues = match kind {
            Class::Digit | Class::Lower if starts_with_digit => true,
            Class::Digit => !is_mark(before) && runs.get(index + 1).is_none_or(|next| next.0 != Class::Lower),
            _ => false,
        };
        if !continues {
            out.extend((!is_mark(before) && !is_mark(kind)).then_some(delimiter));
            starts_with_digit = kind == Class::Digit;
        }
        out.extend(run.chars().map(|c| if kind == Class::Connector { delimiter } else { lower(c) }));
        before = kind;
    }
    out
}
