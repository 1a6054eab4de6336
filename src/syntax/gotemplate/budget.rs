//! Limits the total work and memory of one render. Limits on single values do not bound how many values there are.
//!
//! Values are built in code that cannot return an error, so counting and checking are separate. The counters are per
//! thread, since values never leave their thread.

use std::cell::Cell;

use anyhow::{Result, ensure};

const MAX_STEPS: usize = 50_000_000;
const MAX_BYTES: isize = 512 << 20;

/// Reading or copying so many bytes is one step.
pub(super) const BYTES_A_STEP: usize = 32;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    /// Signed, since values from before the render may be freed during it.
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

pub(super) fn reset() {
    STEPS.set(0);
    BYTES.set(0);
}

/// Counts work.
#[inline]
pub(super) fn work(steps: usize) {
    STEPS.set(STEPS.get().saturating_add(steps));
}

/// Counts memory for the rest of the render.
#[inline]
pub fn keep(bytes: usize) {
    BYTES.set(BYTES.get().saturating_add_unsigned(bytes));
    work(bytes / BYTES_A_STEP);
}

/// Fails once too much has been counted.
#[inline]
pub fn check() -> Result<()> {
    ensure!(STEPS.get() <= MAX_STEPS, "the templates' work is over the limit of {MAX_STEPS} steps");
    ensure!(BYTES.get() <= MAX_BYTES, "what the templates build is over the limit of {} MiB", MAX_BYTES >> 20);
    Ok(())
}

/// Counts work that is still to be done, and fails if it is too much.
#[inline]
pub fn spend(steps: usize) -> Result<()> {
    work(steps);
    check()
}

/// Memory that counts until this is dropped.
#[derive(Debug)]
pub(super) struct Held(usize);

impl Held {
    #[inline]
    pub fn new(bytes: usize) -> Self {
        keep(bytes);
        Self(bytes)
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        BYTES.set(BYTES.get().saturating_sub_unsigned(self.0));
    }
}
