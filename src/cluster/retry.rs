//! Writes that are repeated until a cache has caught up, or a race is won.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{ApiError, Client, Location, Partial, Problem};
use crate::object::manifest::Meta;
use crate::retry::{backoff, retry};

/// How long the server's caches may take to catch up with a new CRD, role or policy.
pub const CACHE_LAG: Duration = Duration::from_secs(6);

impl Client {
    /// Reads an object and sends the conditional patch made from it, again if someone else wrote in between.
    /// Returns the patched object's metadata, if there was an object and a patch.
    pub(crate) async fn amend(
        &self,
        at: &Location,
        patch: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Option<Meta>, ApiError> {
        retry_on_conflict(async || match self.get(at).await?.as_ref().and_then(&patch) {
            Some(patch) => self.patch::<Partial>(at, &patch).await.map(|patched| Some(patched.metadata)),
            None => Ok(None),
        })
        .await
    }
}

/// Repeats a read and its conditional write while someone else writes in between.
pub async fn retry_on_conflict<T>(attempt: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
    retry_while(|error| error.problem() == Problem::Conflict, Instant::now() + CACHE_LAG, attempt).await
}

/// Retries `attempt` with backoff until `deadline`, for as long as `passes` calls its error temporary.
pub async fn retry_while<T>(
    passes: impl Fn(&ApiError) -> bool,
    deadline: Instant,
    attempt: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let pause = |error: &ApiError, failures| {
        let pause = backoff(Duration::from_millis(10), Duration::from_secs(1), failures);
        (passes(error) && Instant::now() + pause < deadline).then_some(pause)
    };
    retry(attempt, pause).await
}
