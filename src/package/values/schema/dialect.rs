//! Rewrites a schema so that the `jsonschema` crate reads it as Helm does.

use anyhow::Result;
use foldhash::HashSet;
use jsonschema::{Uri, uri};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value as Json};

use super::{key_at, patterns};

/// The base URI of a schema without an `$id`.
pub const ADDRESS: &str = "file:///values.schema.json";
/// Stands in for `pattern`, whose syntax is Go's in Helm, while the library would hold it to JavaScript's.
pub const GO_PATTERN: &str = "x-go-pattern";
/// Stands in for a `$ref` to another file, which is an error only if a rule leads to it.
pub const OTHER_FILE: &str = "x-other-file";

/// Helm checks nothing against these, and the library would copy all the prose.
const IGNORED: [&str; 5] = ["title", "description", "default", "contentEncoding", "contentMediaType"];

/// Characters that Helm accepts in a URI, but `jsonschema` accepts only percent-encoded.
const LOOSE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`');
const LOOSE_IN_PATH: &AsciiSet = &LOOSE.add(b'{').add(b'|').add(b'}');
const LOOSE_IN_FRAGMENT: &AsciiSet = &LOOSE_IN_PATH.add(b'[').add(b']').add(b'#');

type Rule = Map<String, Json>;

pub fn adapt(schema: &mut Json) -> Result<()> {
    let draft = schema.get("$schema").cloned();
    let is_draft_4 = draft.as_ref().and_then(Json::as_str).is_some_and(|draft| draft.contains("/draft-04/"));
    let (id, file) = (if is_draft_4 { "id" } else { "$id" }, uri::from_str(ADDRESS)?);

    let mut bundled = HashSet::from_iter([ADDRESS.to_owned()]);
    each_rule(schema, id, &file, &mut |rule, base, is_document| {
        // A schema that was pasted into another follows that one's draft, unless it has an address of its own.
        let is_ignored = |keyword: &str| IGNORED.contains(&keyword) || keyword == "$schema" && !is_document;
        rule.retain(|keyword, value| !(value.is_string() && is_ignored(keyword)));
        for (keyword, value) in rule.iter_mut() {
            match (keyword.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$id" | "id", Json::String(address)) => *address = escaped(address),
                ("patternProperties", Json::Object(rules)) => patterns::respell_keys(rules),
                _ => {}
            }
        }
        if is_document {
            bundled.insert(base.as_str().to_owned());
        }
    });
    each_rule(schema, id, &file, &mut |rule, base, _| {
        if let Some(target) = document(rule, "$ref", base).filter(|target| !bundled.contains(target.as_str())) {
            // What Helm would download is dropped, so that the chart's other rules still hold.
            let is_remote = matches!(target.scheme().as_str(), "http" | "https" | "urn");
            if let Some(address) = rule.shift_remove("$ref")
                && !is_remote
            {
                rule.insert(OTHER_FILE.into(), address);
            }
        }
        if text(rule, "pattern").is_some()
            && let Some(pattern) = rule.shift_remove("pattern")
        {
            rule.insert(GO_PATTERN.into(), pattern);
        }
    });
    if let Some(draft) = draft {
        schema["$schema"] = draft;
    }
    Ok(())
}

/// Visits each subschema with the address that its references are relative to, and whether that is its own.
/// `id` is the keyword that sets it.
fn each_rule(node: &mut Json, id: &str, base: &Uri<String>, visit: &mut impl FnMut(&mut Rule, &Uri<String>, bool)) {
    match node {
        Json::Array(items) => items.iter_mut().for_each(|item| each_rule(item, id, base, visit)),
        Json::Object(rule) => {
            let own = document(rule, id, base);
            let base = own.as_ref().unwrap_or(base);
            visit(rule, base, own.is_some());
            for (keyword, value) in rule {
                match (keyword.as_str(), value) {
                    ("const", _) | ("enum", Json::Array(_)) => {}
                    // The keys of these are names, even if they are spelled like keywords.
                    ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", Json::Object(named))
                    | ("$defs" | "definitions", Json::Object(named)) => {
                        named.values_mut().for_each(|rule| each_rule(rule, id, base, visit));
                    }
                    (_, value) => each_rule(value, id, base, visit),
                }
            }
        }
        _ => {}
    }
}

/// A keyword's string value. A rule has few keywords, so a linear search is quicker than hashing.
fn text<'a>(rule: &'a Rule, keyword: &str) -> Option<&'a str> {
    rule.iter().find(|(key, _)| *key == keyword)?.1.as_str()
}

/// The document that a keyword names, unless it holds only a fragment.
fn document(rule: &Rule, keyword: &str, base: &Uri<String>) -> Option<Uri<String>> {
    let address = text(rule, keyword)?.split('#').next().filter(|address| !address.is_empty())?;
    uri::resolve_against(&base.borrow(), &escaped(address)).ok()
}

/// The address as a valid URI. If it points into `patternProperties`, it follows the key's new spelling.
fn escaped(address: &str) -> String {
    let (path, fragment) = address.split_once('#').map_or((address, None), |(path, rest)| (path, Some(rest)));
    let mut escaped = String::from_iter(utf8_percent_encode(path, LOOSE_IN_PATH));
    let (mut mark, mut previous) = ('#', "");
    for step in fragment.into_iter().flat_map(|fragment| fragment.split('/')) {
        let key = || key_at(&percent_decode_str(step).decode_utf8_lossy());
        let respelled = (previous == "patternProperties").then(|| patterns::respell(&key())).flatten();
        escaped.push(mark);
        escaped.extend(utf8_percent_encode(respelled.as_deref().unwrap_or(step), LOOSE_IN_FRAGMENT));
        (mark, previous) = ('/', step);
    }
    escaped
}
