//! One template by itself, such as a field of an ApplicationSet.

use anyhow::{Result, anyhow, bail};
use serde_json::Value as Json;

use super::parse::parse_with;
use super::{Args, Evaluator, File, Function, Host, Map, Set, Site, Tree, Trees, Value};

struct Alone;

impl Host for Alone {
    fn generate(&mut self, _: Site, function: Function, args: Args) -> Result<(Value, Option<usize>)> {
        Ok((function.call(args)?, None))
    }

    fn replacement(&self, _: usize, _: &str) -> Option<&str> {
        None
    }

    fn lookup(&mut self, _: Args) -> Result<Value> {
        bail!("there is no cluster to ask")
    }
}

impl Trees for Tree {
    fn get(&self, _: usize) -> Option<&Tree> {
        Some(self)
    }
}

/// What `source` prints for `data`, with these functions besides Sprig's.
pub fn expand(source: &str, data: Value, functions: &[(&str, Function)]) -> Result<String> {
    let tree = parse_with(source, functions).map_err(|error| anyhow!("{}", error.message))?;
    let (set, host) = (Set::new(vec![File { name: "", source, may_define: true }], &tree), &mut Alone);
    let mut evaluator = Evaluator::new(&set, host, false);
    evaluator.run(0, data).map_err(|failure| anyhow!("{}", failure.message))?;
    Ok(evaluator.into_output())
}

/// Kubernetes' client reads whole numbers as `int64`, where a values file gives floats.
pub fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::Int64)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(map) => map.into_iter().map(|(key, value)| (key, from_json(value))).collect::<Map>().into(),
    }
}
