//! Go's time layouts, which spell out one reference time: `Mon Jan 2 15:04:05 MST 2006`.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    ClockHour,
    Minute,
    Second,
}

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Literal(char),
    /// A number, with its padding and width.
    Number(Unit, char, usize),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    /// AM and PM, as the layout spells them.
    Half([&'static str; 2]),
    ZoneName,
    /// As written, such as `Z07:00`.
    Offset(&'a str),
    /// As written, such as `.000`. Nines drop trailing zeros.
    Fraction(&'a str),
}

/// Longer spellings come before their prefixes.
const SPELLINGS: [(&str, Piece); 23] = [
    ("January", Piece::MonthName { short: false }),
    ("Jan", Piece::MonthName { short: true }),
    ("Monday", Piece::WeekdayName { short: false }),
    ("Mon", Piece::WeekdayName { short: true }),
    ("MST", Piece::ZoneName),
    ("PM", Piece::Half(["AM", "PM"])),
    ("pm", Piece::Half(["am", "pm"])),
    ("2006", Piece::Number(Unit::Year, '0', 4)),
    ("002", Piece::Number(Unit::YearDay, '0', 3)),
    ("__2", Piece::Number(Unit::YearDay, ' ', 3)),
    ("_2", Piece::Number(Unit::Day, ' ', 2)),
    ("01", Piece::Number(Unit::Month, '0', 2)),
    ("02", Piece::Number(Unit::Day, '0', 2)),
    ("03", Piece::Number(Unit::ClockHour, '0', 2)),
    ("04", Piece::Number(Unit::Minute, '0', 2)),
    ("05", Piece::Number(Unit::Second, '0', 2)),
    ("06", Piece::Number(Unit::ShortYear, '0', 2)),
    ("15", Piece::Number(Unit::Hour, '0', 2)),
    ("1", Piece::Number(Unit::Month, '0', 1)),
    ("2", Piece::Number(Unit::Day, '0', 1)),
    ("3", Piece::Number(Unit::ClockHour, '0', 1)),
    ("4", Piece::Number(Unit::Minute, '0', 1)),
    ("5", Piece::Number(Unit::Second, '0', 1)),
];

pub fn pieces(mut layout: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (length, piece) = field(layout).unwrap_or((first.len_utf8(), Piece::Literal(first)));
        layout = &layout[length..];
        Some(piece)
    })
}

fn field(layout: &str) -> Option<(usize, Piece<'_>)> {
    match layout.as_bytes() {
        [b'-' | b'Z', rest @ ..] => {
            let forms = ["070000", "07:00:00", "0700", "07:00", "07"];
            let length = 1 + forms.iter().find(|form| rest.starts_with(form.as_bytes()))?.len();
            Some((length, Piece::Offset(&layout[..length])))
        }
        [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
            let length = 1 + layout.bytes().skip(1).take_while(|byte| byte == digit).count();
            let ends = !layout[length..].starts_with(|c: char| c.is_ascii_digit());
            ends.then(|| (length, Piece::Fraction(&layout[..length])))
        }
        // "Janet" and "Month" are only words.
        [b'J', b'a', b'n', b'a'..=b'z', ..] if !layout.starts_with("January") => None,
        [b'M', b'o', b'n', b'a'..=b'z', ..] if !layout.starts_with("Monday") => None,
        _ if layout.starts_with("_2006") => None,
        _ => SPELLINGS.iter().find(|(text, _)| layout.starts_with(text)).map(|(text, piece)| (text.len(), *piece)),
    }
}
