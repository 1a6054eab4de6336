//! Shell patterns for paths: `*`, `?` and `[a-z]`, none of which match `/`.
//!
//! A chart has some twenty in its `.helmignore`, and compiling those to regular expressions would take longer than
//! rendering it.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};

#[derive(Debug)]
enum Token {
    Literal(char),
    Run,
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

/// A parsed pattern.
#[derive(Debug)]
pub struct Pattern(Vec<Token>);

impl Pattern {
    /// Fails on an unclosed `[` and on a final backslash.
    pub fn parse(pattern: &str) -> Result<Self> {
        tokens(pattern).map(Self).with_context(|| format!("{pattern:?} is not a valid pattern"))
    }

    /// Whether it matches all of `path`.
    pub fn matches(&self, path: &str) -> bool {
        // A quick rejection: most patterns end in a literal, like `*.tmp`, and most paths end differently.
        if matches!(self.0.last(), Some(Token::Literal(last)) if !path.ends_with(*last)) {
            return false;
        }
        let (mut tokens, mut rest) = (self.0.as_slice(), path.chars());
        // The tokens after the last `*`, and the text that they were last tried on.
        let mut retry = None;
        loop {
            match (tokens.split_first(), rest.clone().next()) {
                (None, None) => return true,
                (Some((Token::Run, after)), _) => (tokens, retry) = (after, Some((after, rest.clone()))),
                (Some((token, after)), Some(next)) if token.admits(next) => {
                    tokens = after;
                    rest.next();
                }
                _ => {
                    let Some((after, tried)) = &mut retry else { return false };
                    if tried.next().is_none_or(|swallowed| swallowed == '/') {
                        return false;
                    }
                    (tokens, rest) = (*after, tried.clone());
                }
            }
        }
    }
}

impl Token {
    fn admits(&self, c: char) -> bool {
        match self {
            Self::Literal(literal) => *literal == c,
            Self::Class { negated, ranges } => c != '/' && ranges.iter().any(|range| range.contains(&c)) != *negated,
            Self::Run => false,
        }
    }
}

fn tokens(pattern: &str) -> Option<Vec<Token>> {
    let mut chars = pattern.chars().peekable();
    let mut tokens = Vec::with_capacity(pattern.len());
    while let Some(c) = chars.next() {
        tokens.push(match c {
            '*' => Token::Run,
            '?' => Token::Class { negated: true, ranges: Vec::new() },
            '\\' => Token::Literal(chars.next()?),
            '[' => {
                let (negated, mut ranges) = (chars.next_if_eq(&'^').is_some(), Vec::new());
                while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
                    let low = unescaped(&mut chars)?;
                    ranges.push(low..=if chars.next_if_eq(&'-').is_some() { unescaped(&mut chars)? } else { low });
                }
                Token::Class { negated, ranges }
            }
            c => Token::Literal(c),
        });
    }
    Some(tokens)
}

fn unescaped(chars: &mut impl Iterator<Item = char>) -> Option<char> {
    chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Pattern;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 600, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_globset(pattern in r"(\*?([ab/?]|\[a-b\])){0,3}\*?", path in "[abc/]{0,4}") {
            let oracle = globset::GlobBuilder::new(&pattern).literal_separator(true).build().unwrap().compile_matcher();
            prop_assert_eq!(Pattern::parse(&pattern).unwrap().matches(&path), oracle.is_match(&path));
        }
    }
}
