//! Caches the results of `include`, since charts build the same names and labels many times over.
//!
//! A result is cached if the call changed only maps that it created, and read nothing that may differ the next time.
//! The result is dropped when a map that the call could have read changes.

use indexmap::IndexMap;

use crate::syntax::gotemplate::effects::{self, Effects, Moment};
use crate::syntax::gotemplate::{Map, MapKind, Str, Value};

// These bound the memory, since a loop may make any number of calls that never come again.
const MOST_RESULTS: usize = 4096;
const LONGEST_RESULT: usize = 16 << 10;
const LONGEST_KEY: usize = 2 << 10;
const MOST_ARGUMENTS: usize = 8;

#[derive(Default)]
pub(super) struct Memo {
    /// The cached results, each with the moment at which its call ended, oldest first.
    results: IndexMap<Key, (Str, Moment), foldhash::fast::RandomState>,
    /// The side effects of the innermost running call so far.
    effects: Effects,
}

/// A call that is running.
pub(super) struct Pending {
    key: Key,
    started: Moment,
    outer: Effects,
}

impl Memo {
    pub fn recall(&mut self, key: &Key) -> Option<Str> {
        self.catch_up();
        self.results.get(key).map(|(text, _)| text.clone())
    }

    pub fn start(&mut self, key: Key) -> Pending {
        Pending { key, started: effects::now(), outer: std::mem::take(&mut self.effects) }
    }

    pub fn finish(&mut self, Pending { key, started, outer }: Pending, text: &Str) {
        self.catch_up();
        if self.effects.oldest_change > started && !self.effects.is_unrepeatable && text.len() <= LONGEST_RESULT {
            if self.results.len() == MOST_RESULTS {
                self.results.clear();
            }
            self.results.entry(key).or_insert((text.clone(), effects::now()));
        }
        self.effects = self.effects.and(outer);
    }

    fn catch_up(&mut self) {
        let latest = Effects::take();
        while self.results.last().is_some_and(|(_, (_, ended))| *ended > latest.oldest_change) {
            self.results.pop();
        }
        self.effects = self.effects.and(latest);
    }
}

/// The cache key of a call. Two keys are equal only if a template cannot tell the calls apart without changing a map.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key(Vec<u8>);

impl Key {
    /// The key for calling `name` with `dot`. `None` if `dot` cannot be described in a short key.
    pub fn of(name: &str, dot: &Value) -> Option<Self> {
        let mut key = Self(Vec::with_capacity(128));
        key.text(name)?;
        match dot {
            // Charts pass arguments in a new `dict` each time, so a small map is keyed by its content.
            Value::Map(map) if map.kind == MapKind::Any && map.borrow().len() <= MOST_ARGUMENTS => key.entries(map)?,
            other => key.value(other)?,
        }
        Some(key)
    }

    fn entries(&mut self, map: &Map) -> Option<()> {
        let entries = map.borrow();
        let mut sorted = Vec::from_iter(entries.iter());
        sorted.sort_unstable_by_key(|(name, _)| *name);
        sorted.into_iter().try_for_each(|(name, value)| self.text(name).and_then(|()| self.value(value)))
    }

    fn value(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::Missing => self.part(b'?', 0, 0),
            Value::Nil => self.part(b'0', 0, 0),
            Value::Bool(value) => self.part(b'b', 0, (*value).into()),
            Value::Int(number) => self.part(b'i', 0, number.cast_unsigned()),
            Value::Int64(number) => self.part(b'i', 64, number.cast_unsigned()),
            Value::Float(number) => self.part(b'f', 0, number.to_bits()),
            Value::String(text) => self.text(text),
            Value::List(list) if !list.is_nil() => {
                self.part(b'l', list.kind as u8, list.len() as u64)?;
                list.iter().try_for_each(|item| self.value(item))
            }
            Value::Map(map) => self.part(b'm', map.kind as u8, map.made()),
            _ => None,
        }
    }

    fn text(&mut self, text: &str) -> Option<()> {
        self.part(b't', 0, text.len() as u64)?;
        self.add(text.as_bytes())
    }

    fn part(&mut self, variant: u8, kind: u8, content: u64) -> Option<()> {
        self.add(&[variant, kind])?;
        self.add(&content.to_ne_bytes())
    }

    fn add(&mut self, bytes: &[u8]) -> Option<()> {
        (self.0.len() + bytes.len() <= LONGEST_KEY).then(|| self.0.extend_from_slice(bytes))
    }
}
