//! `.Chart`, which has every field of `Chart.yaml` under its Go name.

use super::scope::convert;
use crate::package::values;
use crate::syntax::gotemplate::{Entries, Map, MapKind, Object, Value};

/// A field's type, which gives its value when it is left out.
enum Type {
    Text,
    Flag,
    List,
    Records(&'static [Field]),
    Annotations,
}

/// The Go name, the key in the file, and the type.
type Field = (&'static str, &'static str, Type);

const CHART: &[Field] = &[
    ("APIVersion", "apiVersion", Type::Text),
    ("Annotations", "annotations", Type::Annotations),
    ("AppVersion", "appVersion", Type::Text),
    ("Condition", "condition", Type::Text),
    ("Dependencies", "dependencies", Type::Records(DEPENDENCY)),
    ("Deprecated", "deprecated", Type::Flag),
    ("Description", "description", Type::Text),
    ("Home", "home", Type::Text),
    ("Icon", "icon", Type::Text),
    ("Keywords", "keywords", Type::List),
    ("KubeVersion", "kubeVersion", Type::Text),
    ("Maintainers", "maintainers", Type::Records(MAINTAINER)),
    ("Name", "name", Type::Text),
    ("Sources", "sources", Type::List),
    ("Tags", "tags", Type::Text),
    ("Type", "type", Type::Text),
    ("Version", "version", Type::Text),
];

const DEPENDENCY: &[Field] = &[
    ("Alias", "alias", Type::Text),
    ("Condition", "condition", Type::Text),
    ("Enabled", "enabled", Type::Flag),
    ("ImportValues", "import-values", Type::List),
    ("Name", "name", Type::Text),
    ("Repository", "repository", Type::Text),
    ("Tags", "tags", Type::List),
    ("Version", "version", Type::Text),
];

const MAINTAINER: &[Field] =
    &[("Email", "email", Type::Text), ("Name", "name", Type::Text), ("URL", "url", Type::Text)];

pub fn chart(file: &values::Map, is_root: bool) -> Map {
    let chart = record(CHART, &|key| file.get(key));
    chart.insert("IsRoot", is_root);
    chart
}

fn record<'a>(fields: &[Field], get: &dyn Fn(&str) -> Option<&'a values::Value>) -> Map {
    let field = |kind: &Type, written: Option<&'a values::Value>| match (kind, written) {
        (Type::Text, None | Some(values::Value::Null)) => "".into(),
        (Type::Flag, None | Some(values::Value::Null)) => false.into(),
        (Type::Text | Type::Flag, Some(value)) | (Type::List, Some(value @ values::Value::List(_))) => convert(value),
        (Type::Records(fields), Some(values::Value::List(items))) => {
            items.iter().map(|item| record(fields, &|key| item.get(key)).into()).collect::<Vec<Value>>().into()
        }
        (Type::List | Type::Records(_), _) => Vec::new().into(),
        (Type::Annotations, Some(values::Value::Map(map))) => {
            let entries = map.iter().map(|(key, value)| (key.clone(), value.spelling().unwrap_or_default().into()));
            Map::new(MapKind::Strings, entries.collect()).into()
        }
        (Type::Annotations, _) => Value::object(NoAnnotations),
    };
    fields.iter().map(|(name, key, kind)| (*name, field(kind, get(key)))).collect()
}

/// A nil `map[string]string`.
#[derive(Debug)]
struct NoAnnotations;

impl Object for NoAnnotations {
    fn type_name(&self) -> &'static str {
        "map[string]string"
    }

    fn kind(&self) -> &'static str {
        "map"
    }

    fn underlying(&self) -> Option<Value> {
        Some(Map::new(MapKind::Strings, Entries::default()).into())
    }

    fn to_data(&self) -> Value {
        Value::Nil
    }
}
