//! Calls of random and time functions, and where their results come from.

mod log;
mod position;

use std::cell::RefCell;
use std::rc::Rc;

pub(super) use log::Log;
pub use position::{NAME_FIELDS, Position, fingerprint};
use serde::{Deserialize, Serialize};

use crate::syntax::gotemplate::sprig::{self, Moment};
use crate::syntax::gotemplate::{Value, fmt};

/// What a function generates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// The present, or text made from it.
    Time,
    /// A certificate with its key.
    Certificate,
    /// A salted hash or a ciphertext of its arguments.
    Salted,
    /// A password, a token or a key.
    Random,
}

impl Nature {
    /// That of the function with this name.
    pub fn of(function: &str) -> Self {
        match function {
            "bcrypt" | "htpasswd" | "encryptAES" => Self::Salted,
            _ if function.starts_with("gen") && function != "genPrivateKey" => Self::Certificate,
            _ if function.starts_with("rand") || !sprig::reads_clock(function) => Self::Random,
            _ => Self::Time,
        }
    }
}

/// One call and its result.
#[derive(Debug)]
pub struct Call {
    /// The function's name.
    pub function: String,
    /// Where in the render it was made.
    pub position: Position,
    /// How many earlier calls had its function, its arguments and its loop items.
    pub repeats: usize,
    /// Its arguments.
    pub arguments: Vec<Value>,
    /// The earlier calls whose results went into them.
    pub inputs: Vec<usize>,
    /// The result.
    pub value: Value,
    /// The stored value that it replays.
    pub replayed: Option<ValueId>,
    /// Whether the result, or one that it was made from, stands in for one that could not be recovered.
    pub is_stand_in: bool,
}

impl Call {
    /// What it generates.
    pub fn nature(&self) -> Nature {
        Nature::of(&self.function)
    }

    /// Equal for equal arguments, in any run.
    pub fn arguments_fingerprint(&self) -> u64 {
        fingerprint_of(&self.arguments)
    }
}

/// Names a stored value within its release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ValueId(pub u32);

/// A stored result.
pub struct Replayed {
    /// Which one.
    pub id: ValueId,
    /// What the call gives.
    pub value: Value,
    /// Whether it stands in for one that could not be recovered.
    pub is_stand_in: bool,
}

/// The results of earlier renders.
pub trait Replay {
    /// The result for a call that has none yet, or `None` to generate one.
    fn result(&self, call: &Call) -> Option<Replayed>;

    /// The real text in place of one that a function derived from a stand-in.
    fn replacement(&self, id: ValueId, text: &str) -> Option<&str>;
}

/// A call's arguments and its result.
type Answered = (Vec<Value>, Value);

/// Gives the same call the same result in every render that has it. Clones share the results.
#[derive(Clone, Default)]
pub struct Generator {
    /// Each call that was not replayed, by [`Position::key`].
    fresh: Rc<RefCell<foldhash::HashMap<u64, Answered>>>,
    replay: Option<Rc<dyn Replay>>,
    /// Keys and password hashes are slow to make, and a comparison does not need real ones.
    has_fake_keys: bool,
    is_later: bool,
}

impl Generator {
    /// For renders that are only compared: keys, certificates and hashes are not real.
    pub fn with_fake_keys() -> Self {
        Self { has_fake_keys: true, ..Self::default() }
    }

    /// With a clock that is over a year ahead.
    pub fn later(self) -> Self {
        Self { is_later: true, ..self }
    }

    /// One that asks `replay` first, and whose renders mark what was generated.
    pub fn replaying(&self, replay: Rc<dyn Replay>) -> Self {
        Self { replay: Some(replay), ..self.clone() }
    }

    pub(super) fn is_traced(&self) -> bool {
        self.replay.is_some()
    }
}

fn fingerprint_of(arguments: &[Value]) -> u64 {
    let describe = |value: &Value| match (value, sprig::made_pair(value), value.downcast::<Moment>()) {
        (_, Some([certificate, _]), _) => certificate.to_string(),
        (_, _, Some(time)) => time.instant().to_string(),
        // To print a certificate would make its key.
        (Value::Object(object), ..) if object.type_name() == sprig::CERTIFICATE => format!("{:p}", Rc::as_ptr(object)),
        // A value that is too large to print fails the call itself.
        _ => fmt::to_str(value).unwrap_or_default().to_string(),
    };
    fingerprint(&Vec::from_iter(arguments.iter().map(describe)))
}
