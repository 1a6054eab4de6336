//! The filters and functions that manifests need.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{Environment, Error, State, Value};
use regex::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use super::capture::Recorder;
use super::convert::{defined, descend, export, import, invalid, text};
use super::fragment::TooLong;
use super::{FUEL, tree};
use crate::package::values;
use crate::syntax::gotemplate::MAX_TEXT;
use crate::syntax::yaml::{self, SizeLimit};

const DNS_LABEL_LENGTH: usize = 63;
const DNS_HASH_LENGTH: usize = 8;

pub(super) fn install(environment: &mut Environment, recorder: &Arc<Recorder>) {
    environment.add_function("fail", |message: String| Err::<Value, _>(invalid(message)));
    environment.add_filter("required", required);
    environment.add_filter("merge", |state: &mut State, base: Value, layers: Rest<Value>| {
        layers.iter().try_fold(base, |base, layer| merge(state, &base, layer, 0))
    });
    // Values are never pasted into YAML text, so a string needs no quotes to stay one.
    environment.add_filter("quote", text);
    environment.add_filter("dns_name", dns_name);
    environment.add_filter("truncate", |state: &mut State, value: Value, length: usize| {
        text(state, &value).map(|text| text.chars().take(length).collect::<String>())
    });

    environment.add_filter("b64encode", |state: &mut State, value: Value| {
        bytes(state, &value).map(|bytes| BASE64_STANDARD.encode(bytes))
    });
    environment.add_filter("b64decode", |state: &mut State, value: Value| {
        let encoded: String = text(state, &value)?.split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| invalid("this text is not base64"))?;
        Ok::<_, Error>(String::from_utf8(bytes).map_or_else(|error| Value::from_bytes(error.into_bytes()), Value::from))
    });
    environment.add_filter("sha256", |state: &mut State, value: Value| {
        bytes(state, &value).map(|bytes| hex::encode(Sha256::digest(bytes)))
    });

    environment.add_filter("toyaml", |state: &mut State, value: Value| {
        let mut text = String::new();
        yaml::write_up_to(&mut text, &export(state, &value)?.to_json(), yaml::Options::MANIFEST, MAX_TEXT);
        if text.len() > MAX_TEXT { Err(invalid(TooLong.to_string())) } else { Ok(text) }
    });
    environment.add_filter("tojson", |state: &mut State, value: Value, indent: Option<usize>, named: Kwargs| {
        let indent = indent.or(named.get("indent")?);
        named.assert_all_used()?;
        let value = export(state, &value)?;
        if value.weight() > MAX_TEXT {
            return Err(invalid(TooLong.to_string()));
        }
        to_json(&value.to_json(), indent)
    });
    for name in ["fromyaml", "fromjson"] {
        let recorder = recorder.clone();
        environment.add_filter(name, move |state: &mut State, value: Value| {
            let parsed = match recorder.captured(&value) {
                // Parse with the placeholders in place. In the final text, a printed value could inject keys.
                Some(captured) => {
                    let node = tree::node(&captured, &recorder.slots(), &mut { SizeLimit::VALUES });
                    node.map(Into::into).map_err(|fault| fault.message)
                }
                None if name == "fromjson" => from_json(&paid_for(state, &value)?),
                None => from_yaml(&text(state, &value)?),
            };
            let parsed: values::Value = parsed.map_err(invalid)?;
            state.consume_fuel(parsed.weight() as u64 / 32).map(|()| import(&parsed))
        });
    }

    environment.add_test("matching", |state: &mut State, value: Value, pattern: String| {
        Ok::<_, Error>(regex(state, &pattern)?.is_match(&text(state, &value)?))
    });
    environment.add_filter("regex_replace", |state: &mut State, value: Value, pattern: String, replacement: String| {
        let (regex, text) = (regex(state, &pattern)?, text(state, &value)?);
        let groups = replacement.matches('$').count();
        state.consume_fuel(((regex.find_iter(&text).count() * replacement.len() + groups * text.len()) / 64) as u64)?;
        Ok::<_, Error>(regex.replace_all(&text, replacement).into_owned())
    });
    environment.add_filter("regex_findall", |state: &mut State, value: Value, pattern: String| {
        let (regex, text) = (regex(state, &pattern)?, text(state, &value)?);
        state.consume_fuel(regex.find_iter(&text).take(FUEL as usize).count() as u64)?;
        Ok::<_, Error>(regex.find_iter(&text).map(|found| found.as_str()).collect::<Value>())
    });
}

fn required(state: &mut State, value: Value, message: Option<String>) -> Result<Value, Error> {
    if !(value.is_undefined() || value.is_none() || value.as_str() == Some("")) {
        return Ok(value);
    }
    if message.is_none() {
        defined(state, &value)?;
    }
    Err(invalid(message.unwrap_or_else(|| "this value is required, but it is empty".into())))
}

/// Maps merge key by key, none removes a key, and anything else replaces what was there.
fn merge(state: &mut State, base: &Value, layer: &Value, depth: usize) -> Result<Value, Error> {
    if let Some(other) = [base, layer].into_iter().find(|value| value.kind() != ValueKind::Map) {
        defined(state, other)?;
        return Err(invalid(format!("`merge` takes maps, but was given a value of type {}", other.kind())));
    }
    let mut merged = IndexMap::new();
    for map in [base, layer] {
        for key in map.try_iter()? {
            let mut value = map.get_item(&key)?;
            descend(state, &key, depth)?;
            if let Some(old) = merged.get(&key).filter(|old: &&Value| old.kind() == ValueKind::Map)
                && value.kind() == ValueKind::Map
            {
                value = merge(state, old, &value, depth + 1)?;
            }
            merged.insert(key, value);
        }
    }
    Ok(Value::from_pairs(merged.into_iter().filter(|(key, _)| !layer.get_item(key).is_ok_and(|new| new.is_none()))))
}

/// A name that is cut short ends in a hash of the whole, so that long names stay distinct.
fn dns_name(state: &mut State, value: Value, length: Option<usize>) -> Result<String, Error> {
    let length = length.unwrap_or(DNS_LABEL_LENGTH);
    if length < DNS_HASH_LENGTH + 2 {
        return Err(invalid(format!("`dns_name` needs a length of at least {}", DNS_HASH_LENGTH + 2)));
    }
    let name = text(state, &value)?.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match name.trim_matches('-') {
        "" => Err(invalid("a DNS name needs a letter or a digit")),
        name if name.len() <= length => Ok(name.into()),
        name => {
            let start = name[..length - DNS_HASH_LENGTH - 1].trim_end_matches('-');
            Ok(format!("{start}-{}", &hex::encode(Sha256::digest(name))[..DNS_HASH_LENGTH]))
        }
    }
}

fn bytes(state: &mut State, value: &Value) -> Result<Vec<u8>, Error> {
    value.as_bytes().map_or_else(|| text(state, value).map(String::into_bytes), |bytes| Ok(bytes.to_vec()))
}

fn to_json(value: &serde_json::Value, indent: Option<usize>) -> Result<String, Error> {
    let Some(width) = indent else { return Ok(value.to_string()) };
    let spaces = [b' '; 16];
    let indent = spaces.get(..width).ok_or_else(|| invalid("`tojson` indents by at most 16 spaces"))?;
    let mut json = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent);
    serde::Serialize::serialize(value, &mut serde_json::Serializer::with_formatter(&mut json, formatter))
        .map_err(|error| invalid(error.to_string()))?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// The value as JSON text, after charging fuel for the items that parsing it will build.
fn paid_for(state: &mut State, value: &Value) -> Result<String, Error> {
    let text = text(state, value)?;
    state.consume_fuel(4 * text.matches([',', '[', '{']).count() as u64).map(|()| text)
}

fn from_json(text: &str) -> Result<values::Value, String> {
    serde_json::from_str::<serde_json::Value>(text).map(Into::into).map_err(|error| format!("invalid JSON: {error}"))
}

fn from_yaml(text: &str) -> Result<values::Value, String> {
    let mut documents = values::read("", text).map_err(|error| error.message().to_owned())?;
    documents.retain(|document| *document != values::Value::Null);
    if documents.len() > 1 {
        Err("`fromyaml` takes one document".into())
    } else {
        Ok(documents.pop().unwrap_or_default())
    }
}

fn regex(state: &mut State, pattern: &str) -> Result<Regex, Error> {
    if let Some(regex) = state.get_or_insert_extension_with(foldhash::HashMap::<String, Regex>::default).get(pattern) {
        return Ok(regex.clone());
    }
    let mut built = Err(regex::Error::CompiledTooBig(0));
    // `regex` does not report a compiled size, so try growing limits and charge fuel for each.
    for size in [128 << 10, 1 << 20, 10 << 20] {
        if matches!(built, Err(regex::Error::CompiledTooBig(_))) {
            state.consume_fuel(size as u64 / 128)?;
            built = RegexBuilder::new(pattern).size_limit(size).build();
        }
    }
    // All but the last line of the message quote the pattern, which may hold a value.
    let regex = built.map_err(|error| {
        let reason = error.to_string();
        invalid(format!(
            "invalid regular expression: {}",
            reason.lines().last().unwrap_or_default().trim_start_matches("error: ")
        ))
    })?;
    state.get_or_insert_extension_with(foldhash::HashMap::default).insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}
