//! A place in YAML text, and the white space and comments between its tokens.

/// What is wrong, and at which byte.
pub(super) struct Fault(pub String, pub usize);

/// YAML 1.1 ends a line at each of these.
const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

pub(super) struct Cursor<'t> {
    pub text: &'t str,
    pub at: usize,
    pub line_start: usize,
    /// Whether a block list or map may begin here: only indentation, `- ` or `? ` came before on this line.
    pub may_open: bool,
    /// Whether to read like kubectl, which unlike Helm adds a missing final newline and accepts JSON's escapes.
    pub as_kubectl: bool,
    has_wide_breaks: bool,
}

impl<'t> Cursor<'t> {
    /// Refuses control characters, so that a zero byte can stand for the end.
    pub fn new(text: &'t str, as_kubectl: bool) -> Result<Self, Fault> {
        const CHUNK: usize = 128;
        let mut has_wide_breaks = false;
        for (index, chunk) in text.as_bytes().chunks(CHUNK).enumerate() {
            // Without an early exit, this compiles to vector instructions.
            if chunk.iter().fold(0, |any, &byte| any | u8::from(is_unusual(byte))) == 0 {
                continue;
            }
            let start = text.floor_char_boundary(index * CHUNK);
            for (offset, c) in text[start..text.ceil_char_boundary(index * CHUNK + chunk.len())].char_indices() {
                if BREAKS.contains(&c) {
                    has_wide_breaks |= !c.is_ascii();
                } else if c.is_control() && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}') {
                    return Err(Fault("control characters are not allowed".into(), start + offset));
                }
            }
        }
        let at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        Ok(Self { text, at, line_start: at, may_open: true, as_kubectl, has_wide_breaks })
    }

    pub fn byte(&self) -> u8 {
        self.ahead(0)
    }

    pub fn ahead(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(self.at + offset).copied().unwrap_or(0)
    }

    /// The current column. It is signed, since a document's root has an indentation of -1.
    pub fn column(&self) -> isize {
        (self.at - self.line_start) as isize
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte() == byte;
        self.at += usize::from(found);
        found
    }

    /// Consumes bytes while `wanted` holds. It must treat all non-ASCII bytes alike, so that no character is split.
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'t str {
        let start = self.at;
        self.pass_while(wanted);
        &self.text[start..self.at]
    }

    pub fn pass_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
    }

    /// How many spaces follow. Over half of a CRD is indentation, so eight are tested at once.
    #[inline]
    pub fn spaces(&self) -> usize {
        let (words, rest) = self.text.as_bytes()[self.at..].as_chunks();
        for (index, word) in words.iter().enumerate() {
            let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
            if others != 0 {
                return 8 * index + others.trailing_zeros() as usize / 8;
            }
        }
        8 * words.len() + rest.iter().take_while(|byte| **byte == b' ').count()
    }

    pub fn pass_blanks(&mut self) {
        self.pass_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    /// The length of the line break that lies `offset` bytes ahead, or zero.
    #[inline]
    pub fn break_length(&self, offset: usize) -> usize {
        match self.ahead(offset) {
            b'\n' => 1,
            b'\r' => 1 + usize::from(self.ahead(offset + 1) == b'\n'),
            0xc2 if self.ahead(offset + 1) == 0x85 => 2,
            0xe2 if self.ahead(offset + 1) == 0x80 && matches!(self.ahead(offset + 2), 0xa8 | 0xa9) => 3,
            _ => 0,
        }
    }

    #[inline]
    pub fn eat_break(&mut self) -> bool {
        let length = self.break_length(0);
        if length > 0 {
            self.at += length;
            self.line_start = self.at;
        }
        length > 0
    }

    /// Whether white space or the end lies `offset` bytes ahead.
    #[inline]
    pub fn is_gap(&self, offset: usize) -> bool {
        matches!(self.ahead(offset), b' ' | b'\t' | 0) || self.break_length(offset) > 0
    }

    /// Whether this byte stands here on its own, as in `- ` and `: `.
    #[inline]
    pub fn at_indicator(&self, byte: u8) -> bool {
        self.byte() == byte && self.is_gap(1)
    }

    #[inline]
    pub fn at_marker(&self, marker: &[u8; 3]) -> bool {
        self.at == self.line_start && self.text.as_bytes()[self.at..].starts_with(marker) && self.is_gap(3)
    }

    #[inline]
    pub fn at_document_edge(&self) -> bool {
        self.byte() == 0 || self.at_marker(b"---") || self.at_marker(b"...")
    }

    pub fn at_directive(&self) -> bool {
        self.at == self.line_start && self.byte() == b'%'
    }

    /// Whether at most a comment is left on this line.
    pub fn at_line_end(&self) -> bool {
        matches!(self.byte(), b'#' | 0) || self.break_length(0) > 0
    }

    pub fn pass_line(&mut self) {
        let rest = &self.text[self.at..];
        let end = if self.has_wide_breaks { rest.find(BREAKS) } else { memchr::memchr2(b'\n', b'\r', rest.as_bytes()) };
        self.at += end.unwrap_or(rest.len());
    }

    /// Passes what may follow the header of a block scalar or a directive, and the line break.
    pub fn finish_line(&mut self, what: &str) -> Result<(), Fault> {
        self.pass_blanks();
        if !self.at_line_end() {
            return Err(self.fault(&format!("only a comment can follow {what} on its line")));
        }
        self.pass_line();
        self.eat_break();
        Ok(())
    }

    /// Moves to the next token. Outside brackets, it stops at a tab that would be indentation.
    #[inline]
    pub fn skip(&mut self, in_flow: bool) {
        loop {
            match self.byte() {
                b' ' => self.at += self.spaces(),
                b'\t' if in_flow || !self.may_open => self.at += 1,
                b'#' => self.pass_line(),
                _ if self.eat_break() => self.may_open = true,
                _ => return,
            }
        }
    }

    #[cold]
    pub fn fault(&self, message: &str) -> Fault {
        Fault(if self.byte() == b'\t' { "a tab cannot indent; use spaces" } else { message }.into(), self.at)
    }

    /// A fault whose cause may lie as far back as `start`.
    #[cold]
    pub fn fault_in(&self, message: &str, start: usize) -> Fault {
        if start >= self.line_start || self.byte() == b'\t' {
            return self.fault(message);
        }
        let line = self.text[..start].matches('\n').count() + 1;
        self.fault(&format!("{message} that starts on line {line}"))
    }
}

/// Whether a byte is other than printable ASCII or a newline. It has no branch, so that many are tested at once.
#[inline]
pub(super) fn is_unusual(byte: u8) -> bool {
    (byte.wrapping_sub(b' ') > b'~' - b' ') & (byte != b'\n')
}

/// The line breaks in some white space, as a scalar holds them.
pub(super) fn breaks(gap: &str) -> impl Iterator<Item = char> {
    gap.char_indices().filter_map(|(at, c)| match c {
        ' ' | '\t' => None,
        '\r' if gap[at + 1..].starts_with('\n') => None,
        '\r' | '\u{85}' => Some('\n'),
        _ => Some(c),
    })
}

/// Joins two lines: one line break becomes a space, and of several the first is dropped.
pub(super) fn fold(text: &mut String, gap: &str) {
    let length = text.len();
    let mut breaks = breaks(gap);
    text.extend(breaks.next().filter(|&first| first != '\n'));
    text.extend(breaks);
    if text.len() == length {
        text.push(' ');
    }
}
