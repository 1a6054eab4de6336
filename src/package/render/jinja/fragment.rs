//! Template output: lines of the author's text, with placeholders where values were printed.

use std::borrow::Cow;
use std::sync::Arc;

use super::marker::{self, Marker};
use super::source::{Origin, Source};
use crate::package::values::Value;
use crate::syntax::gotemplate::MAX_TEXT;

/// The output is over the size limit. Fuel does not bound it, because minijinja writes only short markers for the text.
#[derive(Debug, thiserror::Error)]
#[error("the output is over the limit of {} MiB", MAX_TEXT >> 20)]
pub(super) struct TooLong;

/// What one `{{ }}` printed.
pub(super) struct Slot {
    pub content: Content,
    pub origin: Origin,
}

pub(super) enum Content {
    Value(Value),
    Captured(Arc<Captured>),
}

/// The output of a macro, an include or a block.
pub(super) struct Captured {
    pub fragment: Fragment,
    /// What filters and operators see.
    pub text: Arc<str>,
    /// The first slot in it that holds a map, a list or none.
    pub not_text: Option<usize>,
    /// How many captures nest in it.
    pub depth: usize,
    /// What `indent` asked for: the spaces before the first line, and before the others.
    pub indent: Option<(usize, usize)>,
}

impl Captured {
    /// The text to embed in a line. A one-line capture loses its final line break, so that the line continues.
    pub fn inline_text(&self) -> &str {
        if self.fragment.is_one_line() { self.text.strip_suffix('\n').unwrap_or(&self.text) } else { &self.text }
    }
}

impl Content {
    /// The content as text. A map, a list or none is written as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Value(value) => value.spelling().map_or_else(|| value.to_json().to_string().into(), Cow::from),
            Self::Captured(captured) => captured.inline_text().into(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Line {
    pub text: String,
    /// Where its first visible character was written.
    pub origin: Option<Origin>,
}

impl Line {
    fn indentation(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }
}

/// Lines without their breaks. The last is empty if the text ends in one.
#[derive(Clone)]
pub(super) struct Fragment {
    pub lines: Vec<Line>,
    /// The bytes that the lines took when they were laid out.
    pub size: usize,
}

impl Fragment {
    /// Lays out what minijinja wrote.
    pub fn new(output: &str, sources: &[Source], slots: &[Slot]) -> Result<Self, TooLong> {
        let literal = |origin: Origin, length| &sources[origin.file].text[origin.offset..][..length];
        let mut fragment = Self { lines: vec![Line::default()], size: 0 };
        let mut markers = marker::read(output).filter(|marker| !matches!(marker, Marker::Literal(_, 0))).peekable();
        while let Some(marker) = markers.next() {
            let index = match marker {
                Marker::Literal(origin, length) => {
                    fragment.push_literal(literal(origin, length), origin)?;
                    continue;
                }
                Marker::Slot(index) => index,
            };
            let ends_line = match markers.peek() {
                Some(&Marker::Literal(origin, length)) => {
                    literal(origin, length).trim_start_matches(' ').starts_with('\n')
                }
                _ => false,
            };
            let line = fragment.last();
            match &slots[index].content {
                Content::Captured(captured) if (ends_line || markers.peek().is_none()) && starts_node(&line.text) => {
                    fragment.paste(captured, ends_line)?;
                }
                _ => {
                    marker::push_placeholder(&mut line.text, index);
                    line.origin.get_or_insert(slots[index].origin);
                }
            }
        }
        Ok(fragment)
    }

    /// Counts `length` bytes against the size limit. Starts a new line unless `number`, the line's index, is 0.
    fn grow(&mut self, number: usize, length: usize) -> Result<(), TooLong> {
        if number > 0 {
            self.lines.push(Line::default());
            self.size += size_of::<Line>();
        }
        self.size = self.size.saturating_add(length);
        if self.size > MAX_TEXT { Err(TooLong) } else { Ok(()) }
    }

    fn last(&mut self) -> &mut Line {
        self.lines.last_mut().expect("a fragment has a line")
    }

    fn push_literal(&mut self, text: &str, mut origin: Origin) -> Result<(), TooLong> {
        for (number, part) in text.split('\n').enumerate() {
            self.grow(number, part.len())?;
            let line = self.last();
            line.text.push_str(part);
            if let Some(blanks) = part.find(|c| c != ' ') {
                line.origin.get_or_insert(Origin { offset: origin.offset + blanks, ..origin });
            }
            origin.offset += part.len() + 1;
        }
        Ok(())
    }

    /// Continues the last line with captured lines, all moved to the column where they start.
    fn paste(&mut self, captured: &Captured, break_follows: bool) -> Result<(), TooLong> {
        let column = self.last().text.len();
        let margin = if column == 0 || captured.indent.is_some() { 0 } else { captured.fragment.margin() };
        let (first, others) = captured.indent.unwrap_or((0, column));
        let lines = if break_follows { captured.fragment.full_lines() } else { &captured.fragment.lines };
        for (number, pasted) in lines.iter().enumerate() {
            let spaces = if number == 0 { first } else { others };
            self.grow(number, spaces.saturating_add(pasted.text.len()))?;
            let line = self.last();
            if !pasted.text.is_empty() {
                line.text.extend(std::iter::repeat_n(' ', spaces));
                line.text.push_str(&pasted.text[margin.min(pasted.indentation())..]);
                line.origin = pasted.origin.or(line.origin);
            }
        }
        Ok(())
    }

    /// The indentation that all its visible lines share.
    fn margin(&self) -> usize {
        self.lines.iter().filter(|line| line.origin.is_some()).map(Line::indentation).min().unwrap_or(0)
    }

    /// The lines, without the empty one after a final line break.
    fn full_lines(&self) -> &[Line] {
        match self.lines.split_last() {
            Some((last, others)) if last.text.is_empty() => others,
            _ => &self.lines,
        }
    }

    pub fn is_one_line(&self) -> bool {
        self.full_lines().len() <= 1
    }

    /// Removes up to `width` spaces from the start of each line.
    pub fn outdent(&mut self, width: usize) {
        for line in &mut self.lines {
            line.text.drain(..width.min(line.indentation()));
        }
    }

    /// Drops the blank lines at both ends, and the margin.
    pub fn trim(&mut self) {
        let visible = |line: &Line| line.origin.is_some();
        self.lines.truncate(self.lines.iter().rposition(visible).unwrap_or(0) + 1);
        self.lines.drain(..self.lines.iter().position(visible).unwrap_or(0));
        self.outdent(self.margin());
    }

    /// The text, with its placeholders.
    pub fn yaml(&self) -> String {
        self.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Where the line that holds this offset of `yaml()` was written.
    pub fn origin(&self, offset: usize) -> Origin {
        let mut next_start = 0;
        let up_to_offset = self.lines.iter().take_while(|line| {
            let start = next_start;
            next_start += line.text.len() + 1;
            start <= offset
        });
        let mut all = self.lines.iter().filter_map(|line| line.origin);
        up_to_offset.filter_map(|line| line.origin).last().or_else(|| all.next()).unwrap_or_default()
    }
}

/// Whether a line so far holds only indentation and list dashes.
fn starts_node(line: &str) -> bool {
    line.is_empty() || line.ends_with(' ') && line.rsplit(' ').all(|word| word.is_empty() || word == "-")
}
