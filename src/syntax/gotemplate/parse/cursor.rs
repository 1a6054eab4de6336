//! Moves through a template's source: delimiters, trim markers, comments and words.

use std::ops::Range;

use super::{Parsed, error};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

#[derive(Default)]
pub struct Cursor<'s> {
    pub source: &'s str,
    pub at: usize,
    /// Where the latest action started.
    opened: usize,
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s str) -> Self {
        Self { source, ..Self::default() }
    }

    pub fn rest(&self) -> &'s [u8] {
        &self.source.as_bytes()[self.at..]
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.source.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Skips white space, and returns whether there was any.
    pub fn skip_space(&mut self) -> bool {
        let start = self.at;
        while is_space(self.peek()) {
            self.at += 1;
        }
        self.at > start
    }

    /// Reads text up to and including the next `{{`. Returns the text's range, and whether a `{{` was found.
    pub fn text(&mut self) -> (Range<usize>, bool) {
        let start = self.at;
        loop {
            let Some(offset) = memchr::memchr(b'{', self.rest()) else {
                self.at = self.source.len();
                return (start..self.at, false);
            };
            self.opened = self.at + offset;
            self.at = self.opened + 1;
            if self.eat("{") {
                break;
            }
        }
        let mut text = &self.source[start..self.opened];
        if matches!(self.rest(), [b'-', next, ..] if is_space(*next)) {
            self.at += 2;
            text = text.trim_end_matches(SPACE);
        }
        (start..start + text.len(), true)
    }

    /// Reads the rest of the action if it is a comment.
    pub fn comment(&mut self) -> Parsed<bool> {
        if !self.eat("/*") {
            return Ok(false);
        }
        let rest = self.rest();
        let Some(length) = memchr::memchr_iter(b'*', rest).find(|star| rest.get(star + 1) == Some(&b'/')) else {
            return error("this comment is never closed", self.opened..self.at);
        };
        self.at += length + 2;
        match self.rest() {
            [b'}', b'}', ..] => self.close(),
            [space, b'-', b'}', b'}', ..] if is_space(*space) => self.close(),
            _ => self.fail("a comment must end with `*/}}` or `*/ -}}`"),
        }
        .map(|()| true)
    }

    /// Whether `}}` comes next. Space must have been skipped.
    pub fn is_at_close(&self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => true,
            [b'-', b'}', b'}', ..] => is_space(self.source.as_bytes()[self.at - 1]),
            _ => false,
        }
    }

    pub fn close(&mut self) -> Parsed<()> {
        self.skip_space();
        if !self.is_at_close() {
            return self.fail("expected }}");
        }
        let trims = self.eat("-");
        self.at += 2;
        if trims {
            self.skip_space();
        }
        Ok(())
    }

    /// Reads letters, digits and underscores.
    #[inline]
    pub fn word(&mut self) -> &'s str {
        let (start, rest) = (self.at, self.rest());
        self.at += rest.iter().position(|byte| !IN_WORD[usize::from(*byte)]).unwrap_or(rest.len());
        if !self.peek().is_ascii() {
            self.pass_any_letters();
        }
        &self.source[start..self.at]
    }

    #[cold]
    fn pass_any_letters(&mut self) {
        let rest = self.source[self.at..].trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        self.at = self.source.len() - rest.len();
    }

    /// An error about the next character.
    #[cold]
    pub fn fail<T>(&self, message: &'static str) -> Parsed<T> {
        if self.rest().is_empty() {
            return error("this action is never closed", self.opened..self.opened + 2);
        }
        error(message, self.at..self.source.ceil_char_boundary(self.at + 1))
    }
}
