//! An error that shows where in a file it lies.

mod mask;

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
pub use mask::makes_secret;

use crate::syntax::redact::{self, Redactor};

/// How many lines are shown above the fault, whose cause often lies there.
const LINES_ABOVE: usize = 2;
/// Limits a message's length, since a chart can produce one of any size.
const LONGEST_MESSAGE: usize = 16 << 10;

/// A message with the lines of source that it is about. It prints without a leading `error: `.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    message: String,
    file: String,
    span: Range<usize>,
    excerpt: String,
    excerpt_offset: usize,
    first_line: usize,
    footers: Vec<(Level<'static>, String)>,
    templates: Option<String>,
}

impl Diagnostic {
    /// Points at the bytes `span` of `source`, as far as the end of the line where they start.
    pub fn new(message: impl Into<String>, file: &str, source: &str, span: Range<usize>) -> Self {
        let source = source.trim_end_matches(['\r', '\n']);
        let start = source.floor_char_boundary(span.start);
        let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |length| start + length);
        let excerpt_offset = source[..start].rmatch_indices('\n').nth(LINES_ABOVE).map_or(0, |(at, _)| at + 1);
        let mut message = message.into();
        if message.len() > LONGEST_MESSAGE {
            message.replace_range(message.floor_char_boundary(LONGEST_MESSAGE).., "...");
        }
        Self(Box::new(Parts {
            message,
            file: file.into(),
            span: start..source.floor_char_boundary(span.end.clamp(start, line_end)),
            excerpt: source[excerpt_offset..line_end].into(),
            excerpt_offset,
            first_line: source[..excerpt_offset].matches('\n').count() + 1,
            footers: Vec::new(),
            templates: None,
        }))
    }

    /// Like [`Self::new`], for a template. If it may hold a password, it is masked as by [`Self::in_secret`].
    pub fn in_template(message: impl Into<String>, file: &str, source: &str, span: Range<usize>) -> Self {
        let shown = Self::new(message, file, source, span);
        // A helper file does not show which objects use it, so judge by the words in the excerpt.
        let is_helper = file.rsplit('/').next().is_some_and(|name| name.starts_with('_'));
        let may_be_secret = makes_secret(source) || is_helper && redact::is_suggested_by(&shown.0.excerpt);
        if may_be_secret { shown.with_only_code(source) } else { shown }
    }

    /// Like [`Self::new`], for a template that makes a Secret. Shows keys and code, but no text or string constants.
    pub fn in_secret(message: impl Into<String>, file: &str, source: &str, span: Range<usize>) -> Self {
        Self::new(message, file, source, span).with_only_code(source)
    }

    fn with_only_code(mut self, source: &str) -> Self {
        let shown = self.0.excerpt_offset..self.0.excerpt_offset + self.0.excerpt.len();
        self.0.excerpt = mask::template(&source[..shown.end]).split_off(shown.start);
        self
    }

    /// Marks the message as the outcome of running these templates, which can put any value into it.
    pub fn raised_by<'a>(mut self, templates: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.templates = Some(Vec::from_iter(templates).join("\n"));
        self
    }

    /// Hides known values in the message and the lines.
    pub fn redact(&mut self, redactor: &Redactor) {
        self.0.excerpt = redactor.star_out(&self.0.excerpt);
        self.0.message = match self.0.templates.take() {
            Some(templates) => redactor.redact_echoes(&self.0.message, &templates),
            None => redactor.redact(&self.0.message).into_owned(),
        };
    }

    /// Adds advice on what to do.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.footers.push((Level::HELP, help.into()));
        self
    }

    /// Adds background.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.footers.push((Level::NOTE, note.into()));
        self
    }

    /// Hides all but the keys and the layout of YAML lines that may hold secrets.
    pub fn masked(mut self) -> Self {
        self.0.excerpt = self.0.excerpt.split('\n').map(mask::line).collect::<Vec<_>>().join("\n");
        self
    }

    /// The lines that it shows.
    pub fn excerpt(&self) -> &str {
        &self.0.excerpt
    }

    /// The file and the line that it points at.
    pub fn place(&self) -> (&str, usize) {
        (&self.0.file, self.0.first_line + self.0.excerpt.matches('\n').count())
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The bytes of the source that it points at.
    pub fn span(&self) -> Range<usize> {
        self.0.span.clone()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { message, file, span, excerpt, excerpt_offset, first_line, footers, .. } = &*self.0;
        let snippet = Snippet::source(excerpt)
            .path(file)
            .line_start(*first_line)
            .fold(false)
            .annotation(AnnotationKind::Primary.span(span.start - excerpt_offset..span.end - excerpt_offset));
        let report = Level::ERROR
            .no_name()
            .primary_title(message)
            .element(snippet)
            .elements(footers.iter().map(|(level, text)| level.clone().message(text)));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Diagnostic {}
