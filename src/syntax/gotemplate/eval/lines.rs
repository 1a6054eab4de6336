//! Which part of a template printed each line of its output.

use super::{Evaluator, Frame, Span};

/// A text or an action that printed from `at` on.
pub(super) struct Printer {
    at: usize,
    file: usize,
    offset: usize,
    is_text: bool,
}

impl Evaluator<'_> {
    /// Turns [`Self::lines`] on or off.
    pub fn map_lines(&mut self, is_on: bool) {
        self.printers = is_on.then(Vec::new);
    }

    #[inline]
    pub(super) fn note_printer(&mut self, frame: &Frame, span: Span, is_text: bool) {
        let (Some(printers), Some(file)) = (&mut self.printers, frame.file) else { return };
        // What an `include` printed was taken back, and is printed again by the action around it.
        let at = self.out.len();
        printers.truncate(printers.partition_point(|printer| printer.at < at));
        printers.push(Printer { at, file, offset: span.start as usize, is_text });
    }

    /// For each line of the latest run's output, the file and the offset that its first word comes from.
    pub fn lines(&self) -> Vec<(usize, usize)> {
        let Some(printers) = &self.printers else { return Vec::new() };
        let mut start = 0;
        let origin = |line: &str| {
            let at = start + line.len() - line.trim_start_matches(' ').len();
            start += line.len();
            let printer = printers[..printers.partition_point(|printer| printer.at <= at)].last()?;
            Some((printer.file, printer.offset + if printer.is_text { at - printer.at } else { 0 }))
        };
        self.out.split_inclusive('\n').map_while(origin).collect()
    }
}
