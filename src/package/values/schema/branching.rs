//! Estimates the work of listing a schema's violations. The validator follows every path through the `$ref`s, and a
//! short schema can have more paths than could ever be followed.

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::dialect::ADDRESS;
use crate::object::manifest::items;

const MAX_VISITS: usize = 200_000;
const MAX_DEPTH: usize = 1000;

/// Whether the rules that apply to the values are few enough, each counted once for each path to it.
pub(super) fn is_tractable(schema: &Json, values: &Json) -> bool {
    let root = Place { rule: schema, document: schema };
    let mut walk = Walk { named: HashMap::from_iter([(last_part(ADDRESS), vec![root])]), visits: 0 };
    walk.learn_names(schema, schema);
    walk.rule(root, values, 0)
}

/// A rule, and the bundled schema in which its pointers are read.
#[derive(Clone, Copy)]
struct Place<'a> {
    rule: &'a Json,
    document: &'a Json,
}

struct Walk<'a> {
    /// The rules by anchor, or by the last part of their `$id`. A name that several rules share leads to them all.
    named: HashMap<&'a str, Vec<Place<'a>>>,
    visits: usize,
}

impl<'a> Walk<'a> {
    fn learn_names(&mut self, rule: &'a Json, document: &'a Json) {
        let document = document_of(Place { rule, document });
        for name in ["$id", "$anchor", "$dynamicAnchor"].into_iter().filter_map(|keyword| rule[keyword].as_str()) {
            self.named.entry(last_part(name)).or_default().push(Place { rule, document });
        }
        entries(rule).map(|(_, inner)| inner).chain(items(rule)).for_each(|inner| self.learn_names(inner, document));
    }

    fn targets(&self, address: &str, document: &'a Json) -> Vec<Place<'a>> {
        let named = |name| self.named.get(last_part(name)).cloned().unwrap_or_default();
        let (name, fragment) = address.split_once('#').unwrap_or((address, ""));
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return named(fragment);
        }
        let documents = if name.is_empty() { vec![Place { rule: document, document }] } else { named(name) };
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        documents.into_iter().filter_map(|place| Some(Place { rule: place.rule.pointer(&pointer)?, ..place })).collect()
    }

    fn rule(&mut self, place: Place<'a>, value: &Json, depth: usize) -> bool {
        self.visits += 1;
        if self.visits > MAX_VISITS || depth > MAX_DEPTH {
            return false;
        }
        let (rule, document) = (place.rule, document_of(place));
        entries(rule).all(|(keyword, inner)| {
            if matches!(keyword.as_str(), "$ref" | "$dynamicRef" | "$recursiveRef") {
                // A reference that cannot be resolved here might branch without end, so it counts as too costly.
                let targets = self.targets(inner.as_str().unwrap_or_default(), document);
                return !targets.is_empty() && targets.into_iter().all(|target| self.rule(target, value, depth + 1));
            }
            let mut visit = |rule: &'a Json, value: &Json| self.rule(Place { rule, document }, value, depth + 1);
            match keyword.as_str() {
                "allOf" | "anyOf" | "oneOf" => items(inner).iter().all(|rule| visit(rule, value)),
                "not" | "if" | "then" | "else" => visit(inner, value),
                "dependencies" | "dependentSchemas" => entries(inner).all(|(_, rule)| visit(rule, value)),
                "properties" => entries(value).all(|(key, item)| inner.get(key).is_none_or(|rule| visit(rule, item))),
                "patternProperties" => {
                    entries(value).all(|(_, item)| entries(inner).all(|(_, rule)| visit(rule, item)))
                }
                "additionalProperties" | "unevaluatedProperties" => {
                    entries(value).all(|(key, item)| rule["properties"].get(key).is_some() || visit(inner, item))
                }
                "propertyNames" => entries(value).all(|_| visit(inner, &Json::Null)),
                "items" | "prefixItems" if inner.is_array() => {
                    items(inner).iter().zip(items(value)).all(|(rule, item)| visit(rule, item))
                }
                "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                    items(value).iter().all(|item| visit(inner, item))
                }
                _ => true,
            }
        })
    }
}

fn document_of(Place { rule, document }: Place<'_>) -> &Json {
    if rule["$id"].as_str().is_some_and(|id| !id.starts_with('#')) { rule } else { document }
}

fn last_part(name: &str) -> &str {
    name.trim_end_matches('#').rsplit(['/', '#']).next().unwrap_or_default()
}

fn entries(value: &Json) -> impl Iterator<Item = (&String, &Json)> {
    value.as_object().into_iter().flatten()
}
