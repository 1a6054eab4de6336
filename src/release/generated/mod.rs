//! Keeps the results of a chart's random and time calls from one revision to the next.
//!
//! What is applied is the output of one render, in which those results are replayed from the release's store.
//! docs/generated-values.md gives the rules.

mod certificate;
mod credential;
pub mod derive;
mod digest;
mod field;
mod identity;
mod item_name;
mod label;
mod landing;
mod left_out;
mod post_rendered;
mod previous;
mod record;
mod recover;
mod renderer;
mod replay;
mod rotation;
mod settle;
mod store;
#[cfg(test)]
pub(crate) mod testing;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use certificate::{issuer_key, names as certificate_names};
pub use credential::{Credential, Layers, SecretKey};
pub use previous::Previous;
pub use rotation::{Cause, Target, UnknownTarget, spent, with_keyless_issuers};
pub use settle::{Inputs, Settled, settle};
pub use store::{Store, StoredValue};

use crate::object::manifest::ObjectId;

/// How a run changes a release's generated values.
#[derive(Clone, Default)]
pub struct Generated {
    /// The store before the run, including values that had to be recovered from the cluster.
    pub before: Rc<Store>,
    /// The store after the run: the values in the desired set, and unused ones that may be needed again.
    pub after: Rc<Store>,
    /// The objects in which a value is rotated or a certificate renewed.
    pub renewed: BTreeSet<ObjectId>,
    /// The values of the Secrets that the chart looked up, in base64. They are never stored.
    pub looked_up: BTreeMap<SecretKey, String>,
    /// Whether the user's values differ from the previous revision's.
    pub has_other_values: bool,
    /// Whether the set is an earlier revision's, with the credentials that it had.
    pub is_rollback: bool,
    /// Whether it is unknown which Secrets hold generated values, as it is right after an adoption.
    pub is_unknown: bool,
}

impl Generated {
    /// The result for a run that leaves `store` as it is.
    pub fn unchanged(store: &Rc<Store>) -> Self {
        Self { before: store.clone(), after: store.clone(), ..Self::default() }
    }
}
