//! Follows the results of random and time calls through a render, to the bytes of the output that show them.
//!
//! Strings are shared and immutable, so a string's address identifies it in variables, lists and maps.

mod forms;
mod locate;
mod path;

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
pub use forms::{Forms, Mark, Origin};
pub use path::{Caller, Loop, Path};

use super::{Host, List, Str, Value, sprig};

/// Bounds the search for strings in an argument, which may contain itself.
const MAX_DEPTH: usize = 200;
const MAX_PARTS: usize = 2 * super::MAX_ITEMS;

/// An argument that holds generated text.
#[derive(Clone)]
struct Source {
    /// The argument's text. Empty for a time value, which functions never print unchanged.
    text: Str,
    marks: Rc<[Mark]>,
}

impl Source {
    fn has_other_text(&self) -> bool {
        self.marks.iter().map(|mark| mark.range.len()).sum::<usize>() < self.text.trim().len()
    }
}

#[derive(Default)]
pub(super) struct Trace {
    pub forms: Forms,
    /// Where the running code is.
    pub path: Path,
    /// The marks in the output so far.
    pub out: Vec<Mark>,
    /// The generated numbers that the running action has seen, with their forms. Numbers have no address, so they are
    /// matched by value.
    pub numbers: Vec<(i128, usize)>,
    /// The generated numbers in variables, with their forms, by variable slot.
    pub variables: HashMap<usize, (i128, usize)>,
    /// For each call in a loop, the numbers of the loop's first iteration and of the iteration that made the call.
    rounds: HashMap<usize, (usize, usize)>,
    /// The marks of each generated value, by address. The value is kept alive so that its address is not reused.
    known: HashMap<*const (), (Value, Rc<[Mark]>)>,
    /// Bytes added to `known` since it was last pruned, minus the bytes that the pruning left.
    growth: isize,
}

impl Trace {
    /// Notes the result of the host's call with this number.
    pub fn called(&mut self, call: usize, function: &str, result: &Value) {
        let form = self.forms.add(Origin::Call(call), false, false);
        self.rounds.extend(self.path.loops.last().map(|round| (call, (round.first, round.number))));
        let range = generated_part(function, result.as_str().unwrap_or_default());
        self.mark_whole(result, range, form);
    }

    /// The calls that went into these arguments.
    pub fn calls_in(&mut self, args: &[Value]) -> Vec<usize> {
        let marks = args.iter().filter_map(|value| self.source(value)).map(|source| source.marks);
        self.forms.calls(marks.flat_map(|marks| Vec::from_iter(marks.iter().map(|mark| mark.form))))
    }

    /// Notes that a field of an object was read.
    pub fn field(&mut self, receiver: &Value, name: &str, value: &Value) {
        let Some(form) = self.source(receiver).map(|source| source.marks[0].form) else { return };
        if self.source(value).is_none() {
            let origin = match self.forms[form].origin {
                Origin::Call(call) => Origin::Field(call, name.into()),
                _ => Origin::Derived(vec![form]),
            };
            let form = self.forms.add(origin, false, false);
            self.mark_whole(value, 0..value.as_str().map_or(0, |text| text.trim_end().len()), form);
        }
    }

    /// Carries the marks of a function's arguments over to its result, which the host may replace.
    pub fn follow(&mut self, function: &str, args: &[Value], result: Value, host: &dyn Host) -> Value {
        if let ("len", [Value::List(list)]) = (function, args) {
            self.path.measured = Some(list.clone());
        }
        let is_new = match &result {
            Value::String(text) => Rc::strong_count(text) == 1 && !text.is_empty(),
            Value::Object(object) => Rc::strong_count(object) == 1,
            Value::List(_) | Value::Map(_) => takes_text_apart(function),
            other => other.as_integer().is_some() && function != "len",
        };
        if !is_new || self.known.is_empty() && self.numbers.is_empty() {
            return result;
        }
        let (mut sources, mut parts) = (Vec::new(), MAX_PARTS);
        let depth = if prints_containers(function) { MAX_DEPTH } else { 0 };
        args.iter().for_each(|value| self.gather(value, depth, &mut parts, &mut sources));
        if sources.is_empty() {
            return result;
        }
        match &result {
            Value::String(text) => return self.follow_into_text(function, args, &sources, text.clone(), host),
            Value::List(_) | Value::Map(_) => {
                return self.follow_into_parts(&locate::Finder::new(&sources), &result, host);
            }
            _ => {
                let form = self.derive(&sources, false);
                self.mark_whole(&result, 0..0, form);
            }
        }
        result
    }

    fn follow_into_text(
        &mut self,
        function: &str,
        args: &[Value],
        sources: &[Source],
        text: Str,
        host: &dyn Host,
    ) -> Value {
        let (result, is_digest) = (Value::String(text.clone()), function.ends_with("sum"));
        let Source { text: input, marks } = &sources[0];
        match (function, &self.forms[marks[0].form].origin) {
            ("b64enc", _) => {
                let origin = Origin::Base64(input.clone(), marks.clone());
                let form = self.forms.add(origin, false, sources[0].has_other_text());
                self.mark_whole(&result, 0..text.len(), form);
                return result;
            }
            ("b64dec", Origin::Base64(plain, marks)) if *plain == text => {
                self.remember(&result, marks.clone());
                return result;
            }
            _ => {}
        }
        let (marks, is_complete) = locate::all(sources, &text);
        if is_complete && !is_digest {
            self.remember(&result, marks.into());
            return result;
        }
        // The result equals an argument that is not generated, as when `replace` finds nothing to replace.
        if args.iter().any(|value| value.as_str() == Some(&text) && self.source(value).is_none()) {
            return result;
        }
        let form = self.derive(sources, is_digest);
        self.derived(&text, locate::unquoted(&text), form, host)
    }

    /// For a function such as `split` or `fromYaml`, whose result holds pieces of its argument.
    fn follow_into_parts(&mut self, finder: &locate::Finder, part: &Value, host: &dyn Host) -> Value {
        match part {
            Value::List(list) if !list.is_empty() => {
                let items = list.iter().map(|item| self.follow_into_parts(finder, item, host));
                return List::new(list.kind, items.collect()).into();
            }
            Value::Map(map) => {
                map.sorted()
                    .into_iter()
                    .for_each(|(key, item)| map.insert(key, self.follow_into_parts(finder, &item, host)));
            }
            Value::String(text) if !text.is_empty() && self.source(part).is_none() => {
                let marks = finder.within(text);
                if let Some(whole) = finder.around(text).filter(|_| marks.is_empty()) {
                    let form = self.forms.add(Origin::Derived(vec![whole]), false, false);
                    return self.derived(text, 0..text.len(), form, host);
                }
                self.remember(part, marks.into());
            }
            _ => {}
        }
        part.clone()
    }

    /// Marks a derived text. If the host has a replacement for the text, marks and returns that instead.
    fn derived(&mut self, text: &Str, mut range: Range<usize>, form: usize, host: &dyn Host) -> Value {
        let mut result = Value::String(text.clone());
        if let Some(other) = host.replacement(self.forms[form].first_call, &text[range.clone()]) {
            result = [&text[..range.start], other, &text[range.end..]].concat().into();
            range.end = range.start + other.len();
        }
        self.mark_whole(&result, range, form);
        result
    }

    /// Notes that an action printed `value` as the output from `start` on.
    pub fn printed(&mut self, value: &Value, out: &mut String, start: usize, host: &dyn Host) {
        if self.known.is_empty() && self.numbers.is_empty() {
            return;
        }
        let text = match value {
            Value::String(_) => value.clone(),
            _ => self.follow("print", std::slice::from_ref(value), Value::String(out[start..].into()), host),
        };
        if let Some(Source { text, marks }) = self.source(&text) {
            out.replace_range(start.., &text);
            // Detect a value that another iteration generated. A text that collects several values does not count.
            if let [Mark { form, .. }] = marks[..]
                && let call = self.forms[form].first_call
                && let Some((first, number)) = self.rounds.get(&call)
                && self.path.loops.iter().any(|round| round.first == *first && round.number != *number)
            {
                self.forms.shared_calls.insert(call);
            }
            self.out.extend(marks.iter().map(|mark| mark.moved(0, start)));
        }
    }

    /// Removes the marks from offset `start` on, and returns them relative to `start`.
    pub fn take_from(&mut self, start: usize) -> Vec<Mark> {
        let first = self.out.partition_point(|mark| mark.range.start < start);
        self.out.drain(first..).map(|mark| mark.moved(start, 0)).collect()
    }

    /// Records the marks of a `tpl` result, including generated text that was already in its `source`.
    pub fn expanded(&mut self, source: &Str, result: &Value, mut marks: Vec<Mark>) {
        if let Some((source, text)) = self.source(&source.clone().into()).zip(result.as_str()) {
            marks.extend(locate::Finder::new(&[source]).within(text));
        }
        self.remember(result, locate::in_order(marks).into());
    }

    /// Notes the marks of a string.
    pub fn remember(&mut self, value: &Value, marks: Rc<[Mark]>) {
        let Some(address) = address(value).filter(|_| !marks.is_empty()) else { return };
        let size =
            |(value, marks): &(Value, Rc<[Mark]>)| 64 + value.as_str().map_or(0, str::len) + size_of_val(&**marks);
        let entry = (value.clone(), marks);
        self.growth += size(&entry).cast_signed();
        self.known.insert(address, entry);
        // Drop strings that nothing else holds, or a loop that builds a text piece by piece would keep every step.
        if self.growth > 1 << 20 {
            self.known.retain(|_, (value, _)| !matches!(value, Value::String(text) if Rc::strong_count(text) == 1));
            self.growth = -self.known.values().map(size).sum::<usize>().cast_signed();
        }
    }

    /// The form of a number that the running action generated.
    pub fn number(&self, value: &Value) -> Option<(i128, usize)> {
        let wanted = value.as_integer()?;
        self.numbers.iter().rfind(|(number, _)| *number == wanted).copied()
    }

    fn mark_whole(&mut self, value: &Value, range: Range<usize>, form: usize) {
        match value.as_integer() {
            Some(number) => self.numbers.push((number, form)),
            None if range.is_empty() && value.as_str().is_some() => {}
            None => self.remember(value, [Mark { range, form }].into()),
        }
    }

    fn derive(&mut self, sources: &[Source], is_digest: bool) -> usize {
        let forms = sources.iter().flat_map(|source| source.marks.iter().map(|mark| mark.form)).collect();
        self.forms.add(Origin::Derived(forms), is_digest, sources.iter().any(Source::has_other_text))
    }

    fn source(&self, value: &Value) -> Option<Source> {
        if let Some((number, form)) = self.number(value) {
            let text = Str::from(number.to_string());
            return Some(Source { marks: [Mark { range: 0..text.len(), form }].into(), text });
        }
        let marks = self.known.get(&address(value)?)?.1.clone();
        Some(Source { text: if let Value::String(text) = value { text.clone() } else { Str::default() }, marks })
    }

    fn gather(&mut self, value: &Value, depth: usize, parts: &mut usize, found: &mut Vec<Source>) {
        let Some(left) = parts.checked_sub(1) else { return };
        *parts = left;
        match value {
            Value::List(list) if depth > 0 => list.iter().for_each(|item| self.gather(item, depth - 1, parts, found)),
            Value::Map(map) if depth > 0 => {
                let mut items = Vec::from_iter(map.borrow().iter().map(|(key, item)| (key.clone(), item.clone())));
                items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                items.iter().for_each(|(_, item)| self.gather(item, depth - 1, parts, found));
            }
            Value::Object(object) if depth > 0 && self.source(value).is_some() && sprig::made_pair(value).is_some() => {
                for (name, text) in object.fields() {
                    self.field(value, name, &text);
                    found.extend(self.source(&text));
                }
            }
            _ => found.extend(self.source(value)),
        }
    }
}

/// The bytes of a call's result that its arguments do not decide.
pub fn generated_part(function: &str, result: &str) -> Range<usize> {
    let start = if function == "htpasswd" { result.find(':').map_or(0, |colon| colon + 1) } else { 0 };
    start..result.trim_end_matches('\n').len()
}

fn address(value: &Value) -> Option<*const ()> {
    match value {
        Value::String(text) => Some(Rc::as_ptr(text).cast()),
        Value::Object(object) => Some(Rc::as_ptr(object).cast()),
        _ => None,
    }
}

fn takes_text_apart(function: &str) -> bool {
    ["split", "Split", "from", "From", "FindAll", "urlParse"].iter().any(|part| function.contains(part))
}

fn prints_containers(function: &str) -> bool {
    ["to", "mustTo", "print", "join", "urlJoin", "cat", "quote", "squote"]
        .iter()
        .any(|start| function.starts_with(start))
}
