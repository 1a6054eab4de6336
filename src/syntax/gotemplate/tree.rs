//! A parsed template. Nodes and expressions lie flat in two lists, each parent before its children, and point into
//! the source for their text.

use std::ops::Range;

use super::{Function, Key};

/// A range of bytes in the source, or of indexes in the node or expression list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The limit on a source's size keeps both within 32 bits.
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// One parsed source, with the templates that it defines.
#[derive(Debug, Default)]
pub struct Tree {
    pub(super) nodes: Vec<Node>,
    pub(super) expressions: Vec<Expression>,
    /// Template names, and string constants that differ from their source.
    pub(super) strings: Vec<Key>,
    /// The checksum of the source, if the source is a text given to `tpl`.
    pub(super) checksum: u32,
    pub(super) main: Body,
    pub(super) definitions: Vec<(Key, Body)>,
}

impl Tree {
    /// How many texts, actions and operands it has.
    pub fn parts(&self) -> usize {
        self.nodes.len() + self.expressions.len()
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.nodes.capacity() * size_of::<Node>()
            + self.expressions.capacity() * size_of::<Expression>()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Body {
    pub nodes: Span,
    /// How many variables it has at most, `$` included.
    pub slots: u32,
    /// A blank template never replaces another.
    pub is_blank: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Node {
    Text(Span),
    /// A pipeline, which prints unless it sets variables.
    Action(u32),
    /// An `if`, `with` or `range`. Its body follows it, and ends where `otherwise` starts.
    Control {
        kind: Control,
        pipeline: u32,
        otherwise: Span,
    },
    Template {
        name: u32,
        pipeline: Option<u32>,
        span: Span,
    },
    /// Jumps over the body of a definition.
    Skip(u32),
    Break,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Control {
    If,
    With,
    Range,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Expression {
    pub term: Term,
    /// The source of the term and its fields.
    pub span: Span,
    /// Where in the source its fields, such as `.a.b`, start. They end with the span.
    pub fields: u32,
    /// The index after its last child.
    pub next: u32,
    /// For the first word of a command, the index after the command's last argument.
    pub command_end: u32,
}

/// A variable's place in its template's frame.
pub(super) type Slot = u32;

/// The slot of a variable that Go's parser accepts, although it is never set where it is used.
pub(super) const UNSET: Slot = Slot::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A string constant whose value is exactly the source between its quotes.
    Verbatim,
    String(u32),
    Variable(Slot),
    Call(Callee),
    /// A pipeline, followed by its commands. It sets the first `count` variables of `targets`.
    Pipeline {
        targets: [Slot; 2],
        count: u8,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Callee {
    Native(Function),
    And,
    Or,
    Include,
    Tpl,
    Lookup,
}
