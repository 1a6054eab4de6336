//! Go's template language and Sprig. It knows nothing of Kubernetes.

pub mod budget;
mod builtins;
mod collections;
mod depth;
mod effects;
mod eval;
pub mod fmt;
mod function;
mod parse;
mod snippet;
pub mod sprig;
mod table;
pub mod text;
mod trace;
mod tree;
mod value;

pub use collections::{Entries, Key, List, ListKind, Map, MapKind};
pub use eval::NO_VALUE;
pub use eval::{Evaluator, Failure, File, Host, Place, Set, Site, Trees};
pub use function::{Args, Function, MAX_ITEMS, MAX_TEXT};
pub use parse::{MAX_PARTS, SyntaxError, may_define, parse};
pub use snippet::{expand, from_json};
pub use trace::{Caller, Forms, Loop, Mark, Origin, generated_part};
pub use tree::Tree;
pub use value::{Object, Str, Value};
