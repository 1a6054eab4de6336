//! Validates every stored resource of a CRD against its next schema.
//!
//! This has to happen before the CRD changes. Afterwards, reads come back already pruned.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::Contained;
use crate::cluster::{ApiError, Client, Location, Problem};
use crate::object::crd::{Change, Fault, Rules, Violation};
use crate::object::fields;
use crate::object::manifest::{Meta, Object, ObjectId, Scope, Served, text};
use crate::release::intent::Intent;

/// A resource that does not fit the new schema.
pub struct InvalidResource {
    /// Which resource.
    pub resource: Contained,
    /// What the new schema objects to.
    pub violations: Vec<Violation>,
    /// What the old schema objects to already.
    pub earlier: Vec<Violation>,
}

/// What a CRD's change means for its resources.
#[derive(Default)]
pub struct Stored {
    /// The resources that do not fit the new schema.
    pub invalid: BTreeMap<ObjectId, InvalidResource>,
    /// The dropped versions that are newer than all that remain, with the resources that use them.
    pub downgraded: BTreeMap<String, Vec<Contained>>,
    /// Whether resources or the CRD's status have to be rewritten before a version can go.
    pub needs_migration: bool,
}

/// Where a CRD is.
pub fn locate_crd(id: &ObjectId) -> Location {
    let kind = id.group_kind();
    let served = Served {
        kind,
        plural: "customresourcedefinitions".into(),
        scope: Scope::Cluster,
        versions: vec!["v1".into()],
        stored: true,
    };
    served.locate(id)
}

pub(super) async fn survey(client: &Client, intent: Intent<'_>, change: Change<'_>) -> Result<Stored, ApiError> {
    let Change { old, new } = change;
    let mut stored = Stored { needs_migration: change.dropped_stored().next().is_some(), ..Stored::default() };
    if !old.is_established() {
        return Ok(stored);
    }
    let served = old.served().ok_or_else(|| ApiError::local("the live CRD serves no version".into()))?;
    let (current, next) = (served.versions[0].as_str(), new.storage_version());
    let converts = old.has_webhook() || new.has_webhook();

    // Each pass reads at one version and checks against some new schemas.
    let mut passes: Vec<(&str, Vec<&str>)> = vec![(current, Vec::from_iter(new.version(current).map(|_| current)))];
    if current != next && !converts {
        passes[0].1.push(next);
    } else if current != next && old.has_webhook() && served.serves(next) {
        passes.push((next, vec![next]));
    }
    // A read at a newer version hides what a resource that is still stored at an older one is about to lose.
    let older = change.dropped_stored().filter(|name| !converts && *name != current && served.serves(name));
    let losses_only = passes.len();
    passes.extend(older.map(|name| (name, vec![next])));

    let survey = Survey { client, intent, change, served: &served };
    let mut count = 0;
    for (index, (version, targets)) in passes.iter().enumerate() {
        count = survey.pass(version, targets, index >= losses_only, &mut stored).await.map_err(explain)?;
    }
    if count > 0 && stored.needs_migration && converts && !(old.has_webhook() && served.serves(next)) {
        return Err(ApiError::local(format!(
            "only a conversion webhook can turn its resources into {next}, and the one that runs now does not know \
             that version. First apply a release that serves both {current} and {next}"
        )));
    }
    Ok(stored)
}

fn explain(error: ApiError) -> ApiError {
    match error.problem() {
        Problem::WebhookUnavailable => ApiError::local(format!("its conversion webhook does not answer: {error}")),
        _ => error,
    }
}

struct Survey<'a> {
    client: &'a Client,
    intent: Intent<'a>,
    change: Change<'a>,
    served: &'a Served,
}

impl Survey<'_> {
    /// Checks the resources at one version, and returns how many there are. Only invalid ones are kept in memory.
    async fn pass(
        &self,
        version: &str,
        targets: &[&str],
        losses_only: bool,
        stored: &mut Stored,
    ) -> Result<usize, ApiError> {
        let Self { change, served, intent, .. } = *self;
        let rules: Vec<_> = targets.iter().filter_map(|target| change.new.schema(target)).map(Rules::new).collect();
        let old_rules = std::cell::LazyCell::new(|| change.old.schema(version).map(Rules::new));
        let of_kind =
            intent.desired.objects.iter().filter(|object| object.id.is(&served.kind.group, &served.kind.kind));
        let rendered: HashMap<&ObjectId, &Object> = of_kind.map(|object| (&object.id, object)).collect();
        let dropped: Vec<_> = change.dropped().map(|name| (name, format!("{}/{name}", served.kind.group))).collect();
        let (downgraded, dropped_stored): (Vec<_>, Vec<_>) =
            (change.downgraded().collect(), change.dropped_stored().collect());

        let visit = |resource: Value| {
            let meta = Meta::of(&resource);
            let id = meta.id(&served.kind);
            let at = served.collection_at(version, &id.namespace).named(&id.name);
            let occupant = Contained { id, at, meta };
            for (name, api_version) in &dropped {
                let written_at =
                    fields::entries(&resource).iter().any(|entry| text(&entry["apiVersion"]) == api_version);
                stored.needs_migration |= written_at;
                if downgraded.contains(name) && (written_at || dropped_stored.contains(name)) && !losses_only {
                    stored.downgraded.entry((*name).into()).or_default().push(occupant.clone());
                }
            }
            let corrected = match rendered.get(&occupant.id) {
                Some(object) if object.version != version && change.old.has_webhook() => return Some(()),
                Some(object) => Some(fields::predict_apply(&resource, &object.body, intent.owner)),
                None => None,
            };
            let mut violations = Vec::new();
            for violation in rules.iter().flat_map(|rules| rules.check(corrected.as_ref().unwrap_or(&resource))) {
                if !violations.contains(&violation) && (!losses_only || violation.fault == Fault::Unknown) {
                    violations.push(violation);
                }
            }
            if !violations.is_empty() {
                let earlier = old_rules.as_ref().map(|rules| rules.check(&resource)).unwrap_or_default();
                let misfit = (stored.invalid.entry(occupant.id.clone())).or_insert(InvalidResource {
                    resource: occupant.clone(),
                    violations: Vec::new(),
                    earlier: Vec::new(),
                });
                if losses_only {
                    // The backup has to hold what is lost.
                    misfit.resource = occupant;
                }
                violations.retain(|violation| !misfit.violations.contains(violation));
                misfit.violations.extend(violations);
                misfit.earlier.extend(earlier);
            }
            Some(())
        };
        Ok(self.client.scan(&served.collection_at(version, ""), "", visit).await?.len())
    }
}
