//! Goes through an object along its types.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::Value;

use super::formats::Format;
use super::rules::{self, Rule};
use super::{Found, is_set};
use crate::object::crd::{Fault, Violation};
use crate::object::kinds::{Shape, Type};
use crate::object::manifest::items;
use crate::words::nearest;

#[derive(Default)]
pub(super) struct Walk {
    path: String,
    pub found: Found,
}

impl Walk {
    fn report(&mut self, fault: Fault, message: impl Into<String>) {
        self.found.0.push(Violation { path: self.path.trim_start_matches('.').into(), fault, message: message.into() });
    }

    fn under(&mut self, key: &str, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path.extend([".", key]);
        visit(self);
        self.path.truncate(length);
    }

    fn each_item(&mut self, list: &[Value], mut visit: impl FnMut(&mut Self, &Value)) {
        for (index, item) in list.iter().enumerate() {
            let length = self.path.len();
            let _ = write!(self.path, "[{index}]");
            visit(self, item);
            self.path.truncate(length);
        }
    }

    pub fn inside(&mut self, key: &str, of_type: &Type, value: &Value) {
        self.under(key, |walk| walk.fields(of_type, value));
    }

    pub fn fields(&mut self, of_type: &Type, value: &Value) {
        let mut meant = Vec::new();
        for (name, value) in value.as_object().into_iter().flatten() {
            self.under(name, |walk| match of_type.field(name) {
                Some(field) => {
                    let rules = rules::of_field(of_type.name, field.name);
                    if walk.value(&field.shape, value) && (field.values.is_some() || !rules.is_empty()) {
                        field.values.map(Rule::OneOf).iter().chain(rules).for_each(|rule| walk.rule(rule, value));
                    }
                }
                None => {
                    meant.extend(walk.unknown("unknown field", name, of_type.fields.iter().map(|field| field.name)))
                }
            });
        }
        let (required, excused) = rules::required(of_type.name);
        let declared = of_type.fields.iter().filter(|field| field.is_required).map(|field| field.name);
        for name in declared.filter(|name| !excused.contains(name)).chain(required.iter().copied()) {
            if !is_set(&value[name]) && !meant.contains(&name) {
                self.under(name, |walk| walk.report(Fault::Missing, "required field is missing"));
            }
        }
        if let Some(problem) = rules::of_map(of_type, value).filter(|_| meant.is_empty()) {
            self.report(Fault::Value, problem);
        }
    }

    /// Returns the name that may have been meant. A name that is one slip from a known one is not a newer one.
    fn unknown<'n>(&mut self, problem: &str, name: &str, known: impl Iterator<Item = &'n str>) -> Option<&'n str> {
        let near = nearest(name, known);
        let is_slip = near.is_some_and(|near| strsim::osa_distance(&near.to_lowercase(), &name.to_lowercase()) <= 1);
        let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        self.report(if is_slip { Fault::Value } else { Fault::Unknown }, format!("{problem}{hint}"));
        near
    }

    /// Tells whether the value has the right type.
    fn value(&mut self, shape: &Shape, value: &Value) -> bool {
        match (shape, value) {
            (_, Value::Null) | (Shape::Scalar("any"), _) => {}
            (Shape::Named(name), Value::Object(_)) => {
                Type::named(name).into_iter().for_each(|it| self.fields(it, value))
            }
            (Shape::Map(shape), Value::Object(map)) => {
                map.iter().for_each(|(key, value)| self.under(key, |walk| _ = walk.value(shape, value)));
            }
            (Shape::List(shape), Value::Array(list)) => self.each_item(list, |walk, item| match shape.element() {
                // Go reads a null item as an empty one.
                Some(of_type) if item.is_null() => walk.fields(of_type, item),
                _ => _ = walk.value(shape, item),
            }),
            _ => {
                let Some(expected) = expected(shape, value) else { return true };
                self.report(Fault::Type, format!("must be {expected}"));
                return false;
            }
        }
        true
    }

    fn rule(&mut self, rule: &Rule, value: &Value) {
        match (rule, value) {
            (Rule::Unique(key), _) => {
                let mut seen = HashSet::new();
                self.each_item(items(value), |walk, item| {
                    if is_set(&item[key]) && !seen.insert(item[key].to_string()) {
                        walk.under(key, |walk| walk.report(Fault::Value, "repeats that of an earlier item"));
                    }
                });
            }
            (Rule::Keys(format), Value::Object(map)) => {
                for key in map.keys().filter(|key| !format.fits(key)) {
                    self.under(key, |walk| walk.report(Fault::Value, format!("the key must be {}", format.wants())));
                }
            }
            (_, Value::Object(map)) => {
                map.iter().for_each(|(key, value)| self.under(key, |walk| walk.rule(rule, value)))
            }
            (_, Value::Array(list)) => self.each_item(list, |walk, item| walk.rule(rule, item)),
            (Rule::Is(format), Value::String(text)) if !text.is_empty() && !format.fits(text) => {
                self.report(Fault::Value, format!("must be {}", format.wants()));
            }
            (Rule::OneOf(all), Value::String(text)) if !text.is_empty() && !all.split('|').any(|one| one == text) => {
                self.unknown(
                    &format!("must be one of {}", all.trim_start_matches('|').replace('|', ", ")),
                    text,
                    all.split('|'),
                );
            }
            (Rule::Between(low, high), _) if value.as_i64().is_some_and(|number| !(low..=high).contains(&&number)) => {
                let bounds =
                    if *high == i64::MAX { format!("at least {low}") } else { format!("from {low} to {high}") };
                self.report(Fault::Value, format!("must be {bounds}"));
            }
            _ => {}
        }
    }
}

/// What a value should be, unless it is a scalar that fits.
fn expected(shape: &Shape, value: &Value) -> Option<&'static str> {
    let is_text = |format: Format| (value.as_str().is_some_and(|text| format.fits(text)), format.wants());
    let is_int32 = value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
    let (fits, expected) = match shape {
        Shape::Named(_) | Shape::Map(_) => (false, "a map"),
        Shape::List(_) => (false, "a list"),
        Shape::Scalar("string") if value.is_number() || value.is_boolean() => (false, "a string: put it in quotes"),
        Shape::Scalar("string") => (value.is_string(), "a string"),
        Shape::Scalar("boolean") => (value.is_boolean(), "true or false, without quotes"),
        Shape::Scalar("int32") => (is_int32, "a whole number of 32 bits, without quotes"),
        Shape::Scalar("int64" | "integer") => (value.is_i64(), "a whole number, without quotes"),
        Shape::Scalar("intOrString") => (is_int32 || value.is_string(), "a whole number or a string"),
        Shape::Scalar("quantity") if !value.is_number() => is_text(Format::Quantity),
        Shape::Scalar("time") => is_text(Format::Time),
        Shape::Scalar("byte") => is_text(Format::Base64),
        Shape::Scalar(_) => (value.is_number(), "a number"),
    };
    (!fits).then_some(expected)
}
