//! The methods of Go's times, durations, months and weekdays.

use std::cmp::Ordering;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span};

use super::duration::{self, HOUR, MINUTE, SECOND};
use super::layout::{MONTHS, Unit, WEEKDAYS};
use super::{Moment, between, moment};
use crate::syntax::gotemplate::{Args, Object, Value};

impl Moment {
    pub(super) fn shifted(&self, nanoseconds: i64) -> Result<Value> {
        let zoned = self.zoned.checked_add(SignedDuration::from_nanos(nanoseconds))?;
        Ok(Value::object(Self { zoned, ..self.clone() }))
    }

    fn property(&self, name: &str) -> Option<Value> {
        let number = |unit| Value::Int(self.number(unit));
        let since_1970 = |unit: i64| Value::Int64(self.instant().as_nanosecond().div_euclid(unit.into()) as i64);
        Some(match name {
            "Year" => number(Unit::Year),
            "Day" => number(Unit::Day),
            "YearDay" => number(Unit::YearDay),
            "Hour" => number(Unit::Hour),
            "Minute" => number(Unit::Minute),
            "Second" => number(Unit::Second),
            "Nanosecond" => Value::Int(self.zoned.subsec_nanosecond().into()),
            "Month" => Value::object(Quantity::Month(self.number(Unit::Month))),
            "Weekday" => Value::object(Quantity::Weekday(self.zoned.weekday().to_sunday_zero_offset().into())),
            "Unix" => since_1970(SECOND),
            "UnixMilli" => since_1970(1_000_000),
            "UnixMicro" => since_1970(1_000),
            "UnixNano" => since_1970(1),
            "UTC" => Value::object(Self::new(self.instant(), TimeZone::UTC)),
            "Local" => Value::object(Self::new(self.instant(), TimeZone::system())),
            "IsZero" => (self.instant() == Self::zero().instant()).into(),
            "String" => self.string()?.into(),
            _ => return None,
        })
    }

    fn order(&self, args: Args) -> Result<Ordering> {
        Ok(self.instant().cmp(&moment(args, 0)?.instant()))
    }

    /// Rounds to a multiple of the duration argument since Go's zero time: down if `halves` is 0, to the nearest if 1.
    fn rounded(&self, args: Args, halves: i128) -> Result<Value> {
        let step = i128::from(nanoseconds(args)?.max(1));
        let (elapsed, lead) =
            (self.instant().as_nanosecond() - Self::zero().instant().as_nanosecond(), step * halves / 2);
        self.shifted((lead - (elapsed + lead).rem_euclid(step)) as i64)
    }

    /// A day that the new month lacks runs over into the next.
    fn add_date(&self, args: Args) -> Result<Value> {
        let months = Span::new().try_months(args.int(0)?.saturating_mul(12).saturating_add(args.int(1)?))?;
        let days = Span::new().try_days(args.int(2)?.saturating_add(self.number(Unit::Day) - 1))?;
        let date = self.zoned.date().first_of_month().checked_add(months)?.checked_add(days)?;
        let zoned = date.to_datetime(self.zoned.time()).to_zoned_datetime(self.zoned.time_zone().clone())?;
        Ok(Value::object(Self { zoned, ..self.clone() }))
    }
}

fn nanoseconds(args: Args) -> Result<i64> {
    match args[0].downcast() {
        Some(Quantity::Duration(nanoseconds)) => Ok(*nanoseconds),
        _ => args.integer(0, "time.Duration"),
    }
}

impl Object for Moment {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        let method: fn(&Self, Args) -> Result<Value> = match name {
            "Format" => |time, args| Ok(time.format(args.string(0)?).into()),
            "Add" => |time, args| time.shifted(nanoseconds(args)?),
            "AddDate" => Self::add_date,
            "Sub" => {
                |time, args| Ok(Value::object(Quantity::Duration(between(moment(args, 0)?.instant(), time.instant()))))
            }
            "Before" => |time, args| Ok(time.order(args)?.is_lt().into()),
            "After" => |time, args| Ok(time.order(args)?.is_gt().into()),
            "Equal" => |time, args| Ok(time.order(args)?.is_eq().into()),
            "Compare" => |time, args| Ok(Value::Int(time.order(args)? as i64)),
            "Truncate" => |time, args| time.rounded(args, 0),
            "Round" => |time, args| time.rounded(args, 1),
            _ => return Some(args.expect(0, false).and(Ok(self.property(name)?))),
        };
        Some(args.expect(if name == "AddDate" { 3 } else { 1 }, false).and_then(|()| method(self, args)))
    }

    fn string(&self) -> Option<String> {
        Some(self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }

    fn to_data(&self) -> Value {
        self.format("2006-01-02T15:04:05.999999999Z07:00").into()
    }
}

/// An integer type with its own text form: a duration, a month or a weekday.
#[derive(Debug)]
enum Quantity {
    Duration(i64),
    Month(i64),
    Weekday(i64),
}

impl Object for Quantity {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Duration(_) => "time.Duration",
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
        }
    }

    fn kind(&self) -> &'static str {
        self.to_data().kind()
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        let in_units = |size: i64, unit: i64| Value::Float((size / unit) as f64 + (size % unit) as f64 / unit as f64);
        let value = match (name, self) {
            ("String", _) => self.string()?.into(),
            ("Hours", &Self::Duration(size)) => in_units(size, HOUR),
            ("Minutes", &Self::Duration(size)) => in_units(size, MINUTE),
            ("Seconds", &Self::Duration(size)) => in_units(size, SECOND),
            ("Milliseconds", Self::Duration(size)) => Value::Int64(size / 1_000_000),
            ("Microseconds", Self::Duration(size)) => Value::Int64(size / 1_000),
            ("Nanoseconds", Self::Duration(size)) => Value::Int64(*size),
            _ => return None,
        };
        Some(args.expect(0, false).map(|()| value))
    }

    fn string(&self) -> Option<String> {
        Some(match *self {
            Self::Duration(size) => duration::format(size),
            Self::Month(number) => MONTHS[number as usize - 1].into(),
            Self::Weekday(number) => WEEKDAYS[number as usize].into(),
        })
    }

    fn underlying(&self) -> Option<Value> {
        Some(match *self {
            Self::Duration(size) => Value::Int64(size),
            Self::Month(number) | Self::Weekday(number) => Value::Int(number),
        })
    }
}
