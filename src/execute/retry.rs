//! Writes that are repeated until a cache has caught up, or a race is won.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Run;
use crate::cluster::{ApiError, Location, Meta, Partial, Problem};

/// How long the server's caches may take to catch up with a new CRD, role or policy.
pub(super) const CACHE_LAG: Duration = Duration::from_secs(6);

impl Run<'_> {
    /// Reads an object and sends the conditional patch made from it, again if someone else wrote in between.
    /// Returns the patched object's metadata, if there was an object and a patch.
    pub(super) async fn amend(
        &self,
        at: &Location,
        patch: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Option<Meta>, ApiError> {
        let attempt = async || match self.client.get(at).await?.as_ref().and_then(&patch) {
            Some(patch) => self.client.patch::<Partial>(at, &patch).await.map(|patched| Some(patched.metadata)),
            None => Ok(None),
        };
        retry_while(|error| error.problem() == Problem::Conflict, Instant::now() + CACHE_LAG, attempt).await
    }
}

/// Repeats `attempt`, ever more slowly, for as long as it fails in a way that `passes`.
pub(super) async fn retry_while<T>(
    passes: impl Fn(&ApiError) -> bool,
    deadline: Instant,
    attempt: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let mut pause = Duration::from_millis(10);
    loop {
        match attempt().await {
            Err(error) if passes(&error) && Instant::now() + pause < deadline => sleep(pause).await,
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}
