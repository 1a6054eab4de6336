//! The user's values over the defaults of a chart and its subcharts, with the result that Helm gives.

use anyhow::{Result, bail};

use super::{Map, Value, weight_of};
use crate::syntax::yaml::SizeLimit;

const GLOBAL: &str = "global";

/// The parts of a chart that are needed to merge its values.
pub trait Layer: Sized {
    /// Its key in its parent's values.
    fn key(&self) -> &str;
    /// Its own defaults.
    fn defaults(&self) -> &Map;
    /// Its subcharts.
    fn below(&self) -> &[Self];
}

#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    /// A null deletes a default, and a null default is no value.
    Settle,
    /// Nulls are kept, since a later layer has yet to see them.
    Carry,
}

/// The values that templates see: `given` merged over the defaults of the chart and its subcharts.
pub fn resolve(chart: &impl Layer, given: Map) -> Result<Value> {
    Ok(stack(chart, given, Nulls::Settle, &mut { SizeLimit::VALUES })?.into())
}

/// The defaults of a chart and its subcharts as one tree, nulls included.
pub fn all_defaults(chart: &impl Layer) -> Result<Value> {
    Ok(stack(chart, Map::default(), Nulls::Carry, &mut { SizeLimit::VALUES })?.into())
}

/// Adds to the maps of `value` the keys that only `fallback` has.
pub fn fill_gaps(value: &mut Value, fallback: &Value) {
    if let (Value::Map(map), Value::Map(fallback)) = (value, fallback) {
        **map = over(std::mem::take(map), fallback, &|_| Nulls::Carry);
    }
}

/// Brings back the null defaults. Jinja refuses undefined names, so there `key: null` must declare a key.
pub fn declare_nulls(merged: &mut Value, defaults: &Map) {
    let Value::Map(merged) = merged else { return };
    for (key, default) in defaults {
        match (merged.get_mut(key), default) {
            (None, Value::Null) => drop(merged.insert(key.clone(), Value::Null)),
            (Some(value), Value::Map(defaults)) => declare_nulls(value, defaults),
            _ => {}
        }
    }
}

fn stack(chart: &impl Layer, mut given: Map, nulls: Nulls, room: &mut SizeLimit) -> Result<Map> {
    let defaults = chart.defaults();
    if nulls == Nulls::Settle {
        // Only at the top level does a null delete a default that is itself null.
        given.retain(|key, value| !(*value == Value::Null && defaults.get(key) == Some(&Value::Null)));
    }
    let is_given = |key: &&str| matches!(given.get(*key), Some(Value::Map(_)));
    let configured: Vec<_> = chart.below().iter().map(Layer::key).filter(is_given).collect();
    let mut values = over(given, defaults, &|key| if configured.contains(&key) { Nulls::Carry } else { nulls });

    for subchart in chart.below() {
        let key = subchart.key();
        let Value::Map(mut own) = values.get_mut(key).map_or_else(|| Map::default().into(), std::mem::take) else {
            bail!("the value {key:?} must be a map, since it holds the values of a subchart");
        };
        // Each use of a subchart copies its defaults and the globals, which counts against the size limit.
        room.take(weight_of(subchart.defaults()) + values.get(GLOBAL).map_or(0, Value::weight))?;
        inherit_globals(&mut own, values.get(GLOBAL));
        let own = stack(subchart, *own, nulls, room)?;
        share_deep_globals(values.get_mut(GLOBAL), own.get(GLOBAL));
        values.insert(key.into(), own.into());
    }
    Ok(values)
}

/// `given` over `defaults`, in the order of the defaults' keys. `nulls` gives the rule under each key.
fn over(mut given: Map, defaults: &Map, nulls: &dyn Fn(&str) -> Nulls) -> Map {
    let mut merged = Map::with_capacity_and_hasher(defaults.len() + given.len(), Default::default());
    for (key, default) in defaults {
        let nulls = nulls(key);
        if nulls == Nulls::Settle && *default == Value::Null {
            continue;
        }
        let value = match (given.get_mut(key).map(std::mem::take), default) {
            (Some(Value::Null), _) if nulls == Nulls::Settle => continue,
            (Some(Value::Map(map)), Value::Map(default)) => over(*map, default, &|_| nulls).into(),
            (None, Value::Map(default)) if nulls == Nulls::Settle => over(Map::default(), default, &|_| nulls).into(),
            (value, _) => value.unwrap_or_else(|| default.clone()),
        };
        merged.insert(key.clone(), value);
    }
    let is_spent =
        |key: &str| defaults.get(key).is_some_and(|default| *default != Value::Null || nulls(key) == Nulls::Carry);
    merged.extend(given.into_iter().filter(|(key, _)| !is_spent(key)));
    merged
}

/// The parent's globals win, except where one side has a map and the other does not.
fn inherit_globals(own: &mut Map, inherited: Option<&Value>) {
    let Value::Map(own) = own.entry(GLOBAL.into()).or_insert_with(|| Map::default().into()) else { return };
    let Some(Value::Map(inherited)) = inherited else { return };
    for (key, value) in inherited.iter() {
        let is_map = |value: &Value| matches!(value, Value::Map(_));
        if own.get(key).is_none_or(|own| is_map(own) == is_map(value)) {
            let mut value = value.clone();
            fill_gaps(&mut value, own.get(key).unwrap_or(&Value::Null));
            own.insert(key.clone(), value);
        }
    }
}

/// Helm copies globals only two levels deep, so what a subchart adds below that shows in its parent too.
fn share_deep_globals(parent: Option<&mut Value>, child: Option<&Value>) {
    let (Some(Value::Map(parent)), Some(child)) = (parent, child) else { return };
    for (outer, table) in parent.iter_mut() {
        let Value::Map(table) = table else { continue };
        for (inner, shared) in table.iter_mut() {
            fill_gaps(shared, child.get(outer).and_then(|table| table.get(inner)).unwrap_or(&Value::Null));
        }
    }
}
