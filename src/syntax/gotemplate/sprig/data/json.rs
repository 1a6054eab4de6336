//! JSON as Go writes and reads it: keys are sorted, and every number read is a float.

use std::fmt::Write;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::NotFinite;
use crate::syntax::gotemplate::{Key, Map, MapKind, Object, Value, fmt, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Compact,
    Pretty,
    /// Compact, and leaves `<`, `>` and `&` unescaped.
    Raw,
}

pub fn write(value: &Value, style: Style) -> Result<String> {
    value.ensure_finite()?;
    let mut writer = Writer { out: String::new(), style, depth: 0 };
    writer.value(value)?;
    Ok(writer.out)
}

struct Writer {
    out: String,
    style: Style,
    depth: usize,
}

impl Writer {
    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => self.string(&BASE64_STANDARD.encode(bytes)),
            Value::Float(number) => self.float(*number)?,
            Value::List(list) if !list.is_nil() => self.collection(['[', ']'], list, Self::value)?,
            Value::Map(map) if map.kind != MapKind::Nil => self.entries(&map.sorted())?,
            Value::Nil | Value::Missing | Value::List(_) | Value::Map(_) => self.out.push_str("null"),
            Value::Object(object) => self.object(&**object)?,
            _ => fmt::write(&mut self.out, value)?,
        }
        fmt::ensure_fits(&self.out)
    }

    /// A struct's fields keep their order.
    fn object(&mut self, object: &dyn Object) -> Result<()> {
        let data = object.to_data();
        data.ensure_finite()?;
        let Value::Map(map) = &data else { return self.value(&data) };
        let (fields, mut entries) = (object.fields(), map.sorted());
        entries.sort_by_key(|(key, _)| fields.iter().take_while(|(name, _)| !name.eq_ignore_ascii_case(key)).count());
        self.entries(&entries)
    }

    fn entries(&mut self, entries: &[(Key, Value)]) -> Result<()> {
        self.collection(['{', '}'], entries, |writer, (key, value)| {
            writer.string(key);
            writer.out.push_str(if writer.style == Style::Pretty { ": " } else { ":" });
            writer.value(value)
        })
    }

    fn collection<T>(
        &mut self,
        [open, close]: [char; 2],
        items: &[T],
        write: fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        self.depth += 1;
        for (index, item) in items.iter().enumerate() {
            self.out.extend((index > 0).then_some(','));
            self.new_line();
            write(self, item)?;
        }
        self.depth -= 1;
        if !items.is_empty() {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self) {
        if self.style == Style::Pretty {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", self.depth));
        }
    }

    fn float(&mut self, number: f64) -> Result<()> {
        ensure!(number.is_finite(), NotFinite);
        match number.abs() {
            0.0 | 1e-6..1e21 => write!(self.out, "{number}")?,
            ..1.0 => write!(self.out, "{number:e}")?,
            _ => self.out.push_str(&format!("{number:e}").replace('e', "e+")),
        }
        Ok(())
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
        let (plain, rest) = text.split_at(text.bytes().position(|byte| !is_plain(byte)).unwrap_or(text.len()));
        self.out.push_str(plain);
        for c in rest.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\x08' | '\t' | '\n' | '\x0c' | '\r' => self.out.extend(['\\', b"btn fr"[c as usize - 8].into()]),
                '<' | '>' | '&' if self.style == Style::Raw => self.out.push(c),
                ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => self.out.push_str(&format!("\\u{:04x}", c as u32)),
                _ if text::raw_byte(c).is_some() => self.out.push_str("\\ufffd"),
                _ => self.out.push(c),
            }
        }
        self.out.push('"');
    }
}

pub fn read(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map(import).map_err(|error| {
        if error.is_eof() { "unexpected end of JSON input".into() } else { format!("invalid JSON: {error}") }
    })
}

fn import(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => number.as_f64().unwrap_or_default().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => Vec::from_iter(items.into_iter().map(import)).into(),
        Json::Object(entries) => Map::from_iter(entries.into_iter().map(|(key, item)| (key, import(item)))).into(),
    }
}
