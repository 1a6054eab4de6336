//! Charges fuel in advance for calls whose result minijinja would measure only after building it.

use minijinja::{Error, State, Value};

use super::convert::export;

/// Charges fuel for calling the string method or filter `name` on `subject`.
pub(super) fn pay(state: &mut State, name: &str, subject: &Value, arguments: &[Value]) -> Result<(), Error> {
    let Some(text) = subject.as_str() else { return Ok(()) };
    let fuel = match (name, arguments.first().and_then(Value::as_str)) {
        ("split", Some(separator)) => text.matches(separator).count(),
        ("split" | "splitlines" | "lines", _) => text.split_whitespace().count().max(text.lines().count()),
        ("format", _) => formatted_length(state, text, arguments)? / 32,
        _ => return Ok(()),
    };
    state.consume_fuel(fuel as u64)
}

/// An upper bound on the length of `pattern.format(...)`.
fn formatted_length(state: &mut State, pattern: &str, arguments: &[Value]) -> Result<usize, Error> {
    let mut longest = 0;
    for argument in arguments {
        longest = longest.max(export(state, argument)?.weight());
    }
    let widths = pattern.split('{').skip(1).map(|field| {
        let numbers = field.split('}').next().unwrap_or_default().split(|c: char| !c.is_ascii_digit());
        numbers.filter_map(|number| number.parse().ok()).max().unwrap_or(0)
    });
    Ok(widths.fold(0, |sum: usize, width: usize| sum.saturating_add(width).saturating_add(longest)))
}
