//! kubectl's JSONPath templates, as far as they pick values by key, index or `*`.

use anyhow::{Context, Result};
use regex_lite::Regex;
use serde_json::Value;

const STEP: &str = r#"^(?:(\.\*|\[\*\])|\.((?:\\.|[^\\.\[\]\s,$@{}])+)|\['([^']*)'\]|\[(-?\d+)\])"#;

/// Text with paths in braces, such as `{.image.repository}:{.image.tag}`.
pub struct Template(Vec<Part>);

enum Part {
    Text(String),
    Path(Vec<Step>),
}

enum Step {
    All,
    Key(String),
    /// A negative one counts from the end.
    Index(isize),
}

impl Template {
    /// Refuses filters, slices, unions, `..` and `range`.
    pub fn parse(mut text: &str) -> Result<Self> {
        let (braces, step) = (Regex::new(r#"^\{\s*(?:("(?:\\.|[^"\\])*")|([^}]*?))\s*\}"#)?, Regex::new(STEP)?);
        let mut parts = Vec::new();
        while let Some(start) = text.find('{') {
            let found = braces.captures(&text[start..]).context("a { is not closed")?;
            let part = match found.get(1) {
                Some(quoted) => serde_json::from_str(quoted.as_str()).ok().map(Part::Text),
                None => steps(&found[2], &step).map(Part::Path),
            };
            let part = part.with_context(|| format!("{} is not a path of keys, indexes and *", &found[0]))?;
            parts.extend([Part::Text(text[..start].into()), part]);
            text = &text[start + found[0].len()..];
        }
        parts.push(Part::Text(text.into()));
        Ok(Self(parts))
    }

    /// The text with each path's values in its place, or nothing if a key or an index does not exist.
    pub fn fill(&self, root: &Value) -> Option<String> {
        let part = |part: &Part| match part {
            Part::Text(text) => Some(text.clone()),
            Part::Path(steps) => {
                let found = steps.iter().try_fold(vec![root], |values, step| step.take(&values))?;
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
                Some(found.into_iter().map(text).collect::<Vec<_>>().join(" "))
            }
        };
        self.0.iter().map(part).collect()
    }
}

fn steps(path: &str, step: &Regex) -> Option<Vec<Step>> {
    let (mut rest, mut steps) = (path.strip_prefix(['$', '@']).unwrap_or(path), Vec::new());
    while !rest.is_empty() {
        let found = step.captures(rest)?;
        steps.push(match found.get(2).or(found.get(3)) {
            Some(key) => Step::Key(key.as_str().replace('\\', "")),
            None if found.get(1).is_some() => Step::All,
            None => Step::Index(found[4].parse().ok()?),
        });
        rest = &rest[found[0].len()..];
    }
    Some(steps)
}

impl Step {
    fn take<'v>(&self, values: &[&'v Value]) -> Option<Vec<&'v Value>> {
        let children = |value: &&'v Value| match (self, *value) {
            (Self::All, Value::Array(items)) => items.iter().collect(),
            (Self::All, Value::Object(entries)) => entries.values().collect(),
            (Self::Key(key), Value::Object(entries)) => Vec::from_iter(entries.get(key)),
            (Self::Index(index), Value::Array(items)) => {
                let place = if *index < 0 { items.len() } else { 0 }.checked_add_signed(*index);
                Vec::from_iter(place.and_then(|place| items.get(place)))
            }
            _ => Vec::new(),
        };
        let found: Vec<_> = values.iter().flat_map(children).collect();
        (!found.is_empty() || values.is_empty() || matches!(self, Self::All)).then_some(found)
    }
}
