//! Reads Go's string, character and number constants.

use std::borrow::Cow;

use super::cursor::Cursor;
use super::{Parsed, error};
use crate::syntax::gotemplate::text;
use crate::syntax::gotemplate::tree::Term;

/// Reads a quoted constant of any kind. The result borrows from the source if nothing had to be unescaped.
pub fn string<'s>(cursor: &mut Cursor<'s>) -> Parsed<Cow<'s, str>> {
    let (start, mark, rest) = (cursor.at, cursor.peek(), &cursor.rest()[1..]);
    let (mut length, mut has_escapes) = (0, false);
    loop {
        match rest.get(length) {
            Some(byte) if *byte == mark => break,
            Some(b'\\') if mark != b'`' => (length, has_escapes) = (length + 2, true),
            Some(byte) if *byte != b'\n' || mark == b'`' => length += 1,
            _ => return error("this quote is never closed", start..start + 1),
        }
    }
    cursor.at += length + 2;
    let content = &cursor.source[start + 1..cursor.at - 1];
    if has_escapes {
        unescape(content, mark)
            .map_or_else(|| error("this has an invalid escape", start..cursor.at), |text| Ok(text.into()))
    } else if mark == b'`' && content.contains('\r') {
        Ok(content.replace('\r', "").into())
    } else {
        Ok(content.into())
    }
}

fn unescape(mut rest: &str, mark: u8) -> Option<String> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        let letter = *after.as_bytes().first()?;
        let (digits, radix) = match letter {
            b'x' => (1..3, 16),
            b'u' => (1..5, 16),
            b'U' => (1..9, 16),
            b'0'..=b'7' => (0..3, 8),
            _ => {
                let control = b"abtnvfr".iter().position(|known| *known == letter).map(|place| place as u8 + 7);
                bytes.push(control.or((letter == mark || letter == b'\\').then_some(letter))?);
                rest = &after[1..];
                continue;
            }
        };
        rest = after.get(digits.end..)?;
        let code = after[digits].chars().try_fold(0, |code, digit| Some(code * radix + digit.to_digit(radix)?))?;
        if letter.eq_ignore_ascii_case(&b'u') {
            bytes.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
        } else {
            bytes.push(code.try_into().ok()?);
        }
    }
    bytes.extend_from_slice(rest.as_bytes());
    Some(text::from_bytes(&bytes).into_owned())
}

pub fn character(cursor: &mut Cursor) -> Parsed<Term> {
    let start = cursor.at;
    let content = string(cursor)?;
    let mut characters = content.chars();
    match (characters.next(), characters.next()) {
        (Some(only), None) => Ok(Term::Int(text::raw_byte(only).map_or(only as i64, i64::from))),
        _ => error("single quotes hold one character: put a string in double quotes", start..cursor.at),
    }
}

pub fn number(cursor: &mut Cursor) -> Parsed<Term> {
    let start = cursor.at;
    cursor.at += 1;
    while matches!(cursor.peek(), b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.')
        || matches!(cursor.source.as_bytes()[cursor.at - 1..], [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..])
    {
        cursor.at += 1;
    }
    let written = &cursor.source[start..cursor.at];
    written
        .parse()
        .ok()
        .filter(|_| !written.trim_start_matches(['+', '-']).starts_with('0'))
        .map(Term::Int)
        .or_else(|| any_number(written))
        .map_or_else(|| error("this is not an integer or a float that fits 64 bits", start..cursor.at), Ok)
}

fn any_number(written: &str) -> Option<Term> {
    let sign = if written.starts_with('-') { -1 } else { 1 };
    let unsigned = written.trim_start_matches(['+', '-']).to_ascii_lowercase();
    if unsigned.ends_with('_')
        || unsigned.contains("__")
        || !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
    {
        return None;
    }
    let plain = unsigned.replace('_', "");
    let float = |number: f64| number.is_finite().then_some(Term::Float(number * f64::from(sign)));
    let (digits, radix) = match plain.split_at_checked(2) {
        Some(("0x", digits)) if digits.contains('p') => return float(hexadecimal_float(digits)?),
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ if plain.contains(['.', 'e']) => return float(plain.parse().ok()?),
        _ => (&*plain, if plain.starts_with('0') { 8 } else { 10 }),
    };
    (i128::from_str_radix(digits, radix).ok()? * i128::from(sign)).try_into().ok().map(Term::Int)
}

fn hexadecimal_float(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    Some(mantissa as f64 * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2())
}
