//! What a scalar means: YAML 1.1 as Kubernetes and Helm read it.

use std::borrow::Cow;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use compact_str::{CompactString, ToCompactString};

/// How a scalar was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Bare, so that its text decides its type.
    Plain,
    /// In single or double quotes.
    Quoted,
    /// After `|` or `>`.
    Block,
}

/// A scalar before it has a type.
#[derive(Clone, Debug)]
pub struct Scalar<'t> {
    /// Its content, with escapes and folding undone.
    pub text: Cow<'t, str>,
    /// How it was written.
    pub style: Style,
    /// Its tag in full, such as `tag:yaml.org,2002:str`.
    pub tag: Option<String>,
    /// Its bytes in the source.
    pub span: Range<usize>,
}

/// The type and value of a scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolved {
    /// `null`, `~` or nothing.
    Null,
    /// `true`, `yes`, `on`, `y` and their opposites.
    Bool(bool),
    /// Fits an `i64` or a `u64`.
    Int(i128),
    /// Any other number.
    Float(f64),
    /// A string, which is the scalar's text.
    Text,
}

impl Scalar<'_> {
    /// Finds its type from its tag, style and text. `!!binary` text is decoded in place.
    pub fn resolve(&mut self) -> Result<Resolved, String> {
        let Some(tag) = &self.tag else {
            return Ok(if self.style == Style::Plain { resolve_plain(&self.text) } else { Resolved::Text });
        };
        match (tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default(), resolve_plain(&self.text)) {
            ("null", found @ Resolved::Null)
            | ("bool", found @ Resolved::Bool(_))
            | ("int", found @ Resolved::Int(_))
            | ("float", found @ (Resolved::Float(_) | Resolved::Int(_))) => Ok(found),
            (name @ ("null" | "bool" | "int" | "float"), _) => Err(format!("this value is not a valid !!{name}")),
            ("binary", _) => {
                let encoded: String = self.text.split_whitespace().collect();
                let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| "this !!binary value is not base64")?;
                self.text = String::from_utf8(bytes).map_err(|_| "this !!binary value is not UTF-8 text")?.into();
                self.tag = Some("tag:yaml.org,2002:str".into());
                Ok(Resolved::Text)
            }
            _ => Ok(Resolved::Text),
        }
    }

    /// The string that it becomes as a key: `on` is `"true"`, and `010` is `"8"`.
    pub fn into_key(mut self) -> Result<CompactString, String> {
        Ok(match self.resolve()? {
            Resolved::Null => return Err("a key cannot be null or empty".into()),
            Resolved::Bool(value) => value.to_compact_string(),
            Resolved::Int(value) => value.to_compact_string(),
            Resolved::Float(value) => format_single(value).into(),
            Resolved::Text => self.text.into(),
        })
    }

    pub(super) fn is_merge_key(&self) -> bool {
        self.text == "<<" && self.tag.as_ref().map_or(self.style == Style::Plain, |tag| tag.ends_with(":merge"))
    }
}

/// What this text means when it is written bare.
#[inline]
pub fn resolve_plain(text: &str) -> Resolved {
    let is_long_word = text.len() > "false".len() && text.as_bytes()[0].is_ascii_alphabetic();
    if is_long_word { Resolved::Text } else { resolve_any(text) }
}

fn resolve_any(text: &str) -> Resolved {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Resolved::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Resolved::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Resolved::Bool(false),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Resolved::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Resolved::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Resolved::Float(f64::NAN),
        _ => match text.as_bytes() {
            [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] if text.contains('_') => {
                number(&text.replace('_', ""))
            }
            [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => number(text),
            _ => Resolved::Text,
        },
    }
}

fn number(text: &str) -> Resolved {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if !digits.starts_with('+')
        && let Ok(size) = u64::from_str_radix(digits, radix)
    {
        let value = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
        if value >= i128::from(i64::MIN) {
            return Resolved::Int(value);
        }
    }
    text.parse().ok().filter(|value: &f64| value.is_finite()).map_or(Resolved::Text, Resolved::Float)
}

/// Formats a number where Helm wants text, such as a key. As in Helm, only single precision is kept.
pub fn format_single(value: f64) -> String {
    format_float((value as f32).to_string().parse().unwrap_or(value))
}

/// The shortest text that reads back as this number, as Helm prints it: `0.5`, `1e+06`, `.inf`.
pub fn format_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if value.is_nan() => ".nan".into(),
        None => scientific.replace("inf", ".inf"),
    }
}
