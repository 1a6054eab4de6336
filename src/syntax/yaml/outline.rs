//! Where in a YAML text each key and item stands.

use std::ops::Range;

use compact_str::{CompactString, format_compact};

use super::{Builder, Opened, Resolved, Scalar, SizeLimit, read_within};

/// A node with its place.
#[derive(Clone, Default)]
pub struct Outline {
    /// Its key, or else the first text in it.
    pub span: Range<usize>,
    /// The text of a scalar.
    pub text: CompactString,
    /// The items of a list.
    pub items: Vec<Outline>,
    entries: Vec<(CompactString, Outline)>,
    is_null: bool,
}

impl Outline {
    /// The documents that are not empty. A text that is not YAML has none.
    pub fn read(text: &str) -> Vec<Self> {
        let documents = read_within("", text, &mut Outlines, &mut { SizeLimit::DOCUMENTS }).unwrap_or_default();
        documents.into_iter().filter(|document| !document.is_null).collect()
    }

    /// The value under a key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries.iter().rfind(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// The node at a path such as `a.b[0]["c"]`, or the last one on the way that exists. Keys may hold dots.
    pub fn nearest(&self, path: &str) -> &Self {
        let step = || match path.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((inside, rest)) => Some((
                inside.parse().map_or_else(|_| self.get(inside.trim_matches('"')), |at: usize| self.items.get(at))?,
                rest,
            )),
            None => {
                let path = path.trim_start_matches('.');
                let steps =
                    self.entries.iter().filter_map(|(key, value)| Some((value, path.strip_prefix(key.as_str())?)));
                steps
                    .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                    .min_by_key(|(_, rest)| rest.len())
            }
        };
        step().filter(|_| !path.is_empty()).map_or(self, |(child, rest)| child.nearest(rest))
    }
}

struct Outlines;

impl Builder for Outlines {
    type Node = Outline;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Outline, String> {
        let is_null = scalar.resolve() == Ok(Resolved::Null);
        Ok(Outline { span: scalar.span, text: scalar.text.into(), is_null, ..Outline::default() })
    }

    // Only text gets from here to `map`, so the key carries its place in front.
    fn key(&mut self, scalar: Scalar) -> Result<CompactString, String> {
        Ok(format_compact!("{} {} {}", scalar.span.start, scalar.span.end, scalar.text))
    }

    fn list(&mut self, items: Vec<Outline>) -> Outline {
        Outline { span: items.first().map(|item| item.span.clone()).unwrap_or_default(), items, ..Outline::default() }
    }

    fn map(&mut self, entries: Vec<(CompactString, Outline)>) -> Outline {
        let entry = |(key, value): (CompactString, Outline)| {
            let mut parts = key.splitn(3, ' ');
            let span = parts.next()?.parse().ok()?..parts.next()?.parse().ok()?;
            Some((parts.next()?.into(), Outline { span, ..value }))
        };
        let entries: Vec<(CompactString, Outline)> = entries.into_iter().filter_map(entry).collect();
        let span = entries.first().map(|(_, value)| value.span.clone()).unwrap_or_default();
        Outline { span, entries, ..Outline::default() }
    }

    fn open(&mut self, node: Outline) -> Opened<Outline> {
        let entry = |(key, it): (_, Outline)| (format_compact!("{} {} {key}", it.span.start, it.span.end), it);
        if node.items.is_empty() {
            Opened::Map(node.entries.into_iter().map(entry).collect())
        } else {
            Opened::List(node.items)
        }
    }
}
