//! Checks values against a JSON Schema.

use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;
use jsonschema::{Keyword, PatternOptions, PatternSyntax, Uri, ValidationError, uri};
use serde_json::{Map, Value as Json};

use super::{Value, branching};
use crate::gotemplate::sprig::re2;

/// Stands in for `pattern`, whose syntax is Go's in Helm, while the library would hold it to JavaScript's.
const GO_PATTERN: &str = "x-go-pattern";

const MAX_BYTES: usize = 16 << 20;
const MAX_REFERENCES: usize = 20_000;
const MAX_LISTED: usize = 100;

/// Every way in which the values break the schema, as `path: cause`. No value is shown, and nothing is fetched.
pub fn violations(values: &Value, schema: &str) -> Result<Vec<String>> {
    ensure!(schema.len() <= MAX_BYTES, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let references = memchr::memmem::find_iter(schema.as_bytes(), "\"$ref\"").count();
    ensure!(references <= MAX_REFERENCES, "it is over the limit of {MAX_REFERENCES} references");
    let mut schema = serde_json::from_str(schema)?;
    adapt(&mut schema)?;
    let options = jsonschema::options()
        .offline()
        // For `patternProperties`. Like Go's, this engine takes linear time and has no look-around.
        .with_pattern_options(PatternOptions::regex().syntax(PatternSyntax::Engine))
        .with_keyword(GO_PATTERN, |_, pattern, _| {
            let source = pattern.as_str().unwrap_or_default().to_owned();
            let invalid = |fault| ValidationError::custom(format!("the pattern {pattern} is invalid: {fault}"));
            Ok(Box::new(Pattern { regex: re2::compile(&source).map_err(invalid)?, source }))
        });
    let validator = options.build(&schema).map_err(|error| anyhow!("{error}"))?;
    let values = values.to_json();
    if validator.is_valid(&values) {
        return Ok(Vec::new());
    }
    if !branching::is_tractable(&schema, &values) {
        return Ok(vec!["values: too many rules apply to list those that are broken".into()]);
    }
    let mut found: Vec<_> = validator
        .iter_errors(&values)
        .map(|error| format!("{}: {}", dotted(error.instance_path().as_str()), error.masked_with("the value")))
        .collect();
    found.sort();
    found.dedup();
    if found.len() > MAX_LISTED {
        let more = found.drain(MAX_LISTED..).len();
        found.push(format!("and {more} more"));
    }
    Ok(found)
}

struct Pattern {
    regex: regex_lite::Regex,
    source: String,
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        let mismatch = || ValidationError::custom(format!("the value does not match \"{}\"", self.source));
        self.is_valid(value).then_some(()).ok_or_else(mismatch)
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        value.as_str().is_none_or(|text| self.regex.is_match(text))
    }
}

/// Renames `pattern`, and drops each `$ref` that Helm would download, so that the chart's other rules still hold.
/// Prose goes too, since the library would copy it all.
fn adapt(schema: &mut Json) -> Result<()> {
    let file = uri::from_str("file:///values.schema.json")?;
    let mut bundled = HashSet::default();
    each_rule(schema, &file, &mut |object, base| {
        object.retain(|key, value| !(value.is_string() && matches!(key.as_str(), "title" | "description" | "default")));
        if document(object, "$id", base).is_some() {
            bundled.insert(base.as_str().to_owned());
        }
    });
    let is_remote = |target: Uri<String>| {
        matches!(target.scheme().as_str(), "http" | "https" | "urn") && !bundled.contains(target.as_str())
    };
    each_rule(schema, &file, &mut |object, base| {
        if document(object, "$ref", base).is_some_and(is_remote) {
            object.shift_remove("$ref");
        }
        if text(object, "pattern").is_some()
            && let Some(pattern) = object.shift_remove("pattern")
        {
            object.insert(GO_PATTERN.into(), pattern);
        }
    });
    Ok(())
}

/// Visits each subschema with the address that its references are relative to.
fn each_rule(node: &mut Json, base: &Uri<String>, visit: &mut impl FnMut(&mut Map<String, Json>, &Uri<String>)) {
    match node {
        Json::Array(items) => items.iter_mut().for_each(|item| each_rule(item, base, visit)),
        Json::Object(object) => {
            let own = document(object, "$id", base);
            let base = own.as_ref().unwrap_or(base);
            visit(object, base);
            for (keyword, value) in object {
                match (keyword.as_str(), value) {
                    ("const" | "enum", _) => {}
                    // The keys of these are names, even if they are spelled like keywords.
                    ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", Json::Object(named))
                    | ("$defs" | "definitions", Json::Object(named)) => {
                        named.values_mut().for_each(|rule| each_rule(rule, base, visit));
                    }
                    (_, value) => each_rule(value, base, visit),
                }
            }
        }
        _ => {}
    }
}

/// A rule has few keywords, so to look through them is quicker than to hash one.
fn text<'a>(object: &'a Map<String, Json>, keyword: &str) -> Option<&'a str> {
    object.iter().find(|(key, _)| *key == keyword)?.1.as_str()
}

/// The document that a keyword names, unless it holds only a fragment.
fn document(object: &Map<String, Json>, keyword: &str, base: &Uri<String>) -> Option<Uri<String>> {
    let address = text(object, keyword)?.split('#').next().filter(|address| !address.is_empty())?;
    uri::resolve_against(&base.borrow(), address).ok()
}

/// `/a/0/b` as `values.a[0].b`.
fn dotted(pointer: &str) -> String {
    pointer.split('/').skip(1).fold("values".into(), |path, step| match step.parse::<usize>() {
        Ok(index) => format!("{path}[{index}]"),
        Err(_) => format!("{path}.{}", step.replace("~1", "/").replace("~0", "~")),
    })
}
