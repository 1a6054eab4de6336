//! What the server says to each desired object.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::presence::Presence;
use super::{Kinds, Stored, autoscaler, helm, stored};
use crate::cluster::{ApiError, Client, Location, Mode, Partial, Problem, concurrently};
use crate::object::crd::{Change, Definition};
use crate::object::fields::{self, Takeover};
use crate::object::manifest::{Meta, Object, ReleaseId};
use crate::release::intent::Intent;

/// Objects for a namespace that is yet to be created are tried out in this one.
const STAND_IN: &str = "default";

/// The result of a dry run.
#[derive(Debug)]
pub enum Outcome {
    /// It could not be sent: the object is someone else's, or its kind or namespace does not exist yet.
    Untried,
    /// Applying would change nothing.
    Unchanged,
    /// The server would take it.
    Accepted,
    /// The server would not take it, or the object could not be read.
    Rejected(ApiError),
}

/// A desired object beside its live state.
pub struct DryRun<'a> {
    /// What is to be applied.
    pub object: Cow<'a, Object>,
    /// The live object's metadata, if it exists.
    pub live: Option<Meta>,
    /// What the dry run gave.
    pub outcome: Outcome,
    /// The content of a live object that would change.
    pub before: Option<Value>,
    /// Its content afterwards, if the server accepted it.
    pub after: Option<Value>,
    /// The managers whose edits would be undone.
    pub overridden: Vec<String>,
    /// The live Helm release that lists the object, for one that is not ours.
    pub helm_release: Option<String>,
    /// For a CRD whose spec changes, what that means for its resources.
    pub stored: Option<Result<Stored, ApiError>>,
    /// Whether the server took it in another namespace, while its own is missing.
    pub passed_elsewhere: bool,
    /// The object's seal (see `records/seal.rs`), if the object is unchanged.
    pub seal: Option<String>,
    /// Whether it has to be written whole, since an apply would not give the rendered state.
    pub replaces: bool,
    /// The whole live object, if it is someone else's.
    pub original: Option<Value>,
    /// Whether a CRD of the set defines its kind.
    pub is_custom: bool,
}

impl<'a> DryRun<'a> {
    /// A dry run that has not been sent yet.
    pub fn untried(object: &'a Object) -> Self {
        Self {
            object: Cow::Borrowed(object),
            live: None,
            outcome: Outcome::Untried,
            before: None,
            after: None,
            overridden: Vec::new(),
            helm_release: None,
            stored: None,
            passed_elsewhere: false,
            seal: None,
            replaces: false,
            original: None,
            is_custom: false,
        }
    }

    /// The object's seal, given the `stored` result of applying it. An object that a webhook rewrote gets none, so
    /// that each run asks the server again.
    pub fn seal_if_stored(&self, intent: Intent<'_>, stored: &Value) -> Option<String> {
        self.seal_as(intent, &Meta::of(stored)).filter(|_| fields::is_stored_as_rendered(&self.object.body, stored))
    }

    /// The object's seal. One that was adjusted to the live state (ignored fields, autoscaled replicas) gets none,
    /// since the adjustment may depend on other objects.
    fn seal_as(&self, intent: Intent<'_>, live: &Meta) -> Option<String> {
        let Cow::Borrowed(object) = self.object else { return None };
        intent.desired.seal_key.seal(object, live, self.is_custom)
    }
}

pub(super) struct DryRunner<'a, 'k> {
    pub client: &'k Client,
    pub kinds: &'k Kinds<'a>,
    pub intent: Intent<'a>,
    pub seals: Option<&'k BTreeSet<String>>,
    pub missing_namespaces: &'k BTreeSet<String>,
}

impl<'a> DryRunner<'a, '_> {
    /// `live` has an entry for each desired object.
    pub async fn try_all(&self, live: Vec<Presence>) -> Vec<DryRun<'a>> {
        let objects = self.intent.desired.objects.iter().zip(live);
        concurrently(objects, async |(object, live)| self.dry_run_one(object, live).await).await
    }

    async fn dry_run_one(&self, object: &'a Object, live: Presence) -> DryRun<'a> {
        let mut dry_run = DryRun { is_custom: self.kinds.crd_of(&object.id).is_some(), ..DryRun::untried(object) };
        let outcome = async {
            dry_run.live = live?;
            self.run(&mut dry_run).await
        };
        dry_run.outcome = outcome.await.unwrap_or_else(Outcome::Rejected);
        if self.intent.desired.is_adoption {
            dry_run.seal = None;
        } else if matches!(dry_run.outcome, Outcome::Unchanged) {
            let stored = (dry_run.before.take(), dry_run.after.take()).1;
            let is_rewritten = stored.is_some_and(|stored| !fields::is_stored_as_rendered(&object.body, &stored));
            let seal = dry_run.seal.take().or_else(|| dry_run.seal_as(self.intent, dry_run.live.as_ref()?));
            dry_run.seal = seal.filter(|_| !is_rewritten);
        } else {
            dry_run.seal = None;
        }
        dry_run
    }

    async fn run(&self, dry_run: &mut DryRun<'a>) -> Result<Outcome, ApiError> {
        let Object { id, version, .. } = &*dry_run.object;
        let at = self.kinds.destination(&dry_run.object)?;
        let Some(served) = self.kinds.catalog.find(&id.group_kind())? else { return Ok(Outcome::Untried) };

        if let Some(live) = dry_run.live.as_ref().filter(|live| !live.is_owned_by(self.intent.owner)) {
            dry_run.helm_release = helm::live_release(self.client, live).await;
            if !id.is_crd() && !self.intent.may_take(id, live) {
                return Ok(Outcome::Untried);
            }
        }
        // Keep the seal even if the inventory lacks it, since the dry run may still find the object unchanged.
        let owned = dry_run.live.as_ref().filter(|live| live.is_owned_by(self.intent.owner));
        dry_run.seal = owned.and_then(|live| dry_run.seal_as(self.intent, live));
        if self.intent.desired.is_adoption {
            self.adopt(dry_run, &at).await
        } else if !served.serves(version) {
            dry_run.before = self.client.get(&served.locate(id)).await?.map(content);
            Ok(Outcome::Untried)
        } else if self.seals.zip(dry_run.seal.as_ref()).is_some_and(|(stored, seal)| stored.contains(seal)) {
            Ok(Outcome::Unchanged)
        } else if dry_run.live.is_some() {
            self.update(dry_run, &at).await
        } else if self.missing_namespaces.contains(&id.namespace) {
            let stand_in = served.collection_at(version, STAND_IN).named(&id.name);
            dry_run.passed_elsewhere = self.create_elsewhere(&dry_run.object, &stand_in).await?;
            Ok(Outcome::Untried)
        } else {
            try_creating(self.client, &at, &dry_run.object.body, self.intent.owner).await.map(|()| Outcome::Accepted)
        }
    }

    async fn dry_run<T: crate::cluster::View>(&self, at: &Location, body: &Value) -> Result<T, ApiError> {
        self.client.apply(at, body, self.intent.owner.manager(), Mode::DryRun).await
    }

    /// Dry-runs the object in `STAND_IN`, since the server validates nothing in a missing namespace. Only a verdict
    /// that the object itself is invalid is an error. Returns whether it passed.
    async fn create_elsewhere(&self, object: &Object, stand_in: &Location) -> Result<bool, ApiError> {
        let mut body = object.body.clone();
        body["metadata"]["namespace"] = STAND_IN.into();
        match try_creating(self.client, stand_in, &body, self.intent.owner).await {
            Err(error) if error.problem() == Problem::Invalid && self.client.meta(stand_in).await?.is_none() => {
                Err(error)
            }
            verdict => Ok(verdict.is_ok()),
        }
    }

    async fn update(&self, dry_run: &mut DryRun<'a>, at: &Location) -> Result<Outcome, ApiError> {
        let owner = self.intent.owner;
        let (before, mut after) =
            futures::join!(self.client.get::<Value>(at), self.dry_run::<Value>(at, &dry_run.object.body));
        let Some(before) = before? else {
            dry_run.live = None;
            return after.map(|_| Outcome::Accepted);
        };
        let seen = dry_run.live.take().map(|live| live.resource_version);
        let live = dry_run.live.insert(Meta::of(&before));
        let has_moved = seen.as_ref() != Some(&live.resource_version);
        let owned = live.is_owned_by(owner);
        dry_run.original = (!owned).then(|| before.clone());
        if let Some(yielded) = fields::without_ignored_fields(&dry_run.object, &before, owner) {
            dry_run.object = Cow::Owned(yielded);
            after = self.dry_run(at, &dry_run.object.body).await;
        }
        let replicas = |object: &Value| object["spec"].get("replicas").cloned();
        if after.as_ref().is_ok_and(|after| !owned && replicas(after).is_some() || replicas(after) != replicas(&before))
            && let Some(scaled) = autoscaler::keep_replicas(self.client, self.intent, &dry_run.object, &before).await
        {
            dry_run.object = Cow::Owned(scaled);
            after = self.dry_run(at, &dry_run.object.body).await;
        }
        if has_moved || matches!(dry_run.object, Cow::Owned(_)) {
            dry_run.seal = None;
        }
        let object = &*dry_run.object;
        let change = Change { old: Definition(&before), new: Definition(&object.body) };
        if object.id.is_crd() && change.dropped_stored().next().is_some() {
            after = self.try_migrating(change, at).await;
        } else if !owned {
            after = self.predict_takeover(object, at, &before, after).await;
        } else if let Some(whole) = self.try_whole(object, at, &before, &after).await {
            (dry_run.replaces, after) = (true, whole);
        }
        if after.as_ref().is_ok_and(|after| stays_headless(object, after)) {
            after = Err(ApiError::immutable("spec.clusterIP"));
        }
        if object.id.is_crd()
            && after.as_ref().is_ok_and(|after| after["spec"]["versions"] != before["spec"]["versions"])
        {
            dry_run.stored = Some(stored::survey(self.client, self.intent, change).await);
        }
        if self.intent.policy.recreate && after.as_ref().is_err_and(|error| error.problem() == Problem::Immutable) {
            self.try_recreating(object, at).await?;
        }

        let same_fields = after.as_ref().is_ok_and(|after| {
            if owned {
                dry_run.overridden = fields::overridden(&before, after, owner.manager());
            }
            dry_run.replaces
                || fields::applied_by(&before, owner.manager()) == fields::applied_by(after, owner.manager())
        });
        dry_run.before = Some(content(before));
        dry_run.after = Some(content(after?));
        Ok(if owned && same_fields && dry_run.before == dry_run.after { Outcome::Unchanged } else { Outcome::Accepted })
    }

    /// The result of writing the object whole, if the apply that gave `after` fails or ends in another state.
    async fn try_whole(
        &self,
        object: &Object,
        at: &Location,
        before: &Value,
        after: &Result<Value, ApiError>,
    ) -> Option<Result<Value, ApiError>> {
        let owner = self.intent.owner;
        let is_in_doubt = match after {
            Ok(after) => fields::may_diverge(before, after, &object.body, owner),
            Err(error) => error.may_be_about_apply(),
        };
        if !is_in_doubt || object.id.is_crd() {
            return None;
        }
        match (self.client.write_whole(at, before, &object.body, owner, Mode::DryRun).await, after) {
            (Ok(whole), Ok(after)) if content(whole.clone()) == content(after.clone()) => None,
            (Ok(whole), _) => Some(Ok(whole)),
            (Err(error), Err(_)) if error.problem() == Problem::Immutable => Some(Err(error)),
            (Err(_), _) => None,
        }
    }

    /// Predicts an adoption, which changes the object's ownership and nothing else.
    async fn adopt(&self, dry_run: &mut DryRun<'a>, at: &Location) -> Result<Outcome, ApiError> {
        let Some(before) = self.client.get::<Value>(at).await? else { return Ok(Outcome::Unchanged) };
        let is_owned = dry_run.live.insert(Meta::of(&before)).is_owned_by(self.intent.owner);
        dry_run.after = Some(content(fields::marked(before.clone(), &dry_run.object, self.intent.owner)));
        dry_run.before = Some(content(before));
        Ok(if is_owned && dry_run.before == dry_run.after { Outcome::Unchanged } else { Outcome::Accepted })
    }

    /// The server refuses to drop a stored version, so it is shown the CRD as the migration will first write it.
    async fn try_migrating(&self, change: Change<'_>, at: &Location) -> Result<Value, ApiError> {
        let mut interim = change.new.0.clone();
        interim["spec"]["versions"] = change.interim_versions();
        let mut after: Value = self.dry_run(at, &interim).await?;
        if let Some(versions) = after["spec"]["versions"].as_array_mut() {
            versions.truncate(change.new.versions().len());
        }
        Ok(after)
    }

    /// Checks that the server would create the replacement, before the live object is deleted for it. Errors about a
    /// name, port or address that is still taken do not count.
    async fn try_recreating(&self, object: &Object, at: &Location) -> Result<(), ApiError> {
        match self.client.create::<Partial>(at.collection(), &object.body, Mode::DryRun).await {
            Err(error) if error.problem() != Problem::Conflict && !error.is_about_allocation() => Err(error),
            _ => Ok(()),
        }
    }

    /// Predicts the object after a takeover. A dry run keeps the old tool's fields, but the takeover removes them, so
    /// they must not cause a rejection.
    async fn predict_takeover(
        &self,
        object: &Object,
        at: &Location,
        before: &Value,
        merged: Result<Value, ApiError>,
    ) -> Result<Value, ApiError> {
        match (merged, try_replacing(self.client, object, at, Meta::of(before)).await) {
            (Ok(mut merged), replaced) => {
                Takeover::new(before, self.intent.owner, object.id.is_crd())
                    .predict(&mut merged, replaced.ok().as_ref());
                Ok(merged)
            }
            (Err(error), Ok(replaced)) if error.is_from_validation() || error.may_be_about_apply() => Ok(replaced),
            (Err(error), _) => Err(error),
        }
    }
}

/// What a rendered CRD would mean for the resources of the live one, whoever owns that. No dry run is sent.
pub async fn survey_crd<'a>(client: &Client, intent: Intent<'_>, crd: &'a Object) -> Result<DryRun<'a>, ApiError> {
    let (before, mut found) = (client.get::<Value>(&stored::locate_crd(&crd.id)).await?, None);
    if let Some(live) = &before {
        found =
            Some(stored::survey(client, intent, Change { old: Definition(live), new: Definition(&crd.body) }).await);
    }
    Ok(DryRun { before, stored: found, ..DryRun::untried(crd) })
}

/// A dry run of a replacement. Conflicts are retried, since a controller may update the status at any moment.
pub async fn try_replacing(client: &Client, object: &Object, at: &Location, mut live: Meta) -> Result<Value, ApiError> {
    let (mut whole, mut attempts) = (object.body.clone(), 0..8);
    loop {
        whole["metadata"]["resourceVersion"] = live.resource_version.into();
        match client.replace(at, &whole, Mode::DryRun).await {
            Err(error) if error.problem() == Problem::Conflict && attempts.next().is_some() => {
                live = client.meta(at).await?.ok_or(error)?;
            }
            outcome => return outcome,
        }
    }
}

/// A dry run of an apply, or else of a plain create, which accepts more.
pub async fn try_creating(client: &Client, at: &Location, body: &Value, owner: &ReleaseId) -> Result<(), ApiError> {
    match client.apply::<Partial>(at, body, owner.manager(), Mode::DryRun).await {
        Err(error) if error.may_be_about_apply() => {
            match client.create::<Partial>(at.collection(), body, Mode::DryRun).await {
                // The server checks the name last, so a conflict means that the object itself passed.
                Err(other) if other.problem() != Problem::Conflict => {
                    Err(if error.is_about_duplicates() { other } else { error })
                }
                _ => Ok(()),
            }
        }
        outcome => outcome.map(drop),
    }
}

/// Whether a Service stays headless against the render. The server keeps `clusterIP` when the field is left out, even
/// if it is `None`.
fn stays_headless(object: &Object, after: &Value) -> bool {
    let spec = &object.body["spec"];
    object.id.is("", "Service")
        && after["spec"]["clusterIP"] == "None"
        && spec["clusterIP"] != "None"
        && spec["clusterIPs"][0] != "None"
}

/// An object without its status and the server's bookkeeping metadata.
pub fn content(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let bookkeeping = ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"];
        metadata.retain(|key, _| !bookkeeping.contains(&key.as_str()));
    }
    object
}
