//! Checks values against a JSON Schema.

mod branching;
mod dialect;
mod formats;
mod patterns;

use anyhow::{Result, anyhow, ensure};
use jsonschema::{PatternOptions, PatternSyntax, ValidationError};
use patterns::Pattern;

use super::Value;

const MAX_BYTES: usize = 16 << 20;
const MAX_REFERENCES: usize = 20_000;
const MAX_LISTED: usize = 100;

/// Every way in which the values break the schema, as `path: cause`. No value is shown, and nothing is fetched.
pub fn violations(values: &Value, schema: &str) -> Result<Vec<String>> {
    ensure!(schema.len() <= MAX_BYTES, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let references = memchr::memmem::find_iter(schema.as_bytes(), "\"$ref\"").count();
    ensure!(references <= MAX_REFERENCES, "it is over the limit of {MAX_REFERENCES} references");
    let mut schema = serde_json::from_str(schema)?;
    dialect::adapt(&mut schema)?;
    let options = jsonschema::options()
        .offline()
        .with_base_uri(dialect::ADDRESS)
        // For `patternProperties`. Like Go's, this engine takes linear time and has no look-around.
        .with_pattern_options(PatternOptions::regex().syntax(PatternSyntax::Engine))
        .with_keyword(dialect::GO_PATTERN, |_, pattern, _| Ok(Box::new(Pattern::new(pattern)?)))
        .with_keyword(dialect::OTHER_FILE, |_, address, _| {
            Err(ValidationError::custom(format!("{address} is another file, which a schema cannot read")))
        });
    let options = formats::LENIENT.into_iter().fold(options, |options, (name, check)| options.with_format(name, check));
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

/// `/a/0/b` as `values.a[0].b`.
fn dotted(pointer: &str) -> String {
    pointer.split('/').skip(1).fold("values".into(), |path, step| match step.parse::<usize>() {
        Ok(index) => format!("{path}[{index}]"),
        Err(_) => format!("{path}.{}", key_at(step)),
    })
}

/// The key that one step of a JSON pointer names.
fn key_at(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}
