//! Ranges of versions: comparisons, wildcards, `~`, `^`, `a - b` and `||`.

use super::version::Parts;
use super::{Error, Version};

const LONGEST: usize = 512;
const MOST_ALTERNATIVES: usize = 32;

/// A range of versions.
#[derive(Clone, Debug)]
pub struct Constraint {
    alternatives: Vec<Vec<Comparison>>,
}

impl Constraint {
    /// Reads a range such as `>=1.19.0-0 <2 || ^3.1`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST || text.split("||").count() > MOST_ALTERNATIVES {
            return Err(Error::Constraint);
        }
        let alternatives = text.split("||").map(comparisons).collect::<Option<_>>().ok_or(Error::Constraint)?;
        Ok(Self { alternatives })
    }

    /// Whether the range holds `version`. A prerelease only fits an alternative that mentions one.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            (version.prerelease.is_empty() || all.iter().any(|one| !one.bound.prerelease.is_empty()))
                && all.iter().all(|one| one.holds(version))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

#[derive(Clone, Debug)]
struct Comparison {
    operator: Operator,
    bound: Version,
    /// How many numbers come before the first wildcard or gap.
    given: usize,
}

/// Reads comparisons that are separated by spaces or commas.
fn comparisons(text: &str) -> Option<Vec<Comparison>> {
    let mut all = Vec::new();
    let mut rest = text.trim_ascii();
    loop {
        let (after, operator) = OPERATORS.iter().find_map(|(sign, op)| Some((rest.strip_prefix(sign)?, *op)))?;
        let (word, after) = first_word(after);
        rest = after;
        if let Some(upper) = rest.strip_prefix('-').filter(|upper| upper.starts_with(char::is_whitespace)) {
            let (upper, after) = first_word(upper);
            (operator == Operator::Equal).then_some(())?;
            all.extend([Comparison::new(Operator::AtLeast, word)?, Comparison::new(Operator::AtMost, upper)?]);
            rest = after;
        } else {
            all.push(Comparison::new(operator, word)?);
        }
        if rest.is_empty() {
            return Some(all);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let (word, rest) = text.split_at(text.find(|c: char| c == ',' || c.is_ascii_whitespace()).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

impl Comparison {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let parts = Parts::split(text)?;
        let given = parts.numbers.iter().take_while(|number| !matches!(number, None | Some("x" | "X" | "*"))).count();
        Some(Self { operator, bound: parts.version(given)?, given })
    }

    fn holds(&self, version: &Version) -> bool {
        let (bound, given) = (&self.bound, self.given);
        let leading = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        let within = |count: usize| version >= bound && leading(count).is_eq();
        match (self.operator, given) {
            (Operator::Equal, 3) => version == bound,
            (Operator::Equal, _) => within(given),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => version != bound,
            (Operator::Above, 1 | 2) => leading(given).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::Below, _) => version < bound,
            (Operator::AtMost, 3) => version <= bound,
            (Operator::AtMost, 1) => leading(1).is_le(),
            (Operator::AtMost, _) => leading(2).is_le(),
            (Operator::Tilde, 3) if bound.numbers() == [0; 3] => version >= bound,
            (Operator::Tilde, _) => within(given.min(2)),
            (Operator::Caret, _) if bound.major > 0 || given == 1 => within(1),
            (Operator::Caret, _) if bound.minor > 0 || given == 2 => within(2),
            (Operator::Caret, _) => within(3),
        }
    }
}
