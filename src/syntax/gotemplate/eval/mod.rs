//! Runs templates: their text, control structures and calls of one another.

mod calls;
mod expression;
mod failure;
mod lines;
mod memo;
mod set;

use std::borrow::Cow;
use std::rc::Rc;

pub use failure::{Failure, Place};
use memo::Memo;
pub use set::{File, Set, Trees};

use super::depth::with_stack;
use super::trace::{Caller, Forms, Loop, Mark, Path, Trace};
use super::tree::{Control, Node, Slot, Span, Term, Tree, UNSET};
use super::{Args, Function, Key, ListKind, Map, Str, Value, budget, fmt};

/// What Go prints for nil, and Helm then removes.
pub const NO_VALUE: &str = "<no value>";
/// How many loop iterations and template calls one render may take.
const MAX_ROUNDS: usize = 10_000_000;
/// How deep blocks, parentheses and template calls may nest, all counted together.
const MAX_DEPTH: usize = 20_000;

/// Where a function is called.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The files of the set.
    pub files: &'a [File<'a>],
    /// The name of the file that is being rendered. The call itself may be in another file that this one includes.
    pub template: &'a str,
    /// Where the call stands.
    pub place: Caller,
    /// The template calls and loops that led to the call, in a traced run.
    pub path: Option<&'a Path>,
    /// The earlier calls whose results went into its arguments, in a traced run.
    pub inputs: &'a [usize],
    /// The source of the action that holds the call.
    pub action: &'a str,
    /// The function's name.
    pub function: &'a str,
}

/// Everything that a template learns from outside its data.
pub trait Host {
    /// Answers a call of a random or time function. If the result is generated, also returns a number for the call.
    fn generate(&mut self, site: Site, function: Function, args: Args) -> anyhow::Result<(Value, Option<usize>)>;

    /// The text to use instead of `text`, which a function derived from the result of call number `call`, if any.
    fn replacement(&self, call: usize, text: &str) -> Option<&str>;

    /// Answers a call of `lookup`.
    fn lookup(&mut self, args: Args) -> anyhow::Result<Value>;
}

type Run<T> = Result<T, Box<Failure>>;

/// Runs the files of a set. Limits and the cache of `tpl` texts span all of its runs.
pub struct Evaluator<'a> {
    set: &'a Set<'a>,
    host: &'a mut dyn Host,
    /// The name of the file that is being run.
    root: &'a str,
    /// The output. `include` and `tpl` append here too, and then remove what they wrote.
    out: String,
    variables: Vec<Value>,
    arguments: Vec<Value>,
    memo: Memo,
    trace: Option<Box<Trace>>,
    /// On request, what printed each stretch of `out`.
    printers: Option<Vec<lines::Printer>>,
    texts: foldhash::HashMap<Str, Rc<Tree>>,
    /// The running `tpl` texts that define templates, which hide those of the set.
    overlays: Vec<(Str, Rc<Tree>)>,
    /// The map and key of the latest field access that gave nil, and its span in the source.
    latest_nil: Option<(Map, Key, Span)>,
    rounds: usize,
    depth: usize,
    calls: usize,
}

/// One running template.
#[derive(Clone, Copy)]
struct Frame<'t> {
    source: &'t str,
    tree: &'t Tree,
    /// `None` in a text given to `tpl`.
    file: Option<usize>,
    /// The index of its first variable in `Evaluator::variables`.
    base: usize,
}

impl Frame<'_> {
    #[cold]
    fn place(&self, span: Span) -> Place {
        let in_file = |file| Place::File { file, span: span.range() };
        self.file.map_or_else(|| Place::in_text(self.source, span.start as usize), in_file)
    }

    #[cold]
    fn fail<T>(&self, span: Span, message: impl Into<String>) -> Run<T> {
        Err(Failure::new(message).at(self.place(span)))
    }

    /// The action around a part of the source.
    fn action(&self, within: Span) -> Span {
        let start = self.source[..within.start as usize].rfind("{{").unwrap_or(0);
        Span::new(start, self.source[start..].find("}}").map_or(start, |length| start + length))
    }

    fn caller(&self, span: Span) -> Caller {
        Caller { file: self.file, text: self.tree.checksum, offset: span.start }
    }

    fn span(&self, expression: u32) -> Span {
        self.tree.expressions[expression as usize].span
    }

    /// The variables that a pipeline sets.
    fn targets(&self, pipeline: u32) -> &[Slot] {
        match &self.tree.expressions[pipeline as usize].term {
            Term::Pipeline { targets, count } => &targets[..usize::from(*count)],
            _ => &[],
        }
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Evaluator<'a> {
    /// Creates an evaluator and resets this thread's [`budget`]. With `is_traced`, it marks generated text.
    pub fn new(set: &'a Set<'a>, host: &'a mut dyn Host, is_traced: bool) -> Self {
        budget::reset();
        Self {
            set,
            host,
            root: "",
            out: String::new(),
            variables: Vec::new(),
            arguments: Vec::new(),
            memo: Memo::default(),
            trace: is_traced.then(Box::default),
            printers: None,
            texts: Default::default(),
            overlays: Vec::new(),
            latest_nil: None,
            rounds: 0,
            depth: 0,
            calls: 0,
        }
    }

    /// Runs one of the set's files, and gives its output without any `<no value>`.
    pub fn run(&mut self, file: usize, dot: Value) -> Result<(String, Vec<Mark>), Box<Failure>> {
        self.out.clear();
        self.printers.iter_mut().for_each(Vec::clear);
        self.root = self.set.files[file].name;
        self.named(self.root, dot)?;
        let marks = self.take_marks(0);
        Ok((without_no_value(&self.out).into_owned(), marks))
    }

    /// The latest run's output as Go prints it, with each `<no value>`.
    pub(super) fn into_output(self) -> String {
        self.out
    }

    /// The forms that the marks of all runs refer to.
    pub fn into_forms(self) -> Forms {
        self.trace.map(|trace| trace.forms).unwrap_or_default()
    }

    /// Takes the marks of the output from `start` on, adjusted for the removal of each `<no value>`.
    fn take_marks(&mut self, start: usize) -> Vec<Mark> {
        let mut marks = self.trace.as_mut().map(|trace| trace.take_from(start)).unwrap_or_default();
        if !marks.is_empty() {
            let gaps = Vec::from_iter(self.out[start..].match_indices(NO_VALUE).map(|(at, _)| at));
            let moved = |at: usize| {
                let before = &gaps[..gaps.partition_point(|gap| *gap < at)];
                let inside = before.last().map_or(0, |gap| (gap + NO_VALUE.len()).saturating_sub(at));
                at + inside - NO_VALUE.len() * before.len()
            };
            marks.iter_mut().for_each(|mark| mark.range = moved(mark.range.start)..moved(mark.range.end));
        }
        marks
    }

    /// Runs a template that is called from this place.
    fn called_at<T>(&mut self, frame: &Frame, span: Span, run: impl FnOnce(&mut Self) -> T) -> T {
        let numbers = self.trace.as_mut().map(|trace| {
            trace.path.callers.push(frame.caller(span));
            std::mem::take(&mut trace.numbers)
        });
        let result = run(self);
        if let Some((trace, numbers)) = self.trace.as_mut().zip(numbers) {
            trace.path.callers.pop();
            trace.numbers = numbers;
        }
        result
    }

    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = with_stack(self.depth, || run(self));
        self.depth -= 1;
        result
    }

    fn step(&mut self) -> Run<()> {
        self.rounds += 1;
        if self.rounds > MAX_ROUNDS {
            return Err(Failure::new(format!("the templates take over {MAX_ROUNDS} loop rounds and calls")));
        }
        budget::check().and_then(|()| fmt::ensure_fits(&self.out)).map_err(|error| Failure::new(error.to_string()))
    }

    fn nodes(&mut self, frame: &Frame, nodes: Span, dot: &Value) -> Run<Flow> {
        let mut at = nodes.start;
        while at < nodes.end {
            at += 1;
            match frame.tree.nodes[at as usize - 1] {
                Node::Text(span) => {
                    self.note_printer(frame, span, true);
                    self.out.push_str(&frame.source[span.range()]);
                }
                Node::Action(pipeline) => self.action(frame, pipeline, dot)?,
                Node::Control { kind, pipeline, otherwise } => {
                    let body = Span { start: at, end: otherwise.start };
                    let value = self.pipeline(frame, pipeline, dot)?;
                    let flow = self.nested(|this| match kind {
                        Control::Range => this.range(frame, pipeline, [body, otherwise], &value, dot),
                        _ if !value.is_true() => this.nodes(frame, otherwise, dot),
                        _ => this.nodes(frame, body, if kind == Control::With { &value } else { dot }),
                    })?;
                    if flow != Flow::Next {
                        return Ok(flow);
                    }
                    at = otherwise.end;
                }
                Node::Template { name, pipeline, span } => {
                    let dot = pipeline.map_or(Ok(Value::Missing), |pipeline| self.pipeline(frame, pipeline, dot))?;
                    self.called_at(frame, span, |this| this.named(&frame.tree.strings[name as usize], dot))
                        .map_err(|failure| failure.at(frame.place(span)))?;
                }
                Node::Skip(end) => at = end,
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
            }
        }
        Ok(Flow::Next)
    }

    fn action(&mut self, frame: &Frame, pipeline: u32, dot: &Value) -> Run<()> {
        if let Some(trace) = &mut self.trace {
            trace.numbers.clear();
        }
        let value = self.pipeline(frame, pipeline, dot)?;
        self.note_printer(frame, frame.span(pipeline), false);
        let start = self.out.len();
        match &value {
            _ if !frame.targets(pipeline).is_empty() => return Ok(()),
            Value::Missing => self.out.push_str(NO_VALUE),
            _ => fmt::write(&mut self.out, &value)
                .or_else(|error| frame.fail(frame.span(pipeline), error.to_string()))?,
        }
        if let Some(trace) = &mut self.trace {
            trace.printed(&value, &mut self.out, start, self.host);
        }
        fmt::ensure_fits(&self.out).or_else(|error| frame.fail(frame.span(pipeline), error.to_string()))
    }

    fn range(
        &mut self,
        frame: &Frame,
        pipeline: u32,
        [body, otherwise]: [Span; 2],
        value: &Value,
        dot: &Value,
    ) -> Run<Flow> {
        let (targets, span, value) = (frame.targets(pipeline), frame.span(pipeline), value.plain());
        let position = |index: usize| Value::Int(index as i64);
        let items: &mut dyn Iterator<Item = (Value, Value)> = match &*value {
            Value::Missing => &mut std::iter::empty(),
            Value::List(list) => &mut list.iter().enumerate().map(|(index, item)| (position(index), item.clone())),
            Value::Bytes(bytes) => {
                &mut bytes.iter().enumerate().map(|(index, byte)| (position(index), Value::Uint8(*byte)))
            }
            Value::Map(map) => &mut map.sorted().into_iter().map(|(key, item)| (key.as_str().into(), item)),
            Value::Int(count) if targets.len() < 2 => &mut (0..*count).map(|index| (Value::Nil, Value::Int(index))),
            Value::Int64(count) if targets.len() < 2 => &mut (0..*count).map(|index| (Value::Nil, Value::Int64(index))),
            other => {
                return frame.fail(span, format!("range cannot iterate over a value of type {}", other.type_name()));
            }
        };
        let count = match &*value {
            Value::List(list) if list.kind == ListKind::Ints => Some(list.len() as i128),
            other => other.as_integer(),
        };
        let measured = self.trace.as_ref().and_then(|trace| trace.path.measured.clone());
        let measured = measured.filter(|list| Some(list.len() as i128) == count);
        let first = self.trace.as_ref().map_or(0, |trace| trace.path.rounds + 1);
        let mut is_empty = true;
        for (key, item) in items {
            is_empty = false;
            self.step().map_err(|failure| failure.at(frame.place(span)))?;
            for (target, value) in targets.iter().rev().zip([&item, &key]) {
                *self.variable(frame, *target, span)? = value.clone();
            }
            if let Some(Trace { path, .. }) = self.trace.as_deref_mut() {
                let (item, measured) = (item.clone(), measured.clone());
                path.rounds += 1;
                path.loops.push(Loop { number: path.rounds, first, key, item, is_count: count.is_some(), measured });
            }
            let flow = self.nodes(frame, body, &item)?;
            if let Some(trace) = &mut self.trace {
                trace.path.loops.pop();
            }
            if flow == Flow::Break {
                break;
            }
        }
        // In Go, a break in the else branch ends this loop and not the one around it.
        let continues = is_empty && self.nodes(frame, otherwise, dot)? == Flow::Continue;
        Ok(if continues { Flow::Continue } else { Flow::Next })
    }

    fn variable(&mut self, frame: &Frame, slot: Slot, span: Span) -> Run<&mut Value> {
        if slot == UNSET {
            return frame.fail(span, "this variable is not defined here");
        }
        Ok(&mut self.variables[frame.base + slot as usize])
    }
}

fn without_no_value(text: &str) -> Cow<'_, str> {
    if text.contains(NO_VALUE) { text.replace(NO_VALUE, "").into() } else { text.into() }
}
