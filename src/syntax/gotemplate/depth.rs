//! Lets templates nest as deep as they may in Go, whatever the thread's stack.

/// The stack is not checked below this depth: the first check is slow, and few charts nest deeper.
const SHALLOW: usize = 48;
/// Free stack that is enough for any function called between two checks.
const RESERVE: usize = 1 << 20;

/// Runs one level of a recursion that is `depth` levels deep.
#[inline]
pub fn with_stack<T>(depth: usize, run: impl FnOnce() -> T) -> T {
    if depth < SHALLOW { run() } else { stacker::maybe_grow(RESERVE, 8 * RESERVE, run) }
}
