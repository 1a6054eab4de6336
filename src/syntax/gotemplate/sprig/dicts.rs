//! Maps. `set`, `unset` and the merges change their first argument in place.

use anyhow::{Result, bail, ensure};

use super::convert::to_text;
use super::{Family, ensure_list_fits};
use crate::syntax::gotemplate::{Args, Entries, Function, List, ListKind, Map, MapKind, Value, budget, effects};

pub const FUNCTIONS: Family = &[
    ("dict", Function::variadic(0, dict)),
    ("get", Function::new(2, |args| Ok(args.map(0)?.get(args.string(1)?).unwrap_or_else(|| "".into())))),
    ("set", Function::new(3, set)),
    ("unset", Function::new(2, unset)),
    ("hasKey", Function::new(2, |args| Ok(args.map(0)?.borrow().contains_key(&**args.string(1)?).into()))),
    ("pluck", Function::variadic(1, pluck)),
    ("keys", Function::variadic(0, keys)),
    ("values", Function::new(1, |args| Ok(Vec::from_iter(args.map(0)?.sorted().into_iter().map(|e| e.1)).into()))),
    ("pick", Function::variadic(1, pick)),
    ("omit", Function::variadic(1, omit)),
    ("dig", Function::variadic(3, dig)),
    ("merge mustMerge", Function::variadic(1, |args| merge(args, false))),
    ("mergeOverwrite mustMergeOverwrite", Function::variadic(1, |args| merge(args, true))),
];

fn maps(args: Args, start: usize) -> Result<Vec<Map>> {
    (start..args.len()).map(|index| args.map(index)).collect()
}

fn dict(args: Args) -> Result<Value> {
    let mut entries = Entries::with_capacity_and_hasher(args.len().div_ceil(2), Default::default());
    for pair in args.chunks(2) {
        budget::check()?;
        entries.insert((*to_text(&pair[0])?).into(), pair.get(1).cloned().unwrap_or_else(|| "".into()));
    }
    Ok(Map::new(MapKind::Any, entries).into())
}

fn set(args: Args) -> Result<Value> {
    let map = args.map(0)?;
    ensure!(map.kind != MapKind::Nil, "cannot set a key in a nil map");
    map.insert(&**args.string(1)?, args[2].clone());
    Ok(map.into())
}

fn unset(args: Args) -> Result<Value> {
    let map = args.map(0)?;
    map.remove(args.string(1)?);
    Ok(map.into())
}

fn pluck(args: Args) -> Result<Value> {
    let key = args.string(0)?;
    Ok(Vec::from_iter(maps(args, 1)?.iter().filter_map(|map| map.get(key))).into())
}

/// Go's order is random. Here each map's keys are sorted, so that a render repeats.
fn keys(args: Args) -> Result<Value> {
    let mut keys = Vec::new();
    for map in maps(args, 0)? {
        keys.extend(map.sorted().into_iter().map(|(key, _)| Value::from(&*key)));
        ensure_list_fits(keys.len()).and(budget::check())?;
    }
    Ok(List::new(ListKind::Strings, keys).into())
}

fn pick(args: Args) -> Result<Value> {
    let map = args.map(0)?;
    Ok(Map::from_iter(args.strings(1)?.into_iter().filter_map(|key| Some((key, map.get(key)?)))).into())
}

fn omit(args: Args) -> Result<Value> {
    let mut entries = args.map(0)?.borrow().clone();
    for key in args.strings(1)? {
        entries.remove(key);
    }
    Ok(Map::new(MapKind::Any, entries).into())
}

fn dig(args: Args) -> Result<Value> {
    let default = args.len() - 2;
    let keys = (0..default).map(|index| args.string(index)).collect::<Result<Vec<_>>>()?;
    let mut found = args[default + 1].clone();
    for (index, key) in keys.into_iter().enumerate() {
        let next = match &found {
            Value::Map(map) if matches!(map.kind, MapKind::Any | MapKind::Nil) => map.get(key),
            _ => bail!("cannot look up key {} in {}: expected map[string]interface {{}}", index + 1, found.type_name()),
        };
        let Some(next) = next else { return Ok(args[default].clone()) };
        found = next;
    }
    Ok(found)
}

fn merge(args: Args, overwrite: bool) -> Result<Value> {
    let mut target = args.map(0)?;
    for source in maps(args, 1)? {
        if target.kind == MapKind::Nil && source.kind != MapKind::Nil {
            target = Map::default();
        }
        merge_into(&target, &source, overwrite, 0)?;
    }
    Ok(target.into())
}

/// What comes from `source` is shared with it, not copied. Zero, false and empty count as unset in `target`.
fn merge_into(target: &Map, source: &Map, overwrite: bool, depth: usize) -> Result<()> {
    ensure!(depth <= crate::syntax::yaml::MAX_DEPTH, "the maps hold themselves, or nest too deeply");
    if target.is(source) {
        // Merging a map into itself changes nothing. But an `include` with the same cache key may get two distinct
        // maps, so this call must not be cached.
        effects::note_unrepeatable();
        return Ok(());
    }
    let fits = target.kind != MapKind::Strings || source.kind == MapKind::Strings;
    let entries: Vec<_> = source.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    for (key, new) in entries {
        budget::spend(2 + key.len() / budget::BYTES_A_STEP)?;
        let old = target.get(&key).unwrap_or_default();
        let replace = match (&old, &new) {
            (_, Value::Nil) => overwrite,
            (Value::Map(old_map), Value::Map(new_map)) if old_map.kind != MapKind::Nil => {
                merge_into(old_map, new_map, overwrite, depth + 1)?;
                !old.is_true()
            }
            _ => overwrite || !old.is_true(),
        };
        if replace {
            ensure!(fits, "cannot merge {} into map[string]string", Value::from(source.clone()).type_name());
            target.insert(key, new);
        }
    }
    Ok(())
}
