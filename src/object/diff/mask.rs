//! Shows that a Secret's value changes, and never what it is.

use serde_json::Value;

use crate::object::fields::LAST_APPLIED;
use crate::object::manifest::ObjectId;
use crate::syntax::redact::{HIDDEN, Redactor};

const CHANGED: &str = "(hidden, changed)";

/// Hides the secret values in both states.
pub fn conceal(id: &ObjectId, before: &mut Option<Value>, after: &mut Option<Value>, redactor: &Redactor) {
    // An annotation of a Secret may be a copy of it (kubectl's, kapp's), with values that we do not know.
    let is_copy = |key: &str, value: &str| key == LAST_APPLIED || value.starts_with('{');
    let hide = |path: &[&str], value: &str| match path {
        ["data" | "stringData", ..] if id.is_secret() => HIDDEN.to_owned(),
        ["metadata", "annotations", key] if id.is_secret() && is_copy(key, value) => HIDDEN.to_owned(),
        _ => redactor.redact(value).into_owned(),
    };
    let shown_before = before.as_ref().map(|before| masked(before, &Value::Null, &mut Vec::new(), &hide));
    *after = after.as_ref().map(|after| masked(after, before.as_ref().unwrap_or(&Value::Null), &mut Vec::new(), &hide));
    *before = shown_before;
}

/// `value` with only what `redactor` knows hidden.
pub fn redacted(value: &Value, redactor: &Redactor) -> Value {
    masked(value, &Value::Null, &mut Vec::new(), &|_, text| redactor.redact(text).into_owned())
}

/// `value` with its strings hidden, and marked where hiding would make a change from `earlier` vanish.
fn masked<'a>(
    value: &'a Value,
    earlier: &Value,
    path: &mut Vec<&'a str>,
    hide: &impl Fn(&[&str], &str) -> String,
) -> Value {
    match value {
        Value::String(text) => {
            let shown = hide(path, text);
            let vanishes = earlier.as_str().is_some_and(|earlier| earlier != text && hide(path, earlier) == shown);
            if vanishes { shown.replace(HIDDEN, CHANGED).into() } else { shown.into() }
        }
        Value::Array(elements) => {
            elements.iter().enumerate().map(|(index, element)| masked(element, &earlier[index], path, hide)).collect()
        }
        Value::Object(fields) => Value::from_iter(fields.iter().map(|(key, field)| {
            path.push(key);
            let shown = masked(field, &earlier[key], path, hide);
            path.pop();
            (key.clone(), shown)
        })),
        Value::Number(number) if hide(path, &number.to_string()) == HIDDEN => {
            if earlier.is_number() && earlier != value { CHANGED } else { HIDDEN }.into()
        }
        other => other.clone(),
    }
}
