//! The server's objections, worded so that the same cause is reported once.

use crate::cluster::{ApiError, Problem};
use crate::object::manifest::{Object, ObjectId};
use crate::release::plan::Reason;
use crate::release::plan::Refusal;

/// For an object that failed its dry run.
pub fn of_write(object: &Object, error: &ApiError) -> Refusal {
    let line = [format!("{} ({}): {}", object.id, object.source, error.cause())];
    shared_cause(&object.id, error).unwrap_or_else(|| Refusal::new(Reason::Rejected).naming(line))
}

/// For a check that had to pass before a deletion, and could not run.
pub fn of_check(id: &ObjectId, error: &ApiError) -> Refusal {
    shared_cause(id, error)
        .unwrap_or_else(|| Refusal::new(Reason::DeletionUnchecked).naming([format!("{id}: {}", error.cause())]))
}

fn shared_cause(id: &ObjectId, error: &ApiError) -> Option<Refusal> {
    if error.problem() == Problem::Unauthorized {
        Some(Refusal::new(Reason::Forbidden).naming([format!("{id}: {}", error.cause())]))
    } else {
        (!error.is_from_server() && error.is_transient())
            .then(|| Refusal::new(Reason::Unreachable(error.cause().into())))
    }
}
