//! Limits long chains in a template and deeply nested values, on which minijinja's recursion would overflow the stack.

use minijinja::machinery::{Span, Token};
use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::convert::{check_depth, invalid};

/// How many operators one tag may have, and how many `elif` branches may lead to it.
const MAX_CHAIN: usize = 500;
/// How many items are checked for one unit of fuel.
const ITEMS_A_STEP: usize = 4;

/// If a chain of operators or `elif` branches is too long to parse safely, the error message and its byte offset.
pub(super) fn too_long(tokens: &[(Token, Span)]) -> Option<(String, usize)> {
    let (mut operators, mut branches, mut outer, mut starts_tag) = (0, 0, Vec::new(), false);
    for (token, span) in tokens {
        match token {
            Token::BlockStart | Token::VariableStart => operators = 0,
            Token::Ident("if") if starts_tag => outer.push(branches),
            Token::Ident("elif") if starts_tag => branches += 1,
            Token::Ident("endif") if starts_tag => branches = outer.pop().unwrap_or(0),
            Token::Ident("and" | "or" | "not" | "if" | "is" | "in")
            | Token::Plus
            | Token::Minus
            | Token::Mul
            | Token::Div
            | Token::FloorDiv
            | Token::Pow
            | Token::Mod
            | Token::Tilde
            | Token::Dot
            | Token::Pipe
            | Token::ParenOpen
            | Token::BracketOpen => operators += 1,
            _ => {}
        }
        starts_tag = matches!(token, Token::BlockStart);
        if operators.max(branches) > MAX_CHAIN {
            let what = if operators > MAX_CHAIN { "operators in one tag" } else { "`elif` branches" };
            return Some((format!("this is over the limit of {MAX_CHAIN} {what}"), span.start_offset as usize));
        }
    }
    None
}

/// Checks the depth of a value that is assigned to a `namespace()`, where each loop iteration could nest it deeper.
pub(super) fn stored(state: &State, value: Value) -> Result<Value, Error> {
    check(state, &value, 0, &mut 0)?;
    // Collect a lazy list, or it would keep alive every list that it was derived from.
    if value.kind() == ValueKind::Iterable { value.try_iter()?.checked().collect() } else { Ok(value) }
}

fn check(state: &State, value: &Value, depth: usize, seen: &mut usize) -> Result<(), Error> {
    *seen += 1;
    state.consume_fuel(seen.is_multiple_of(ITEMS_A_STEP).into())?;
    let Some(object) = value.as_object() else { return Ok(()) };
    check_depth(depth)?;
    // A nested namespace could come to contain itself. Compare by name, since minijinja does not export the type.
    if object.type_name().ends_with("::Namespace") {
        return Err(invalid("a namespace cannot be put into a namespace"));
    }
    for item in object.try_iter().into_iter().flatten() {
        check(state, &item, depth + 1, seen)?;
        if let Some(entry) = (value.kind() == ValueKind::Map).then(|| object.get_value(&item)).flatten() {
            check(state, &entry, depth + 1, seen)?;
        }
    }
    Ok(())
}
