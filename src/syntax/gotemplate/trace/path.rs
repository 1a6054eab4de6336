//! How the running code was reached.

use crate::syntax::gotemplate::{List, Value};

/// The template calls and loops around the running code, the outermost first.
#[derive(Default)]
pub struct Path {
    /// Where each running template was called.
    pub callers: Vec<Caller>,
    /// The running loops.
    pub loops: Vec<Loop>,
    /// How many loop iterations have begun.
    pub(crate) rounds: usize,
    /// The list that `len` was last given.
    pub(crate) measured: Option<List>,
}

/// The location of a call in a template's source.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The file's position in the set, or `None` in a text given to `tpl`.
    pub file: Option<usize>,
    /// The checksum of the `tpl` text, if the call is in one.
    pub text: u32,
    /// The byte at which the call starts.
    pub offset: u32,
}

/// One iteration of a `range`.
pub struct Loop {
    /// The iteration's number, unique within the render.
    pub number: usize,
    /// The number of the loop's first iteration.
    pub first: usize,
    /// A map's key, or else the position.
    pub key: Value,
    /// The item.
    pub item: Value,
    /// Whether this is a counting loop, such as `range until 3`.
    pub is_count: bool,
    /// The list whose length a counting loop runs to, if there is one.
    pub measured: Option<List>,
}
