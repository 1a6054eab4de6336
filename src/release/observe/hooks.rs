//! What stands in the way of the hooks that are due.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Kinds;
use crate::cluster::{ApiError, Client, Mode, Partial, concurrently};
use crate::object::manifest::{Hook, Meta};
use crate::release::intent::Intent;

/// A hook with its live state, and the result of its dry run.
pub struct HookDryRun<'a> {
    /// The hook.
    pub hook: &'a Hook,
    /// The object that has its name now.
    pub live: Option<Meta>,
    /// The live object's content, if it is a Secret.
    pub secret: Option<Value>,
    /// Why it could not be read, or the server's objection to a dry run of its creation.
    pub objection: Option<ApiError>,
}

/// Reads and dry-runs the hooks that are due. An adoption runs none but reads all, to take over the objects that Helm's
/// hooks left.
pub(super) async fn dry_run_all<'a>(client: &Client, kinds: &Kinds<'_>, intent: Intent<'a>) -> Vec<HookDryRun<'a>> {
    let adopts = !intent.desired.imported.is_empty();
    // A hook Secret that is not due must still be updated when a generated value that it shares with the set changes.
    let generated = intent
        .desired
        .revision
        .iter()
        .filter(|_| !intent.is_replan)
        .flat_map(|_| intent.desired.generated.before.secrets());
    let generated = BTreeSet::from_iter(generated);
    let relevant =
        intent.desired.hooks.iter().filter(|hook| adopts || intent.is_due(hook) || generated.contains(&hook.object.id));
    concurrently(relevant, async |hook| {
        let Ok(at) = kinds.destination(&hook.object) else {
            return HookDryRun { hook, live: None, secret: None, objection: None };
        };
        // The server validates a create before it checks the name, so an object from the hook's last run does no harm.
        let (live, secret, created) = futures::join!(
            client.meta(&at),
            async { if hook.object.id.is_secret() { client.get::<Value>(&at).await } else { Ok(None) } },
            client.create::<Partial>(at.collection(), &hook.object.body, Mode::DryRun)
        );
        let objection = live.as_ref().err().or(secret.as_ref().err()).cloned().or(created.err().filter(|_| !adopts));
        HookDryRun {
            hook,
            live: intent.presuming(&hook.object.id, live.unwrap_or_default()),
            secret: secret.unwrap_or_default(),
            objection,
        }
    })
    .await
}
