//! `len` and `index`.

use anyhow::{Context, Result, bail};

use crate::syntax::gotemplate::{Args, Value, text};

pub fn length(args: Args) -> Result<Value> {
    Ok(Value::Int(match &*args[0].plain() {
        Value::String(string) => text::to_bytes(string).len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Map(map) => map.borrow().len(),
        other => bail!("{} has no length", other.type_name()),
    } as i64))
}

pub fn index(args: Args) -> Result<Value> {
    if args[0].is_nil() {
        bail!("cannot index nil");
    }
    (1..args.len()).try_fold(args[0].clone(), |whole, place| {
        let position = |length: usize| {
            let position = args[place].as_integer().ok_or_else(|| args.wrong_type(place, "an integer"))?;
            let within = usize::try_from(position).ok().filter(|position| *position < length);
            within.with_context(|| format!("index {position} is out of range for a length of {length}"))
        };
        Ok(match &*whole.plain() {
            Value::Map(map) => map.get_or_zero(args.string(place)?),
            Value::List(items) => items[position(items.len())?].clone(),
            Value::Bytes(bytes) => Value::Uint8(bytes[position(bytes.len())?]),
            Value::String(string) => {
                let bytes = text::to_bytes(string);
                Value::Uint8(bytes[position(bytes.len())?])
            }
            other => bail!("cannot index {} with argument {}", other.type_name(), place + 1),
        })
    })
}
