//! Prints a render for other tools.

pub mod folder;
pub mod gitops;
pub mod helm;
mod plain;
pub mod secrets;
pub mod substitution;

pub use plain::{to_yaml, to_yaml_each};
