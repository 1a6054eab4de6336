//! Why and where a template stopped.

use std::ops::Range;

use crate::syntax::gotemplate::{Key, Map};

/// An error while a template ran.
#[derive(Debug)]
pub struct Failure {
    /// What went wrong.
    pub message: String,
    /// Whether the message is the chart's own, from `fail` or `required`.
    pub is_refusal: bool,
    /// Where it went wrong, and then each call that led there.
    pub trace: Vec<Place>,
    /// The map and the key whose nil value caused it.
    pub nil_entry: Option<(Map, Key)>,
}

/// A place in a template.
#[derive(Debug)]
pub enum Place {
    /// In a file of the set.
    File {
        /// Its position among the set's files.
        file: usize,
        /// The bytes of its source.
        span: Range<usize>,
    },
    /// In a text given to `tpl`, which is not kept since it may be a secret.
    Text {
        /// Counts from 1.
        line: usize,
        /// Counts from 1.
        column: usize,
    },
}

impl Place {
    pub(super) fn in_text(text: &str, offset: usize) -> Self {
        let mut lines = text[..offset].rsplit('\n');
        Self::Text { column: lines.next().unwrap_or_default().chars().count() + 1, line: lines.count() + 1 }
    }
}

impl Failure {
    #[cold]
    pub(super) fn new(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { message: message.into(), is_refusal: false, trace: Vec::new(), nil_entry: None })
    }

    #[cold]
    pub(super) fn at(mut self: Box<Self>, place: Place) -> Box<Self> {
        self.trace.push(place);
        self
    }
}
