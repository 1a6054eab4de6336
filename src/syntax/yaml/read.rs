//! Text to documents.

use compact_str::CompactString;

use super::cursor::{Cursor, Fault};
use super::nodes::{Reader, Wanted};
use super::{Scalar, SizeLimit};
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::redact;

/// How deeply lists and maps may nest.
pub const MAX_DEPTH: usize = 200;

/// Makes the nodes of one kind of tree. An error is a message, to which the reader adds the place.
pub trait Builder {
    /// A scalar, list or map.
    type Node: Clone;

    /// Makes a value. `Scalar::resolve` gives it its usual meaning.
    fn scalar(&mut self, scalar: Scalar) -> Result<Self::Node, String>;

    /// Makes a key. It is not called for `<<`.
    fn key(&mut self, scalar: Scalar) -> Result<CompactString, String> {
        scalar.into_key()
    }

    /// The size of the latest value or key beyond its own text, if that text was a placeholder for something larger.
    fn take_extra_weight(&mut self) -> usize {
        0
    }

    /// Makes a list.
    fn list(&mut self, items: Vec<Self::Node>) -> Self::Node;

    /// Makes a map. Of entries with one key, the last must win.
    fn map(&mut self, entries: Vec<(CompactString, Self::Node)>) -> Self::Node;

    /// Takes apart the value of a `<<`.
    fn open(&mut self, node: Self::Node) -> Opened<Self::Node>;
}

/// The content of a node.
pub enum Opened<N> {
    /// A map's entries.
    Map(Vec<(CompactString, N)>),
    /// A list's items.
    List(Vec<N>),
    /// Anything else.
    Scalar,
}

/// Reads every document, empty ones too, adding a missing final newline as kubectl does. The documents must fit the
/// size limit `room`. An error in what may be a Secret shows no values.
pub fn read_within<B: Builder>(
    file: &str,
    text: &str,
    builder: &mut B,
    room: &mut SizeLimit,
) -> Result<Vec<B::Node>, Diagnostic> {
    let reader = Cursor::new(text, true).map(|cursor| Reader::new(cursor, builder, Wanted::All, room));
    let documents = reader.and_then(Reader::documents);
    documents.map_err(|fault| locate(fault, file, text))
}

/// Reads only the first document, as Helm reads the argument of `fromYaml` or one rendered document. Unlike
/// [`read_within`], it adds no final newline, which matters for a block scalar at the end of the text.
pub fn read_first<B: Builder>(file: &str, text: &str, builder: &mut B) -> Result<Option<B::Node>, Diagnostic> {
    read_part(file, text, builder, Wanted::All)
}

/// Reads the first document as [`read_within`] does, but builds only the entries for whose depth and key `wanted`
/// holds. The keys at the top have depth 1.
pub fn read_entries<B: Builder>(
    file: &str,
    text: &str,
    builder: &mut B,
    wanted: &dyn Fn(usize, &str) -> bool,
) -> Result<Option<B::Node>, Diagnostic> {
    let room = &mut { SizeLimit::UNLIMITED };
    let reader = Cursor::new(text, true).map(|cursor| Reader::new(cursor, builder, Wanted::Entries(wanted), room));
    reader.and_then(Reader::first_document).map_err(|fault| locate(fault, file, text))
}

pub(super) fn read_part<B: Builder>(
    file: &str,
    text: &str,
    builder: &mut B,
    wanted: Wanted,
) -> Result<Option<B::Node>, Diagnostic> {
    let room = &mut { SizeLimit::DOCUMENTS };
    let document =
        Cursor::new(text, false).and_then(|cursor| Reader::new(cursor, builder, wanted, room).first_document());
    document.map_err(|fault| locate(fault, file, text))
}

impl<B: Builder> Reader<'_, B> {
    fn documents(mut self) -> Result<Vec<B::Node>, Fault> {
        let mut documents = Vec::new();
        while let Some(document) = self.document(documents.is_empty())? {
            documents.push(document);
            self.forget_anchors();
            while self.eat_marker(b"...") {
                self.cursor.skip(false);
            }
        }
        Ok(documents)
    }

    /// Helm ignores what follows a complete document, provided that it starts with a valid token.
    fn first_document(mut self) -> Result<Option<B::Node>, Fault> {
        let document = self.document(true)?;
        let cursor = &mut self.cursor;
        let is_indicator = cursor.may_open && b"-?:".iter().any(|&byte| cursor.at_indicator(byte));
        if !is_indicator && !cursor.at_document_edge() && !b",]}".contains(&cursor.byte()) {
            if cursor.at_directive() {
                cursor.directives()?;
            } else if matches!(cursor.byte(), b'|' | b'>') {
                cursor.block_scalar(-1)?;
            } else if cursor.properties(&self.handles, false)?.is_empty() {
                self.lead(Default::default(), self.cursor.at, -1, false)?;
            }
        }
        Ok(document)
    }

    fn document(&mut self, is_first: bool) -> Result<Option<B::Node>, Fault> {
        self.cursor.skip(false);
        if self.cursor.byte() == 0 {
            return Ok(None);
        }
        let needs_marker = !is_first || self.cursor.at_directive() || self.cursor.at_marker(b"...");
        self.handles = self.cursor.directives()?;
        if !self.eat_marker(b"---") && needs_marker {
            return Err(self
                .cursor
                .fault("this belongs to no document: check the indentation, or put `---` before it"));
        }
        // Files that were joined with `---` between them may each start with a byte order mark.
        let rest = &self.cursor.text[self.cursor.at..];
        if self.cursor.as_kubectl && ["\n\u{feff}", "\r\n\u{feff}"].iter().any(|start| rest.starts_with(start)) {
            self.cursor.skip(false);
            self.cursor.at += '\u{feff}'.len_utf8();
            self.cursor.line_start = self.cursor.at;
        }
        self.block_node(-1, false).map(Some)
    }

    fn eat_marker(&mut self, marker: &[u8; 3]) -> bool {
        let found = self.cursor.at_marker(marker);
        if found {
            self.cursor.at += marker.len();
            self.cursor.may_open = false;
        }
        found
    }
}

fn locate(Fault(message, at): Fault, file: &str, text: &str) -> Diagnostic {
    let diagnostic = Diagnostic::new(format!("invalid YAML: {message}"), file, text, at..at + 1);
    let diagnostic = likely_cause(text, at).into_iter().fold(diagnostic, Diagnostic::help);
    if may_show_secret(text, at) { diagnostic.masked() } else { diagnostic }
}

/// A hint about stray characters from an editor or a paste, on the broken line or the one above. The excerpt may not
/// show them, since they are invisible or masked.
fn likely_cause(text: &str, at: usize) -> Option<&'static str> {
    let at = text.floor_char_boundary(at);
    let start = text[..at].rmatch_indices('\n').nth(1).map_or(0, |(start, _)| start + 1);
    let end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    text[start..end].trim_start_matches('\u{feff}').lines().rev().find_map(|line| match line.trim_start() {
        _ if line.contains('\0') => Some("this may be UTF-16 without a byte order mark: save it as UTF-8"),
        _ if line.contains('\u{feff}') => {
            Some("a byte order mark stands inside the text, as after joining files: remove it")
        }
        _ if line.contains('\u{a0}') => Some("there is a no-break space here: type a plain one"),
        code if code.starts_with("```") => Some("remove the Markdown fence"),
        code if code.starts_with("//") => Some("a comment starts with `#`, and not `//`"),
        _ => None,
    })
}

/// Whether the excerpt for an error at `at` may show a Secret. The excerpt can reach into the previous document, and a
/// document without a kind may be the rest of a Secret that was cut at the dashes of a PEM key.
fn may_show_secret(text: &str, at: usize) -> bool {
    let at = text.floor_char_boundary(at);
    let shown = text[..at].rmatch_indices('\n').nth(3).map_or(0, |(start, _)| start);
    let start = text[..shown].rfind("\n---").unwrap_or(0);
    let end = text[at..].find("\n---").map_or(text.len(), |length| at + length);
    let line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    let document = &text[start..end];
    document.contains("Secret")
        || document.contains("stringData")
        || !document.contains("kind")
        || redact::is_suggested_by(&text[shown..line_end])
}
