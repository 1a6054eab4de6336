//! The one YAML reader and writer, which give text the meaning that Kubernetes and Helm give it.

mod block;
mod cursor;
mod flow;
mod head;
mod json;
mod key_order;
mod literal;
mod located;
mod nodes;
mod outline;
mod plain;
mod properties;
mod quote;
mod quoted;
mod read;
mod scalar;
mod size_limit;
mod write;

pub use head::{Root, head};
pub use json::{Json, json_number, read_json, read_json_within, to_string};
pub use located::{Located, without_nulls};
pub use outline::Outline;
pub use read::{Builder, MAX_DEPTH, Opened, read_entries, read_first, read_within};
pub use scalar::{Resolved, Scalar, Style, format_float, format_single, resolve_plain};
pub use size_limit::{NODE_WEIGHT, SizeLimit};
pub use write::{Options, Shape, View, write, write_up_to};
