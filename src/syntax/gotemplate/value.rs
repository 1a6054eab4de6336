//! The values that Go templates compute with.

use std::any::Any;
use std::borrow::Cow;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::{Args, List, ListKind, MAX_ITEMS, MAX_TEXT, Map, MapKind, budget, text};

/// The deepest that a value may nest for operations that visit all of it.
const MAX_DEPTH: usize = 200;

/// A Go string. [`text`] says how it holds bytes that are not UTF-8.
pub type Str = Rc<str>;

/// One value, with its Go type. Clones are cheap.
#[derive(Clone, Debug, Default)]
// With a tag of one byte, every move copies the rest in unaligned pieces, on which the processor stalls.
#[repr(usize)]
pub enum Value {
    /// The untyped result of reading a key that is not there. Functions get [`Value::Nil`] instead.
    Missing,
    /// A nil `interface {}`.
    #[default]
    Nil,
    /// `bool`
    Bool(bool),
    /// `int`
    Int(i64),
    /// `int64`
    Int64(i64),
    /// `uint8`
    Uint8(u8),
    /// `uint64`
    Uint64(u64),
    /// `float64`
    Float(f64),
    /// `string`
    String(Str),
    /// `[]uint8`
    Bytes(Rc<[u8]>),
    /// Any other slice.
    List(List),
    /// A map with string keys.
    Map(Map),
    /// A value of any other type.
    Object(Rc<dyn Object>),
}

/// A Go value with fields or methods.
pub trait Object: Any + std::fmt::Debug {
    /// As `%T` prints it, such as `*semver.Version`.
    fn type_name(&self) -> &'static str;

    /// As `kindOf` prints it.
    fn kind(&self) -> &'static str {
        if self.type_name().starts_with('*') { "ptr" } else { "struct" }
    }

    /// The exported fields, in their order.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// One field.
    fn field(&self, name: &str) -> Option<Value> {
        self.fields().into_iter().find(|field| field.0 == name).map(|field| field.1)
    }

    /// Calls a method, or gives `None` if there is none of that name.
    fn call(&self, _name: &str, _args: Args) -> Option<Result<Value>> {
        None
    }

    /// What its `String` method gives, if it has one. Otherwise it prints as its underlying value or its fields.
    fn string(&self) -> Option<String> {
        None
    }

    /// For a named map, slice or number: the plain value, which `range`, `len`, `index` and comparisons use.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// The plain value that JSON and YAML write for it.
    fn to_data(&self) -> Value {
        self.underlying().unwrap_or_else(|| Value::Map(self.fields().into_iter().collect()))
    }
}

impl Value {
    /// Wraps an object.
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// A `[]string`.
    pub fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::List(List::new(ListKind::Strings, items.into_iter().map(|item| built(item.into())).collect()))
    }

    /// The string with these bytes.
    pub fn string_from_bytes(bytes: &[u8]) -> Self {
        text::from_bytes(bytes).into()
    }

    /// The object, if it is one of this type.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        if let Self::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The number, if it has one of the integer types.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) | Self::Int64(number) => Some(number.into()),
            Self::Uint8(number) => Some(number.into()),
            Self::Uint64(number) => Some(number.into()),
            _ => None,
        }
    }

    /// Whether it is nil or missing.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil | Self::Missing)
    }

    /// The value itself, or an object's [`Object::underlying`] value.
    pub fn plain(&self) -> Cow<'_, Self> {
        match self {
            Self::Object(object) => object.underlying().map_or(Cow::Borrowed(self), Cow::Owned),
            _ => Cow::Borrowed(self),
        }
    }

    /// Whether `if` takes it as true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(_) | Self::Int64(_) | Self::Uint8(_) | Self::Uint64(_) => self.as_integer() != Some(0),
            Self::Float(number) => *number != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.borrow().is_empty(),
            Self::Object(object) => object.underlying().is_none_or(|value| value.is_true()),
        }
    }

    /// Its type, as `%T` prints it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => match list.kind {
                ListKind::Any => "[]interface {}",
                ListKind::Strings => "[]string",
                ListKind::Ints => "[]int",
                ListKind::Lists => "[][]interface {}",
            },
            Self::Map(map) => match map.kind {
                MapKind::Any | MapKind::Nil => "map[string]interface {}",
                MapKind::Strings => "map[string]string",
                MapKind::Values => "common.Values",
            },
            Self::Object(object) => object.type_name(),
            _ => self.kind(),
        }
    }

    /// Its kind, as `kindOf` prints it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint8(_) => "uint8",
            Self::Uint64(_) => "uint64",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) => object.kind(),
        }
    }

    /// Fails if it holds itself or is too deep or large to visit. Call it before any recursion over a value.
    pub fn ensure_finite(&self) -> Result<()> {
        let mut size = Size::default();
        self.measure(0, &mut size)?;
        budget::spend(size.parts + size.text / budget::BYTES_A_STEP)
    }

    fn measure(&self, depth: usize, size: &mut Size) -> Result<()> {
        size.parts += 1;
        ensure!(depth <= MAX_DEPTH, "the value holds itself, or nests over {MAX_DEPTH} levels deep");
        ensure!(size.parts <= 2 * MAX_ITEMS, "the value has over {} parts", 2 * MAX_ITEMS);
        match self {
            Self::List(list) => list.iter().try_for_each(|item| item.measure(depth + 1, size)),
            Self::Map(map) => map.borrow().iter().try_for_each(|(key, item)| {
                size.add_text(key.len())?;
                item.measure(depth + 1, size)
            }),
            Self::String(text) => size.add_text(text.len()),
            Self::Bytes(bytes) => size.add_text(bytes.len()),
            _ => Ok(()),
        }
    }
}

/// A value's size, with each shared part counted as often as it occurs.
#[derive(Default)]
struct Size {
    parts: usize,
    text: usize,
}

impl Size {
    fn add_text(&mut self, length: usize) -> Result<()> {
        self.text += length;
        ensure!(self.text <= 2 * MAX_TEXT, "the value's text is over the limit of {} MiB", (2 * MAX_TEXT) >> 20);
        Ok(())
    }
}

/// Wraps a newly allocated string, and counts it against the memory budget.
#[inline]
fn built(text: Str) -> Value {
    budget::keep(16 + text.len());
    Value::String(text)
}

macro_rules! from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Bool, f64 => Float, Str => String, List => List, Map => Map);

macro_rules! from_text {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(text: $source) -> Self {
                built(text.into())
            }
        }
    )*};
}

from_text!(&str, String, Cow<'_, str>);

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        budget::keep(bytes.len());
        Self::Bytes(bytes.into())
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(List::new(ListKind::Any, items))
    }
}
