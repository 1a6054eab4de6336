//! Instruments literal text and the tags that capture it, and drops lines that hold only tags.

use std::ops::Range;

use minijinja::machinery::{Span, Token};

use super::marker;
use super::source::Edits;

pub(super) fn instrument(tokens: &[(Token, Span)], file: usize, source: &str, edits: &mut Edits) {
    let mut literals = Literals::default();
    for (index, (token, span)) in tokens.iter().enumerate() {
        match token {
            Token::TemplateData(text) => literals.push(text, text.as_ptr().addr() - source.as_ptr().addr()),
            Token::VariableStart => literals.print(),
            Token::BlockStart => {
                let tag = tokens[index + 1..].split_inclusive(|(token, _)| matches!(token, Token::BlockEnd)).next();
                let print = format!("__print({file}, {})", span.start_offset);
                instrument_tag(tag.unwrap_or_default(), &print, &mut literals, edits);
            }
            _ => {}
        }
    }
    literals.end_line(0);
    for Literal { written, kept } in literals.all {
        let line_breaks = "\n".repeat(source[written.clone()].matches('\n').count());
        edits.replace(written, line_breaks + &marker::literal(file, kept));
    }
}

/// Instruments one `{% %}` tag. `tag` holds its tokens from the keyword to the closing delimiter.
fn instrument_tag(tag: &[(Token, Span)], print: &str, literals: &mut Literals, edits: &mut Edits) {
    let [(Token::Ident(keyword), first), .., (_, last)] = tag else { return };
    let (start, end) = (first.start_offset as usize, last.start_offset as usize);
    let open_capture = format!("filter __captured|{print} %}}{{% ");
    match *keyword {
        "include" => {
            edits.insert(start, open_capture);
            edits.insert(end, " %}{% endfilter ");
            literals.print();
        }
        "call" => {
            edits.insert(start, open_capture);
            literals.open_block();
        }
        "endcall" => {
            edits.insert(end, " %}{% endfilter ");
            literals.close_block();
        }
        "filter" => {
            edits.insert(first.end_offset as usize, format!(" __captured({})|", literals.indentation()));
            edits.insert(end, format!("|{print} "));
            literals.open_block();
        }
        "endfilter" => literals.close_block(),
        "set" => {
            let after_target =
                tag.iter().find(|(token, _)| matches!(token, Token::Assign | Token::Pipe | Token::BlockEnd));
            if let Some((Token::Pipe | Token::BlockEnd, span)) = after_target {
                edits.insert(span.start_offset as usize, "|__captured ");
                literals.open_definition();
            }
        }
        "macro" => literals.open_definition(),
        "endset" | "endmacro" => literals.close_definition(),
        // Switching escaping off would make captured text look like a value, and values need none.
        "autoescape" => edits.replace(start..end, "if true "),
        "endautoescape" => edits.replace(start..end, "endif "),
        _ => {}
    }
}

struct Literal {
    written: Range<usize>,
    kept: Range<usize>,
}

/// The literal text so far, and what is known of its last line.
///
/// Unlike `trim_blocks` and `lstrip_blocks`, this spares a line that prints something, so that
/// `a: {% if b %}c{% endif %}` keeps its line break.
#[derive(Default)]
struct Literals {
    all: Vec<Literal>,
    /// The current line's blanks, as a literal's index and a count at its end. They are dropped unless the line prints.
    blanks: Vec<(usize, usize)>,
    printed: bool,
    /// The saved value of `printed` for each line on which a still open definition started.
    outer: Vec<bool>,
}

impl Literals {
    fn push(&mut self, text: &str, start: usize) {
        let written = start..start + text.len();
        self.all.push(Literal { written: written.clone(), kept: written });
        let head = text.split_inclusive('\n').next().unwrap_or_default();
        if !head.trim_ascii().is_empty() {
            self.print();
        }
        if head.ends_with('\n') {
            self.end_line(if start == 0 { 0 } else { head.len() });
            self.printed = false;
        }
        let tail = text.rsplit('\n').next().unwrap_or_default();
        if !tail.trim_ascii().is_empty() {
            self.print();
        } else if !self.printed {
            self.blanks.push((self.all.len() - 1, tail.len()));
        }
    }

    /// Ends the line, whose break is the first `line_break` bytes of the last literal.
    fn end_line(&mut self, line_break: usize) {
        for (index, width) in self.blanks.drain(..) {
            self.all[index].kept.end -= width;
        }
        if let Some(last) = self.all.last_mut().filter(|_| !self.printed) {
            last.kept.start += line_break;
        }
    }

    fn indentation(&self) -> usize {
        self.blanks.first().map_or(0, |(_, width)| *width)
    }

    fn print(&mut self) {
        self.blanks.clear();
        self.printed = true;
    }

    /// Enters a block. Its output counts as printed on the opening line, and its body starts like a new line.
    fn open_block(&mut self) {
        self.blanks.clear();
        self.printed = false;
    }

    /// Enters a definition, such as a macro, which prints nothing where it is written.
    fn open_definition(&mut self) {
        self.end_line(0);
        self.outer.push(std::mem::take(&mut self.printed));
    }

    fn close_definition(&mut self) {
        self.end_line(0);
        self.printed = self.outer.pop().unwrap_or_default();
    }

    fn close_block(&mut self) {
        self.end_line(0);
        self.print();
    }
}
