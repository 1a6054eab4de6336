//! A run that failed after it had begun to write, and what was done about that.

/// The error of a run that failed after it had begun to write.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct RunFailure {
    /// Why the run stopped.
    pub cause: anyhow::Error,
    /// The state that it left.
    pub aftermath: Aftermath,
}

/// The state that a failed run left.
#[derive(Debug)]
pub enum Aftermath {
    /// The inventory lists every object, so the same run can be repeated.
    SafeToRepeat,
    /// An undo was requested, but the run was interrupted or had lost its lock.
    NotUndone,
    /// The run was undone.
    Undone(Undone),
    /// The undo failed too.
    UndoFailed(anyhow::Error),
}

/// What an undo did.
#[derive(Debug)]
pub struct Undone {
    /// The revision that was restored. `None` means that the release was uninstalled.
    pub revision: Option<u32>,
    /// Whether the CRDs stayed as they were, since going back would have been refused.
    pub kept_crds: bool,
    /// How many objects the undo left in the cluster.
    pub kept: usize,
    /// How many adopted objects were returned to their previous managers.
    pub given_back: usize,
}
