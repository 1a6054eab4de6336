//! Shows where a Go template failed, and how it got there.

use std::collections::VecDeque;

use crate::syntax::diagnostic::{self, Diagnostic};
use crate::syntax::gotemplate::{Failure, Map, Place, Set, Value};

/// How many of the innermost calls are listed, before the outermost.
const CALLS_SHOWN: usize = 3;
/// Bounds the search for a key, since values can contain themselves.
const MAX_SEARCHED: usize = 100_000;

/// The chart rejected the values with `required` or `fail`.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Refused(pub(in crate::package::render) Diagnostic);

pub fn explain(failure: &Failure, set: &Set, values: &Map) -> anyhow::Error {
    let innermost = failure.trace.iter().enumerate().find_map(|(depth, place)| match place {
        Place::File { file, span } => Some((depth, set.files[*file], span.clone())),
        Place::Text { .. } => None,
    });
    let Some((depth, file, span)) = innermost else { return anyhow::anyhow!("{}", failure.message) };
    let is_in_secret =
        |place: &Place| matches!(place, Place::File { file, .. } if diagnostic::makes_secret(set.files[*file].source));
    // The outermost file is the one whose objects were being printed.
    let show =
        if failure.trace.last().is_some_and(is_in_secret) { Diagnostic::in_secret } else { Diagnostic::in_template };
    let mut diagnostic =
        show(failure.message.trim(), file.name, file.source, span).raised_by(set.files.iter().map(|file| file.source));
    if depth > 0 {
        diagnostic = diagnostic.note(format!("it failed at {}", describe(&failure.trace[0], set)));
    }
    if let Some((map, key)) = &failure.nil_entry
        && let Some(path) = path_to(map, values)
    {
        diagnostic = diagnostic.note(format!("the value {path}{key} is not set"));
    }
    let callers = &failure.trace[depth + 1..];
    let hidden = CALLS_SHOWN..callers.len().saturating_sub(1);
    for (index, caller) in callers.iter().enumerate() {
        if !hidden.contains(&index) || hidden.len() == 1 {
            diagnostic = diagnostic.note(format!("called from {}", describe(caller, set)));
        } else if index == hidden.start {
            diagnostic = diagnostic.note(format!("through {} more calls", hidden.len()));
        }
    }
    if failure.is_refusal { Refused(diagnostic).into() } else { diagnostic.into() }
}

fn describe(place: &Place, set: &Set) -> String {
    match place {
        Place::Text { line, column } => format!("line {line}, column {column} of the text given to tpl"),
        Place::File { file, span } => {
            let file = set.files[*file];
            format!("{}:{}", file.name, file.source[..span.start].matches('\n').count() + 1)
        }
    }
}

/// The path of the map `wanted` within `values`. It ends in a dot, unless it is the root.
fn path_to(wanted: &Map, values: &Map) -> Option<String> {
    let mut queue = VecDeque::from([(String::new(), Value::Map(values.clone()))]);
    let mut searched = 0;
    while let Some((path, value)) = queue.pop_front().filter(|(path, _)| searched < MAX_SEARCHED && path.len() < 1000) {
        let before = queue.len();
        match &value {
            Value::Map(map) if map.is(wanted) => return Some(path),
            Value::Map(map) => {
                queue.extend(map.sorted().into_iter().map(|(key, item)| (format!("{path}{key}."), item)))
            }
            Value::List(items) => {
                let list = path.trim_end_matches('.');
                queue.extend(items.iter().enumerate().map(|(index, item)| (format!("{list}[{index}]."), item.clone())));
            }
            _ => {}
        }
        searched += queue.len() - before;
    }
    None
}
