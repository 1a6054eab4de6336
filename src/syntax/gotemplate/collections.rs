//! Go's slices and maps.

use std::cell::{Ref, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use super::Value;
use super::budget::{self, Held};
use super::effects::{self, Moment};

/// About what a list or a map takes besides its content.
const OVERHEAD: usize = 96;
const ENTRY: usize = size_of::<(Key, Value)>();

/// A map's key.
pub type Key = compact_str::CompactString;
/// A map's content, in no order.
pub type Entries = foldhash::HashMap<Key, Value>;

/// A slice's Go type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// `[]interface {}`
    Any,
    /// `[]string`
    Strings,
    /// `[]int`
    Ints,
    /// `[][]interface {}`
    Lists,
}

/// A slice. Clones share their items.
#[derive(Clone, Debug)]
pub struct List {
    items: Option<Rc<Items>>,
    /// Its Go type.
    pub kind: ListKind,
}

impl List {
    /// A slice that is not nil, even if it is empty.
    pub fn new(kind: ListKind, items: Vec<Value>) -> Self {
        let _held = Held::new(OVERHEAD + items.capacity() * size_of::<Value>());
        Self { items: Some(Rc::new(Items { values: items, _held })), kind }
    }

    /// A nil slice, which JSON and YAML write as `null`.
    pub fn nil(kind: ListKind) -> Self {
        Self { items: None, kind }
    }

    /// Whether it is a nil slice.
    pub fn is_nil(&self) -> bool {
        self.items.is_none()
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.items.as_ref().map_or(&[], |items| &items.values)
    }
}

/// A map's Go type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    /// `map[string]interface {}`
    Any,
    /// A nil `map[string]interface {}`, which JSON and YAML write as `null`.
    Nil,
    /// `map[string]string`
    Strings,
    /// Helm's `Values`: a `map[string]interface {}` with methods.
    Values,
}

/// A map. Clones share their entries, so a map can come to hold itself: see [`Value::ensure_finite`].
#[derive(Clone, Debug)]
pub struct Map {
    shared: Rc<Shared>,
    /// Its Go type.
    pub kind: MapKind,
}

impl Map {
    /// A new map.
    pub fn new(kind: MapKind, entries: Entries) -> Self {
        Self::build(kind, entries, false)
    }

    /// A map that will be replaced by another like it, as `.Template` is for each file. Replacing it does not
    /// invalidate cached `include` results that never read it.
    pub fn passing(kind: MapKind, entries: Entries) -> Self {
        Self::build(kind, entries, true)
    }

    fn build(kind: MapKind, entries: Entries, is_passing: bool) -> Self {
        let keys: usize = entries.keys().map(Key::len).sum();
        let _held = Held::new(OVERHEAD + entries.capacity() * ENTRY + keys);
        Self {
            shared: Rc::new(Shared { entries: RefCell::new(entries), made: effects::now(), is_passing, _held }),
            kind,
        }
    }

    /// The value under a key.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.borrow().get(key).cloned()
    }

    /// The value under a key, or else the zero value of the map's element type.
    pub fn get_or_zero(&self, key: &str) -> Value {
        self.get(key).unwrap_or_else(|| if self.kind == MapKind::Strings { "".into() } else { Value::Nil })
    }

    /// The same map as another type.
    pub fn with_kind(&self, kind: MapKind) -> Self {
        Self { shared: self.shared.clone(), kind }
    }

    /// Sets a key, for every holder of this map.
    pub fn insert(&self, key: impl Into<Key>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        let passing =
            |value: &Value| if let Value::Map(map) = value { map.shared.is_passing.then_some(map.kind) } else { None };
        let successor = passing(&value);
        let size = 2 * ENTRY + key.len();
        // Drop the old value only after the borrow of the map has ended.
        let old = self.shared.entries.borrow_mut().insert(key, value);
        budget::keep(if old.is_none() { size } else { 0 });
        if successor.is_some() && successor == old.as_ref().and_then(passing) {
            effects::note_unrepeatable();
        } else {
            effects::note_change(self.shared.made);
        }
    }

    /// Removes a key, for every holder of this map.
    pub fn remove(&self, key: &str) {
        let _old = self.shared.entries.borrow_mut().remove(key);
        effects::note_change(self.shared.made);
    }

    /// Borrows the entries. Drop the borrow before changing any map, since that map may be this one.
    pub fn borrow(&self) -> Ref<'_, Entries> {
        if self.shared.is_passing {
            effects::note_unrepeatable();
        }
        self.shared.entries.borrow()
    }

    /// A snapshot of the entries, sorted by key.
    pub fn sorted(&self) -> Vec<(Key, Value)> {
        let mut entries: Vec<_> = self.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        budget::work(entries.iter().map(|(key, _)| 4 + key.len() / budget::BYTES_A_STEP).sum());
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    /// Whether both are one map.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    /// When the map was created, which also identifies it uniquely.
    pub(super) fn made(&self) -> Moment {
        self.shared.made
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new(MapKind::Any, Entries::default())
    }
}

impl<K: Into<Key>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self::new(MapKind::Any, entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

#[derive(Debug)]
struct Items {
    values: Vec<Value>,
    _held: Held,
}

#[derive(Debug)]
struct Shared {
    entries: RefCell<Entries>,
    made: Moment,
    is_passing: bool,
    _held: Held,
}

impl Drop for Items {
    fn drop(&mut self) {
        dismantle(self.values.drain(..));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        dismantle(self.entries.get_mut().drain().map(|(_, value)| value));
    }
}

/// Drops values without recursion, since a loop can nest them deeper than the stack allows.
fn dismantle(values: impl Iterator<Item = Value>) {
    let is_last = |value: &Value| match value {
        Value::List(List { items: Some(items), .. }) => Rc::strong_count(items) == 1,
        Value::Map(map) => Rc::strong_count(&map.shared) == 1,
        _ => false,
    };
    let mut pending: Vec<_> = values.filter(is_last).collect();
    while let Some(mut value) = pending.pop() {
        if let Value::List(List { items: Some(items), .. }) = &mut value
            && let Some(items) = Rc::get_mut(items)
        {
            pending.extend(items.values.drain(..).filter(is_last));
        } else if let Value::Map(map) = &value {
            pending.extend(map.shared.entries.borrow_mut().drain().map(|(_, value)| value).filter(is_last));
        }
    }
}
