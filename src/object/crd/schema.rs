//! Checks a resource against a structural schema, for when the API server cannot: before the CRD is in place.
//!
//! A general JSON Schema validator would be wrong here. The server first drops nulls, applies defaults and prunes
//! unknown fields, and a pruned field is just what has to be reported.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{self, Write};

use regex_lite::Regex;
use serde_json::{Map, Value};

use crate::object::manifest::{items, text};
use crate::syntax::gotemplate::sprig::re2;
use crate::words::nearest;

/// How a field violates its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The schema has no such field, so the server would drop it.
    Unknown,
    /// The value has another type.
    Type,
    /// A required field is absent.
    Missing,
    /// The value breaks a constraint.
    Value,
    /// A CEL rule does not hold.
    Rule,
}

/// One field that violates its schema. It never holds the field's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    /// Such as `spec.nodes[0].name`.
    pub path: String,
    /// The kind of violation.
    pub fault: Fault,
    /// What the schema asks for.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

/// Checks resources, and compiles each pattern once.
#[derive(Default)]
pub struct Validator {
    patterns: RefCell<HashMap<String, Option<Regex>>>,
}

impl Validator {
    /// Every way in which `resource` violates `schema`.
    pub fn check(&self, schema: &Value, resource: &Value) -> Vec<Violation> {
        let mut walk = Walk { validator: self, path: String::new(), found: Vec::new(), structural: true };
        walk.value(schema, resource);
        walk.found
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        let mut patterns = self.patterns.borrow_mut();
        // A pattern that is too large to compile here is left to the server.
        let compiled = patterns.entry(pattern.to_owned()).or_insert_with(|| re2::compile(pattern).ok());
        compiled.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

struct Walk<'a> {
    validator: &'a Validator,
    path: String,
    found: Vec<Violation>,
    /// False under `anyOf` and its kin, which constrain values but declare no fields.
    structural: bool,
}

impl Walk<'_> {
    fn report(&mut self, fault: Fault, message: impl Into<String>) {
        self.found.push(Violation { path: self.path.clone(), fault, message: message.into() });
    }

    fn inside(&mut self, step: fmt::Arguments<'_>, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let _ = self.path.write_fmt(step);
        visit(self);
        self.path.truncate(length);
    }

    fn in_field(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.inside(format_args!("{dot}{name}"), visit);
    }

    fn value(&mut self, schema: &Value, value: &Value) {
        let actual = type_of(value);
        let (expected, fits) = match text(&schema["type"]) {
            _ if value.is_null() => return,
            _ if schema["x-kubernetes-int-or-string"] == true => {
                ("integer or string", matches!(actual, "integer" | "string"))
            }
            name => (name, name.is_empty() || name == actual || (name, actual) == ("number", "integer")),
        };
        if !fits {
            return self.report(Fault::Type, format!("must be of type {expected}, not {actual}"));
        }
        if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.iter().any(|one| same(one, value))) {
            let allowed: Vec<_> = allowed.iter().map(Value::to_string).collect();
            self.report(Fault::Value, format!("must be one of {}", allowed.join(", ")));
        }
        match value {
            Value::Object(fields) => self.object(schema, fields),
            Value::Array(elements) => self.list(schema, elements),
            Value::String(string) => self.string(schema, string),
            _ => self.number(schema, value),
        }
        self.alternatives(schema, value);
    }

    fn object(&mut self, schema: &Value, fields: &Map<String, Value>) {
        let is_resource = self.path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        let others = &schema["additionalProperties"];
        let open = !self.structural || schema["x-kubernetes-preserve-unknown-fields"] == true || *others == true;
        for (name, value) in fields {
            if is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
                continue;
            }
            self.in_field(name, |walk| match schema["properties"].get(name) {
                Some(declared) => walk.value(declared, value),
                None if others.is_object() => walk.value(others, value),
                None if open => {}
                None => {
                    let declared = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
                    let hint =
                        nearest(name, declared.map(String::as_str)).map(|near| format!("; did you mean {near}?"));
                    walk.report(
                        Fault::Unknown,
                        format!("field not declared in the schema{}", hint.unwrap_or_default()),
                    );
                }
            });
        }
        for name in items(&schema["required"]).iter().map(text) {
            let declared = &schema["properties"][name];
            let present = fields.get(name).is_some_and(|value| !value.is_null() || declared["nullable"] == true);
            if !present && declared.get("default").is_none() {
                self.in_field(name, |walk| walk.report(Fault::Missing, "required field is missing"));
            }
        }
        self.size(schema, fields.len(), "Properties", "fields");
    }

    fn list(&mut self, schema: &Value, elements: &[Value]) {
        if let Some(element_schema) = schema.get("items") {
            // A list that preserves unknown fields does so for its elements.
            let structural = self.structural;
            self.structural &= schema["x-kubernetes-preserve-unknown-fields"] != true;
            for (index, element) in elements.iter().enumerate() {
                self.inside(format_args!("[{index}]"), |walk| walk.value(element_schema, element));
            }
            self.structural = structural;
        }
        self.size(schema, elements.len(), "Items", "items");

        let keys = items(&schema["x-kubernetes-list-map-keys"]);
        let identity = |element: &Value| match text(&schema["x-kubernetes-list-type"]) {
            "set" => Some(element.to_string()),
            "map" => Some(keys.iter().map(|key| format!("{},", element[text(key)])).collect()),
            _ => None,
        };
        let mut seen = std::collections::HashSet::new();
        if let Some(index) = elements.iter().map_while(identity).position(|identity| !seen.insert(identity)) {
            self.inside(format_args!("[{index}]"), |walk| walk.report(Fault::Value, "repeats an earlier item"));
        }
    }

    fn string(&mut self, schema: &Value, string: &str) {
        self.size(schema, string.chars().count(), "Length", "characters");
        if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !self.validator.matches(pattern, string)) {
            self.report(Fault::Value, format!("must match {pattern}"));
        }
    }

    fn number(&mut self, schema: &Value, value: &Value) {
        let Some(number) = value.as_f64() else { return };
        for (key, exclusive, sign, words) in [
            ("minimum", "exclusiveMinimum", 1.0, ["at least", "more than"]),
            ("maximum", "exclusiveMaximum", -1.0, ["at most", "less than"]),
        ] {
            let (Some(bound), exclusive) = (schema[key].as_f64(), schema[exclusive] == true) else { continue };
            if (number - bound) * sign < 0.0 || (exclusive && number == bound) {
                self.report(Fault::Value, format!("must be {} {bound}", words[usize::from(exclusive)]));
            }
        }
    }

    fn size(&mut self, schema: &Value, size: usize, keyword: &str, unit: &str) {
        let Some(schema) = schema.as_object() else { return };
        for (key, bound) in schema.iter().filter(|(key, _)| key.get(3..) == Some(keyword)) {
            match (&key[..3], bound.as_u64()) {
                ("min", Some(least)) if (size as u64) < least => {
                    self.report(Fault::Value, format!("must have at least {least} {unit}"));
                }
                ("max", Some(most)) if size as u64 > most => {
                    self.report(Fault::Value, format!("must have at most {most} {unit}"));
                }
                _ => {}
            }
        }
    }

    fn alternatives(&mut self, schema: &Value, value: &Value) {
        let (validator, path) = (self.validator, self.path.as_str());
        let misses = |alternative: &Value| {
            let mut walk = Walk { validator, path: path.to_owned(), found: Vec::new(), structural: false };
            walk.value(alternative, value);
            walk.found
        };
        let fitting = |key: &str| Some(schema[key].as_array()?.iter().filter(|one| misses(one).is_empty()).count());
        let broken = [
            (fitting("anyOf") == Some(0), "must fit one of the schema's alternatives"),
            (fitting("oneOf").is_some_and(|count| count != 1), "must fit exactly one of the schema's alternatives"),
            (schema.get("not").is_some_and(|not| misses(not).is_empty()), "has a form that the schema excludes"),
        ];
        let all: Vec<_> = items(&schema["allOf"]).iter().flat_map(misses).collect();
        self.found.extend(all);
        broken.into_iter().filter(|(broken, _)| *broken).for_each(|(_, message)| self.report(Fault::Value, message));
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn same(left: &Value, right: &Value) -> bool {
    left == right || (left.is_number() && left.as_f64() == right.as_f64())
}
