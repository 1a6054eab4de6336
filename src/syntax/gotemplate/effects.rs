//! Tracks a template's side effects for the `include` cache. Maps are the only mutable values, and report changes here.

use std::cell::Cell;

/// A logical clock value that orders the creation of maps and the start and end of template calls.
pub(super) type Moment = u64;

#[derive(Clone, Copy)]
pub(super) struct Effects {
    /// When the oldest of the changed maps was made.
    pub oldest_change: Moment,
    /// Whether something was used that may differ the next time.
    pub is_unrepeatable: bool,
}

thread_local! {
    static CLOCK: Cell<Moment> = const { Cell::new(0) };
    static LATEST: Cell<Effects> = const { Cell::new(Effects::NONE) };
}

impl Default for Effects {
    fn default() -> Self {
        Self::NONE
    }
}

impl Effects {
    const NONE: Self = Self { oldest_change: Moment::MAX, is_unrepeatable: false };

    /// Returns the effects recorded since the last `take`, and resets them.
    pub fn take() -> Self {
        LATEST.take()
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            oldest_change: self.oldest_change.min(other.oldest_change),
            is_unrepeatable: self.is_unrepeatable || other.is_unrepeatable,
        }
    }
}

/// Advances the logical clock, and returns a moment later than all earlier ones.
#[inline]
pub(super) fn now() -> Moment {
    CLOCK.replace(CLOCK.get() + 1)
}

#[inline]
pub(super) fn note_change(made: Moment) {
    LATEST.set(LATEST.get().and(Effects { oldest_change: made, ..Effects::NONE }));
}

#[cold]
pub(super) fn note_unrepeatable() {
    LATEST.set(Effects { is_unrepeatable: true, ..LATEST.get() });
}
