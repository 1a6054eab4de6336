//! Dates and durations.

mod duration;
mod layout;
mod methods;
mod moment;
mod parse;

use anyhow::{Context, Result};
use duration::{DAY, HOUR, MINUTE, SECOND};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use moment::Moment;
pub use parse::parse;

use super::Family;
use super::convert::clamped_decimal;
use crate::syntax::gotemplate::{Args, Function, Value};

/// Most of these are volatile, because they use the current time for any argument that is not a time.
pub const FUNCTIONS: Family = &[
    ("now", Function::new(0, |_| Ok(Value::object(Moment::new(Timestamp::now(), TimeZone::system())))).volatile()),
    ("date", Function::new(2, |args| format(args.string(0)?, &args[1], "Local")).volatile()),
    ("dateInZone date_in_zone", Function::new(3, |args| format(args.string(0)?, &args[1], args.string(2)?)).volatile()),
    ("htmlDate", Function::new(1, |args| format(HTML_DATE, &args[0], "Local")).volatile()),
    ("htmlDateInZone", Function::new(2, |args| format(HTML_DATE, &args[0], args.string(1)?)).volatile()),
    ("ago", Function::new(1, ago).volatile()),
    ("durationRound", Function::new(1, round_duration).volatile()),
    ("duration", Function::new(1, seconds)),
    ("unixEpoch", Function::new(1, |args| Ok(moment(args, 0)?.instant().as_second().to_string().into()))),
    ("dateModify date_modify", Function::new(2, |args| Ok(modify(args)?.unwrap_or_else(|| args[1].clone())))),
    (
        "mustDateModify must_date_modify",
        Function::new(2, |args| modify(args)?.context("not a duration such as -1h30m")),
    ),
    ("toDate", Function::new(2, |args| Ok(Value::object(read(args)?.unwrap_or_else(Moment::zero))))),
    ("mustToDate", Function::new(2, |args| read(args)?.map(Value::object).context("the text does not fit the layout"))),
];

const HTML_DATE: &str = "2006-01-02";

fn moment(args: Args<'_>, index: usize) -> Result<&Moment> {
    args.rest(index)[0].downcast().ok_or_else(|| args.wrong_type(index, "time.Time"))
}

fn instant(value: &Value) -> Result<Timestamp> {
    match *value {
        Value::Int(second) | Value::Int64(second) => {
            Timestamp::from_second(second).ok().context("the year is past 9999")
        }
        _ => Ok(value.downcast().map_or_else(Timestamp::now, Moment::instant)),
    }
}

fn format(layout: &str, time: &Value, zone: &str) -> Result<Value> {
    let zone = match zone {
        "Local" => TimeZone::system(),
        "UTC" | "" => TimeZone::UTC,
        _ => TimeZone::get(zone).unwrap_or(TimeZone::UTC),
    };
    Ok(Moment::new(instant(time)?, zone).format(layout).into())
}

/// In nanoseconds, or the nearest that a Go duration can hold.
fn between(earlier: Timestamp, later: Timestamp) -> i64 {
    (later.as_nanosecond() - earlier.as_nanosecond()).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn ago(args: Args) -> Result<Value> {
    let elapsed = between(instant(&args[0])?, Timestamp::now());
    Ok(duration::format(((elapsed as f64 / SECOND as f64).round() as i64).saturating_mul(SECOND)).into())
}

fn seconds(args: Args) -> Result<Value> {
    let seconds = match &args[0] {
        Value::String(text) => clamped_decimal(text),
        Value::Int64(seconds) => *seconds,
        _ => 0,
    };
    Ok(duration::format(seconds.wrapping_mul(SECOND)).into())
}

fn round_duration(args: Args) -> Result<Value> {
    let size = match &args[0] {
        Value::String(text) => duration::parse(text).unwrap_or(0),
        Value::Int64(nanoseconds) => *nanoseconds,
        other => other.downcast::<Moment>().map_or(0, |time| between(time.instant(), Timestamp::now())),
    };
    let size = size.saturating_abs();
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let largest = units.iter().find(|(unit, _)| size > *unit);
    Ok(largest.map_or("0s".into(), |(unit, name)| format!("{}{name}", size / unit).into()))
}

fn modify(args: Args) -> Result<Option<Value>> {
    let time = moment(args, 1)?;
    duration::parse(args.string(0)?).map(|change| time.shifted(change)).transpose()
}

fn read(args: Args) -> Result<Option<Moment>> {
    Ok(parse(args.string(0)?, args.string(1)?, TimeZone::system()))
}
