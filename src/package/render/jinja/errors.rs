//! Turns faults into errors that show the template's source, and never a value.

use std::error::Error as _;

use minijinja::{Error, ErrorKind, Value};

use super::source::{Origin, Source};
use crate::syntax::diagnostic::{self, Diagnostic};

/// Helm's template functions, each with the Jinja filter that replaces it.
const SPRIG_FILTERS: [(&str, &str); 7] = [
    ("b64enc", "b64encode"),
    ("b64dec", "b64decode"),
    ("sha256sum", "sha256"),
    ("toYaml", "toyaml"),
    ("toJson", "tojson"),
    ("toString", "string"),
    ("trunc", "truncate"),
];

/// A fault in a template's output.
pub(super) struct Fault {
    pub message: String,
    pub origin: Origin,
    pub help: Option<&'static str>,
}

impl Fault {
    pub fn show(self, sources: &[Source], rendered: usize) -> Diagnostic {
        let source = &sources[self.origin.file];
        let rest = &source.text[self.origin.offset..];
        let length = rest.find(" }}").unwrap_or(rest.len());
        let diagnostic =
            point_at(source, &sources[rendered], self.message, self.origin.offset, self.origin.offset + length);
        self.help.into_iter().fold(diagnostic, Diagnostic::help)
    }
}

/// An error in a source that is not yet instrumented.
pub(super) fn syntax(error: &Error, source: &Source) -> Diagnostic {
    let range = error.range().unwrap_or_default();
    let is_go = source.text.get(range.start..).is_some_and(|rest| {
        [".Values", ".Release", ".Chart", ".Capabilities", ".Files"].iter().any(|field| rest.starts_with(field))
    });
    let help = is_go.then_some("a .j2 file is Jinja: write `values.name`, or drop the .j2 for a Go template");
    help.into_iter().fold(point_at(source, source, message(error), range.start, range.end), Diagnostic::help)
}

/// An error of the engine while it ran the template `sources[file]`.
pub(super) fn engine(outermost: &Error, sources: &[Source], file: usize, context: &Value) -> Diagnostic {
    let mut error = outermost;
    while let Some(cause) =
        error.source().and_then(|cause| cause.downcast_ref::<Error>()).filter(|cause| cause.name().is_some())
    {
        error = cause;
    }
    let source = sources.iter().find(|source| Some(source.name.as_str()) == error.name()).unwrap_or(&sources[file]);
    let (mut start, mut end) = match error.range() {
        Some(range) => (source.original_offset(range.start), source.original_offset(range.end)),
        None => (source.line_start(error.line().unwrap_or(1)), source.text.len()),
    };
    let message = message(error);
    let undefined = message.split_once("` is undefined").and_then(|(before, _)| before.rsplit('`').next());
    if start == end || undefined.is_some() {
        let line_start = source.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = source.text[line_start..].lines().next().unwrap_or_default();
        let found = undefined.and_then(|path| Some((line.find(path)?, path.len())));
        let (column, length) = found.unwrap_or((line.len() - line.trim_start().len(), line.len()));
        (start, end) = (line_start + column, line_start + column + length);
    }
    let help = match error.kind() {
        ErrorKind::TemplateNotFound => Some("name a `.j2` file by its path below templates/".into()),
        ErrorKind::UnknownFilter => {
            let name = message.split(' ').nth(1);
            let known = SPRIG_FILTERS.iter().find(|(sprig, _)| Some(*sprig) == name);
            known.map(|(_, own)| format!("in Jinja, it is `{own}`"))
        }
        _ => undefined.map(|path| match suggestion(path, context) {
            Some(path) => format!("did you mean `{path}`?"),
            None => "if it is optional, use `| default(...)` or `is defined`".into(),
        }),
    };
    let mut diagnostic =
        help.into_iter().fold(point_at(source, &sources[file], message.clone(), start, end), Diagnostic::help);
    if source.path != sources[file].path {
        diagnostic = diagnostic.note(format!("while rendering {}", sources[file].path));
    }
    diagnostic.raised_by(sources.iter().map(|source| &*source.text))
}

/// Leaves out the details in which minijinja quotes a value.
fn message(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "this template takes too many steps or too much memory".into(),
        (ErrorKind::TemplateNotFound, _) => "there is no such template".into(),
        (_, Some(detail)) if detail.starts_with("unable to calculate") => "overflow or division by zero".into(),
        (ErrorKind::InvalidOperation | ErrorKind::UndefinedError | ErrorKind::UnknownFilter, Some(detail)) => {
            detail.into()
        }
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// An existing path that `path` may be a typo of, differing only in its last name.
fn suggestion(path: &str, context: &Value) -> Option<String> {
    let mut names: Vec<&str> = path.split('.').collect();
    let missing = names.pop()?;
    let parent = names.iter().try_fold(context.clone(), |value, name| value.get_attr(name).ok())?;
    let keys: Vec<_> = parent.as_object()?.try_iter_pairs()?.map(|(key, _)| key.to_string()).collect();
    names.push(crate::words::nearest(missing, keys.iter().map(String::as_str))?);
    Some(names.join("."))
}

/// A diagnostic in `source`. It is masked if `rendered`, the template that was being rendered, makes a Secret.
fn point_at(source: &Source, rendered: &Source, message: String, start: usize, end: usize) -> Diagnostic {
    let show = if diagnostic::makes_secret(&rendered.text) { Diagnostic::in_secret } else { Diagnostic::in_template };
    show(message, &source.path, &source.text, start..end)
}
