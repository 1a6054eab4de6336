//! What a run tells its printer.

use std::fmt;

use crate::manifest::ObjectId;
use crate::plan::CredentialChange;

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// It did not exist.
    Created,
    /// It was changed.
    Configured,
    /// It passed from another tool to the release.
    Adopted,
    /// The release joined its owners.
    Shared,
    /// It was deleted and created again.
    Recreated,
    /// Its pods are being replaced.
    Restarted,
    /// It is gone.
    Deleted,
    /// The release no longer owns it.
    Released,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Something that happened.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The cluster is being read.
    Checking {
        /// How many objects are desired.
        objects: usize,
    },
    /// The plan passed, and writes begin.
    Starting {
        /// How many `Done` events will follow.
        steps: usize,
    },
    /// A live credential is about to change.
    Credential(&'a CredentialChange),
    /// A step finished.
    Done {
        /// To which object.
        id: &'a ObjectId,
        /// What was done.
        verb: Verb,
    },
    /// A wait for this has lasted long enough to be noticed.
    Waiting(&'a str),
    /// Something that the user will want to know.
    Note(&'a str),
    /// Something that the user may have to act on.
    Warning(&'a str),
}

/// Receives events.
pub trait Report {
    /// Takes one.
    fn event(&self, event: Event<'_>);
}

/// Awaits `work` until `deadline`, and says what it waits for if that takes a while.
pub(crate) async fn patiently<T>(
    report: &dyn Report,
    what: impl FnOnce() -> String,
    deadline: tokio::time::Instant,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = std::pin::pin!(tokio::time::timeout_at(deadline, work));
    if let Ok(outcome) = tokio::time::timeout(std::time::Duration::from_secs(2), &mut work).await {
        return outcome.ok();
    }
    report.event(Event::Waiting(&what()));
    work.await.ok()
}
