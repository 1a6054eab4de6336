//! Reads the flags, width and precision of a `printf` directive.

use std::iter::repeat_n;

use crate::syntax::gotemplate::Value;

/// Go ignores widths and precisions above this.
const MAX_WIDTH: usize = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Spec {
    pub plus: bool,
    pub left: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    /// `%+v`
    pub field_names: bool,
    /// `%#v`
    pub go_syntax: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Spec {
    /// Appends a text, filled up to the width.
    pub fn pad(self, out: &mut String, text: &str) {
        if self.width == 0 {
            return out.push_str(text);
        }
        let fill = repeat_n(if self.zero { '0' } else { ' ' }, self.width.saturating_sub(text.chars().count()));
        if self.left {
            out.push_str(text);
            out.extend(fill);
        } else {
            out.extend(fill);
            out.push_str(text);
        }
    }

    pub fn sign(self, is_negative: bool) -> &'static str {
        match self {
            _ if is_negative => "-",
            Self { plus: true, .. } => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }
}

pub struct Reader<'a> {
    pub rest: &'a str,
    values: &'a [Value],
    next: usize,
    has_indexes: bool,
    has_bad_index: bool,
}

impl<'a> Reader<'a> {
    pub fn new(format: &'a str, values: &'a [Value]) -> Self {
        Self { rest: format, values, next: 0, has_indexes: false, has_bad_index: false }
    }

    /// Reads what follows a `%`. Output that needs no argument, including Go's `%!` error text, goes straight to `out`.
    pub fn directive(&mut self, out: &mut String) -> Option<(&'a Value, char, Spec)> {
        let mut spec = self.flags();
        self.has_bad_index = false;
        self.index();
        if self.eat('*') {
            let width = self.star();
            out.push_str(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            spec.left |= width.is_some_and(i128::is_negative);
            spec.width = width.unwrap_or(0).unsigned_abs() as usize;
        } else {
            spec.width = self.number();
        }
        if self.rest.len() > 1 && self.eat('.') {
            self.index();
            spec.precision =
                if self.eat('*') { self.star().and_then(|digits| digits.try_into().ok()) } else { Some(self.number()) };
            out.push_str(if spec.precision.is_none() { "%!(BADPREC)" } else { "" });
        }
        self.index();
        spec.zero &= !spec.left;
        let Some(verb) = self.rest.chars().next() else {
            out.push_str("%!(NOVERB)");
            return None;
        };
        self.eat(verb);
        match self.values.get(self.next) {
            _ if verb == '%' => out.push('%'),
            _ if self.has_bad_index => out.push_str(&format!("%!{verb}(BADINDEX)")),
            None => out.push_str(&format!("%!{verb}(MISSING)")),
            Some(value) => {
                self.next += 1;
                if verb == 'v' {
                    spec = Spec { field_names: spec.plus, go_syntax: spec.sharp, plus: false, sharp: false, ..spec };
                }
                return Some((value, verb, spec));
            }
        }
        None
    }

    /// The arguments that Go complains of as extra.
    pub fn unused(&self) -> &'a [Value] {
        if self.has_indexes { &[] } else { &self.values[self.next..] }
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            *match self.rest.as_bytes().first() {
                Some(b'+') => &mut spec.plus,
                Some(b'-') => &mut spec.left,
                Some(b'#') => &mut spec.sharp,
                Some(b' ') => &mut spec.space,
                Some(b'0') => &mut spec.zero,
                _ => return spec,
            } = true;
            self.rest = &self.rest[1..];
        }
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> usize {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let number =
            if digits.is_empty() { Some(0) } else { digits.parse::<usize>().ok().filter(|n| n / 10 <= MAX_WIDTH) };
        self.rest = if number.is_some() { rest } else { "" };
        number.unwrap_or(0)
    }

    fn star(&mut self) -> Option<i128> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        value.as_integer().filter(|number| number.unsigned_abs() <= MAX_WIDTH as u128)
    }

    fn index(&mut self) {
        if !self.eat('[') {
            return;
        }
        self.has_indexes = true;
        let (digits, rest) = self.rest.split_once(']').unwrap_or(("", self.rest));
        self.rest = rest;
        match digits.parse::<usize>() {
            Ok(position) if (1..=self.values.len()).contains(&position) => self.next = position - 1,
            _ => self.has_bad_index = true,
        }
    }
}
