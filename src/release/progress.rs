//! What a run tells its printer.

use std::fmt;
use std::path::Path;

use crate::object::manifest::ObjectId;
use crate::release::plan::CredentialChange;
use crate::release::plan::Warning;
use crate::words::some_of;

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

/// Something that happened.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The cluster is being read.
    Checking {
        /// How many objects are desired.
        objects: usize,
    },
    /// The plan passed, and writes begin.
    Starting {
        /// How many `Done` reports will follow.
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
    /// A wait has lasted long enough to be noticed.
    Waiting(Awaited<'a>),
    /// The release's namespace was created, and is no part of the set.
    NamespaceCreated(&'a ObjectId),
    /// A hook ran.
    HookRan(&'a ObjectId),
    /// A hook printed these logs.
    HookLogs(&'a ObjectId, &'a str),
    /// This many resources of a CRD are now stored at this version.
    Migrated(&'a ObjectId, usize, &'a str),
    /// This many objects of other people were saved to this file.
    BackedUp(usize, &'a Path, BackupReason),
    /// An adoption from Helm was interrupted, and is finished before the run.
    FinishingAdoption {
        /// Whether the run is a preview, which only assumes the adoption to be finished.
        is_preview: bool,
    },
    /// This error stopped the run, which is now planned again.
    PlanningAgain(&'a anyhow::Error),
    /// The run failed, and is being undone.
    Undoing,

    /// A warning about the plan.
    PlanWarning(&'a Warning),
    /// A warning from the render, or from the API server.
    Warning(&'a str),
    /// A failure that does not stop the run.
    Tolerated(&'a anyhow::Error),
    /// The inventory is missing, and was recovered from the revisions.
    InventoryRecovered(&'a ObjectId),
    /// These finalizers are stripped from an object.
    SkippingFinalizers(&'a ObjectId, &'a [String]),
    /// A Job was gone before its outcome was seen.
    JobVanished(&'a ObjectId),
    /// These objects are taken as ready, since no controller has reported on them.
    TakenAsReady(&'a [&'a ObjectId]),
}

/// What a run waits for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Awaited<'a> {
    /// The lock on a release: the release's name, and the other run that holds the lock.
    Lock(&'a str, &'a str),
    /// The lock on a stack: its name, and the other run that holds the lock.
    StackLock(&'a str, &'a str),
    /// The deletion of an object.
    Deletion(&'a ObjectId),
    /// The webhook that admits an object.
    Admission(&'a ObjectId),
    /// A CRD to be established.
    Established(&'a ObjectId),
    /// Objects to be ready.
    Ready(&'a [&'a ObjectId]),
    /// A hook to complete.
    Completion(&'a [&'a ObjectId]),
}

/// Timeouts name what they waited for, so this is needed below `cli`.
impl fmt::Display for Awaited<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lock(release, holder) => write!(f, "the lock on release {release:?}, held by {holder}"),
            Self::StackLock(stack, holder) => write!(f, "the lock on stack {stack:?}, held by {holder}"),
            Self::Deletion(id) => write!(f, "{id} to be deleted"),
            Self::Admission(id) => write!(f, "the webhook that admits {id}"),
            Self::Established(id) => write!(f, "{id} to be established"),
            Self::Ready(ids) => write!(f, "{} to be ready", some_of(ids.iter())),
            Self::Completion(ids) => write!(f, "{} to complete", some_of(ids.iter())),
        }
    }
}

/// Why objects are backed up.
#[derive(Clone, Copy, Debug)]
pub enum BackupReason {
    /// Their CRD or Namespace is deleted.
    Deletion,
    /// They do not fit their CRD's new schema.
    NewSchema,
}

/// Receives a run's progress.
pub trait Report {
    /// Handles one progress report.
    fn progress(&self, progress: Progress<'_>);
}

/// Awaits `work` until `deadline`, and calls `announce` if that takes a while.
pub(crate) async fn patiently<T>(
    announce: impl FnOnce(),
    deadline: tokio::time::Instant,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = std::pin::pin!(tokio::time::timeout_at(deadline, work));
    if let Ok(outcome) = tokio::time::timeout(std::time::Duration::from_secs(2), &mut work).await {
        return outcome.ok();
    }
    announce();
    work.await.ok()
}
