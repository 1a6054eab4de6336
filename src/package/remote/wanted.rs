//! The range of chart versions that the user accepts.

use anyhow::{Context, Result};

use crate::syntax::semver::{Constraint, Version};

/// A range of versions, as the user spelled it.
pub struct Wanted {
    pub(super) text: String,
    pub(super) range: Constraint,
}

impl Wanted {
    /// Without a range, any version will do, and prereleases too if `devel` is set.
    pub fn new(range: Option<&str>, devel: bool) -> Result<Self> {
        let text = range.filter(|range| !range.is_empty()).unwrap_or(if devel { ">=0.0.0-0" } else { "*" });
        let range = Constraint::parse(text).ok().with_context(|| format!("{text:?} is not a version or a range"))?;
        Ok(Self { text: text.into(), range })
    }

    pub(super) fn admits(&self, version: &str) -> bool {
        Version::parse(version).is_ok_and(|version| self.range.matches(&version))
    }
}
