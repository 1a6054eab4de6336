//! Scalars in single and double quotes.

use std::borrow::Cow;

use super::cursor::{Cursor, Fault, breaks, fold};

impl<'t> Cursor<'t> {
    /// Reads from the opening quote to just after the closing one.
    pub(super) fn quoted(&mut self) -> Result<Cow<'t, str>, Fault> {
        let (start, quote) = (self.at, self.byte());
        self.at += 1;
        let (mut text, mut copied) = (String::new(), self.at);
        loop {
            self.pass_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r' | 0xc2 | 0xe2));
            let piece = &self.text[copied..self.at];
            match self.byte() {
                b'\'' if self.ahead(1) == b'\'' => {
                    text.extend([piece, "'"]);
                    self.at += 2;
                }
                b'\'' | b'"' => {
                    self.at += 1;
                    return Ok(if text.is_empty() { piece.into() } else { (text + piece).into() });
                }
                b'\\' if quote == b'"' && self.ahead(1) != 0 => {
                    text.push_str(piece);
                    if self.break_length(1) > 0 {
                        self.at += 1;
                        text.extend(breaks(self.quoted_gap(start)?).skip(1));
                    } else {
                        let escape = self.at;
                        let message = "this is not a valid escape; write `\\\\` for a backslash, or use single quotes";
                        text.push(self.escape().ok_or_else(|| Fault(message.into(), escape))?);
                    }
                }
                _ if self.is_gap(0) => {
                    text.push_str(piece.trim_end_matches([' ', '\t']));
                    fold(&mut text, self.quoted_gap(start)?);
                }
                _ => {
                    self.at += 1;
                    continue;
                }
            }
            copied = self.at;
        }
    }

    /// The white space from the end of a line to the next text.
    fn quoted_gap(&mut self, start: usize) -> Result<&'t str, Fault> {
        let gap = self.at;
        while self.eat_break() {
            self.pass_blanks();
        }
        if self.at_document_edge() {
            return Err(self.fault_in("no closing quote ends the quoted text", start));
        }
        Ok(&self.text[gap..self.at])
    }

    fn escape(&mut self) -> Option<char> {
        let letter = self.ahead(1);
        self.at += 2;
        Some(match letter {
            b' ' | b'\t' | b'"' | b'\'' | b'\\' => letter.into(),
            b'/' if self.as_kubectl => '/',
            b'0' => '\0',
            b'a' => '\u{7}',
            b'b' => '\u{8}',
            b't' => '\t',
            b'n' => '\n',
            b'v' => '\u{b}',
            b'f' => '\u{c}',
            b'r' => '\r',
            b'e' => '\u{1b}',
            b'N' => '\u{85}',
            b'_' => '\u{a0}',
            b'L' => '\u{2028}',
            b'P' => '\u{2029}',
            b'x' => char::from_u32(self.hex(2)?)?,
            b'U' => char::from_u32(self.hex(8)?)?,
            b'u' => {
                let first = self.hex(4)?;
                // JSON writes a character beyond 16 bits as two escapes.
                char::from_u32(first).or_else(|| {
                    let second = (self.as_kubectl && self.eat(b'\\') && self.eat(b'u')).then(|| self.hex(4))??;
                    char::decode_utf16([first as u16, second as u16]).next()?.ok()
                })?
            }
            _ => return None,
        })
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let code = (0..digits).try_fold(0, |code, at| Some(code * 16 + char::from(self.ahead(at)).to_digit(16)?))?;
        self.at += digits;
        Some(code)
    }
}
