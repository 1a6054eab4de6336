//! An instant in a time zone, and its text in a layout.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::layout::{MONTHS, Piece, Unit, WEEKDAYS, pieces};

/// Go's zero time is the start of the year 1.
const ZERO_SECOND: i64 = -62_135_596_800;

/// Go's `time.Time`.
#[derive(Clone, Debug)]
pub struct Moment {
    /// The instant and its zone.
    pub zoned: ZonedDateTime,
    /// Stands in for the zone's own abbreviation. Empty for a bare offset.
    pub zone_name: Option<String>,
}

impl Moment {
    /// An instant as a clock in this zone shows it.
    pub fn new(instant: Timestamp, zone: TimeZone) -> Self {
        Self { zoned: instant.to_zoned_datetime(zone), zone_name: None }
    }

    pub(super) fn zero() -> Self {
        Self::new(Timestamp::constant(ZERO_SECOND, 0), TimeZone::UTC)
    }

    /// The instant alone.
    pub fn instant(&self) -> Timestamp {
        self.zoned.timestamp()
    }

    pub(super) fn number(&self, unit: Unit) -> i64 {
        let time = &self.zoned;
        match unit {
            Unit::Year => time.year().into(),
            Unit::ShortYear => (time.year().max(0) % 100).into(),
            Unit::Month => time.month().into(),
            Unit::Day => time.day().into(),
            Unit::YearDay => time.day_of_year().into(),
            Unit::Hour => time.hour().into(),
            Unit::ClockHour => ((time.hour() + 11) % 12 + 1).into(),
            Unit::Minute => time.minute().into(),
            Unit::Second => time.second().into(),
        }
    }

    /// The text in one of Go's layouts.
    pub fn format(&self, layout: &str) -> String {
        pieces(layout).map(|piece| self.piece(piece)).collect()
    }

    fn piece(&self, piece: Piece) -> String {
        let time = &self.zoned;
        let name = |name: &str, short| if short { &name[..3] } else { name }.to_owned();
        match piece {
            Piece::Literal(c) => c.into(),
            Piece::Number(unit, ' ', width) => format!("{:width$}", self.number(unit)),
            Piece::Number(unit, _, width) => {
                let number = self.number(unit);
                format!("{number:0width$}", width = width + usize::from(number < 0))
            }
            Piece::MonthName { short } => name(MONTHS[time.month() as usize - 1], short),
            Piece::WeekdayName { short } => name(WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize], short),
            Piece::Half(words) => words[usize::from(time.hour() >= 12)].into(),
            Piece::ZoneName => match self.zone_name.as_deref() {
                Some("") => self.offset("-0700"),
                Some(name) => name.into(),
                None => time.strftime("%Z").to_string(),
            },
            Piece::Offset(form) => self.offset(form),
            Piece::Fraction(form) => {
                let mut text = format!("{}{:09}", &form[..1], time.subsec_nanosecond());
                text.truncate(form.len());
                if form.ends_with('9') { text.trim_end_matches('0').trim_end_matches(['.', ',']).into() } else { text }
            }
        }
    }

    fn offset(&self, form: &str) -> String {
        let seconds = self.zoned.offset().seconds();
        if seconds == 0 && form.starts_with('Z') {
            return "Z".into();
        }
        let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
        let colon = if form.contains(':') { ":" } else { "" };
        let mut text = format!("{sign}{:02}{colon}{:02}{colon}{:02}", size / 3600, size / 60 % 60, size % 60);
        text.truncate(form.len());
        text
    }
}
