//! Go's regular expressions in schemas.

use jsonschema::{Keyword, ValidationError};
use regex_syntax::hir::{Class, Hir, HirKind, Look};
use serde_json::{Map, Value as Json};

use crate::syntax::gotemplate::sprig::re2;

/// Checks `pattern`.
pub struct Pattern {
    regex: regex_lite::Regex,
    source: String,
}

impl Pattern {
    pub fn new(pattern: &Json) -> Result<Self, ValidationError<'static>> {
        let source = pattern.as_str().unwrap_or_default().to_owned();
        let invalid = |fault| ValidationError::custom(format!("the pattern {pattern} is invalid: {fault}"));
        Ok(Self { regex: re2::compile(&source).map_err(invalid)?, source })
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        let mismatch = || ValidationError::custom(format!("the value does not match \"{}\"", self.source));
        self.is_valid(value).then_some(()).ok_or_else(mismatch)
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        value.as_str().is_none_or(|text| self.regex.is_match(text))
    }
}

/// Translates the keys of `patternProperties`. `jsonschema` must match them itself, since other keywords use the
/// result.
pub fn respell_keys(rules: &mut Map<String, Json>) {
    for (pattern, rule) in std::mem::take(rules) {
        let mut pattern = respell(&pattern).unwrap_or(pattern);
        // Two patterns, such as `\d` and `[0-9]`, can translate alike. A suffix repeated zero times keeps both keys.
        if rules.contains_key(&pattern) {
            pattern += &format!("(?:{}){{0}}", rules.len());
        }
        rules.insert(pattern, rule);
    }
}

/// Translates a Go pattern to syntax that JavaScript and Rust share. `jsonschema` checks a pattern as JavaScript and
/// runs it as Rust.
pub fn respell(pattern: &str) -> Option<String> {
    // Skip patterns with Unicode classes. Both syntaxes have them, and expanding them could grow a schema a
    // thousandfold.
    (re2::unicode_classes(pattern) == 0).then(|| re2::parse(pattern).ok())?.map(|parsed| spell(&parsed))
}

fn spell(part: &Hir) -> String {
    let letter = |c: char| if c.is_ascii_alphanumeric() { c.into() } else { c.escape_unicode().to_string() };
    match part.kind() {
        HirKind::Empty => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().map(letter).collect(),
        HirKind::Class(Class::Unicode(class)) => {
            let ranges = class.iter().map(|range| format!("{}-{}", letter(range.start()), letter(range.end())));
            format!("[{}]", String::from_iter(ranges))
        }
        // Only an empty class is left as bytes.
        HirKind::Class(Class::Bytes(_)) => r"[^\s\S]".into(),
        HirKind::Look(Look::Start | Look::StartLF) => "^".into(),
        HirKind::Look(Look::End | Look::EndLF) => "$".into(),
        HirKind::Look(Look::WordAsciiNegate) => r"\B".into(),
        HirKind::Look(_) => r"\b".into(),
        HirKind::Repetition(repeated) => {
            let most = repeated.max.map(|most| most.to_string()).unwrap_or_default();
            format!("(?:{}){{{},{most}}}", spell(&repeated.sub), repeated.min)
        }
        HirKind::Capture(group) => spell(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(spell).collect(),
        HirKind::Alternation(parts) => format!("(?:{})", Vec::from_iter(parts.iter().map(spell)).join("|")),
    }
}
