//! The output of a render, before it is printed or assembled into a set of objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use serde_json::Value;

use super::{Call, crd_files};
use crate::object::crd;
use crate::object::manifest::{self, Document, GroupKind, ReleaseId, Scope, Set};
use crate::package::source::File;
use crate::parallel;
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::gotemplate::{Forms, Mark};
use crate::syntax::yaml::{self, SizeLimit};

/// The output of one Go template, or one object of a Jinja template.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The template's path within the release.
    pub source: Arc<str>,
    /// The template's output.
    pub content: Content,
}

/// Go templates print text, and Jinja templates build objects.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Any number of YAML documents.
    Text(String),
    /// One document.
    Object(Value),
}

/// A file of manifests that is not a template. It is parsed at most once, and not at all for printing.
#[derive(Debug)]
pub struct Verbatim {
    /// The file, under its path within the release.
    pub file: File,
    pub(super) parsed: OnceLock<Vec<Value>>,
}

impl Verbatim {
    /// Wraps a file without parsing it.
    pub fn new(file: File) -> Self {
        Self { file, parsed: OnceLock::new() }
    }

    /// The documents of each file.
    pub(super) fn documents<'a>(
        files: &'a [Self],
        room: &mut SizeLimit,
        keeps_crd_text: bool,
    ) -> Result<Vec<&'a [Value]>> {
        let unparsed = files.iter().filter(|file| file.parsed.get().is_none());
        let bytes = unparsed.map(|Self { file, .. }| Ok(file.bytes()?.len())).sum::<Result<_>>()?;
        parse_each(files, bytes, room, |Self { file, parsed }, room| {
            if let Some(parsed) = parsed.get() {
                return Ok(&parsed[..]);
            }
            let text = file.text()?;
            let as_text =
                keeps_crd_text.then(|| Piece::documents(&text).map(|it| read_keeping_text(it, room)).collect());
            let documents = match as_text.flatten() {
                Some::<Vec<_>>(documents) => documents.concat(),
                None => yaml::read_json_within(&file.path, &text, room)?,
            };
            Ok(parsed.get_or_init(|| documents))
        })
    }
}

/// One document, of which a large CRD's `spec` stays text. An error is left to the usual reader, which knows its line.
fn read_keeping_text(document: &str, room: &mut SizeLimit) -> Option<Vec<Value>> {
    crd::text::read(document).map(|crd| vec![crd]).or_else(|| yaml::read_json_within("", document, room).ok())
}

/// Parses `texts` on two cores. Each gets the size limit that remained when it started, and their total must fit too.
fn parse_each<'a, T: Sync, R: Send>(
    texts: &'a [T],
    bytes: usize,
    room: &mut SizeLimit,
    parse: impl Fn(&'a T, &mut SizeLimit) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let shared = Mutex::new(room);
    let room = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    parallel::try_map(texts, bytes, |text| {
        let before = **room();
        let mut own = before;
        let parsed = parse(text, &mut own)?;
        room().take(own.taken() - before.taken())?;
        Ok(parsed)
    })
}

/// All that a package yields.
#[derive(Debug, Default)]
pub struct Rendering {
    /// The files under `crds/`, or the plain manifests.
    pub verbatim: Vec<Verbatim>,
    /// Whether `verbatim` holds plain manifests rather than the files under `crds/`.
    pub is_plain: bool,
    /// Whether its objects will only be printed, so that large CRDs need not be parsed whole.
    pub(crate) keeps_crd_text: bool,
    /// The output of the templates, sorted by path.
    pub pieces: Vec<Piece>,
    /// What `NOTES.txt` says.
    pub notes: String,
    /// The user's values merged with the chart's defaults.
    pub values: crate::package::values::Value,
    /// Values that look misspelled.
    pub warnings: Vec<String>,
    /// The random and time calls, and where their results went.
    pub trace: Trace,
}

/// The random and time calls of a render, and where their results went.
#[derive(Debug, Default)]
pub struct Trace {
    /// The calls, in the order in which they were made.
    pub calls: Vec<Call>,
    /// How each generated text was made. Marks refer to these by index.
    pub forms: Forms,
    /// The path, output and marks of each template that prints generated text. Empty unless the generator replays.
    pub marked: Vec<(Arc<str>, String, Vec<Mark>)>,
    /// If there are marks and a post-renderer or patches, the documents as they were before those.
    pub unedited: Vec<Document>,
    /// On request, for each template the file and the offset that each line of its output comes from.
    pub lines: HashMap<Arc<str>, Vec<(File, usize)>>,
}

impl Rendering {
    /// Assembles the release's objects in order, and returns them with all warnings. `scope` tells whether a kind is
    /// namespaced.
    pub fn into_set(
        mut self,
        owner: &ReleaseId,
        scope: &dyn Fn(&GroupKind) -> Option<Scope>,
    ) -> Result<(Set, Vec<String>)> {
        let warnings = std::mem::take(&mut self.warnings);
        let assembled = manifest::assemble(self.into_documents()?.0, owner, scope).checked()?;
        Ok((assembled.set, [warnings, assembled.unknown_hooks].concat()))
    }

    /// The parsed documents, and a note for each one that a later copy replaced.
    pub fn into_documents(self) -> Result<(Vec<Document>, Vec<String>)> {
        let (mut documents, mut room) = (Vec::new(), SizeLimit::DOCUMENTS);
        let from = |source: Arc<str>, bodies: Vec<Value>| {
            bodies.into_iter().map(move |body| Document { source: source.clone(), body })
        };
        Verbatim::documents(&self.verbatim, &mut room, self.keeps_crd_text)?;
        for verbatim in self.verbatim {
            documents.extend(from(verbatim.file.path, verbatim.parsed.into_inner().unwrap_or_default()));
        }
        let replaced = if self.is_plain { Vec::new() } else { crd_files::settle(&mut documents) };
        let parsed = parse_each(&self.pieces, Piece::bytes(&self.pieces), &mut room, |it, room| {
            it.parse(room, self.keeps_crd_text)
        })?;
        for (Piece { source, content }, parsed) in self.pieces.into_iter().zip(parsed) {
            documents.extend(from(source, if let Content::Object(body) = content { vec![body] } else { parsed }));
        }
        Ok((documents, replaced))
    }
}

impl Piece {
    /// The total length of the pieces' text.
    pub fn bytes(pieces: &[Self]) -> usize {
        pieces.iter().map(|piece| piece.text().len()).sum()
    }

    /// The documents of these pieces.
    pub fn parse_all(pieces: &[Self]) -> Result<Vec<Document>> {
        Ok(Rendering { pieces: pieces.into(), ..Rendering::default() }.into_documents()?.0)
    }

    pub(super) fn text(&self) -> &str {
        if let Content::Text(text) = &self.content { text } else { "" }
    }

    fn parse(&self, room: &mut SizeLimit, keeps_crd_text: bool) -> Result<Vec<Value>> {
        let mut bodies = Vec::new();
        for document in Self::documents(self.text()) {
            if let Some(crd) = keeps_crd_text.then(|| crd::text::read(document)).flatten() {
                bodies.push(crd);
                continue;
            }
            bodies
                .extend(yaml::read_json_within(&self.source, &[document, "\n"].concat(), room).map_err(Self::broken)?);
        }
        Ok(bodies)
    }

    /// Cuts a template's output as Helm does: at any line that starts with `---`, whatever follows on that line, since
    /// trim markers often pull the next line up to it. Each document is read with one line break added.
    pub fn documents(text: &str) -> impl Iterator<Item = &str> {
        let text = text.trim_start();
        let mut rest = Some(text.strip_prefix("---").map_or(text, str::trim_start));
        let next = move || {
            let text = rest.take()?;
            let Some(cut) = memchr::memmem::find(text.as_bytes(), b"\n---") else { return Some(text) };
            rest = Some(text[cut + 4..].trim_start());
            Some(text[..cut].trim_ascii_end())
        };
        std::iter::from_fn(next).filter(|document| !document.is_empty())
    }

    /// Adds a note that the lines in the error are the template's output, not its source.
    pub fn broken(error: Diagnostic) -> Diagnostic {
        error.note("these lines are the template's output, counted from the start of their document")
    }
}
