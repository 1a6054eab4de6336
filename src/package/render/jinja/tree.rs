//! Parses template output as YAML, and only then puts the values in.

use compact_str::CompactString;
use serde_json::Value as Node;

use super::errors::Fault;
use super::fragment::{Captured, Content, Fragment, Slot};
use super::marker;
use crate::package::values::Value;
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::yaml::{self, Builder, Json, Opened, Scalar, SizeLimit, Style};

/// The documents of a fragment that are not empty.
pub(super) fn documents(fragment: &Fragment, slots: &[Slot], room: &mut SizeLimit) -> Result<Vec<Node>, Fault> {
    let mut builder = Substituting { slots, fault: None, extra_weight: 0 };
    let mut documents = yaml::read_within("", &fragment.yaml(), &mut builder, room)
        .map_err(|error| builder.fault.take().unwrap_or_else(|| locate(&error, fragment, slots)))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// Maps a YAML error in the output to a location in the template.
fn locate(error: &Diagnostic, fragment: &Fragment, slots: &[Slot]) -> Fault {
    // Output line numbers mean nothing to the author. If the message names the line where an unfinished construct
    // starts, point at the template source of that line, which is the likely cause.
    let (message, start) = error.message().split_once(" that starts on line ").unwrap_or((error.message(), ""));
    let start = start.parse::<usize>().ok().filter(|_| !message.contains("block"));
    let origin = start.and_then(|line| fragment.lines.get(line - 1)?.origin);
    let origin = origin.unwrap_or_else(|| fragment.origin(error.span().start));
    let is_map =
        slots.iter().any(|slot| slot.origin == origin && matches!(slot.content, Content::Value(Value::Map(_))));
    let help = is_map.then_some("to add a map's entries to the map around it, write `<<: {{ ... }}`");
    Fault { message: message.into(), origin, help }
}

/// Parses captured text as one YAML value.
pub(super) fn node(captured: &Captured, slots: &[Slot], room: &mut SizeLimit) -> Result<Node, Fault> {
    let as_text = Some("this text is used as one YAML value; to use it as a string, add `| string`");
    let mut documents =
        documents(&captured.fragment, slots, room).map_err(|fault| Fault { help: fault.help.or(as_text), ..fault })?;
    if documents.len() > 1 {
        let message = "several documents cannot be one value".into();
        return Err(Fault { message, origin: captured.fragment.origin(0), help: as_text });
    }
    Ok(match documents.pop() {
        // YAML would fold the lines of a configuration file into one.
        Some(Node::String(_)) if captured.fragment.lines.iter().filter(|line| line.origin.is_some()).count() > 1 => {
            captured.text.as_ref().into()
        }
        document => document.unwrap_or_default(),
    })
}

struct Substituting<'a> {
    slots: &'a [Slot],
    /// The error from substituting a value, whose location is more exact than the YAML reader's.
    fault: Option<Fault>,
    extra_weight: usize,
}

impl Substituting<'_> {
    fn fail(&mut self, fault: Fault) -> String {
        self.fault.insert(fault).message.clone()
    }

    fn substitute(&mut self, yaml: &str) -> Result<String, String> {
        let mut text = String::new();
        for (literal, index) in marker::split_placeholders(yaml) {
            text.push_str(literal);
            let Some(mut slot) = index.and_then(|index| self.slots.get(index)) else { continue };
            if let Content::Captured(captured) = &slot.content {
                slot = captured.not_text.map_or(slot, |index| &self.slots[index]);
            }
            if let Content::Value(value) = &slot.content
                && let Some((message, help)) = why_not_text(value)
            {
                return Err(self.fail(Fault { message: message.into(), origin: slot.origin, help: Some(help) }));
            }
            text.push_str(&slot.content.text());
        }
        self.extra_weight = text.len();
        Ok(text)
    }
}

/// The error message and advice for a value that cannot be part of a string: none, a list or a map.
pub(super) fn why_not_text(value: &Value) -> Option<(&'static str, &'static str)> {
    match value {
        Value::Null => Some(("none cannot be part of a text", "set the value, or add `| default(\"\", true)`")),
        Value::List(_) => {
            Some(("a list cannot be part of a text", "make it the whole value, or add `| join(\",\")` or `| tojson`"))
        }
        Value::Map(_) => Some((
            "a map cannot be part of a text",
            "make it the whole value, merge it with `<<: {{ ... }}`, or add `| tojson` or `| toyaml`",
        )),
        _ => None,
    }
}

impl Builder for Substituting<'_> {
    type Node = Node;

    fn scalar(&mut self, scalar: Scalar) -> Result<Node, String> {
        if !marker::has_placeholder(&scalar.text) {
            return Json.scalar(scalar);
        }
        let whole =
            marker::sole_placeholder(&scalar.text).filter(|_| scalar.style == Style::Plain && scalar.tag.is_none());
        match whole.and_then(|index| self.slots.get(index)).map(|slot| &slot.content) {
            Some(Content::Value(value)) => {
                self.extra_weight = value.weight();
                Ok(value.to_json())
            }
            Some(Content::Captured(captured)) => {
                let mut room = SizeLimit::DOCUMENTS;
                let node = node(captured, self.slots, &mut room).map_err(|fault| self.fail(fault))?;
                self.extra_weight = room.taken();
                Ok(node)
            }
            None => Json.scalar(Scalar { text: self.substitute(&scalar.text)?.into(), style: Style::Quoted, ..scalar }),
        }
    }

    fn key(&mut self, scalar: Scalar) -> Result<CompactString, String> {
        if marker::has_placeholder(&scalar.text) {
            self.substitute(&scalar.text).map(Into::into)
        } else {
            scalar.into_key()
        }
    }

    fn take_extra_weight(&mut self) -> usize {
        std::mem::take(&mut self.extra_weight)
    }

    fn list(&mut self, items: Vec<Node>) -> Node {
        Json.list(items)
    }

    fn map(&mut self, entries: Vec<(CompactString, Node)>) -> Node {
        Json.map(entries)
    }

    fn open(&mut self, node: Node) -> Opened<Node> {
        Json.open(node)
    }
}
