//! Markers that stand for template text and printed values. They hold only numbers, so no value can be mistaken for
//! one.

use std::fmt::Write;
use std::ops::Range;

use super::source::Origin;

/// Delimits a placeholder. It is a Unicode noncharacter, which YAML accepts anywhere and real text does not use.
const FENCE: char = '\u{FDD0}';

/// One item of what minijinja writes.
pub(super) enum Marker {
    /// Literal text of a template: where it starts, and its length in bytes.
    Literal(Origin, usize),
    /// A printed value, by its index.
    Slot(usize),
}

pub(super) fn literal(file: usize, bytes: Range<usize>) -> String {
    format!("{file},{},{};", bytes.start, bytes.len())
}

pub(super) fn slot(index: usize) -> String {
    format!("{index};")
}

pub(super) fn read(output: &str) -> impl Iterator<Item = Marker> {
    output.split_terminator(';').filter_map(|marker| {
        let mut numbers = marker.trim_start().split(',').map_while(|number| number.parse().ok());
        Some(match (numbers.next()?, numbers.next().zip(numbers.next())) {
            (file, Some((offset, length))) => Marker::Literal(Origin { file, offset }, length),
            (index, None) => Marker::Slot(index),
        })
    })
}

/// Appends the placeholder for the value in `slot` to YAML text.
pub(super) fn push_placeholder(yaml: &mut String, slot: usize) {
    let _ = write!(yaml, "{FENCE}{slot}{FENCE}");
}

pub(super) fn has_placeholder(text: &str) -> bool {
    text.contains(FENCE)
}

/// The slot whose placeholder is all of `text`.
pub(super) fn sole_placeholder(text: &str) -> Option<usize> {
    text.strip_prefix(FENCE)?.strip_suffix(FENCE)?.parse().ok()
}

/// Each stretch of literal text, with the slot that follows it.
pub(super) fn split_placeholders(text: &str) -> impl Iterator<Item = (&str, Option<usize>)> {
    let mut parts = text.split(FENCE);
    std::iter::from_fn(move || Some((parts.next()?, parts.next().and_then(|slot| slot.parse().ok()))))
}
