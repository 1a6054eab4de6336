//! Files of values, merged in order.

use anyhow::{Result, bail};

use super::{Map, Value, read};
use crate::package::source::File;

/// Reads a file of values. Its documents are merged in order.
pub fn read_file(file: &File) -> Result<Map> {
    let mut merged = Map::default();
    for document in read(&file.path, &file.text()?)? {
        match document {
            Value::Map(map) => overlay(&mut merged, *map),
            Value::Null => {}
            _ => bail!("{} must hold a map, with lines such as `key: value`", file.path),
        }
    }
    Ok(merged)
}

/// Maps merge key by key, and anything else replaces. A null stays, since it may yet delete a default.
pub fn overlay(base: &mut Map, layer: Map) {
    if base.is_empty() {
        *base = layer;
        return;
    }
    for (key, value) in layer {
        match (base.entry(key).or_default(), value) {
            (Value::Map(below), Value::Map(above)) => overlay(below, *above),
            (slot, value) => *slot = value,
        }
    }
}
