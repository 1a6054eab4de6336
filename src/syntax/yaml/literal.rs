//! Scalars after `|` and `>`.

use super::cursor::{Cursor, Fault, breaks, fold};

impl Cursor<'_> {
    /// Reads from the `|` or `>` to the first line that is indented less than the text.
    pub(super) fn block_scalar(&mut self, parent: isize) -> Result<String, Fault> {
        let folded = self.byte() == b'>';
        self.at += 1;
        let (mut chomping, mut indent) = (None, None);
        loop {
            match self.byte() {
                sign @ (b'+' | b'-') if chomping.is_none() => chomping = Some(sign),
                digit @ b'1'..=b'9' if indent.is_none() => indent = Some(parent.max(0) + isize::from(digit - b'0')),
                _ => break,
            }
            self.at += 1;
        }
        self.finish_line("`|` or `>`")?;
        self.may_open = true;

        let first = self.at;
        let deepest = self.pass_empty_lines(indent.unwrap_or(isize::MAX))?;
        let indent = indent.unwrap_or(deepest.max(parent + 1).max(1));
        let (mut text, mut gap) = (String::new(), &self.text[first..self.at]);
        let mut last_line_folds = false;
        while self.column() == indent && self.byte() != 0 {
            let folds = folded && !matches!(self.byte(), b' ' | b'\t');
            if folds && last_line_folds {
                fold(&mut text, gap);
            } else {
                match gap.as_bytes() {
                    // Only the indentation follows, as after most lines.
                    [b'\n', rest @ ..] if rest.len() == indent as usize => text.push('\n'),
                    _ => text.extend(breaks(gap)),
                }
            }
            let line = self.at;
            self.pass_line();
            let end = self.at;
            text.push_str(&self.text[line..end]);
            if self.eat_break() {
                self.pass_empty_lines(indent)?;
            }
            (gap, last_line_folds) = (&self.text[end..self.at], folds);
        }

        let unended = self.as_kubectl && self.byte() == 0 && self.column() > 0 && self.at > first;
        let kept = match chomping {
            Some(b'+') => usize::MAX,
            Some(_) => 0,
            None => usize::from(!text.is_empty()),
        };
        text.extend(breaks(gap).chain(unended.then_some('\n')).take(kept));
        Ok(text)
    }

    /// Passes up to `indent` spaces on each line until one holds more. Returns the deepest column reached.
    fn pass_empty_lines(&mut self, indent: isize) -> Result<isize, Fault> {
        let mut deepest = 0;
        loop {
            self.at += self.spaces().min(indent as usize);
            deepest = deepest.max(self.column());
            if self.byte() == b'\t' && self.column() < indent {
                return Err(self.fault("a tab cannot indent"));
            }
            if !self.eat_break() {
                return Ok(deepest);
            }
        }
    }
}
