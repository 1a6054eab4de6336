//! Waiting for objects to reach a state.

use std::collections::BTreeSet;
use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;

use super::client::{IN_FLIGHT, Request};
use super::location::escaped;
use super::{ApiError, Client, Collection, Location, Problem, concurrently};
use crate::object::manifest::text;
use crate::retry::backoff;

/// Objects by name. `None` stands for one that is absent.
type States<'a, 'o> = [(&'a str, Option<&'o Value>)];

#[derive(Deserialize)]
struct WatchEvent {
    r#type: String,
    object: Value,
}

impl Client {
    /// Shows `verdict` each state of an object (`None` while it is absent) until it returns something.
    /// The caller bounds the time.
    pub(crate) async fn watch<T>(
        &self,
        at: &Location,
        mut verdict: impl FnMut(Option<&Value>) -> Option<T>,
    ) -> Result<T, ApiError> {
        self.watch_all(&at.collection, &BTreeSet::from([at.name()]), |states| verdict(states[0].1)).await
    }

    /// Watches several objects of a collection on one stream. `verdict` sees them all, then those that change.
    pub(crate) async fn watch_all<'a, T>(
        &self,
        collection: &Collection,
        names: &BTreeSet<&'a str>,
        mut verdict: impl FnMut(&States<'a, '_>) -> Option<T>,
    ) -> Result<T, ApiError> {
        // CRDs are never listed, since a cluster's CRDs run to many megabytes.
        let listing = names.len() > 1 && *collection != Collection::crds();
        let mut rounds = 0;
        loop {
            let pause = backoff(Duration::from_millis(50), Duration::from_secs(2), rounds);
            let (objects, mut since) = self.snapshot(collection, names, listing).await?;
            let mut absent = names.clone();
            let present = objects.iter().filter_map(|object| Some((absent.take(name_of(object))?, Some(object))));
            let mut states: Vec<_> = present.collect();
            states.extend(absent.into_iter().map(|name| (name, None)));
            if let Some(outcome) = verdict(&states) {
                return Ok(outcome);
            }
            drop(objects);
            // A watch may expire, break, be forbidden or find no free stream. The next read finds what it missed.
            if let Ok(_stream) = self.shared.watches.try_acquire() {
                while let Ok(outcome) = self.follow(collection, names, &mut since, &mut verdict).await {
                    match outcome {
                        Some(outcome) => return Ok(outcome),
                        None => tokio::time::sleep(pause).await,
                    }
                }
            }
            tokio::time::sleep(pause).await;
            rounds += 1;
        }
    }

    /// Reads those of the named objects that exist: by one list if they are many, and the user may list.
    pub(crate) async fn get_all(
        &self,
        collection: &Collection,
        names: &BTreeSet<&str>,
    ) -> Result<Vec<Value>, ApiError> {
        Ok(self.snapshot(collection, names, names.len() > IN_FLIGHT).await?.0)
    }

    async fn snapshot(
        &self,
        collection: &Collection,
        names: &BTreeSet<&str>,
        listing: bool,
    ) -> Result<(Vec<Value>, String), ApiError> {
        if listing {
            match self.pages(collection, "", |object: Value| names.contains(name_of(&object)).then_some(object)).await {
                Err(error) if matches!(error.problem(), Problem::Unauthorized | Problem::NotFound) => {}
                listed => return listed,
            }
        }
        let read = concurrently(names, async |name| self.get(&collection.named(name)).await).await;
        let objects: Vec<Value> = read.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
        // A watch from one object's resourceVersion would replay old events of the others. With none, it starts now.
        let only = objects.first().filter(|_| names.len() == 1);
        let since = only.map_or("", |object| text(&object["metadata"]["resourceVersion"])).to_owned();
        Ok((objects, since))
    }

    /// `None` means that the server closed the watch, and that another can go on from `since`.
    async fn follow<'a, T>(
        &self,
        collection: &Collection,
        names: &BTreeSet<&'a str>,
        since: &mut String,
        verdict: &mut impl FnMut(&States<'a, '_>) -> Option<T>,
    ) -> Result<Option<T>, ApiError> {
        let mut path = format!("{}?watch=true&timeoutSeconds=30&resourceVersion={}", collection.path, escaped(since));
        if let (Some(name), 1) = (names.first(), names.len()) {
            let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            path += &format!("&fieldSelector=metadata.name%3D{}", escaped(&name));
        }
        let mut body = self.open(&Request::get(path, "application/json")).await?.into_body();
        let mut line = Vec::new();
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|error| self.broken(&error))?.into_data().unwrap_or_default();
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if !line.ends_with(b"\n") {
                    continue;
                }
                let event: WatchEvent = serde_json::from_slice(&line).map_err(|error| self.unreadable(&error))?;
                line.clear();
                let state = match event.r#type.as_str() {
                    "ADDED" | "MODIFIED" => Some(&event.object),
                    "DELETED" => None,
                    _ => return Err(ApiError::local("the watch expired".into())),
                };
                text(&event.object["metadata"]["resourceVersion"]).clone_into(since);
                if let Some(outcome) = names.get(name_of(&event.object)).and_then(|name| verdict(&[(name, state)])) {
                    return Ok(Some(outcome));
                }
            }
        }
        Ok(None)
    }
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
