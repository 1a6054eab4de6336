//! A server-side apply that succeeds only if the object's ownership has not changed since it was read.

use serde_json::Value;

use super::Executor;
use crate::cluster::{ApiError, Location, Mode, Problem, retry_on_conflict};
use crate::object::fields;
use crate::object::manifest::{Meta, Object};
use crate::release::observe::is_default;

/// A resourceVersion that no object has. An apply with it creates an absent object, and conflicts with a present one.
const NO_VERSION: &str = "9223372036854775807";
/// After this many conflicts the resourceVersion is left out, or a controller that keeps writing its status would win
/// every time.
const CONDITIONAL_ATTEMPTS: usize = 3;

impl Executor<'_> {
    /// Applies `object` over the state that was `seen`. Returns `None` if someone has since created, taken or replaced
    /// it.
    /// With `replaces`, or if the server rejects the apply, the object is written whole by a create or a JSON patch.
    pub(super) async fn apply_over(
        &self,
        object: &Object,
        at: &Location,
        seen: Option<&Meta>,
        replaces: bool,
    ) -> Result<Option<Value>, ApiError> {
        let mut reread = None;
        let mut attempts = 0..CONDITIONAL_ATTEMPTS;
        loop {
            let (live, is_conditional) = (reread.as_ref().or(seen), attempts.next().is_some());
            let mut body = object.body.clone();
            if let Some(live) = live {
                body["metadata"]["uid"] = live.uid.as_str().into();
            }
            if is_conditional {
                body["metadata"]["resourceVersion"] = Value::from(live.map_or(NO_VERSION, |it| &it.resource_version));
            }
            let applied = match live.filter(|_| replaces) {
                Some(_) => self.write_whole(object, at, live).await,
                None => match self.client.apply::<Value>(at, &body, self.intent.owner.manager(), Mode::Commit).await {
                    Err(error) if error.may_be_about_apply() => {
                        let whole = self.write_whole(object, at, live).await;
                        whole.map_err(|other| if other.problem() == Problem::Invalid { error } else { other })
                    }
                    applied => applied.map(Some),
                },
            };
            match applied {
                Err(error) if error.problem() == Problem::Conflict && is_conditional => {}
                applied => return applied,
            }
            reread = self.client.meta(at).await?;
            if !self.is_as_seen(object, seen, reread.as_ref()) {
                return Ok(None);
            }
        }
    }

    async fn write_whole(
        &self,
        object: &Object,
        at: &Location,
        seen: Option<&Meta>,
    ) -> Result<Option<Value>, ApiError> {
        let (client, owner, body) = (self.client, self.intent.owner, &object.body);
        let replace = async || match client.get::<Value>(at).await? {
            Some(live) if self.is_as_seen(object, seen, Some(&Meta::of(&live))) => {
                client.write_whole(at, &live, body, owner, Mode::Commit).await.map(Some)
            }
            _ => Ok(None),
        };
        let written = match seen {
            None => Some(client.create_as::<Value>(at.collection(), body, owner.manager(), Mode::Commit).await?),
            Some(_) => retry_on_conflict(replace).await?,
        };
        let Some(mut written) = written else { return Ok(None) };
        // Record the fields under an Apply entry in `managedFields`, or later applies would never remove them.
        let is_same = |live: &Value| live["metadata"]["uid"] == written["metadata"]["uid"];
        if let Some(amended) =
            client.amend(at, |live| is_same(live).then(|| fields::as_applied(live, body, owner))).await?
        {
            written["metadata"]["resourceVersion"] = amended.resource_version.into();
        }
        Ok(Some(written))
    }

    /// Whether the changes to an object since it was `seen` leave the run's right to write it intact.
    pub(super) fn is_as_seen(&self, object: &Object, seen: Option<&Meta>, now: Option<&Meta>) -> bool {
        let owner = self.intent.owner;
        let Some(now) = now else { return seen.is_none() };
        let known = seen.map(|seen| seen.other_owners(owner)).unwrap_or_default();
        if now.other_owners(owner).iter().any(|other| !known.contains(other))
            || now.is_terminating() != seen.is_some_and(Meta::is_terminating)
        {
            return false;
        }
        match seen {
            Some(seen) if seen.uid != now.uid => false,
            Some(seen) if seen.is_owned_by(owner) => now.is_owned_by(owner),
            Some(seen) => now.is_owned_by(owner) || seen.controller() == now.controller(),
            // An object may have appeared through a hook, a request whose reply was lost, or a controller that reacted
            // to an earlier step.
            None => now.is_owned_by(owner) || is_default(&object.id) || now.is_made_by_kubernetes(),
        }
    }
}
