//! The grammar of the `--set` family: `a.b[0]=x,c={y,z}`. Errors name keys, never values.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::merge::overlay;
use super::{Map, Number, Value};
use crate::package::source::File;
use crate::syntax::yaml::{NODE_WEIGHT, SizeLimit};

const MAX_INDEX: usize = 65_536;
const MAX_STEPS: usize = 64;

/// What follows the `=`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Syntax {
    Typed,
    String,
    Json,
    File,
    /// All the rest of the argument. Commas and backslashes mean nothing, in the key either.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

type Read<'a> = &'a mut dyn FnMut(&Path) -> Result<File>;

/// Applies every assignment of one argument.
pub(super) fn assign(
    values: &mut Map,
    argument: &str,
    syntax: Syntax,
    read: Read<'_>,
    room: &mut SizeLimit,
) -> Result<()> {
    if syntax == Syntax::Json && argument.trim_start().starts_with('{') {
        if let Value::Map(map) = serde_json::from_str::<serde_json::Value>(argument)?.into() {
            overlay(values, *map);
        }
        return Ok(());
    }
    let mut parser = Parser { rest: argument, syntax, read };
    let mut previous = None;
    while !parser.rest.is_empty() {
        let start = parser.rest;
        // What follows an unescaped comma may be the rest of a password rather than a key.
        let steps = parser.path().map_err(|cause| match previous {
            Some(key) => anyhow!("expected key=value after the value of {key}; write a comma in a value as `\\,`"),
            None => anyhow!("{:?} {cause}", start.split(['=', ',']).next().unwrap_or_default()),
        })?;
        let key = &start[..start.len() - parser.rest.len() - 1];
        let value = parser.value().with_context(|| format!("the value of {key}"))?;
        if let [Step::Key(first), rest @ ..] = steps.as_slice() {
            *descend(values.entry(first.into()).or_default(), rest, room)
                .with_context(|| format!("cannot set {key}"))? = value;
        }
        previous = Some(key);
    }
    Ok(())
}

/// Finds a place, and makes the maps and lists on the way to it.
fn descend<'v>(mut slot: &'v mut Value, steps: &[Step], room: &mut SizeLimit) -> Result<&'v mut Value> {
    let mut in_list = false;
    for step in steps {
        match step {
            // A key replaces whatever else a list held there.
            Step::Key(_) if *slot == Value::Null || in_list && !matches!(slot, Value::Map(_)) => {
                *slot = Map::default().into();
            }
            Step::Index(_) if *slot == Value::Null => *slot = Value::List(Vec::new()),
            _ => {}
        }
        in_list = matches!(step, Step::Index(_));
        slot = match (step, slot) {
            (Step::Key(key), Value::Map(map)) => map.entry(key.into()).or_default(),
            (Step::Index(index), Value::List(items)) => {
                room.take(NODE_WEIGHT * (index + 1).saturating_sub(items.len()))?;
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[*index]
            }
            (Step::Key(key), _) => bail!("what comes before .{key} already has a value that is not a map"),
            (Step::Index(index), _) => bail!("what comes before [{index}] already has a value that is not a list"),
        };
    }
    Ok(slot)
}

struct Parser<'a, 'r> {
    rest: &'a str,
    syntax: Syntax,
    read: Read<'r>,
}

impl Parser<'_, '_> {
    /// Reads through the `=`.
    fn path(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let (key, mut stop) = self.until(if self.syntax == Syntax::Literal { "=[." } else { "=[.," });
            ensure!(!key.is_empty(), "has an empty key");
            steps.push(Step::Key(key));
            while stop == Some('[') {
                let (digits, close) = self.until("]");
                let index = close.and(digits.parse().ok()).filter(|&index| index <= MAX_INDEX);
                steps.push(Step::Index(index.with_context(|| format!("needs an index from [0] to [{MAX_INDEX}]"))?));
                let trailing;
                (trailing, stop) = self.until("=[.");
                ensure!(trailing.is_empty(), "needs `.`, `[` or `=` after an index");
            }
            ensure!(steps.len() <= MAX_STEPS, "is more than {MAX_STEPS} levels deep");
            match stop {
                Some('=') => return Ok(steps),
                Some('.') => {}
                _ => bail!("has no value: write key=value"),
            }
        }
    }

    fn value(&mut self) -> Result<Value> {
        let syntax = self.syntax;
        match syntax {
            Syntax::Literal => Ok(Value::String(std::mem::take(&mut self.rest).into())),
            Syntax::Json => self.json(),
            _ if self.skip('{') => self.list(),
            _ => {
                let (text, _) = self.until(",");
                self.scalar(&text)
            }
        }
    }

    fn list(&mut self) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            ensure!(stop.is_some(), "a list that starts with `{{` must end with `}}`");
            items.push(self.scalar(&text)?);
            if stop == Some('}') {
                self.skip(',');
                return Ok(Value::List(items));
            }
        }
    }

    fn json(&mut self) -> Result<Value> {
        self.rest = self.rest.trim_start();
        if self.skip(',') {
            return Ok(Value::Null);
        }
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<serde_json::Value>();
        let value = stream.next().transpose().context("it is not JSON")?.unwrap_or_default();
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.skip(',');
        Ok(value.into())
    }

    fn scalar(&mut self, text: &str) -> Result<Value> {
        Ok(match self.syntax {
            Syntax::Typed => typed(text),
            Syntax::File => Value::String((self.read)(Path::new(text))?.text()?.into()),
            _ => Value::String(text.into()),
        })
    }

    /// The text before the first unescaped stop, and that stop.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        let stop = loop {
            match chars.next() {
                Some('\\') if self.syntax != Syntax::Literal => text.extend(chars.next()),
                Some(c) if !stops.contains(c) => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }

    fn skip(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }
}

/// Unlike YAML, `--set` knows no floats, no octal and no `yes`.
fn typed(text: &str) -> Value {
    match (text.to_ascii_lowercase().as_str(), text.parse()) {
        ("null", _) => Value::Null,
        (word @ ("true" | "false"), _) => Value::Bool(word == "true", text.into()),
        (_, Ok(number)) if text == "0" || !text.starts_with('0') => Value::Number(Number::Int(number), text.into()),
        _ => Value::String(text.into()),
    }
}
