//! Repeats an attempt that failed, with growing pauses.

use std::time::Duration;

/// Runs `attempt` until it succeeds or `pause` returns `None`. That gets the error and the number of earlier failures.
pub async fn retry<T, E>(
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
    mut pause: impl FnMut(&E, u32) -> Option<Duration>,
) -> Result<T, E> {
    let mut failures = 0;
    loop {
        match attempt().await {
            Err(error) if let Some(pause) = pause(&error, failures) => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
        failures += 1;
    }
}

/// A pause that doubles with each failure, from `first` up to `longest`.
pub fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    jittered(first.saturating_mul(2_u32.saturating_pow(failures)).min(longest))
}

/// Up to half as long again, so that requests which failed together do not all return together.
pub fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(1.0 + fastrand::f64() / 2.0)
}
