//! Compiles Go's regular expressions, by respelling them for an engine that starts quickly.

use regex_lite::{Regex, RegexBuilder};
use regex_syntax::hir::Hir;

use crate::syntax::gotemplate::budget;

const MOST_REPEATS: u32 = 1000;
const MOST_UNICODE_CLASSES: usize = 1000;
/// The compiled size of nearly all expressions, and the most that the engine allows.
const USUAL_SIZE: usize = 256 << 10;
const LARGEST_SIZE: usize = 10 << 20;

/// An error names the fault without quoting the pattern.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    // The engine has no Unicode tables, so classes and case folding are written out for it.
    let spelled = if !pattern.is_ascii() || unicode_classes(pattern) > 0 {
        let written_out = parse(pattern)?.to_string();
        budget::spend(written_out.len()).map_err(|error| error.to_string())?;
        written_out
    } else {
        spell(pattern)?
    };
    let within = |size| RegexBuilder::new(&spelled).size_limit(size).build();
    let large = |_| within(LARGEST_SIZE).inspect(|_| budget::keep(LARGEST_SIZE));
    within(USUAL_SIZE).or_else(large).map_err(|error| error.to_string())
}

/// What a pattern means, with classes and case folding written out.
pub fn parse(pattern: &str) -> Outcome<Hir> {
    let spelled = spell(pattern)?;
    if unicode_classes(&spelled) > MOST_UNICODE_CLASSES {
        return Err("it is over the limit of 1000 Unicode classes");
    }
    regex_syntax::parse(&spelled).map_err(|_| "a group, repetition or class is malformed")
}

/// An upper bound on the number of Unicode classes such as `\pL`, each of which expands to kilobytes.
pub fn unicode_classes(pattern: &str) -> usize {
    pattern.split('\\').skip(1).filter(|escape| escape.starts_with(['p', 'P'])).count()
}

fn spell(pattern: &str) -> Outcome<String> {
    let mut speller = Speller { rest: pattern, out: String::with_capacity(pattern.len() * 2) };
    speller.pattern()?;
    Ok(speller.out)
}

type Outcome<T = ()> = Result<T, &'static str>;

struct Speller<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Speller<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    /// The text before `end`, which is consumed too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    fn pattern(&mut self) -> Outcome {
        while !self.rest.is_empty() {
            if let Some(repetition) = self.repetition()? {
                self.out.push_str(repetition);
                if self.eat("?") {
                    self.out.push('?');
                }
                if self.repetition()?.is_some() {
                    return Err("one repetition follows another");
                }
            } else if self.eat("\\Q") {
                let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.chars().for_each(|c| self.literal(c));
            } else if self.eat("[") {
                self.class()?;
            } else if self.eat("(?") {
                let flags = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
                if !flags.starts_with([':', ')', '<', 'P']) {
                    return Err("Go has no lookaround, and only the flags i, m, s and U");
                }
                self.out.push_str("(?");
            } else if let Some(anchor) = ["\\A", "\\z", "\\b", "\\B"].into_iter().find(|anchor| self.eat(anchor)) {
                self.out.extend(["(?-u:", anchor, ")"]);
            } else if let Some(members) = self.named_class() {
                self.out.extend(["[", &members, "]"]);
            } else if self.rest.starts_with(['\\', '{', '}', ']']) {
                let c = self.character()?;
                self.literal(c);
            } else {
                let c = self.next();
                self.out.extend(c);
            }
        }
        Ok(())
    }

    /// Braces that hold no counts are no repetition, but literal text.
    fn repetition(&mut self) -> Outcome<Option<&'a str>> {
        if self.rest.starts_with(['*', '+', '?']) {
            return Ok(self.take(1));
        }
        let Some(inside) = self.rest.strip_prefix('{') else { return Ok(None) };
        let (counts, after) = inside.split_at(inside.bytes().take_while(|b| b.is_ascii_digit() || *b == b',').count());
        let (fewest, most) = counts.split_once(',').unwrap_or((counts, ""));
        let count = |text: &str| text.parse::<u32>().ok().filter(|_| text == "0" || !text.starts_with('0'));
        match (count(fewest), count(if most.is_empty() { fewest } else { most })) {
            (Some(fewest), Some(most)) if after.starts_with('}') => {
                if fewest.max(most) > MOST_REPEATS {
                    return Err("a repetition counts past 1000");
                }
                Ok(self.take(counts.len() + 2))
            }
            _ => Ok(None),
        }
    }

    fn class(&mut self) -> Outcome {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                let name = self.until(":]").unwrap_or_default();
                self.out.extend([name, ":]"]);
            } else if let Some(members) = self.named_class() {
                self.out.push_str(&members);
            } else {
                let first = self.character()?;
                self.literal(first);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    self.out.push('-');
                    let last = self.character()?;
                    self.literal(last);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    /// The members of a class such as `\d` or `\pL`, as they are written within brackets.
    fn named_class(&mut self) -> Option<String> {
        let letter = self.rest.strip_prefix('\\')?.chars().next().filter(|&c| "dDwWsSpP".contains(c))?;
        self.take(2);
        Some(match letter {
            'd' => "[:digit:]".into(),
            'D' => "[:^digit:]".into(),
            'w' => "[:word:]".into(),
            'W' => "[:^word:]".into(),
            's' => r"\t\n\f\r\x20".into(),
            'S' => r"\x00-\x08\x0b\x0e-\x1f\x21-\x{10ffff}".into(),
            _ => {
                let name = if self.eat("{") { self.until("}") } else { self.take(1) }.unwrap_or_default();
                let negated = (letter == 'P') != name.starts_with('^');
                format!("\\{}{{{}}}", if negated { 'P' } else { 'p' }, name.trim_start_matches('^'))
            }
        })
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Outcome<char> {
        if !self.eat("\\") {
            return self.next().ok_or("a `[` is never closed");
        }
        let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let coded = |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
        let c = if octal > 1 || self.rest.starts_with('0') {
            coded(self.take(octal), 8)
        } else if self.eat("x") {
            coded(if self.eat("{") { self.until("}") } else { self.take(2) }, 16)
        } else {
            self.next().and_then(|c| match "aftnrv".find(c) {
                Some(at) => Some(char::from(b"\x07\x0c\t\n\r\x0b"[at])),
                None => Some(c).filter(|c| c.is_ascii() && !c.is_ascii_alphanumeric()),
            })
        };
        c.ok_or("it has an escape that Go does not know")
    }

    fn literal(&mut self, c: char) {
        if regex_syntax::is_meta_character(c) {
            self.out.push('\\');
        }
        self.out.push(c);
    }
}
