//! Arithmetic and ranges. Integers wrap around, and the float functions compute in decimal.

use anyhow::{Context, Result, ensure};
use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::convert::{to_float, to_int};
use super::{Family, ensure_list_fits};
use crate::syntax::gotemplate::{Args, Function, List, ListKind, Value};

pub const FUNCTIONS: Family = &[
    ("add1", Function::new(1, |args| Ok(Value::Int64(to_int(&args[0]).wrapping_add(1))))),
    ("add", Function::variadic(0, |args| integers(args, i64::wrapping_add))),
    ("sub", Function::new(2, |args| integers(args, i64::wrapping_sub))),
    ("mul", Function::variadic(1, |args| integers(args, i64::wrapping_mul))),
    ("div", Function::new(2, |args| divide(args, i64::wrapping_div))),
    ("mod", Function::new(2, |args| divide(args, i64::wrapping_rem))),
    ("max biggest", Function::variadic(1, |args| integers(args, i64::max))),
    ("min", Function::variadic(1, |args| integers(args, i64::min))),
    ("add1f", Function::new(1, |args| decimals(&[args[0].clone(), Value::Int(1)], |a, b| Ok(a + b)))),
    ("addf", Function::variadic(0, |args| decimals(&args, |a, b| Ok(a + b)))),
    ("subf", Function::variadic(1, |args| decimals(&args, |a, b| Ok(a - b)))),
    ("mulf", Function::variadic(1, |args| decimals(&args, |a, b| Ok(a * b)))),
    ("divf", Function::variadic(1, |args| decimals(&args, quotient))),
    ("maxf", Function::variadic(1, |args| extreme(args, f64::max))),
    ("minf", Function::variadic(1, |args| extreme(args, f64::min))),
    ("ceil", Function::new(1, |args| Ok(to_float(&args[0]).ceil().into()))),
    ("floor", Function::new(1, |args| Ok(to_float(&args[0]).floor().into()))),
    ("round", Function::variadic(2, round)),
    ("until", Function::new(1, |args| args.int(0).and_then(|end| int_list(0, end, end.signum())))),
    ("untilStep", Function::new(3, |args| int_list(args.int(0)?, args.int(1)?, args.int(2)?))),
    ("seq", Function::variadic(0, sequence)),
];

const QUOTIENT_PLACES: i64 = 16;

fn integers(args: Args, combine: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::Int64(args.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(args: Args, combine: fn(i64, i64) -> i64) -> Result<Value> {
    ensure!(to_int(&args[1]) != 0, "division by zero");
    integers(args, combine)
}

fn decimals(values: &[Value], combine: fn(BigDecimal, BigDecimal) -> Result<BigDecimal>) -> Result<Value> {
    let decimal = |value| format!("{:e}", to_float(value)).parse().ok().context("a number is infinite or NaN");
    let result = values.iter().map(decimal).reduce(|a, b| combine(a?, b?)).transpose()?.unwrap_or_default();
    Ok(result.to_scientific_notation().parse::<f64>()?.into())
}

fn quotient(dividend: BigDecimal, divisor: BigDecimal) -> Result<BigDecimal> {
    ensure!(!divisor.is_zero(), "division by zero");
    Ok((dividend / divisor).with_scale_round(QUOTIENT_PLACES, RoundingMode::HalfUp))
}

fn extreme(args: Args, choose: fn(f64, f64) -> f64) -> Result<Value> {
    let combine = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { choose(a, b) };
    Ok(args.iter().map(to_float).reduce(combine).unwrap_or_default().into())
}

fn round(args: Args) -> Result<Value> {
    let thresholds = (2..args.len()).map(|index| args.float(index)).collect::<Result<Vec<_>>>()?;
    let scale = 10_f64.powi(args.int(1)?.clamp(-999, 999) as i32);
    let scaled = to_float(&args[0]) * scale;
    let rounded = if scaled.fract() >= *thresholds.first().unwrap_or(&0.5) { scaled.ceil() } else { scaled.floor() };
    Ok((rounded / scale).into())
}

/// From `start` up to or down to `end`, which is left out.
fn range(start: i64, end: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let heads_there = step != 0 && end.cmp(&start) == step.cmp(&0);
    let count = if heads_there { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    ensure_list_fits(count as usize)?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn int_list(start: i64, end: i64, step: i64) -> Result<Value> {
    Ok(List::new(ListKind::Ints, range(start, end, step)?.map(Value::Int).collect()).into())
}

fn sequence(args: Args) -> Result<Value> {
    let (start, step, end) = match (0..args.len()).map(|index| args.int(index)).collect::<Result<Vec<_>>>()?[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = range(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    Ok(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ").into())
}
