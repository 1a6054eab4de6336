//! Parses pipelines, commands and operands.

use std::borrow::Cow;

use super::{Parsed, Parser, Variable, error, literal};
use crate::syntax::gotemplate::builtins;
use crate::syntax::gotemplate::tree::{Expression, Slot, Span, Term, UNSET};

/// Finding a variable takes a search, so their number is bounded.
const MAX_VARIABLES: usize = 10_000;

impl<'s> Parser<'s> {
    /// Reads up to a `}}` or `)`, and gives the pipeline's place.
    pub(super) fn pipeline(&mut self, most_targets: usize) -> Parsed<u32> {
        self.cursor.skip_space();
        let start = self.cursor.at;
        let place = self.push(Term::Nil, start);
        let (names, count, declares) = self.targets(most_targets)?;
        let first = self.scope.variables.len();
        let mut targets = [UNSET; 2];
        for (target, name) in targets.iter_mut().zip(&names[..count]) {
            let known = if declares { None } else { self.slot(name) };
            *target = known.unwrap_or(if declares { self.scope.variables.len() as Slot } else { UNSET });
            if known.is_none() {
                self.scope.variables.push(Variable { name, is_set: false });
            }
        }
        self.scope.slots = self.scope.slots.max(self.scope.variables.len());
        if self.scope.slots > MAX_VARIABLES {
            return error("the template has over 10000 variables", start..self.cursor.at);
        }
        let end = self.commands()?;
        if declares {
            self.scope.variables[first..first + count].iter_mut().for_each(|variable| variable.is_set = true);
        }
        self.tree.expressions[place].term = Term::Pipeline { targets, count: count as u8 };
        self.finish(place, end, end);
        Ok(place as u32)
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`: the names, their number, and whether they are new.
    fn targets(&mut self, most: usize) -> Parsed<([&'s str; 2], usize, bool)> {
        let (start, mut names) = (self.cursor.at, [""; 2]);
        for count in 1..=most {
            if self.cursor.peek() != b'$' {
                break;
            }
            names[count - 1] = self.variable_name();
            let has_space = self.cursor.skip_space();
            let declares = self.cursor.eat(":=");
            if declares || has_space && self.cursor.eat("=") {
                return Ok((names, count, declares));
            }
            if !self.cursor.eat(",") {
                break;
            }
            self.cursor.skip_space();
        }
        self.cursor.at = start;
        Ok((names, 0, false))
    }

    fn variable_name(&mut self) -> &'s str {
        let start = self.cursor.at;
        self.cursor.at += 1;
        self.cursor.word();
        &self.cursor.source[start..self.cursor.at]
    }

    fn slot(&self, name: &str) -> Option<Slot> {
        let variables = &self.scope.variables;
        let set = variables.iter().rposition(|variable| variable.is_set && variable.name == name);
        set.map(|slot| slot as Slot).or_else(|| variables.iter().any(|variable| variable.name == name).then_some(UNSET))
    }

    fn is_at_end(&self) -> bool {
        self.cursor.peek() == b')' || self.cursor.is_at_close()
    }

    /// Parses a pipeline's commands, and returns where the last operand ends.
    fn commands(&mut self) -> Parsed<usize> {
        let first = self.tree.expressions.len();
        self.cursor.skip_space();
        loop {
            let head = self.tree.expressions.len();
            let end = self.command()?;
            let next = self.tree.expressions.len() as u32;
            let expression = &mut self.tree.expressions[head];
            expression.command_end = next;
            let can_run = matches!(expression.term, Term::Call(_) | Term::Variable(_) | Term::Pipeline { .. });
            if head > first && !can_run && expression.fields == expression.span.end {
                return error("only a function or a method can follow a |", expression.span.range());
            }
            self.cursor.eat("|");
            self.cursor.skip_space();
            if self.is_at_end() {
                return Ok(end);
            }
        }
    }

    fn command(&mut self) -> Parsed<usize> {
        loop {
            self.operand()?;
            let end = self.cursor.at;
            let has_space = self.cursor.skip_space();
            match self.cursor.peek() {
                b'|' => return Ok(end),
                _ if self.is_at_end() => return Ok(end),
                _ if has_space => {}
                b'-' => {
                    return self.cursor.fail("a name cannot hold `-`: read such a key as in `index .Values \"a-b\"`");
                }
                _ => return self.cursor.fail("expected a space, | or }}"),
            }
        }
    }

    fn is_at_field(&self) -> bool {
        matches!(self.cursor.rest(), [b'.', next, ..] if next.is_ascii_alphabetic() || *next == b'_' || !next.is_ascii())
    }

    fn operand(&mut self) -> Parsed<()> {
        self.ensure_room()?;
        let start = self.cursor.at;
        let place = if self.cursor.eat("(") {
            let place = self.nested(|parser| parser.pipeline(1))? as usize;
            if !self.cursor.eat(")") {
                return error("this parenthesis is never closed", start..start + 1);
            }
            self.tree.expressions[place].span.start = start as u32;
            place
        } else {
            let term = self.term()?;
            self.push(term, start)
        };
        let fields = self.cursor.at;
        let term = self.tree.expressions[place].term;
        if fields == start || matches!(term, Term::Variable(_) | Term::Call(_) | Term::Pipeline { .. }) {
            while self.is_at_field() {
                self.cursor.at += 1;
                if self.cursor.word().is_empty() {
                    return self.cursor.fail("expected a field's name");
                }
            }
        }
        self.finish(place, fields, self.cursor.at);
        Ok(())
    }

    fn term(&mut self) -> Parsed<Term> {
        let start = self.cursor.at;
        match self.cursor.rest() {
            _ if self.is_at_field() => Ok(Term::Dot),
            _ if self.is_at_end() => self.cursor.fail("expected a value"),
            [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => literal::number(&mut self.cursor),
            [b'.', ..] => {
                self.cursor.at += 1;
                Ok(Term::Dot)
            }
            [b'\'', ..] => literal::character(&mut self.cursor),
            [b'"' | b'`', ..] => Ok(match literal::string(&mut self.cursor)? {
                Cow::Borrowed(_) => Term::Verbatim,
                Cow::Owned(text) => {
                    self.tree.strings.push(text.into());
                    Term::String(self.tree.strings.len() as u32 - 1)
                }
            }),
            [b'$', ..] => {
                let name = self.variable_name();
                let slot = self.slot(name).map(Term::Variable);
                slot.map_or_else(|| error("this variable is not defined here", start..self.cursor.at), Ok)
            }
            _ => match self.cursor.word() {
                "" => self.cursor.fail("expected a value"),
                "nil" => Ok(Term::Nil),
                word @ ("true" | "false") => Ok(Term::Bool(word == "true")),
                name if let Some((_, own)) = self.functions.iter().find(|(own, _)| *own == name) => {
                    Ok(Term::Call(crate::syntax::gotemplate::tree::Callee::Native(*own)))
                }
                name => builtins::find(name).map_or_else(
                    || error("there is no function of this name", start..self.cursor.at),
                    |callee| Ok(Term::Call(callee)),
                ),
            },
        }
    }

    fn push(&mut self, term: Term, start: usize) -> usize {
        self.tree.expressions.push(Expression {
            term,
            span: Span::new(start, start),
            fields: 0,
            next: 0,
            command_end: 0,
        });
        self.tree.expressions.len() - 1
    }

    fn finish(&mut self, place: usize, fields: usize, end: usize) {
        let next = self.tree.expressions.len() as u32;
        let expression = &mut self.tree.expressions[place];
        (expression.fields, expression.span.end, expression.next) = (fields as u32, end as u32, next);
    }
}
