//! The safety rules, one file each. docs/safety.md states them for users.

pub mod collision;
pub mod compatibility;
pub mod credential;
pub mod dependency;
pub mod foreign;
pub mod immutable;
pub mod made_claims;
pub mod moved_crd;
pub mod namespace;
pub mod ownership;
pub mod package;
pub mod rejection;
pub mod schema;
pub mod size;
#[cfg(test)]
mod testing;
pub mod volume;

use super::{KeptBecause, Refusal, Remedy};
use crate::release::observe::Contained;

/// A guard's decision about an object that left the set.
pub enum Decision<'a> {
    /// Delete it, after backing these up.
    Delete(Vec<&'a Contained>),
    /// Leave it, for this reason.
    Keep(KeptBecause, Remedy),
    /// Leave it and stop owning it.
    LetGo(KeptBecause, Remedy),
    Refuse(Refusal),
}
