//! Evaluates pipelines, fields and calls.

use super::{Evaluator, Failure, Frame, Run, Site};
use crate::syntax::gotemplate::budget::{self, BYTES_A_STEP};
use crate::syntax::gotemplate::builtins::Refusal;
use crate::syntax::gotemplate::tree::{Callee, Expression, Span, Term};
use crate::syntax::gotemplate::{Args, MapKind, Value, effects, fmt, table};

/// The arguments of a command, not yet evaluated.
#[derive(Default)]
struct Call {
    operands: Span,
    piped: Option<Value>,
}

impl Call {
    fn is_empty(&self) -> bool {
        self.operands.start == self.operands.end && self.piped.is_none()
    }
}

impl Evaluator<'_> {
    /// Evaluates a pipeline. The result is never [`Value::Nil`], which is why `(.a).b` passes where `.a.b` fails.
    pub(super) fn pipeline(&mut self, frame: &Frame, place: u32, dot: &Value) -> Run<Value> {
        let pipeline = &frame.tree.expressions[place as usize];
        let (mut at, mut piped) = (place + 1, None);
        while at < pipeline.next {
            let head = &frame.tree.expressions[at as usize];
            if let Term::Nil = head.term {
                return frame.fail(head.span, "nil is not a command");
            }
            let call = Call { operands: Span { start: head.next, end: head.command_end }, piped };
            piped = Some(match self.operand(frame, at, dot, call)? {
                Value::Nil => Value::Missing,
                value => value,
            });
            at = head.command_end;
        }
        let value = piped.unwrap_or(Value::Missing);
        for target in frame.targets(place) {
            *self.variable(frame, *target, pipeline.span)? = value.clone();
            if let Some(trace) = &mut self.trace {
                match (frame.base + *target as usize, trace.number(&value)) {
                    (slot, Some(number)) => trace.variables.insert(slot, number),
                    (slot, None) => trace.variables.remove(&slot),
                };
            }
        }
        Ok(value)
    }

    fn operand(&mut self, frame: &Frame, place: u32, dot: &Value, call: Call) -> Run<Value> {
        let expression = &frame.tree.expressions[place as usize];
        let (span, has_fields) = (expression.span, expression.fields < expression.span.end);
        budget::spend(1 + span.range().len() / BYTES_A_STEP).or_else(|error| frame.fail(span, error.to_string()))?;
        let value = match expression.term {
            Term::Dot if has_fields => return self.fields(frame, expression, dot, dot, call),
            Term::Call(callee) if !has_fields => return self.call(frame, expression, callee, dot, call),
            _ if !has_fields && !call.is_empty() => {
                return frame.fail(span, "this is not a function, so it takes no arguments");
            }
            Term::Call(callee) => self.call(frame, expression, callee, dot, Call::default())?,
            Term::Dot => dot.clone(),
            Term::Nil => Value::Missing,
            Term::Bool(value) => Value::Bool(value),
            Term::Int(number) => Value::Int(number),
            Term::Float(number) => Value::Float(number),
            Term::Verbatim => frame.source[span.start as usize + 1..span.end as usize - 1].into(),
            Term::String(index) => frame.tree.strings[index as usize].as_str().into(),
            Term::Variable(slot) => {
                let value = self.variable(frame, slot, span)?.clone();
                if let Some((trace, number)) = self.trace.as_mut().zip(value.as_integer()) {
                    let held = trace.variables.get(&(frame.base + slot as usize));
                    trace.numbers.extend(held.filter(|held| held.0 == number));
                }
                value
            }
            Term::Pipeline { .. } => self.nested(|this| this.pipeline(frame, place, dot))?,
        };
        if has_fields { self.fields(frame, expression, &value, dot, call) } else { Ok(value) }
    }

    fn fields(
        &mut self,
        frame: &Frame,
        expression: &Expression,
        receiver: &Value,
        dot: &Value,
        call: Call,
    ) -> Run<Value> {
        let (mut start, end) = (expression.fields as usize, expression.span.end as usize);
        let mut held = None;
        loop {
            let length = frame.source.as_bytes()[start + 1..end].iter().take_while(|byte| **byte != b'.').count();
            let field = Span::new(start, start + 1 + length);
            let receiver = held.as_ref().unwrap_or(receiver);
            if field.end as usize == end {
                return self.field(frame, expression, field, receiver, dot, call);
            }
            held = Some(self.field(frame, expression, field, receiver, dot, Call::default())?);
            start = field.end as usize;
        }
    }

    fn field(
        &mut self,
        frame: &Frame,
        whole: &Expression,
        span: Span,
        receiver: &Value,
        dot: &Value,
        call: Call,
    ) -> Run<Value> {
        let name = &frame.source[span.start as usize + 1..span.end as usize];
        let has_arguments = !call.is_empty();
        let may_be_method = match receiver {
            Value::Object(_) => name.starts_with(|first: char| first.is_ascii_uppercase()),
            Value::Map(map) => map.kind == MapKind::Values && table::method(name).is_some(),
            _ => false,
        };
        if may_be_method {
            let (base, untyped) = self.push_arguments(frame, dot, call)?;
            let args = Args::with_untyped(&self.arguments[base..], untyped);
            let result = match receiver {
                Value::Object(object) => object.call(name, args),
                Value::Map(map) => table::method(name).map(|method| method(map, args)),
                _ => None,
            };
            let result = result.map(|result| match &mut self.trace {
                Some(trace) => {
                    Ok(trace.follow(name, &[std::slice::from_ref(receiver), &args].concat(), result?, self.host))
                }
                None => result,
            });
            self.arguments.truncate(base);
            if let Some(result) = result {
                return budget::check().and(result).or_else(|error| frame.fail(span, format!("{name}: {error:#}")));
            }
        }
        let value = match receiver {
            Value::Missing => return Ok(Value::Missing),
            Value::Map(map) => {
                let value = map.get_or_zero(name);
                if value.is_nil() {
                    self.latest_nil = Some((map.clone(), name.into(), Span { start: whole.span.start, end: span.end }));
                }
                Some(value)
            }
            Value::Object(object) => object.field(name).or_else(|| match object.underlying()? {
                Value::Map(map) => Some(map.get_or_zero(name)),
                _ => None,
            }),
            _ => None,
        };
        if let (Some(trace), Value::Object(_), Some(value)) = (&mut self.trace, receiver, &value) {
            trace.field(receiver, name, value);
        }
        match value {
            Some(value) if !has_arguments => Ok(value),
            Some(_) => frame.fail(span, format!("{name} is not a method, so it takes no arguments")),
            None => Err(self.no_field(frame, whole, span, receiver)),
        }
    }

    #[cold]
    fn no_field(&mut self, frame: &Frame, whole: &Expression, field: Span, receiver: &Value) -> Box<Failure> {
        let owner = Span { start: whole.span.start, end: field.start };
        let written = Some(&frame.source[owner.range()]).filter(|text| !text.is_empty()).unwrap_or("the dot");
        // Do not quote an expression in parentheses: it may hold constants, which in a `tpl` text may be secret.
        let subject = if written.starts_with('(') { "the result" } else { written };
        let what = if receiver.is_nil() { "is nil".into() } else { format!("has type {}", receiver.type_name()) };
        let failure = Failure::new(format!("{subject} {what}, so it has no field {}", &frame.source[field.range()]));
        self.blame_nil(failure, owner).at(frame.place(Span { end: field.end, ..owner }))
    }

    /// Adds to `failure` the map entry that was nil, if it was read within `span`.
    fn blame_nil(&mut self, mut failure: Box<Failure>, span: Span) -> Box<Failure> {
        let within = self.latest_nil.take().filter(|(_, _, read)| span.start <= read.start && read.end <= span.end);
        failure.nil_entry = within.map(|(map, key, _)| (map, key));
        failure
    }

    /// Evaluates arguments onto the argument stack. Returns the first one's index, and a bit mask of the untyped ones.
    fn push_arguments(&mut self, frame: &Frame, dot: &Value, call: Call) -> Run<(usize, u64)> {
        let (base, mut untyped, mut at) = (self.arguments.len(), 0, call.operands.start);
        let mut push = |arguments: &mut Vec<Value>, value: Value, is_constant: bool| {
            let is_missing = matches!(value, Value::Missing);
            // Charge for a string's length, since most functions read all of it.
            budget::work(value.as_str().map_or(0, str::len) / BYTES_A_STEP);
            untyped |= u64::from(is_constant || is_missing).unbounded_shl((arguments.len() - base) as u32);
            arguments.push(if is_missing { Value::Nil } else { value });
        };
        while at < call.operands.end {
            let expression = &frame.tree.expressions[at as usize];
            let value = self.operand(frame, at, dot, Call::default())?;
            push(&mut self.arguments, value, matches!(expression.term, Term::Int(_) | Term::Float(_)));
            at = expression.next;
        }
        if let Some(value) = call.piped {
            push(&mut self.arguments, value, false);
        }
        Ok((base, untyped))
    }

    fn call(&mut self, frame: &Frame, head: &Expression, callee: Callee, dot: &Value, call: Call) -> Run<Value> {
        if let Callee::And | Callee::Or = callee {
            return self.first_that_is(matches!(callee, Callee::Or), frame, head, dot, call);
        }
        let (base, untyped) = self.push_arguments(frame, dot, call)?;
        let args = Args::with_untyped(&self.arguments[base..], untyped);
        let name = || &frame.source[head.span.start as usize..head.fields as usize];
        let result = match callee {
            Callee::Native(function) if function.is_volatile => {
                effects::note_unrepeatable();
                let inputs = self.trace.as_mut().map(|trace| trace.calls_in(&args)).unwrap_or_default();
                let site = Site {
                    files: &self.set.files,
                    template: self.root,
                    place: frame.caller(head.span),
                    path: self.trace.as_ref().map(|trace| &trace.path),
                    inputs: &inputs,
                    action: &frame.source[frame.action(head.span).range()],
                    function: name(),
                };
                self.host.generate(site, function, args).map(|(value, call)| {
                    self.trace.iter_mut().zip(call).for_each(|(trace, call)| trace.called(call, name(), &value));
                    value
                })
            }
            Callee::Native(function) => match (&mut self.trace, function.call(args)) {
                (Some(trace), Ok(result)) => Ok(trace.follow(name(), &args, result, self.host)),
                (_, result) => result,
            },
            Callee::Lookup => args.expect(4, false).and_then(|()| self.host.lookup(args)),
            _ => match args.expect(2, false).and_then(|()| Ok((args.string(0)?.clone(), args[1].clone()))) {
                Ok((text, dot)) => {
                    let result = self.called_at(frame, head.span, |this| match callee {
                        Callee::Tpl => this.tpl(&text, dot),
                        _ => this.include(&text, dot),
                    });
                    Ok(result.map_err(|failure| failure.at(frame.place(head.span)))?)
                }
                Err(error) => Err(error),
            },
        };
        let result = result.and_then(|value| fmt::ensure_fits(value.as_str().unwrap_or_default()).map(|()| value));
        let result = budget::check().and(result).map_err(|error| self.failed_call(frame, head, name(), base, &error));
        self.arguments.truncate(base);
        result
    }

    #[cold]
    fn failed_call(
        &mut self,
        frame: &Frame,
        head: &Expression,
        name: &str,
        base: usize,
        error: &anyhow::Error,
    ) -> Box<Failure> {
        let is_refusal = error.is::<Refusal>();
        let mut failure = Failure::new(if is_refusal { error.to_string() } else { format!("{name}: {error:#}") });
        failure.is_refusal = is_refusal;
        if self.arguments[base..].iter().any(Value::is_nil) {
            failure = self.blame_nil(failure, frame.action(head.span));
        }
        failure.at(frame.place(head.span))
    }

    /// Evaluates `or` and `and`: returns the first argument whose truth value is `truth`, or else the last.
    fn first_that_is(&mut self, truth: bool, frame: &Frame, head: &Expression, dot: &Value, call: Call) -> Run<Value> {
        let (mut at, mut last) = (call.operands.start, None);
        while at < call.operands.end {
            let value = self.operand(frame, at, dot, Call::default())?;
            if value.is_true() == truth {
                return Ok(value);
            }
            (at, last) = (frame.tree.expressions[at as usize].next, Some(value));
        }
        call.piped.or(last).map_or_else(|| frame.fail(head.span, "this needs at least one argument"), Ok)
    }
}
