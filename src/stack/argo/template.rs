//! The two template languages of ApplicationSets: `{{name}}`, and Go's.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::helm::scalar;
use crate::object::manifest::items;
use crate::syntax::gotemplate::{self, Args, Function, NO_VALUE};

/// One set of parameters.
pub(super) type Parameters = Map<String, Value>;

const FUNCTIONS: &[(&str, Function)] = &[
    ("normalize", Function::new(1, |args| Ok(normalized(args.string(0)?).into()))),
    ("slugify", Function::variadic(1, slug)),
];

/// The language that an ApplicationSet has chosen.
#[derive(Clone, Copy)]
pub(super) struct Language {
    pub is_go: bool,
    is_strict: bool,
}

impl Language {
    pub fn of(spec: &Value) -> Self {
        Self {
            is_go: spec["goTemplate"] == true,
            is_strict: items(&spec["goTemplateOptions"]).contains(&"missingkey=error".into()),
        }
    }

    pub fn fill_text(self, template: &str, parameters: &Parameters) -> Result<String> {
        if self.is_go && template.contains("{{") {
            let filled = gotemplate::expand(template, gotemplate::from_json(parameters.clone().into()), FUNCTIONS);
            let filled = filled.with_context(|| format!("cannot fill {template:?}"))?;
            ensure!(!self.is_strict || !filled.contains(NO_VALUE), "{template:?} names a parameter that is missing");
            return Ok(filled);
        }
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, (tag, after))) =
            rest.split_once("{{").and_then(|(it, tag)| Some((it, tag.split_once("}}")?)))
        {
            match parameters.get(tag.trim()).and_then(Value::as_str) {
                Some(value) => filled.extend([before, value]),
                None => filled.extend([before, "{{", tag, "}}"]),
            }
            rest = after;
        }
        Ok(filled + rest)
    }

    /// Fills each string and key.
    pub fn fill(self, template: &Value, parameters: &Parameters) -> Result<Value> {
        match template {
            Value::String(text) => self.fill_text(text, parameters).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.fill(item, parameters)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, it)| Ok((self.fill_text(key, parameters)?, self.fill(it, parameters)?))).collect()
            }
            _ => Ok(template.clone()),
        }
    }

    /// Nested values as this language takes them.
    pub fn shaped(self, nested: Parameters) -> Parameters {
        if self.is_go { nested } else { flat(&nested) }
    }
}

/// Strings under keys such as `cluster.name`.
pub(super) fn flat(nested: &Parameters) -> Parameters {
    fn add(key: String, value: &Value, flat: &mut Parameters) {
        match value {
            Value::Object(map) => map.iter().for_each(|(inner, value)| add(format!("{key}.{inner}"), value, flat)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| add(format!("{key}.{at}"), item, flat))
            }
            _ => drop(flat.insert(key, scalar(value).into())),
        }
    }
    let mut flat = Parameters::new();
    nested.iter().for_each(|(key, value)| add(key.clone(), value, &mut flat));
    flat
}

/// A text as a valid name.
pub(super) fn normalized(text: &str) -> String {
    let name = text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{name:.253}").trim_matches(['-', '.']).into()
}

/// `slugify [LENGTH [WHOLE_WORDS]] TEXT`.
fn slug(args: Args) -> Result<gotemplate::Value> {
    let longest =
        if args.len() > 1 { usize::try_from(args.int(0)?).ok().filter(|it| *it > 0).unwrap_or(usize::MAX) } else { 50 };
    let name = normalized(args.string(args.len() - 1)?);
    let slug = Vec::from_iter(name.split(['-', '.']).filter(|word| !word.is_empty())).join("-");
    let keeps_words = args.len() < 3 || args.bool(1)?;
    let end =
        slug.get(..longest.saturating_add(1)).map(|head| head.rfind('-').filter(|_| keeps_words).unwrap_or(longest));
    Ok(slug[..end.unwrap_or(slug.len())].trim_end_matches('-').into())
}
