//! The fields, types and merge keys of the built-in kinds. `scripts/kinds` writes the table, and describes its form.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

type Line = (&'static str, OnceLock<Type>);

/// A line is parsed when it is first needed, since most packages use few of the types.
static TABLE: LazyLock<HashMap<&str, Line>> = LazyLock::new(|| {
    let lines = include_str!("table.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(name, definition)| (name, (definition, OnceLock::new()))).collect()
});

/// A map with named fields.
pub struct Type {
    /// Such as `Container`.
    pub name: &'static str,
    /// Sorted by name.
    pub fields: Vec<Field>,
}

/// One field of a type.
pub struct Field {
    pub name: &'static str,
    pub is_required: bool,
    pub shape: Shape,
    /// For an enum, its values with `|` between them.
    pub values: Option<&'static str>,
    /// For a list that a strategic merge joins, its keys with commas between them. A list of scalars has none.
    pub merge_keys: Option<&'static str>,
}

/// What a field holds.
pub enum Shape {
    /// Such as `string`, `int32` or `quantity`. `any` takes everything.
    Scalar(&'static str),
    List(Box<Shape>),
    Map(Box<Shape>),
    /// A name for [`Type::named`].
    Named(&'static str),
}

/// The minor release of Kubernetes that the table is from.
pub fn minor() -> u64 {
    TABLE["minor"].0.parse().unwrap_or_default()
}

/// Each `apiVersion` and kind that this release serves by default.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.keys().filter_map(|key| key.rsplit_once('/'))
}

impl Type {
    /// The type of a built-in kind.
    pub fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        Self::named(TABLE.get(&*format!("{api_version}/{kind}"))?.0)
    }

    /// The type with a name such as `core.v1.Container`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let (name, (definition, parsed)) = TABLE.get_key_value(name)?;
        Some(parsed.get_or_init(|| Self {
            name: name.rsplit('.').next().unwrap_or_default(),
            fields: definition.split('\t').filter_map(Field::parse).collect(),
        }))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        Some(&self.fields[self.fields.binary_search_by_key(&name, |field| field.name).ok()?])
    }
}

impl Field {
    fn parse(text: &'static str) -> Option<Self> {
        let cut = |text: &'static str, at| text.split_once(at).map_or((text, None), |(head, tail)| (head, Some(tail)));
        let (text, merge_keys) = cut(text, ';');
        let (text, values) = cut(text, '=');
        let (name, shape) = text.split_once(':')?;
        let is_required = name.ends_with('!');
        Some(Self { name: name.trim_end_matches('!'), is_required, shape: Shape::parse(shape), values, merge_keys })
    }
}

impl Shape {
    fn parse(text: &'static str) -> Self {
        match text.split_at_checked(2) {
            Some(("[]", item)) => Self::List(Self::parse(item).into()),
            Some(("{}", value)) => Self::Map(Self::parse(value).into()),
            _ if text.contains('.') => Self::Named(text),
            _ => Self::Scalar(text),
        }
    }

    /// The type of the value itself, or of the items of a list.
    pub fn element(&self) -> Option<&'static Type> {
        match self {
            Self::Named(name) => Type::named(name),
            Self::List(item) => item.element(),
            Self::Scalar(_) | Self::Map(_) => None,
        }
    }
}
