//! The difference between two states of an object.

mod edits;
mod mask;

use std::time::Duration;

pub use edits::{Edit, edits};
pub use mask::{conceal, redacted};
use serde_json::Value;

use crate::syntax::yaml;

/// How differences are shown.
#[derive(Clone, Copy, Debug)]
pub struct DiffOptions {
    /// Whether the values of Secrets are shown.
    pub show_secrets: bool,
    /// How many unchanged lines stand around each change.
    pub context: usize,
}

impl Default for DiffOptions {
    fn default() -> Self {
        Self { show_secrets: false, context: 3 }
    }
}

/// The hunks of a unified diff. `None` is an object that does not exist.
pub fn hunks(before: Option<Value>, after: Option<Value>, context: usize) -> String {
    let both = before.is_some() && after.is_some();
    let [before, after] = [before, after].map(|state| {
        state.map_or_else(String::new, |mut state| {
            if both {
                state.sort_all_objects();
            }
            yaml::to_string(&state)
        })
    });
    line_diff(&before, &after, context)
}

fn line_diff(before: &str, after: &str, context: usize) -> String {
    // Past the timeout the diff is still right, only not the shortest.
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    diff.unified_diff().context_radius(context).to_string()
}
