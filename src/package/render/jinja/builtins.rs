//! Adapts minijinja's filters and tests to captured text, and to numbers that keep their spelling, such as `1.10`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value, filters, functions};

use super::capture::Recorder;
use super::convert::{defined, invalid, text, unspelled, unspelled_scalar};
use super::{costs, depth};

type Arguments = Rest<ValueOrKwargs>;

const TYPE_TESTS: [&str; 10] =
    ["boolean", "number", "integer", "int", "float", "odd", "even", "divisibleby", "true", "false"];
const COMPARING_TESTS: [&str; 16] =
    ["eq", "equalto", "==", "ne", "!=", "lt", "lessthan", "<", "le", "<=", "gt", "greaterthan", ">", "ge", ">=", "in"];
const TEXT_FILTERS: [&str; 8] = ["lower", "upper", "title", "capitalize", "replace", "split", "lines", "trim"];

/// Overrides the built-in filters and tests. `stock` is an environment that still has the originals.
pub(super) fn install(environment: &mut Environment, stock: Environment<'static>, recorder: &Arc<Recorder>) {
    let stock = Arc::new(stock);
    environment.remove_global("debug");
    environment.add_filter("string", text);
    environment.add_filter("format", format);
    environment.add_filter("join", join);
    environment.add_filter("urlencode", urlencode);
    environment.set_unknown_method_callback(|state, subject, name, arguments| {
        costs::pay(state, name, subject, arguments)?;
        minijinja_contrib::pycompat::unknown_method_callback(state, subject, name, arguments)
    });
    environment.add_filter("__defined", |state: &mut State, value: Value| defined(state, &value).map(|()| value));
    environment.add_filter("__stored", depth::stored);
    environment.add_filter("__unspelled", unspelled);
    environment.add_filter("__haystack", |state: &State, value: Value| {
        if value.kind() == ValueKind::Map { Ok(value) } else { unspelled(state, &value) }
    });
    environment.add_function("range", |state: &mut State, arguments: Arguments| {
        let arguments = all_unspelled(state, &arguments.into_values())?;
        Value::from_function(functions::range).call(state, &arguments)
    });

    for name in TYPE_TESTS {
        let stock = stock.clone();
        environment.add_test(name, move |arguments: Rest<Value>| {
            stock.empty_state().perform_test(name, &arguments.iter().map(unspelled_scalar).collect::<Vec<_>>())
        });
    }
    for name in COMPARING_TESTS {
        let stock = stock.clone();
        environment.add_test(name, move |state: &mut State, arguments: Rest<Value>| {
            arguments.iter().try_for_each(|argument| defined(state, argument))?;
            stock.empty_state().perform_test(name, &all_unspelled(state, &arguments)?)
        });
    }
    for name in ["int", "float", "round", "abs", "sum", "bool"] {
        let stock = stock.clone();
        environment.add_filter(name, move |state: &State, arguments: Arguments| {
            stock.empty_state().apply_filter(name, &all_unspelled(state, &arguments.into_values())?)
        });
    }
    for name in ["sort", "unique", "min", "max"] {
        let stock = stock.clone();
        environment.add_filter(name, move |state: &State, arguments: Arguments| {
            let arguments = arguments.into_values();
            let plain = all_unspelled(state, &arguments)?;
            let result = stock.empty_state().apply_filter(name, &plain)?;
            respell(result, &arguments[0], &plain[0], matches!(name, "sort" | "unique"))
        });
    }
    for name in TEXT_FILTERS.into_iter().chain(["indent"]) {
        let (stock, recorder) = (stock.clone(), recorder.clone());
        environment.add_filter(name, move |state: &mut State, subject: Value, options: Arguments| {
            let mut arguments = vec![text(state, &subject)?.into()];
            arguments.extend(options.into_values());
            if name == "replace" {
                for argument in arguments.iter_mut().take(3).skip(1).filter(|argument| !argument.is_kwargs()) {
                    *argument = text(state, argument)?.into();
                }
            }
            costs::pay(state, name, &arguments[0], &arguments[1..])?;
            let result = stock.empty_state().apply_filter(name, &arguments)?;
            let Some(captured) = recorder.captured(&subject) else { return Ok(result) };
            let mut fragment = captured.fragment.clone();
            let indent = match (name, &arguments[1..]) {
                ("indent", options) => Some(indent_widths(options)?),
                ("trim", []) => {
                    fragment.trim();
                    None
                }
                _ => return Ok(result),
            };
            recorder.capture(state, fragment, result.as_str(), indent)
        });
    }
}

fn all_unspelled(state: &State, arguments: &[Value]) -> Result<Vec<Value>, Error> {
    arguments.iter().map(|argument| unspelled(state, argument)).collect()
}

/// Restores the original spelling of the items that a filter picked from `plain`, by finding them in `spelled`.
fn respell(picked: Value, spelled: &Value, plain: &Value, many: bool) -> Result<Value, Error> {
    let mut twins = BTreeMap::<Value, VecDeque<Value>>::new();
    for (plain, spelled) in plain.try_iter()?.zip(spelled.try_iter()?) {
        twins.entry(plain).or_default().push_back(spelled);
    }
    let mut twin = |item| twins.get_mut(&item).and_then(VecDeque::pop_front).unwrap_or(item);
    Ok(if many { picked.try_iter()?.map(twin).collect() } else { twin(picked) })
}

/// The spaces that `indent` puts before the first line, and before the others.
fn indent_widths(options: &[Value]) -> Result<(usize, usize), Error> {
    let (width, first, _, named): (Option<usize>, Option<bool>, Option<bool>, Kwargs) = from_args(options)?;
    let width = width.or(named.get("width")?).unwrap_or(4);
    Ok((if first.or(named.get("first")?) == Some(true) { width } else { 0 }, width))
}

fn join(
    state: &mut State,
    items: Value,
    joiner: Option<String>,
    attribute: Option<String>,
    named: Kwargs,
) -> Result<Value, Error> {
    let items = match attribute.or(named.get("attribute")?) {
        Some(name) => state.apply_filter("map", &[items, Kwargs::from_iter([("attribute", name.into())]).into()])?,
        None => items,
    };
    let joiner = joiner.or(named.get("d")?).unwrap_or_default();
    named.assert_all_used()?;
    let texts = state.apply_filter("map", &[items, "string".into()])?;
    Value::from_function(filters::join).call(state, &[texts, joiner.into()])
}

fn urlencode(state: &mut State, value: Value) -> Result<Value, Error> {
    let spelled =
        match value.as_object().and_then(|object| object.try_iter_pairs()).filter(|_| value.kind() == ValueKind::Map) {
            Some(pairs) => {
                let pairs = pairs.filter(|(_, item)| !item.is_none()).map(|(key, item)| Ok((key, text(state, &item)?)));
                Value::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?)
            }
            None => text(state, &value)?.into(),
        };
    Value::from_function(filters::urlencode).call(state, &[spelled])
}

/// The `format` filter. `%s` prints a number as the user spelled it, and other conversions use its numeric value.
fn format(state: &mut State, pattern: String, arguments: Arguments) -> Result<Value, Error> {
    let specifications = pattern.replace("%%", "");
    let mut conversions = specifications.split('%').skip(1).map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    let mut all = vec![Value::from(&pattern)];
    for argument in arguments.into_values() {
        let as_text = conversions.next() == Some(Some('s')) || argument.is_undefined();
        let by_name = argument.kind() == ValueKind::Map && pattern.contains("%(");
        all.push(if as_text && !by_name { text(state, &argument)?.into() } else { unspelled_scalar(&argument) });
    }
    // minijinja's messages quote the pattern, which may hold a value.
    Value::from_function(filters::format).call(state, &all).map_err(|error| match error.kind() {
        minijinja::ErrorKind::InvalidOperation => invalid("the arguments of `format` do not fit its pattern"),
        _ => error,
    })
}
