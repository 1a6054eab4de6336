//! Scalars without quotes.

use std::borrow::Cow;

use super::cursor::{Cursor, Fault, fold};

/// The bytes at which a word may end. The last two start the line breaks beyond ASCII.
const MAY_END: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b" \t\n\r:,?[]{}\xc2\xe2".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

impl<'t> Cursor<'t> {
    /// Reads a key up to its colon if it is one word that starts with a letter, as nearly all are.
    #[inline]
    pub(super) fn word_key(&mut self) -> Option<&'t str> {
        let rest = &self.text.as_bytes()[self.at..];
        let length = rest.iter().position(|byte| MAY_END[usize::from(*byte)])?;
        if !rest[0].is_ascii_alphabetic() || !matches!(rest[length..], [b':', b' ' | b'\n', ..]) {
            return None;
        }
        (self.at, self.may_open) = (self.at + length, false);
        Some(&self.text[self.at - length..self.at])
    }

    /// Reads a scalar and the white space after it. Returns its text and where that ends.
    #[inline]
    pub(super) fn plain(&mut self, indent: isize, in_flow: bool) -> Result<(Cow<'t, str>, usize), Fault> {
        self.check_plain_start(in_flow)?;
        let start = self.at;
        let mut end = self.plain_line(in_flow);
        let mut text = Cow::Borrowed(&self.text[start..end]);
        while self.eat_break() {
            self.may_open = true;
            self.at += self.spaces();
            if self.byte() == b'\t' && self.column() <= indent {
                return Err(self.fault("a tab cannot indent"));
            }
            self.pass_blanks();
            if self.break_length(0) > 0 {
                continue;
            }
            if !in_flow && self.column() <= indent || self.byte() == b'#' || self.at_document_edge() {
                break;
            }
            let (line, line_end) = (self.at, self.plain_line(in_flow));
            if line_end > line {
                fold(text.to_mut(), &self.text[end..line]);
                text.to_mut().push_str(&self.text[line..line_end]);
                (end, self.may_open) = (line_end, false);
            }
        }
        Ok((text, end))
    }

    #[inline]
    fn check_plain_start(&self, in_flow: bool) -> Result<(), Fault> {
        match self.byte() {
            b'-' if self.is_gap(1) => Err(self.fault("a list item cannot start here")),
            b'?' | b':' if in_flow || self.is_gap(1) => Err(self.fault("a key is missing or misplaced here")),
            byte @ (b',' | b']' | b'}' | b'&' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`' | b'\t') => {
                Err(self.fault(&format!("a value cannot start with {:?} unless it is quoted", char::from(byte))))
            }
            _ => Ok(()),
        }
    }

    /// Passes the words of one line and the blanks after them. Returns where the last word ends.
    #[inline]
    fn plain_line(&mut self, in_flow: bool) -> usize {
        let mut end = self.at;
        loop {
            let word = self.at;
            self.pass_while(|byte| !MAY_END[usize::from(byte)]);
            if self.at > word {
                end = self.at;
            }
            match self.byte() {
                b' ' | b'\t' => {
                    self.pass_blanks();
                    if self.byte() == b'#' {
                        return end;
                    }
                }
                b':' if self.is_gap(1) => return end,
                b',' | b'?' | b'[' | b']' | b'{' | b'}' if in_flow => return end,
                _ if self.is_gap(0) => return end,
                _ => {
                    self.at += 1;
                    end = self.at;
                }
            }
        }
    }
}
