//! The values that templates see: reading, merging, `--set` and schemas.

mod decrypted;
mod layers;
mod merge;
mod overrides;
mod schema;
mod secrets;
mod set;
mod stored;
mod tree;

pub use decrypted::{Decrypted, is_encrypted};
pub use layers::{Layer, all_defaults, declare_nulls, fill_gaps, resolve};
pub use merge::{overlay, read_file};
pub use overrides::{Given, InvalidAssignment, Overrides};
pub use schema::violations;
pub use secrets::{redactor, scalars, secrets};
pub use set::Syntax;
pub use stored::{decode, encode};
pub use tree::{Map, Number, Value, read, weight_of};
