//! Parses a template's text and control structures.

mod cursor;
mod literal;
mod pipeline;

use std::ops::Range;

use cursor::Cursor;

use super::depth::with_stack;
use super::tree::{Body, Control, Node, Span, Tree};
use super::{Key, MAX_TEXT};

/// How deep blocks, `else if` chains and parentheses may nest.
const MAX_NESTING: usize = 1000;
/// The most [`Tree::parts`] that a source may have.
pub const MAX_PARTS: usize = 2_000_000;

/// Why a source is not a template. The message quotes none of it, since `tpl` may be given a secret.
#[derive(Debug)]
pub struct SyntaxError {
    /// What is wrong.
    pub message: &'static str,
    /// The bytes at fault.
    pub span: Range<usize>,
}

type Parsed<T> = Result<T, SyntaxError>;

fn error<T>(message: &'static str, span: Range<usize>) -> Parsed<T> {
    Err(SyntaxError { message, span })
}

/// Parses a source.
pub fn parse(source: &str) -> Result<Tree, SyntaxError> {
    parse_with(source, &[])
}

/// The same, with further functions.
pub fn parse_with<'s>(source: &'s str, functions: &'s [(&'s str, super::Function)]) -> Result<Tree, SyntaxError> {
    if source.len() > MAX_TEXT {
        return error("the template is over the limit of 64 MiB", 0..0);
    }
    let mut parser = Parser { cursor: Cursor::new(source), functions, ..Parser::default() };
    parser.tree.nodes.reserve(source.len() / 40);
    parser.tree.expressions.reserve(source.len() / 32);
    let (main, closer) = parser.body()?;
    match closer {
        Closer::Source => Ok(Tree { main, ..parser.tree }),
        Closer::End(span) | Closer::Else(span) => error("there is no open block for this to belong to", span),
    }
}

/// A quick check without parsing. If it is false, the source defines no template.
pub fn may_define(source: &str) -> bool {
    ["define", "block"].into_iter().any(|keyword| memchr::memmem::find(source.as_bytes(), keyword.as_bytes()).is_some())
}

/// What ended a list of nodes.
enum Closer {
    Source,
    End(Range<usize>),
    /// An `else`. The rest of its action is still to be read.
    Else(Range<usize>),
}

struct Variable<'s> {
    name: &'s str,
    /// False if the name is known, but nothing sets the variable on the way to this point.
    is_set: bool,
}

/// The parser state that starts anew in each template definition.
#[derive(Default)]
struct Scope<'s> {
    variables: Vec<Variable<'s>>,
    slots: usize,
    loops: usize,
    has_content: bool,
}

#[derive(Default)]
struct Parser<'s> {
    cursor: Cursor<'s>,
    tree: Tree,
    functions: &'s [(&'s str, super::Function)],
    scope: Scope<'s>,
    depth: usize,
    /// The names of the definitions that are not blank.
    defined: foldhash::HashSet<Key>,
}

impl Parser<'_> {
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return self.cursor.fail("this nests over 1000 levels deep");
        }
        self.depth += 1;
        let parsed = with_stack(self.depth, || parse(self));
        self.depth -= 1;
        parsed
    }

    fn ensure_room(&self) -> Parsed<()> {
        if self.tree.parts() > MAX_PARTS {
            return error("the template is over the limit of 2000000 parts", 0..0);
        }
        Ok(())
    }

    fn body(&mut self) -> Parsed<(Body, Closer)> {
        let fresh = Scope { variables: vec![Variable { name: "$", is_set: true }], slots: 1, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, fresh);
        let start = self.tree.nodes.len();
        let closer = self.list()?;
        let scope = std::mem::replace(&mut self.scope, outer);
        let nodes = Span::new(start, self.tree.nodes.len());
        Ok((Body { nodes, slots: scope.slots as u32, is_blank: !scope.has_content }, closer))
    }

    fn list(&mut self) -> Parsed<Closer> {
        loop {
            self.ensure_room()?;
            let (text, has_action) = self.cursor.text();
            if !text.is_empty() {
                self.scope.has_content = self.scope.has_content || !self.cursor.source[text.clone()].trim().is_empty();
                self.tree.nodes.push(Node::Text(Span::new(text.start, text.end)));
            }
            if !has_action {
                return Ok(Closer::Source);
            }
            if !self.cursor.comment()?
                && let Some(closer) = self.action()?
            {
                return Ok(closer);
            }
        }
    }

    fn action(&mut self) -> Parsed<Option<Closer>> {
        self.cursor.skip_space();
        let start = self.cursor.at;
        let word = self.cursor.word();
        let span = start..self.cursor.at;
        match word {
            "end" => return self.cursor.close().map(|()| Some(Closer::End(span))),
            "else" => return Ok(Some(Closer::Else(span))),
            "define" if self.depth > 0 => return error("define cannot stand inside another block", span),
            "define" => {
                let name = self.template_name()?;
                self.cursor.close()?;
                return self.definition(name, span).map(|()| None);
            }
            "if" => self.control(Control::If, span)?,
            "with" => self.control(Control::With, span)?,
            "range" => self.control(Control::Range, span)?,
            "break" | "continue" if self.scope.loops == 0 => return error("this must stand inside a range", span),
            "break" | "continue" => {
                self.cursor.close()?;
                self.tree.nodes.push(if word == "break" { Node::Break } else { Node::Continue });
            }
            "template" | "block" => self.template(word == "block", span)?,
            _ => {
                self.cursor.at = start;
                let pipeline = self.pipeline(1)?;
                self.cursor.close()?;
                self.tree.nodes.push(Node::Action(pipeline));
            }
        }
        self.scope.has_content = true;
        Ok(None)
    }

    fn template_name(&mut self) -> Parsed<Key> {
        self.cursor.skip_space();
        match self.cursor.peek() {
            b'"' | b'`' => Ok(literal::string(&mut self.cursor)?.into()),
            _ => self.cursor.fail("expected a template's name in quotes"),
        }
    }

    fn template(&mut self, is_block: bool, keyword: Range<usize>) -> Parsed<()> {
        let name = self.template_name()?;
        let span = Span::new(keyword.start, self.cursor.at);
        self.cursor.skip_space();
        let pipeline = if is_block || !self.cursor.is_at_close() { Some(self.pipeline(1)?) } else { None };
        self.cursor.close()?;
        self.tree.nodes.push(Node::Template { name: self.tree.strings.len() as u32, pipeline, span });
        self.tree.strings.push(name.clone());
        if is_block { self.definition(name, keyword) } else { Ok(()) }
    }

    fn definition(&mut self, name: Key, keyword: Range<usize>) -> Parsed<()> {
        let place = self.tree.nodes.len();
        self.tree.nodes.push(Node::Skip(0));
        let (body, closer) = self.nested(Self::body)?;
        expect_end(closer, keyword.clone())?;
        self.tree.nodes[place] = Node::Skip(body.nodes.end);
        if !body.is_blank && !self.defined.insert(name.clone()) {
            return error("this file already defines a template of this name", keyword);
        }
        self.tree.definitions.push((name, body));
        Ok(())
    }

    fn control(&mut self, kind: Control, keyword: Range<usize>) -> Parsed<()> {
        let outer = self.scope.variables.len();
        let is_loop = usize::from(kind == Control::Range);
        let pipeline = self.pipeline(1 + is_loop)?;
        self.cursor.close()?;
        let (place, declared) = (self.tree.nodes.len(), self.scope.variables.len());
        self.tree.nodes.push(Node::Skip(0));
        self.scope.loops += is_loop;
        let closer = self.nested(Self::list)?;
        self.scope.loops -= is_loop;
        let middle = self.tree.nodes.len();
        if let Closer::Else(_) = closer {
            self.scope.variables[declared..].iter_mut().for_each(|variable| variable.is_set = false);
            self.nested(|parser| parser.otherwise(kind, keyword))?;
        } else {
            expect_end(closer, keyword)?;
        }
        self.scope.variables.truncate(outer);
        self.tree.nodes[place] = Node::Control { kind, pipeline, otherwise: Span::new(middle, self.tree.nodes.len()) };
        Ok(())
    }

    fn otherwise(&mut self, kind: Control, keyword: Range<usize>) -> Parsed<()> {
        self.cursor.skip_space();
        let start = self.cursor.at;
        match (kind, self.cursor.word()) {
            (Control::If, "if") | (Control::With, "with") => self.control(kind, keyword),
            (_, "") => {
                self.cursor.close()?;
                expect_end(self.list()?, keyword)
            }
            _ => error("only an if takes `else if`, and only a with takes `else with`", start..self.cursor.at),
        }
    }
}

fn expect_end(closer: Closer, keyword: Range<usize>) -> Parsed<()> {
    match closer {
        Closer::End(_) => Ok(()),
        Closer::Else(span) => error("expected {{ end }}, found {{ else }}", span),
        Closer::Source => error("this block has no {{ end }}", keyword),
    }
}
