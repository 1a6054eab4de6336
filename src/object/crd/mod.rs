//! CustomResourceDefinitions: what they declare, and whether a resource fits.

mod change;
mod definition;
mod difference;
mod rules;
mod schema;
pub mod text;

pub use change::Change;
pub use definition::Definition;
pub use rules::Rules;
use schema::Validator;
pub use schema::{Fault, Violation};
