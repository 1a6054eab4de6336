//! How templates call functions.

use std::ops::Deref;

use anyhow::{Error, Result, anyhow, ensure};

use super::{List, ListKind, Map, MapKind, Str, Value};

/// The most bytes that one string, or one file's output, may hold.
pub const MAX_TEXT: usize = 64 << 20;
/// The most items that one list may hold.
pub const MAX_ITEMS: usize = 2_000_000;

/// A function's code. Its error need not name the function, and must not quote an argument, which may be a secret.
pub type Native = fn(Args) -> Result<Value>;

/// A function that templates can call. The evaluator checks the number of arguments.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub(super) run: Native,
    pub(super) arity: u8,
    pub(super) is_variadic: bool,
    pub(super) is_volatile: bool,
}

impl Function {
    /// A function that takes exactly `arity` arguments.
    pub const fn new(arity: u8, run: Native) -> Self {
        Self { run, arity, is_variadic: false, is_volatile: false }
    }

    /// A function that takes `arity` arguments or more.
    pub const fn variadic(arity: u8, run: Native) -> Self {
        Self { is_variadic: true, ..Self::new(arity, run) }
    }

    /// Marks the function as random or time-dependent, so that its calls go through the host.
    pub const fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    /// Calls it, if the number of arguments is right.
    pub fn call(&self, args: Args) -> Result<Value> {
        args.expect(self.arity.into(), self.is_variadic)?;
        (self.run)(args)
    }
}

/// A call's arguments, the piped one last. Index it for an `interface {}` parameter; the methods are for typed ones.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a> {
    values: &'a [Value],
    /// A bit for each argument that takes its parameter's type: a constant, or a missing value.
    untyped: u64,
}

impl<'a> Args<'a> {
    /// Arguments, none of which is a constant.
    pub fn new(values: &'a [Value]) -> Self {
        Self { values, untyped: 0 }
    }

    /// These arguments with other values. Each position stays typed or untyped as it was.
    pub fn replaced<'b>(self, values: &'b [Value]) -> Args<'b> {
        Args { values, untyped: self.untyped }
    }

    pub(super) fn with_untyped(values: &'a [Value], untyped: u64) -> Self {
        Self { values, untyped }
    }

    /// Checks the number of arguments.
    pub fn expect(&self, count: usize, or_more: bool) -> Result<()> {
        let (given, bound) = (self.len(), if or_more { "at least " } else { "" });
        ensure!(
            given == count || or_more && given > count,
            "wrong number of arguments: want {bound}{count}, got {given}"
        );
        Ok(())
    }

    /// The arguments from `start` on.
    pub fn rest(&self, start: usize) -> &'a [Value] {
        &self.values[start..]
    }

    /// A `string` parameter.
    pub fn string(&self, index: usize) -> Result<&'a Str> {
        if let Value::String(text) = &self.values[index] { Ok(text) } else { Err(self.wrong_type(index, "string")) }
    }

    /// A `...string` parameter.
    pub fn strings(&self, start: usize) -> Result<Vec<&'a str>> {
        (start..self.len()).map(|index| Ok(&**self.string(index)?)).collect()
    }

    /// An `int` parameter. As in Go, neither an `int64` nor a `float64` will do.
    pub fn int(&self, index: usize) -> Result<i64> {
        self.integer(index, "int")
    }

    /// A parameter of the integer type with this name, such as `int64` or `uint32`.
    pub fn integer(&self, index: usize, type_name: &str) -> Result<i64> {
        match self.values[index] {
            Value::Int(number) | Value::Int64(number) if self.values[index].kind() == type_name => Ok(number),
            Value::Int(number) if self.is_untyped(index) => Ok(number),
            Value::Float(number) if self.is_untyped(index) && number.fract() == 0.0 => Ok(number as i64),
            _ => Err(self.wrong_type(index, type_name)),
        }
    }

    /// A `float64` parameter.
    pub fn float(&self, index: usize) -> Result<f64> {
        match self.values[index] {
            Value::Float(number) => Ok(number),
            Value::Int(number) if self.is_untyped(index) => Ok(number as f64),
            _ => Err(self.wrong_type(index, "float64")),
        }
    }

    /// A `bool` parameter.
    pub fn bool(&self, index: usize) -> Result<bool> {
        if let Value::Bool(value) = self.values[index] { Ok(value) } else { Err(self.wrong_type(index, "bool")) }
    }

    /// A `map[string]interface {}` parameter. An untyped nil gives a map of [`MapKind::Nil`].
    pub fn map(&self, index: usize) -> Result<Map> {
        let (mut map, kind) = match &self.values[index] {
            Value::Map(map) if map.kind == MapKind::Values => (map.clone(), MapKind::Any),
            Value::Map(map) if map.kind != MapKind::Strings => (map.clone(), map.kind),
            Value::Nil if self.is_untyped(index) => (Map::default(), MapKind::Nil),
            _ => return Err(self.wrong_type(index, "map[string]interface {}")),
        };
        map.kind = kind;
        Ok(map)
    }

    /// A parameter of one slice type, such as `[]string`. An untyped nil gives a nil slice.
    pub fn list(&self, index: usize, kind: ListKind) -> Result<List> {
        match &self.values[index] {
            Value::List(list) if list.kind == kind => Ok(list.clone()),
            Value::Nil if self.is_untyped(index) => Ok(List::nil(kind)),
            _ => Err(self.wrong_type(index, Value::List(List::nil(kind)).type_name())),
        }
    }

    /// The error for an argument that does not have the type `expected`.
    #[cold]
    pub fn wrong_type(&self, index: usize, expected: &str) -> Error {
        let found = if self[index].is_nil() { "nil" } else { self[index].type_name() };
        anyhow!("wrong type for argument {}: expected {expected}, got {found}", index + 1)
    }

    fn is_untyped(&self, index: usize) -> bool {
        index < 64 && self.untyped >> index & 1 == 1
    }
}

impl Deref for Args<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}
