//! The root context (`.`) that each chart's templates start with.

use super::capabilities::Capabilities;
use super::files::{Files, ReadError};
use super::metadata;
use crate::package::chart::Chart;
use crate::package::render::Context;
use crate::package::values::{self, Number};
use crate::syntax::gotemplate::{Entries, Map, MapKind, Value};

/// A chart's root context. All its files share it, so a key that one file sets is visible to the next.
pub struct Scope {
    dot: Map,
    pub values: Map,
    pub read_error: ReadError,
    base_path: Value,
}

impl Scope {
    pub fn for_file(&self, path: &str) -> Value {
        let template = Entries::from_iter([("Name".into(), path.into()), ("BasePath".into(), self.base_path.clone())]);
        self.dot.insert("Template", Map::passing(MapKind::Values, template));
        self.dot.with_kind(MapKind::Values).into()
    }
}

/// One scope for each chart, in the order of [`Chart::walk`].
pub fn build(chart: &Chart, values: &values::Value, context: &Context) -> Vec<Scope> {
    let release = Map::from_iter([
        ("Name", context.owner.name().into()),
        ("Namespace", context.owner.namespace().into()),
        ("IsInstall", (!context.is_upgrade).into()),
        ("IsUpgrade", context.is_upgrade.into()),
        ("Revision", Value::Int(context.revision.into())),
        ("Service", "Helm".into()),
    ]);
    let shared =
        [("Release", release.into()), ("Capabilities", Value::object(Capabilities::new(&context.capabilities)))];
    let mut scopes = Vec::new();
    add(&mut scopes, chart, Some(convert(values)), &shared);
    scopes
}

fn add(scopes: &mut Vec<Scope>, chart: &Chart, values: Option<Value>, shared: &[(&str, Value)]) -> Value {
    let values = if let Some(Value::Map(values)) = values { values } else { Map::default() };
    let dot: Map = shared.iter().cloned().collect();
    dot.insert("Values", values.with_kind(MapKind::Values));
    dot.insert("Chart", metadata::chart(&chart.metadata(), scopes.is_empty()));
    let read_error = scopes.first().map(|root| root.read_error.clone()).unwrap_or_default();
    dot.insert("Files", Value::object(Files::new(&chart.package.files, &read_error)));
    scopes.push(Scope {
        dot: dot.clone(),
        values: values.clone(),
        read_error,
        base_path: chart.path_of("templates").into(),
    });
    let subcharts =
        chart.subcharts.iter().map(|chart| (chart.name, add(scopes, chart, values.get(chart.name), shared)));
    dot.insert("Subcharts", subcharts.collect::<Map>());
    dot.into()
}

/// A value with the Go types that Helm gives it.
pub fn convert(value: &values::Value) -> Value {
    match value {
        values::Value::Null => Value::Nil,
        values::Value::Bool(value, _) => Value::Bool(*value),
        values::Value::Number(Number::Int(number), _) => Value::Int64(*number),
        values::Value::Number(Number::Whole(number), _) => Value::Float(*number as f64),
        values::Value::Number(Number::Float(number), _) => Value::Float(*number),
        values::Value::String(text) => text.as_str().into(),
        values::Value::List(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        values::Value::Map(map) => map.iter().map(|(key, value)| (key.clone(), convert(value))).collect::<Map>().into(),
    }
}
