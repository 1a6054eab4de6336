//! Shares work with other threads, with the result that one thread would give.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};

use anyhow::Result;

/// Below this much text, a second thread takes longer to start than it saves.
const BYTES_WORTH_A_THREAD: usize = 64 << 10;
/// Enough for the deepest schema. Only what is used takes memory.
const STACK: usize = 64 << 20;

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is one of several that have more work waiting, so that a helper would find no free core.
pub fn is_busy() -> bool {
    IS_BUSY.get()
}

/// How many threads can compute at once.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Starts `work` on a thread of its own.
pub fn spawn<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> std::io::Result<ScopedJoinHandle<'scope, R>> {
    thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work)
}

/// What the work gave.
pub fn join<R>(work: ScopedJoinHandle<'_, R>) -> R {
    work.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// What `work` gives for each item, in order, or its first error. `bytes` is how much text it goes through in all.
pub fn try_map<'a, T: Sync, R: Send>(
    items: &'a [T],
    bytes: usize,
    work: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    try_map_on(if bytes >= BYTES_WORTH_A_THREAD && !is_busy() { 2 } else { 1 }, items, work)
}

/// The same on this many threads.
pub fn try_map_on<'a, T: Sync, R: Send>(
    threads: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, was_busy) = (AtomicUsize::new(0), is_busy());
    let drain = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let stop = |_: &_| _ = next.fetch_max(items.len(), Relaxed);
        let results = Vec::from_iter(claims.map_while(|index| {
            IS_BUSY.set(was_busy || threads > 1 && index + threads < items.len());
            Some((index, work(items.get(index)?).inspect_err(stop)))
        }));
        IS_BUSY.set(was_busy);
        results
    };
    let mut results = thread::scope(|scope| {
        // If no thread can start, this one does it all.
        let helpers = Vec::from_iter((1..threads.min(items.len())).filter_map(|_| spawn(scope, drain).ok()));
        let mut results = drain();
        results.extend(helpers.into_iter().flat_map(join));
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::try_map;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 100, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_one_thread(items in prop::collection::vec(0..400_u32, 0..300)) {
            let work = |item: &u32| {
                std::thread::yield_now();
                ensure!(*item > 2, "{item}");
                Ok(item * 2)
            };
            let alone: anyhow::Result<Vec<_>> = items.iter().map(work).collect();
            let shared = try_map(&items, usize::MAX, work);
            prop_assert_eq!(shared.map_err(|error| error.to_string()), alone.map_err(|error| error.to_string()));
        }
    }
}
