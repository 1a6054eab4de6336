//! The keys and values of `Chart.yaml`, as Helm understands them.

use anyhow::Result;
use compact_str::CompactString;
use indexmap::IndexMap;

use crate::package::source::File;
use crate::package::values::{self, Map, Number, Value};
use crate::syntax::gotemplate::fmt::is_printable;
use crate::syntax::yaml;

/// The known keys of a chart, a dependency and a maintainer.
const KEYS: &str = "alias annotations apiVersion appVersion condition dependencies deprecated description email enabled \
    home icon import-values keywords kubeVersion maintainers name repository sources tags type url version";

/// Reads `Chart.yaml` or `requirements.yaml`. Helm knows its keys in any case, and charts do have `appversion`.
pub(super) fn read(file: &File) -> Result<Map> {
    let mut fields = with_usual_keys(values::read_file(file)?);
    for key in ["dependencies", "maintainers"] {
        let Some(Value::List(entries)) = fields.get_mut(key) else { continue };
        for entry in entries {
            if let Value::Map(entry) = entry {
                **entry = with_usual_keys(std::mem::take(entry));
            }
        }
    }
    Ok(fields)
}

/// Gives known keys their usual case. Of two spellings of one key, the one that sorts last wins.
fn with_usual_keys(fields: Map) -> Map {
    let mut spelled = IndexMap::<CompactString, (CompactString, Value)>::new();
    for (key, value) in fields {
        let usual = KEYS.split_ascii_whitespace().find(|known| known.eq_ignore_ascii_case(&key));
        let kept = spelled.entry(usual.unwrap_or(&key).into()).or_default();
        if key >= kept.0 {
            *kept = (key, value);
        }
    }
    spelled.into_iter().map(|(usual, (_, value))| (usual, value)).collect()
}

/// The fields that are not null, each as Helm holds it.
pub(super) fn set_fields(fields: &Map) -> Map {
    let set = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
    set.map(|(key, value)| (key.clone(), as_helm_reads(key, value))).collect()
}

/// A field as Helm holds it: on one line, and with an unquoted `1.10` as `1.1`.
pub(super) fn as_helm_reads(key: &str, value: &Value) -> Value {
    match value {
        _ if matches!(key, "deprecated" | "enabled" | "import-values") => value.clone(),
        Value::Null => Value::Null,
        Value::Bool(value, _) => Value::String(value.to_string().into()),
        Value::Number(Number::Int(number) | Number::Whole(number), _) => Value::String(number.to_string().into()),
        Value::Number(Number::Float(number), _) => Value::String(yaml::format_single(*number).into()),
        Value::String(_) if key == "annotations" => value.clone(),
        Value::String(text) => {
            let visible = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| is_printable(*c));
            Value::String(visible.collect())
        }
        Value::List(items) => {
            let item =
                |item: &Value| if *item == Value::Null { Value::String("".into()) } else { as_helm_reads(key, item) };
            Value::List(items.iter().map(item).collect())
        }
        Value::Map(map) => {
            let field = |(name, value): (&CompactString, _)| {
                (name.clone(), as_helm_reads(if key == "annotations" { key } else { name }, value))
            };
            map.iter().map(field).collect::<Map>().into()
        }
    }
}
