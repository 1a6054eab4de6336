//! Generated texts, and what each was made from.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashSet;

use crate::syntax::gotemplate::{Key, Str};

/// A range of text that came from a random or time call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Which bytes.
    pub range: Range<usize>,
    /// How the text was made, as an index into [`Forms`].
    pub form: usize,
}

/// How a generated text came about.
#[derive(Debug)]
pub enum Origin {
    /// It is the result of the host's call with this number.
    Call(usize),
    /// It is a field of a call's result, such as a certificate's `Cert`.
    Field(usize, Key),
    /// A function such as a hash made it from these forms, whose text no longer appears in it.
    Derived(Vec<usize>),
    /// It is the base64 encoding of this text, which has these marks.
    Base64(Str, Rc<[Mark]>),
}

/// One generated text: a call's result, or something that functions made from it.
#[derive(Debug)]
pub struct Form {
    /// How it came about.
    pub origin: Origin,
    /// The first of the calls that went into it.
    pub first_call: usize,
    /// Whether it went through a checksum function such as `sha256sum`.
    pub is_digest: bool,
    /// Whether ordinary text went into it too.
    pub is_mixed: bool,
}

/// Every generated text of a render.
#[derive(Debug, Default)]
pub struct Forms {
    all: Vec<Form>,
    /// The calls made in one loop iteration and printed in another, as when a helper caches its result.
    pub shared_calls: HashSet<usize>,
}

impl std::ops::Index<usize> for Forms {
    type Output = Form;

    fn index(&self, form: usize) -> &Form {
        &self.all[form]
    }
}

impl Forms {
    /// The calls that went into these forms, in the order in which they were made.
    pub fn calls(&self, forms: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut pending, mut seen, mut calls) = (Vec::from_iter(forms), HashSet::default(), Vec::new());
        while let Some(form) = pending.pop() {
            match &self[form].origin {
                _ if !seen.insert(form) => {}
                Origin::Call(call) | Origin::Field(call, _) => calls.push(*call),
                Origin::Derived(sources) => pending.extend(sources),
                Origin::Base64(_, marks) => pending.extend(marks.iter().map(|mark| mark.form)),
            }
        }
        calls.sort_unstable();
        calls.dedup();
        calls
    }

    pub(super) fn add(&mut self, origin: Origin, mut is_digest: bool, mut is_mixed: bool) -> usize {
        let (sources, call) = match &origin {
            Origin::Call(call) | Origin::Field(call, _) => (Vec::new(), *call),
            Origin::Derived(sources) => (sources.clone(), usize::MAX),
            Origin::Base64(_, marks) => (marks.iter().map(|mark| mark.form).collect(), usize::MAX),
        };
        let mut first_call = call;
        for source in sources.into_iter().map(|source| &self.all[source]) {
            first_call = first_call.min(source.first_call);
            is_digest |= source.is_digest;
            is_mixed |= source.is_mixed;
        }
        self.all.push(Form { origin, first_call, is_digest, is_mixed });
        self.all.len() - 1
    }
}

impl Mark {
    pub(super) fn moved(&self, from: usize, to: usize) -> Self {
        Self { range: self.range.start - from + to..self.range.end - from + to, form: self.form }
    }
}
