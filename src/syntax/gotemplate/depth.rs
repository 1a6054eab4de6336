//! Lets templates nest as deep as they may in Go, whatever the thread's stack.

/// Asking for the stack's size is slow the first time, and few charts get this deep.
const SHALLOW: usize = 48;
/// Enough for any function that is called on the way.
const RESERVE: usize = 1 << 20;

/// Runs one level of a recursion that is `depth` levels deep.
#[inline]
pub fn with_stack<T>(depth: usize, run: impl FnOnce() -> T) -> T {
    if depth < SHALLOW { run() } else { stacker::maybe_grow(RESERVE, 8 * RESERVE, run) }
}
