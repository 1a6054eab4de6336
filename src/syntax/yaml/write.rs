//! Trees to block-style YAML.

use super::cursor::is_unusual;
use super::quote::{self, Quoting};
use super::{format_float, key_order};

const FOLD_AFTER: usize = 80;
const LONGEST_SIMPLE_KEY: usize = 128;

/// A tree that can be written.
pub trait View: Sized {
    /// Lends the node's content to `visit`, which lets a node hold a lock or a borrow meanwhile.
    fn with_shape<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R;
}

/// The content of one node.
pub enum Shape<'a, V> {
    /// Nothing.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A number, which is written as an integer if it is one.
    Float(f64),
    /// A string.
    Text(&'a str),
    /// A list's items.
    List(&'a [V]),
    /// A map's entries.
    Map(Vec<(&'a str, &'a V)>),
}

/// How a tree is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Sorts keys naturally, rather than keeping their order.
    pub sort_keys: bool,
    /// Breaks strings at the first space past column 80.
    pub fold: bool,
    /// Departs from Helm where another YAML 1.1 or 1.2 reader would see a different type.
    pub portable: bool,
    /// Indents lists under their key, allows tabs in blocks, and gives large floats an exponent.
    pub pretty: bool,
}

impl Options {
    /// The bytes of Helm's `toYaml`, with a final newline.
    pub const HELM: Self = Self { sort_keys: true, fold: true, portable: false, pretty: false };
    /// The bytes of Helm's `toYamlPretty`, with a final newline.
    pub const HELM_PRETTY: Self = Self { fold: false, pretty: true, ..Self::HELM };
    /// For people and other tools to read.
    pub const MANIFEST: Self = Self { sort_keys: false, fold: false, portable: true, pretty: false };
}

/// Appends one document, which ends in a newline.
pub fn write<V: View>(out: &mut String, value: &V, options: Options) {
    write_up_to(out, value, options, usize::MAX);
}

/// Like [`write()`], but stops once `out` is longer than `most` bytes.
pub fn write_up_to<V: View>(out: &mut String, value: &V, options: Options, most: usize) {
    Writer { out, options, most }.node(value, 0, Place::Root);
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// After `key:`, where a collection starts on the next line.
    Value,
    /// After `-` or a lone `:`, where a collection starts on the same line.
    Item,
}

struct Writer<'a> {
    out: &'a mut String,
    options: Options,
    most: usize,
}

impl Writer<'_> {
    /// Writes a node whose content belongs at `indent`, and ends the line.
    fn node<V: View>(&mut self, value: &V, indent: usize, place: Place) {
        if self.out.len() > self.most {
            return;
        }
        value.with_shape(|shape| match shape {
            Shape::List(items) if !items.is_empty() => {
                let indent = if place == Place::Value && !self.options.pretty { indent - 2 } else { indent };
                for (index, item) in items.iter().enumerate() {
                    self.start_entry(index, indent, place);
                    self.out.push('-');
                    self.node(item, indent + 2, Place::Item);
                }
            }
            Shape::Map(mut entries) if !entries.is_empty() => {
                if self.options.sort_keys {
                    key_order::sort(&mut entries);
                }
                for (index, (key, value)) in entries.into_iter().enumerate() {
                    self.start_entry(index, indent, place);
                    self.entry(key, value, indent);
                }
            }
            leaf => {
                if place != Place::Root {
                    self.out.push(' ');
                }
                self.leaf(leaf, indent.max(2));
            }
        });
    }

    fn start_entry(&mut self, index: usize, indent: usize, place: Place) {
        match (index, place) {
            (0, Place::Item) => self.out.push(' '),
            (0, Place::Value) => self.new_line(indent),
            _ => self.indent(indent),
        }
    }

    fn entry<V: View>(&mut self, key: &str, value: &V, indent: usize) {
        let simple = key.len() <= LONGEST_SIMPLE_KEY && !key.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
        if simple {
            self.string(key, indent, false);
        } else {
            self.out.push_str("? ");
            self.leaf(Shape::<V>::Text(key), indent + 2);
            self.indent(indent);
        }
        self.out.push(':');
        self.node(value, indent + 2, if simple { Place::Value } else { Place::Item });
    }

    fn leaf<V>(&mut self, shape: Shape<'_, V>, indent: usize) {
        match shape {
            Shape::Null => self.out.push_str("null"),
            Shape::Bool(value) => self.out.push_str(if value { "true" } else { "false" }),
            Shape::Int(value) => self.out.push_str(&value.to_string()),
            Shape::Float(value) => self.float(value),
            Shape::Text(text) => self.string(text, indent, self.options.fold),
            Shape::List(_) => self.out.push_str("[]"),
            Shape::Map(_) => self.out.push_str("{}"),
        }
        if !self.out.ends_with('\n') {
            self.out.push('\n');
        }
    }

    fn float(&mut self, value: f64) {
        let text =
            if !self.options.pretty && value.fract() == 0.0 && (i64::MIN as f64..u64::MAX as f64).contains(&value) {
                // Adding zero drops the sign of -0.
                (value + 0.0).to_string()
            } else {
                format_float(value)
            };
        // YAML 1.1 wants a point in every float.
        let needs_point = self.options.portable && !text.contains('.');
        self.out.push_str(&if needs_point { text.replace('e', ".0e") } else { text });
    }

    fn string(&mut self, text: &str, indent: usize, fold: bool) {
        match quote::choose(text, self.options.portable) {
            Quoting::Literal => self.literal(text, indent),
            Quoting::Double
                if self.options.pretty && quote::choose(&text.replace('\t', "t"), false) == Quoting::Literal =>
            {
                self.literal(text, indent);
            }
            Quoting::Plain if !fold || !text.contains(' ') => self.out.push_str(text),
            quoting => self.inline(text, quoting, indent, fold),
        }
    }

    fn inline(&mut self, text: &str, quoting: Quoting, indent: usize, fold: bool) {
        let mark = match quoting {
            Quoting::Single => "'",
            Quoting::Double => "\"",
            _ => "",
        };
        self.out.push_str(mark);
        let mut column = if fold { self.out.chars().rev().take_while(|&c| c != '\n').count() } else { 0 };
        let is_special = |byte: u8| is_unusual(byte) | matches!(byte, b'\n' | b'\'' | b'"' | b'\\');
        if (!fold || column + text.len() <= FOLD_AFTER) && !text.bytes().fold(false, |any, byte| any | is_special(byte))
        {
            return self.out.extend([text, mark]);
        }
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let length = self.out.len();
            match (c, quoting) {
                (' ', _)
                    if fold
                        && column > FOLD_AFTER
                        && !(before.is_empty() || after.is_empty() || before.ends_with(' '))
                        && (quoting == Quoting::Double || !after.starts_with(' ')) =>
                {
                    self.new_line(indent);
                    column = indent;
                    if after.starts_with(' ') {
                        self.out.push('\\');
                        column += 1;
                    }
                    continue;
                }
                ('\'', Quoting::Single) => self.out.push_str("''"),
                (_, Quoting::Double) if c == '"' || c == '\\' || quote::needs_escape(c) => {
                    self.out.push_str(&quote::escape(c));
                }
                _ => self.out.push(c),
            }
            column += self.out[length..].chars().count();
        }
        self.out.push_str(mark);
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.out.push_str(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.out.push_str(match text.strip_suffix('\n') {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+\n",
            Some(_) => "\n",
        });
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]) {
            let line = &text[std::mem::replace(&mut start, end)..end];
            if !matches!(line, "" | "\n") {
                self.indent(indent);
            }
            self.out.push_str(line);
        }
    }

    fn new_line(&mut self, indent: usize) {
        self.out.push('\n');
        self.indent(indent);
    }

    fn indent(&mut self, indent: usize) {
        if self.out.len() <= self.most {
            self.out.extend(std::iter::repeat_n("        ", indent / 8));
            self.out.push_str(&"        "[..indent % 8]);
        }
    }
}
