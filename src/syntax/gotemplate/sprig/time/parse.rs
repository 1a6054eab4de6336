//! Text in a layout to a moment.

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

use super::layout::{MONTHS, Piece, Unit, WEEKDAYS, pieces};
use super::moment::Moment;

/// Text that names no zone is in `local`.
pub fn parse(layout: &str, text: &str, local: TimeZone) -> Option<Moment> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut pieces = pieces(layout).peekable();
    while let Some(piece) = pieces.next() {
        reader.read(piece)?;
        let next = pieces.peek().copied();
        match piece {
            Piece::Literal(' ') => while pieces.next_if(|next| matches!(next, Piece::Literal(' '))).is_some() {},
            // Seconds may have a fraction that the layout does not mention.
            Piece::Number(Unit::Second, ..) if !matches!(next, Some(Piece::Fraction(_))) => {
                reader.fraction();
            }
            _ => {}
        }
    }
    reader.finish(local)
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    year_day: Option<i16>,
    clock: [i8; 3],
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: Option<i32>,
    zone_name: Option<&'a str>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, piece: Piece) -> Option<()> {
        match piece {
            Piece::Literal(' ') if self.rest.is_empty() => {}
            Piece::Literal(' ') => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Piece::Literal(c) => self.rest = self.rest.strip_prefix(c)?,
            Piece::Number(unit, padding, width) => self.number(unit, padding, width)?,
            Piece::MonthName { short } => self.month = Some(self.name(&MONTHS, short)? as i8 + 1),
            Piece::WeekdayName { short } => _ = self.name(&WEEKDAYS, short)?,
            Piece::Half(words) => {
                let word = self.take(2)?;
                self.afternoon = Some(words.iter().position(|known| *known == word)? == 1);
            }
            Piece::ZoneName => {
                let name = self.take(self.rest.bytes().take_while(u8::is_ascii_uppercase).count())?;
                self.zone_name = Some(name).filter(|name| name.len() == 3 || name.len() < 6 && name.ends_with('T'));
                self.zone_name?;
            }
            Piece::Offset(form) if form.starts_with('Z') && self.rest.starts_with('Z') => {
                self.take(1)?;
                self.zone_name = Some("UTC");
            }
            Piece::Offset(form) => self.offset = Some(self.read_offset(form)?),
            Piece::Fraction(form) => (self.fraction() == form.len() || form.ends_with('9')).then_some(())?,
        }
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        self.take(count).filter(|_| count >= fewest)?.parse().ok()
    }

    fn number(&mut self, unit: Unit, padding: char, width: usize) -> Option<()> {
        if padding == ' ' {
            self.take(self.rest.bytes().take(width - 1).take_while(|&byte| byte == b' ').count())?;
        }
        let number = self.digits(if padding == ' ' || unit == Unit::Hour { 1 } else { width }, width.max(2))?;
        match unit {
            Unit::Year => self.year = number,
            Unit::ShortYear => self.year = number + if number >= 69 { 1900 } else { 2000 },
            Unit::Month => self.month = Some(number as i8),
            Unit::Day => self.day = Some(number as i8),
            Unit::YearDay => self.year_day = Some(number),
            Unit::ClockHour if number > 12 => return None,
            Unit::Hour | Unit::ClockHour => self.clock[0] = number as i8,
            Unit::Minute => self.clock[1] = number as i8,
            Unit::Second => self.clock[2] = number as i8,
        }
        Some(())
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<usize> {
        names.iter().position(|name| {
            let name = if short { &name[..3] } else { name };
            self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
                && self.take(name.len()).is_some()
        })
    }

    /// Reads a fraction of a second if there is one, and returns its length.
    fn fraction(&mut self) -> usize {
        let Some(after) = self.rest.strip_prefix(['.', ',']) else { return 0 };
        let (digits, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() {
            return 0;
        }
        self.nanosecond = format!("{digits:0<9.9}").parse().unwrap_or_default();
        self.rest = rest;
        digits.len() + 1
    }

    fn read_offset(&mut self, form: &str) -> Option<i32> {
        let sign = [("+", 1), ("-", -1)].iter().find(|(mark, _)| self.rest.starts_with(mark))?.1;
        self.take(1)?;
        let mut seconds = 0;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(form.replace(':', "").len() / 2) {
            if unit != 3600 && form.contains(':') {
                self.read(Piece::Literal(':'))?;
            }
            seconds += unit * i32::from(self.digits(2, 2).filter(|&number| number <= most)?);
        }
        Some(sign * seconds)
    }

    fn finish(self, local: TimeZone) -> Option<Moment> {
        let mut date = Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?;
        if let Some(year_day) = self.year_day {
            date = date.with().day_of_year(year_day).build().ok()?;
        }
        let agrees =
            self.month.is_none_or(|month| month == date.month()) && self.day.is_none_or(|day| day == date.day());
        (agrees && self.rest.is_empty()).then_some(())?;
        let hour = match (self.afternoon, self.clock[0]) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let civil = date.to_datetime(Time::new(hour, self.clock[1], self.clock[2], self.nanosecond).ok()?);
        let here = Moment { zoned: civil.to_zoned_datetime(local).ok()?, zone_name: None };
        let offset = if self.zone_name == Some("UTC") { Some(0) } else { self.offset };
        if offset.is_none_or(|offset| offset == here.zoned.offset().seconds())
            && self.zone_name.is_none_or(|name| name == here.format("MST"))
        {
            return Some(here);
        }
        let zone = TimeZone::fixed(Offset::from_seconds(offset.unwrap_or(0)).ok()?);
        Some(Moment {
            zoned: civil.to_zoned_datetime(zone).ok()?,
            zone_name: Some(self.zone_name.unwrap_or_default().into()),
        })
    }
}
