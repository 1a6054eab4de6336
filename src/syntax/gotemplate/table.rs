//! The methods of Helm's `Values` type.

use anyhow::{Context, Result, bail};

use super::sprig::to_yaml;
use super::{Args, Map, MapKind, Value};

/// The method with this name.
#[inline]
pub fn method(name: &str) -> Option<fn(&Map, Args) -> Result<Value>> {
    Some(match name {
        "AsMap" => |map, args| args.expect(0, false).map(|()| map.with_kind(MapKind::Any).into()),
        "YAML" => |map, args| args.expect(0, false).and_then(|()| Ok((to_yaml(&map.clone().into())? + "\n").into())),
        "Table" => |map, args| table(map, path(args)?).map(Value::Map),
        "PathValue" => |map, args| path_value(map, path(args)?),
        _ => return None,
    })
}

fn path(args: Args<'_>) -> Result<&str> {
    args.expect(1, false)?;
    Ok(args.string(0)?)
}

fn table(map: &Map, path: &str) -> Result<Map> {
    path.split('.').try_fold(map.clone(), |map, key| match map.get(key) {
        Some(Value::Map(inner)) => Ok(inner.with_kind(MapKind::Values)),
        _ => bail!("{key:?} is not a table"),
    })
}

fn path_value(map: &Map, path: &str) -> Result<Value> {
    let value = match path.rsplit_once('.') {
        Some((parent, key)) => table(map, parent)?.get(key),
        None => map.get(path),
    };
    value.filter(|value| !matches!(value, Value::Map(_))).with_context(|| format!("{path:?} is not a value"))
}
