//! The server's objections, worded so that the same cause is reported once.

use crate::cluster::{ApiError, Problem};
use crate::object::manifest::{Object, ObjectId};
use crate::release::plan::Reason;
use crate::release::plan::Refusal;

/// The refusal for an object that failed its dry run.
pub fn of_write(object: &Object, error: &ApiError) -> Refusal {
    let line = [format!("{} ({}): {}", object.id, object.source, error.cause())];
    shared_cause(&object.id, error).unwrap_or_else(|| Refusal::new(Reason::Rejected).naming(line))
}

/// The refusal for a check that had to pass before a deletion, and could not run.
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

#[cfg(test)]
mod tests {

    use super::super::testing::*;
    use super::*;

    #[test]
    fn missing_rights_are_one_reason_whatever_was_tried() {
        let (denied, invalid) = (ApiError::answer(403, "User \"a\" cannot patch"), ApiError::answer(422, "a typo"));
        assert_eq!(
            [of_write(&crd(), &denied).reason, of_check(&crd().id, &denied).reason],
            [Reason::Forbidden, Reason::Forbidden]
        );
        assert_eq!(
            [of_write(&crd(), &invalid).reason, of_check(&crd().id, &invalid).reason],
            [Reason::Rejected, Reason::DeletionUnchecked]
        );
    }
}
