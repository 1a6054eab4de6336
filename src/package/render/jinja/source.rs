//! A template's source, and the instrumented copy of it that minijinja compiles.
//!
//! minijinja has no hook for captured output, for the operands of an operator, or for the origin of
//! text inside a macro. The copy gains internal filters and markers at those places.

use std::ops::Range;

use minijinja::machinery::{parse, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::{depth, errors, operands, tags};
use crate::syntax::diagnostic::Diagnostic;

/// How many tokens a source may have. Each takes about a kilobyte until the template is compiled.
const MAX_PARTS: usize = 500_000;

/// A byte offset in one of the templates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Origin {
    pub file: usize,
    pub offset: usize,
}

/// Replacements in a source. Those at one offset apply in the order in which they were made.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(offset..offset, text);
    }

    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }
}

/// A template.
pub(super) struct Source {
    /// The path below `templates/`, by which other templates know it.
    pub name: String,
    /// The path that errors show.
    pub path: String,
    pub text: String,
    edits: Edits,
}

impl Source {
    pub fn new(name: &str, path: &str, text: &str) -> Self {
        Self { name: name.into(), path: path.into(), text: text.replace("\r\n", "\n"), edits: Edits::default() }
    }

    /// The text to compile. `file` is this source's index among the templates.
    pub fn instrument(&mut self, file: usize, syntax: &SyntaxConfig) -> Result<String, Diagnostic> {
        // Lexer errors are ignored here, since the parser reports them with their location.
        let tokens: Vec<_> =
            tokenize(&self.text, false, syntax.clone()).map_while(Result::ok).take(MAX_PARTS + 1).collect();
        let too_many =
            || (tokens.len() > MAX_PARTS).then(|| (format!("the template is over the limit of {MAX_PARTS} parts"), 0));
        if let Some((message, at)) = too_many().or_else(|| depth::too_long(&tokens)) {
            return Err(Diagnostic::in_template(message, &self.path, &self.text, at..at + 1));
        }
        let tree = parse(&self.text, &self.path, syntax.clone()).map_err(|error| errors::syntax(&error, self))?;
        operands::instrument(&tree, file, &self.text, &mut self.edits);
        tags::instrument(&tokens, file, &self.text, &mut self.edits);
        self.edits.0.sort_by_key(|(range, _)| range.start);

        let mut output = String::new();
        let mut copied = 0;
        for (range, text) in &self.edits.0 {
            output.push_str(&self.text[copied..range.start]);
            output.push_str(text);
            copied = range.end;
        }
        output.push_str(&self.text[copied..]);
        Ok(output)
    }

    /// The byte offset of a line, counted from 1. Instrumenting does not change line numbers.
    pub fn line_start(&self, line: usize) -> usize {
        self.text.split_inclusive('\n').take(line - 1).map(str::len).sum()
    }

    /// Where an offset of the instrumented text lies in the text that the author wrote.
    pub fn original_offset(&self, offset: usize) -> usize {
        let (mut original, mut remaining) = (0, offset);
        for (range, text) in &self.edits.0 {
            let unchanged = range.start - original;
            if remaining < unchanged + text.len() {
                return original + remaining.min(unchanged);
            }
            remaining -= unchanged + text.len();
            original = range.end;
        }
        (original + remaining).min(self.text.len())
    }
}
