//! Prints numbers for `printf`.

use super::quote::{is_printable, quote_with};
use super::spec::Spec;

/// Gives `None` if the verb is not for integers.
pub fn integer(out: &mut String, number: i128, verb: char, spec: Spec) -> Option<()> {
    if matches!(verb, 'd' | 'v') && spec == Spec::default() {
        out.push_str(itoa::Buffer::new().format(number));
        return Some(());
    }
    let magnitude = number.unsigned_abs();
    let character = u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    let (digits, prefix) = match verb {
        'd' | 'v' => (itoa::Buffer::new().format(magnitude).to_owned(), ""),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' => (format!("{magnitude:o}"), "0"),
        'O' => (format!("{magnitude:o}"), "0o"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        'c' | 'q' | 'U' => {
            let mut text = String::new();
            match verb {
                'c' => text.push(character),
                'q' => quote_with(&mut text, &character.to_string(), '\'', spec.plus),
                _ if spec.sharp && is_printable(character) => text = format!("U+{:04X} '{character}'", number as u64),
                _ => text = format!("U+{:04X}", number as u64),
            }
            spec.pad(out, &text);
            return Some(());
        }
        _ => return None,
    };
    let sign = spec.sign(number < 0);
    let least = spec.precision.unwrap_or(if spec.zero { spec.width.saturating_sub(sign.len()) } else { 0 });
    let zeros = "0".repeat(least.saturating_sub(digits.len()));
    let has_prefix = verb == 'O' || spec.sharp && !(verb == 'o' && (number == 0 || !zeros.is_empty()));
    let text = [sign, if has_prefix { prefix } else { "" }, &zeros, &digits].concat();
    Spec { zero: false, ..spec }.pad(out, if number == 0 && spec.precision == Some(0) { "" } else { &text });
    Some(())
}

/// Prints bytes as `[104 105]`. A chart that prints `.`, even by a mistake in a `dict`, prints all its files this way.
pub fn bytes(out: &mut String, bytes: &[u8]) {
    out.push('[');
    for (index, byte) in bytes.iter().enumerate() {
        if index > 0 {
            out.push(' ');
        }
        out.push_str(itoa::Buffer::new().format(*byte));
    }
    out.push(']');
}

/// Gives `None` if the verb is not for floats.
pub fn float(out: &mut String, number: f64, verb: char, spec: Spec) -> Option<()> {
    let magnitude = number.abs();
    let mut digits = match verb {
        _ if !"vbeEfFgGxX".contains(verb) => return None,
        _ if !number.is_finite() => {
            let sign = Spec { plus: spec.plus || number.is_infinite() && !spec.space, ..spec }.sign(number < 0.0);
            Spec { zero: false, ..spec }.pad(out, &[sign, if number.is_nan() { "NaN" } else { "Inf" }].concat());
            return Some(());
        }
        'e' | 'E' => scientific(&decimal(magnitude, Some(spec.precision.unwrap_or(6) + 1))),
        'f' | 'F' => fixed(magnitude, spec.precision.unwrap_or(6)),
        'b' | 'x' | 'X' => binary(magnitude, verb),
        _ => general(magnitude, spec),
    };
    if matches!(verb, 'E' | 'G' | 'X') {
        digits.make_ascii_uppercase();
    }
    let sign = spec.sign(number.is_sign_negative());
    if spec.zero {
        out.push_str(sign);
        Spec { width: spec.width.saturating_sub(sign.len()), ..spec }.pad(out, &digits);
    } else {
        spec.pad(out, &[sign, &digits].concat());
    }
    Some(())
}

/// No float has more decimals than this that are not zero.
const EXACT_DECIMALS: usize = 1100;

fn fixed(number: f64, decimals: usize) -> String {
    format!("{number:.0$}", decimals.min(EXACT_DECIMALS)) + &"0".repeat(decimals.saturating_sub(EXACT_DECIMALS))
}

/// The significant digits and the exponent of the first: `count` digits, or else as few as identify the number.
fn decimal(number: f64, count: Option<usize>) -> (String, i32) {
    let text =
        count.map_or_else(|| format!("{number:e}"), |count| format!("{number:.0$e}", count.min(EXACT_DECIMALS) - 1));
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let zeros = "0".repeat(count.unwrap_or(0).saturating_sub(EXACT_DECIMALS));
    (mantissa.replace('.', "") + &zeros, exponent.parse().unwrap_or(0))
}

fn scientific((digits, exponent): &(String, i32)) -> String {
    let (first, rest) = digits.split_at(1);
    format!("{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}

fn general(number: f64, spec: Spec) -> String {
    let count = spec.precision.or(spec.sharp.then_some(6)).map(|count| count.max(1));
    if count.is_none() && number < 1e6 && number.fract() == 0.0 {
        return itoa::Buffer::new().format(number as u32).into();
    }
    let (mut digits, exponent) = decimal(number, count);
    if !spec.sharp {
        digits.truncate(digits.trim_end_matches('0').len().max(1));
    }
    if exponent < -4 || exponent >= count.unwrap_or(6) as i32 {
        return scientific(&(digits, exponent));
    }
    match usize::try_from(exponent).map(|exponent| exponent + 1) {
        Err(_) => format!("0.{}{digits}", "0".repeat(exponent.unsigned_abs() as usize - 1)),
        Ok(whole) if whole >= digits.len() => format!("{digits:0<whole$}"),
        Ok(whole) => format!("{}.{}", &digits[..whole], &digits[whole..]),
    }
}

fn binary(number: f64, verb: char) -> String {
    let (biased, fraction) = ((number.to_bits() >> 52) as i32, number.to_bits() & ((1 << 52) - 1));
    let (lead, exponent) = (u64::from(biased > 0), biased.max(1) - 1023);
    if verb == 'b' {
        return format!("{}p{:+}", lead << 52 | fraction, exponent - 52);
    }
    let mantissa = format!("{lead}.{fraction:013x}");
    format!(
        "0x{}p{:+03}",
        mantissa.trim_end_matches('0').trim_end_matches('.'),
        if number == 0.0 { 0 } else { exponent }
    )
}
