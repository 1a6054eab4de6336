//! Whether the server stored what was sent, or a webhook rewrote it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::object::manifest::{items, text};

/// Whether `stored` holds every field of the object that was `rendered`.
pub fn is_stored_as_rendered(rendered: &Value, stored: &Value) -> bool {
    rendered.as_object().into_iter().flatten().all(|(name, field)| match name.as_str() {
        "status" => true,
        "stringData" if rendered["kind"] == "Secret" => (field.as_object().into_iter().flatten())
            .all(|(key, value)| text(&stored["data"][key]) == BASE64_STANDARD.encode(text(value))),
        _ => is_part_of(field, &stored[name]),
    })
}

/// Whether `stored` equals `rendered`, apart from added fields and the server's normalization of values.
pub fn is_part_of(rendered: &Value, stored: &Value) -> bool {
    match rendered {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, field)| is_part_of(field, &stored[name])),
        Value::Array(all) => {
            all.len() == items(stored).len() && all.iter().zip(items(stored)).all(|(a, b)| is_part_of(a, b))
        }
        _ if rendered == stored => true,
        // The server leaves a zero value out, or puts its default in place of an empty text.
        _ if *rendered == "" || stored.is_null() && (*rendered == false || *rendered == 0) => true,
        _ => quantity(rendered).zip(quantity(stored)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12),
    }
}

/// Parses a Kubernetes quantity. The server stores `0.5` as `500m`, and `1024Mi` as `1Gi`.
fn quantity(value: &Value) -> Option<f64> {
    let Some(spelling) = value.as_str() else { return value.as_f64() };
    let number = spelling.trim_end_matches(char::is_alphabetic);
    let power = |prefix: &str| ["K", "M", "G", "T", "P", "E"].iter().zip(1..).find(|it| *it.0 == prefix).map(|it| it.1);
    let factor = match &spelling[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        "k" => 1e3,
        suffix if let Some(prefix) = suffix.strip_suffix('i') => 1024_f64.powi(power(prefix)?),
        suffix => 1000_f64.powi(power(suffix)?),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_spelling_is_no_rewrite() {
        let rendered =
            json!({"cpu": 0.5, "memory": "1024Mi", "hostNetwork": false, "env": [], "ports": [{"port": 80}]});
        let stored = json!({"cpu": "500m", "memory": "1Gi", "ports": [{"port": 80, "protocol": "TCP"}]});
        assert!(is_part_of(&rendered, &stored));
        for (field, other) in
            [("cpu", json!("5")), ("memory", json!("1G")), ("hostNetwork", json!(true)), ("env", json!([{}]))]
        {
            let mut rewritten = stored.clone();
            rewritten[field] = other;
            assert!(!is_part_of(&rendered, &rewritten), "{field}");
        }
    }
}
