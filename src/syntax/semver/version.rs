//! One version, and the order of versions.

use std::cmp::Ordering;
use std::fmt;

use super::Error;

const LONGEST: usize = 256;

/// A semantic version. Build metadata takes no part in comparisons.
#[derive(Clone, Debug, Default)]
pub struct Version {
    /// The first number.
    pub major: u64,
    /// The second number.
    pub minor: u64,
    /// The third number.
    pub patch: u64,
    /// What follows `-`, or nothing.
    pub prerelease: String,
    /// What follows `+`, or nothing.
    pub metadata: String,
}

impl Version {
    /// Reads a version, allowing a leading `v`, leading zeros and missing numbers.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parts = Parts::split(text).filter(|_| text.len() <= LONGEST).ok_or(Error::Version)?;
        parts.version(parts.numbers.iter().flatten().count()).ok_or(Error::Version)
    }

    /// The three numbers.
    pub(super) fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }
}

/// A version's text, whose numbers may yet be wildcards.
pub(super) struct Parts<'a> {
    pub numbers: [Option<&'a str>; 3],
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Parts<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let (text, metadata) = split_labels(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split_labels(text, '-')?;
        let mut pieces = text.splitn(3, '.');
        let numbers = [pieces.next(), pieces.next(), pieces.next()];
        let well_formed = |piece: &&str| !piece.is_empty() && piece.bytes().all(|b| b"0123456789xX*|".contains(&b));
        numbers.iter().flatten().all(well_formed).then_some(Self { numbers, prerelease, metadata })
    }

    /// The version with the first `count` numbers, and zero for the rest.
    pub fn version(&self, count: usize) -> Option<Version> {
        let number = |at: usize| if at < count { self.numbers[at]?.parse().ok() } else { Some(0) };
        let padded =
            |label: &str| label.len() > 1 && label.starts_with('0') && label.bytes().all(|b| b.is_ascii_digit());
        if self.prerelease.split('.').any(padded) {
            return None;
        }
        Some(Version {
            major: number(0)?,
            minor: number(1)?,
            patch: number(2)?,
            prerelease: self.prerelease.to_owned(),
            metadata: self.metadata.to_owned(),
        })
    }
}

/// Splits off the dotted labels that follow `mark`, unless they are malformed.
fn split_labels(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((before, labels)) = text.split_once(mark) else { return Some((text, "")) };
    let well_formed = |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    labels.split('.').all(well_formed).then_some((before, labels))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        // Numeric labels sort by value, and before all others.
        fn labels(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|label| label.parse().map_err(|_| label))
        }
        let rank = |version: &Self| (version.numbers(), version.prerelease.is_empty());
        rank(self).cmp(&rank(other)).then_with(|| labels(self).cmp(labels(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.major, self.minor, self.patch)?;
        for (mark, labels) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !labels.is_empty() {
                write!(out, "{mark}{labels}")?;
            }
        }
        Ok(())
    }
}
