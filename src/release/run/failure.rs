//! A run that failed after it had begun to write, and what was done about that.

/// Such a failure.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct Stopped {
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
    /// It was to be undone, but it was interrupted or had lost its lock.
    NotUndone,
    /// It was undone.
    Undone(Undone),
    /// Undoing it failed too.
    UndoFailed(anyhow::Error),
}

/// What an undo did.
#[derive(Debug)]
pub struct Undone {
    /// The revision that it went back to. Without one, it uninstalled the release.
    pub revision: Option<u32>,
    /// Whether the CRDs stayed as they were, since going back would have been refused.
    pub kept_crds: bool,
    /// How many objects it kept.
    pub kept: usize,
    /// How many objects that the run had taken over it gave back.
    pub given_back: usize,
}
