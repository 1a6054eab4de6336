//! Reads only the fields of a rendered document that decide its place in the output order.

use serde_json::Value;

use super::Json;
use super::nodes::Wanted;
use super::read::read_part;
use crate::syntax::diagnostic::Diagnostic;

/// What a document is at its top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// Nothing, only comments, or `null`.
    Null,
    /// A map.
    Map,
    /// A list or a scalar.
    Other,
}

/// The fields that Helm sorts documents by. One that is absent is null.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// What the document is.
    pub root: Root,
    /// `kind`.
    pub kind: Value,
    /// `metadata.name`.
    pub name: Value,
    /// `metadata.annotations`.
    pub annotations: Value,
}

/// Checks the whole first document as `read_first` does, but builds only the fields of [`Head`].
pub fn head(file: &str, text: &str) -> Result<Head, Diagnostic> {
    let wanted =
        |depth, key: &str| matches!((depth, key), (1, "kind" | "metadata") | (2, "name" | "annotations") | (3.., _));
    let mut document = read_part(file, text, &mut Json, Wanted::Entries(&wanted))?.unwrap_or_default();
    let root = match document {
        Value::Null => Root::Null,
        Value::Object(_) => Root::Map,
        _ => Root::Other,
    };
    let take = |map: &mut Value, key| map.get_mut(key).map(Value::take).unwrap_or_default();
    let mut metadata = take(&mut document, "metadata");
    Ok(Head {
        root,
        kind: take(&mut document, "kind"),
        name: take(&mut metadata, "name"),
        annotations: take(&mut metadata, "annotations"),
    })
}
