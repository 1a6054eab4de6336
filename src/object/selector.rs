//! Label selectors, as text and as they stand in objects.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::object::manifest::{items, text};

/// Requirements that must all hold. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// If `None`, any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// Reads a selector such as `tier=db,env in (a,b),!canary`.
    pub fn parse(selector: &str) -> Result<Self> {
        let mut is_in_set = false;
        let terms = selector.split(|c| {
            is_in_set = (is_in_set || c == '(') && c != ')';
            c == ',' && !is_in_set
        });
        let terms = terms.filter(|_| !selector.trim().is_empty()).map(|term| Requirement::parse(term.trim()));
        terms.collect::<Result<_>>().map(Self).with_context(|| format!("{selector:?} is not a selector"))
    }

    /// Reads `matchLabels` and `matchExpressions`.
    pub fn of(selector: &Value) -> Self {
        let labels = selector["matchLabels"].as_object().into_iter().flatten().map(|(key, value)| Requirement {
            key: key.clone(),
            values: Some(vec![text(value).into()]),
            is_negated: false,
        });
        let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
            let operator = text(&expression["operator"]);
            let values = items(&expression["values"]).iter().map(|value| text(value).into());
            Requirement {
                key: text(&expression["key"]).into(),
                values: operator.ends_with("In").then(|| values.collect()),
                is_negated: operator.contains("Not"),
            }
        });
        Self(labels.chain(expressions).collect())
    }

    /// The labels that it asks about.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| &*requirement.key)
    }

    /// Whether it selects what has this map of labels.
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let fits = |value| values.as_ref().is_none_or(|values| values.iter().any(|one| one == text(value)));
            labels.get(key).is_some_and(fits) != *is_negated
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Result<Self> {
        let (key, rest) = term.split_at(term.trim_start_matches('!').find([' ', '=', '!']).unwrap_or(term.len()));
        let set = |rest: &str| {
            let inside = rest.trim().strip_prefix('(')?.strip_suffix(')')?;
            Some(inside.split(',').map(|value| value.trim().to_owned()).collect())
        };
        let one = |value: &str| Some(vec![value.trim().to_owned()]);
        let (key, values, is_negated) = match rest.trim() {
            "" => (key.trim_start_matches('!'), None, key.starts_with('!')),
            rest if let Some(value) = rest.strip_prefix("!=") => (key, one(value), true),
            rest if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) => (key, one(value), false),
            rest if let Some(values) = rest.strip_prefix("notin").and_then(set) => (key, Some(values), true),
            rest => (key, Some(rest.strip_prefix("in").and_then(set).context("expected =, !=, in or notin")?), false),
        };
        ensure!(!key.is_empty() && !key.contains(['!', '(', ')']), "a key is missing");
        Ok(Self { key: key.into(), values, is_negated })
    }
}
