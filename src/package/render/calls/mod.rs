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
    /// The current time, or text made from it.
    Time,
    /// A certificate with its key.
    Certificate,
    /// A salted hash or a ciphertext of its arguments.
    Salted,
    /// A password, a token or a key.
    Random,
}

impl Nature {
    /// The nature of the function with this name.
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
    /// How many earlier calls had the same function, arguments and loop items.
    pub repeats: usize,
    /// Its arguments.
    pub arguments: Vec<Value>,
    /// The indexes of the earlier calls whose results went into the arguments.
    pub inputs: Vec<usize>,
    /// The result.
    pub value: Value,
    /// The stored value that it replays.
    pub replayed: Option<ValueId>,
    /// Whether the result, or one of its inputs, is a substitute for a value that could not be recovered.
    pub is_stand_in: bool,
}

impl Call {
    /// What it generates.
    pub fn nature(&self) -> Nature {
        Nature::of(&self.function)
    }

    /// A fingerprint of the arguments that is stable from run to run.
    pub fn arguments_fingerprint(&self) -> u64 {
        fingerprint_of(&self.arguments)
    }
}

/// Names a stored value within its release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ValueId(pub u32);

/// A stored result.
pub struct Replayed {
    /// The id of the stored value.
    pub id: ValueId,
    /// The result that the call returns.
    pub value: Value,
    /// Whether `value` is a substitute for a value that could not be recovered.
    pub is_stand_in: bool,
}

/// The results of earlier renders.
pub trait Replay {
    /// The result for a call that has none yet, or `None` to generate one.
    fn result(&self, call: &Call) -> Option<Replayed>;

    /// What a function derived from the real value `id`, given the `text` that it derived from the substitute.
    fn replacement(&self, id: ValueId, text: &str) -> Option<&str>;

    /// What a call that is not replayed takes its random bytes from, in place of the system.
    fn seed(&self, _: &Call) -> Option<[u8; 32]> {
        None
    }
}

/// A call's arguments and its result.
type Answered = (Vec<Value>, Value);

/// Supplies the results of random and time calls. A call gets the same result in every render, and clones share
/// results.
#[derive(Clone, Default)]
pub struct Generator {
    /// The results that were generated rather than replayed, by [`Position::key`].
    fresh: Rc<RefCell<foldhash::HashMap<u64, Answered>>>,
    replay: Option<Rc<dyn Replay>>,
    /// Keys and password hashes are slow to make, and a comparison does not need real ones.
    has_fake_keys: bool,
    is_later: bool,
    is_constant: bool,
}

impl Generator {
    /// For renders that are only compared or checked: equal calls give equal results, in any process.
    pub fn constant(has_fake_keys: bool) -> Self {
        Self { has_fake_keys, is_constant: true, ..Self::default() }
    }

    /// The generator of another run with the same seeds, over a year later.
    pub fn later(&self, has_fake_keys: bool) -> Self {
        Self { replay: self.replay.clone(), has_fake_keys, is_later: true, ..Self::default() }
    }

    /// A generator that asks `replay` first, and whose renders trace where generated values go.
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
        // Use the address, because printing a certificate would generate its key.
        (Value::Object(object), ..) if object.type_name() == sprig::CERTIFICATE => format!("{:p}", Rc::as_ptr(object)),
        // A value that is too large to print fails the call itself.
        _ => fmt::to_str(value).unwrap_or_default().to_string(),
    };
    fingerprint(&Vec::from_iter(arguments.iter().map(describe)))
}
