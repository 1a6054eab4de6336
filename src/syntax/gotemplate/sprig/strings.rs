//! Trimming, searching, quoting, splitting and joining text.

use anyhow::{Context, Result};

use super::convert::{to_text, to_texts};
use super::{Family, ensure_list_fits, ensure_text_fits};
use crate::syntax::gotemplate::{Args, Function, MAX_ITEMS, Map, MapKind, Value, budget, fmt, text};

pub const FUNCTIONS: Family = &[
    ("hello", Function::new(0, |_| Ok("Hello!".into()))),
    ("trim", Function::new(1, |args| part(args, 0, str::trim))),
    ("trimAll trimall", Function::new(2, trim_all)),
    ("trimPrefix", Function::new(2, |args| trim(args, |start, text| text.strip_prefix(start).unwrap_or(text)))),
    ("trimSuffix", Function::new(2, |args| trim(args, |end, text| text.strip_suffix(end).unwrap_or(text)))),
    ("contains", Function::new(2, |args| Ok(args.string(1)?.contains(&**args.string(0)?).into()))),
    ("hasPrefix", Function::new(2, |args| Ok(args.string(1)?.starts_with(&**args.string(0)?).into()))),
    ("hasSuffix", Function::new(2, |args| Ok(args.string(1)?.ends_with(&**args.string(0)?).into()))),
    ("trunc", Function::new(2, truncate)),
    ("substr", Function::new(3, substring)),
    ("nospace", Function::new(1, no_space)),
    ("repeat", Function::new(2, repeat)),
    ("replace", Function::new(3, replace)),
    (
        "plural",
        Function::new(3, |args| Ok([args.string(0)?, args.string(1)?][usize::from(args.int(2)? != 1)].clone().into())),
    ),
    ("indent", Function::new(2, |args| indent(args, ""))),
    ("nindent", Function::new(2, |args| indent(args, "\n"))),
    (
        "quote",
        Function::variadic(0, |args| spaced(args, |out, value| to_text(value).map(|text| fmt::quote(out, &text)))),
    ),
    (
        "squote",
        Function::variadic(0, |args| {
            spaced(args, |out, value| fmt::to_str(value).map(|text| out.extend(["'", &text, "'"])))
        }),
    ),
    ("cat", Function::variadic(0, |args| spaced(args, fmt::write))),
    ("join", Function::new(2, join)),
    ("splitList", Function::new(2, |args| Ok(Value::strings(split(args, -1)?)))),
    ("split", Function::new(2, |args| Ok(numbered(split(args, -1)?)))),
    ("splitn", Function::new(3, |args| Ok(numbered(split(args, args.int(1)?)?)))),
];

/// The part of an argument that `cut` selects. If that is the whole string, it is shared rather than copied.
fn part<'a>(args: Args<'a>, index: usize, cut: impl Fn(&'a str) -> &'a str) -> Result<Value> {
    let whole = args.string(index)?;
    let part = cut(whole);
    Ok(if part.len() == whole.len() { whole.clone().into() } else { part.into() })
}

fn trim(args: Args, cut: for<'a> fn(&str, &'a str) -> &'a str) -> Result<Value> {
    let pattern = args.string(0)?;
    part(args, 1, |text| cut(pattern, text))
}

fn trim_all(args: Args) -> Result<Value> {
    // Each character may be looked for in all of the set.
    budget::spend((args.string(0)?.len() / 256).saturating_mul(args.string(1)?.len()))?;
    trim(args, |set, text| text.trim_matches(|c| set.contains(c)))
}

fn truncate(args: Args) -> Result<Value> {
    let (count, bytes) = (args.int(0)?, text::to_bytes(args.string(1)?));
    Ok(match count.unsigned_abs() as usize {
        size if size >= bytes.len() => args[1].clone(),
        size if count < 0 => Value::string_from_bytes(&bytes[bytes.len() - size..]),
        size => Value::string_from_bytes(&bytes[..size]),
    })
}

fn substring(args: Args) -> Result<Value> {
    let (start, end, bytes) = (args.int(0)?, args.int(1)? as usize, text::to_bytes(args.string(2)?));
    let range = if start < 0 { 0..end } else { start as usize..end.min(bytes.len()) };
    Ok(Value::string_from_bytes(bytes.get(range).context("the bounds do not fit the text")?))
}

/// Removes white space. Sprig reads each byte as a character, which garbles non-ASCII text that contains a space.
fn no_space(args: Args) -> Result<Value> {
    let bytes = text::to_bytes(args.string(0)?);
    let kept: String = bytes.iter().copied().map(char::from).filter(|c| !c.is_whitespace()).collect();
    Ok(if kept.chars().count() == bytes.len() { args[0].clone() } else { kept.into() })
}

fn count(args: Args) -> Result<usize> {
    args.int(0)?.try_into().ok().context("the count is negative")
}

fn repeat(args: Args) -> Result<Value> {
    let (count, text) = (count(args)?, args.string(1)?);
    ensure_text_fits(count, text.len())?;
    Ok(text.repeat(count).into())
}

fn replace(args: Args) -> Result<Value> {
    let (old, new, text) = (&**args.string(0)?, args.string(1)?, args.string(2)?);
    if !text.contains(old) {
        return Ok(args[2].clone());
    }
    if new.len() > old.len() {
        ensure_text_fits(text.matches(old).count(), new.len())?;
    }
    Ok(text.replace(old, new).into())
}

fn indent(args: Args, start: &str) -> Result<Value> {
    let (width, text) = (count(args)?, args.string(1)?);
    let ends = memchr::memchr_iter(b'\n', text.as_bytes());
    let lines = ends.clone().count() + 1;
    ensure_text_fits(lines, width.saturating_add(text.len() / lines))?;
    let padding = " ".repeat(width);
    let mut out = String::with_capacity(start.len() + text.len() + lines * width);
    out.push_str(start);
    let mut from = 0;
    for to in ends.map(|end| end + 1).chain([text.len()]) {
        out.extend([&padding, &text[from..to]]);
        from = to;
    }
    Ok(out.into())
}

/// Writes the arguments that are not nil, with spaces between them.
fn spaced(args: Args, write: fn(&mut String, &Value) -> Result<()>) -> Result<Value> {
    let mut out = String::new();
    for (index, value) in args.iter().filter(|value| !value.is_nil()).enumerate() {
        if index > 0 {
            out.push(' ');
        }
        write(&mut out, value)?;
        fmt::ensure_fits(&out)?;
    }
    Ok(out.into())
}

fn join(args: Args) -> Result<Value> {
    let (separator, texts) = (args.string(0)?, to_texts(&args[1])?);
    ensure_text_fits(1, texts.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(texts.join(separator).into())
}

/// Splits the last argument at the first, into `most` pieces or fewer unless that is negative.
fn split(args: Args<'_>, most: i64) -> Result<Vec<&str>> {
    let (separator, text) = (&**args.string(0)?, args.string(args.len() - 1)?);
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let pieces: Vec<_> = if separator.is_empty() && most > 0 {
        text.splitn(most.saturating_add(1), "").filter(|piece| !piece.is_empty()).take(MAX_ITEMS + 1).collect()
    } else {
        text.splitn(most, separator).take(MAX_ITEMS + 1).collect()
    };
    ensure_list_fits(pieces.len())?;
    Ok(pieces)
}

fn numbered(pieces: Vec<&str>) -> Value {
    let entries = pieces.into_iter().enumerate().map(|(index, piece)| (format!("_{index}").into(), piece.into()));
    Map::new(MapKind::Strings, entries.collect()).into()
}
