//! Sprig's functions, and Helm's for YAML, JSON and TOML.
//!
//! Where Sprig panics, Go turns that into an error, so most `must` variants are only second names.

mod case;
mod convert;
mod crypto;
mod data;
mod dicts;
mod encoding;
mod lists;
mod math;
mod paths;
mod random;
pub(crate) mod re2;
mod regex;
mod semver;
mod strings;
mod time;
mod types;
pub(crate) mod url;
mod wrap;

use std::sync::LazyLock;

use anyhow::{Result, ensure};
pub use crypto::{CERTIFICATE, from_pair, made_pair};
pub use data::to_yaml;
pub use encoding::decode_base64;
use foldhash::HashMap;
pub use random::seeded;
pub use time::Moment;

use super::{Function, MAX_ITEMS, MAX_TEXT};

/// A group of functions, each with its space-separated names.
type Family = &'static [(&'static str, Function)];

const FAMILIES: [Family; 17] = [
    case::FUNCTIONS,
    convert::FUNCTIONS,
    crypto::FUNCTIONS,
    data::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    semver::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    types::FUNCTIONS,
    url::FUNCTIONS,
    wrap::FUNCTIONS,
];

/// The function with this name.
pub fn find(name: &str) -> Option<Function> {
    static BY_NAME: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| all().collect());
    BY_NAME.get(name).copied()
}

/// Whether it is one of the functions for dates, which may read the clock.
pub fn reads_clock(name: &str) -> bool {
    time::FUNCTIONS.iter().any(|(names, function)| function.is_volatile && names.split(' ').any(|known| known == name))
}

/// Every function, once for each of its names.
pub fn all() -> impl Iterator<Item = (&'static str, Function)> {
    FAMILIES.into_iter().flatten().flat_map(|(names, function)| names.split(' ').map(|name| (name, *function)))
}

/// Refuses, before it is built, a text of `count` pieces that have `length` bytes each.
fn ensure_text_fits(count: usize, length: usize) -> Result<()> {
    ensure!(count.saturating_mul(length) <= MAX_TEXT, "the text would be over the limit of {} MiB", MAX_TEXT >> 20);
    Ok(())
}

fn ensure_list_fits(count: usize) -> Result<()> {
    ensure!(count <= MAX_ITEMS, "the list would be over the limit of {MAX_ITEMS} items");
    Ok(())
}
