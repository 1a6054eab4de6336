//! Objects that left the set, and what would go with them.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::contents::{self, Contained, VolumeClaim};
use super::dry_run::content;
use super::presence::Presence;
use super::{Detail, Kinds, Mounts, OwnerGraph, helm, mounts};
use crate::cluster::{ApiError, Client, Location, Problem, concurrently};
use crate::object::manifest::{Meta, ObjectId, Stage};
use crate::release::intent::Intent;
use crate::release::records::{Inventory, StoredInventory};

/// An object that the inventory lists and the set does not.
pub struct Dropped {
    /// Which object.
    pub id: ObjectId,
    /// Its metadata, if it exists.
    pub live: Result<Option<Meta>, ApiError>,
    /// Where it is, if it can be read at only one version.
    pub at: Option<Location>,
    /// Its content, where a guard or a diff needs that.
    pub content: Option<Value>,
    /// Whether it is a claim or a volume that holds data.
    pub bound: bool,
    /// For a CRD or Namespace that may be deleted, what is inside.
    pub contents: Result<Vec<Contained>, ApiError>,
    /// For a CRD, the live Helm release that has taken it.
    pub helm_release: Option<String>,
    /// The server's objection to a dry run of its deletion.
    pub objection: Option<ApiError>,
}

/// The objects that left the set, and what the guards need to know before those are deleted.
pub struct Surplus {
    /// In the inventory's order.
    pub dropped: Vec<Dropped>,
    /// The claims that a deletion might cascade to.
    pub claims: Result<Vec<VolumeClaim>, ApiError>,
    /// The pods and workloads that mount claims. Read only if this run may delete claims that StatefulSets made.
    pub mounts: Result<Vec<(Mounts, Meta)>, ApiError>,
    /// The namespaces in which a StatefulSet or a custom resource is deleted. The empty name stands for all.
    pub likely_owners_in: BTreeSet<String>,
    /// The Namespaces that have an owner, if a deletion might cascade to one.
    pub namespaces: Vec<Meta>,
    /// The owners of the objects in dropped CRDs and Namespaces, and of `claims`, `mounts` and `namespaces`.
    pub owner_graph: OwnerGraph,
    /// The uids of the release's objects that are still in the set.
    pub staying: HashSet<String>,
}

impl Surplus {
    /// Whether deletion has begun: one of the inventory's objects, hooks aside, is gone or terminating.
    pub fn has_begun(&self, inventory: Option<&Inventory>) -> bool {
        let objects = self.dropped.iter().filter(|one| inventory.is_none_or(|listed| !listed.hooks.contains(&one.id)));
        objects
            .into_iter()
            .any(|one| one.live.as_ref().is_ok_and(|live| live.as_ref().is_none_or(Meta::is_terminating)))
    }
}

pub(super) async fn inspect(
    client: &Client,
    kinds: &Kinds<'_>,
    intent: Intent<'_>,
    record: Option<&StoredInventory>,
    unwanted: Vec<(&ObjectId, Presence)>,
    staying: HashSet<String>,
    detail: Detail,
) -> Surplus {
    let is_doomed =
        |id: &ObjectId, live: &Presence| matches!(live, Ok(Some(live)) if intent.spares(id, live).is_none());
    let mut probed = HashSet::new();
    let left_behind =
        record.iter().flat_map(|record| &record.inventory.claims).filter(|_| intent.looks_for_made_claims());
    let mut claim_namespaces = BTreeSet::from_iter(left_behind.map(|claim| claim.namespace.clone()));
    let unwanted = concurrently(unwanted, async |(id, live)| match (live, kinds.catalog.find(&id.group_kind())) {
        (Err(error), Ok(Some(served))) if error.problem() == Problem::WebhookUnavailable => {
            let at = |version: &str| served.collection_at(version, &id.namespace).named(&id.name);
            let read = served.at_any_version(async |version| client.meta(&at(version)).await).await;
            (id, read.as_ref().ok().map(|(version, _)| at(version)), read.map(|(_, live)| live))
        }
        (live, _) => (id, None, live),
    });
    let tasks: Vec<_> = (unwanted.await.into_iter())
        .map(|(id, at, live)| {
            let doomed = is_doomed(id, &live);
            if doomed && (id.is("apps", "StatefulSet") || Stage::of(id) == Stage::CustomResources) {
                claim_namespaces.insert(id.namespace.clone());
            }
            // RBAC and webhooks match by kind and namespace, so one dry run for each such pair is enough.
            let probe = doomed && probed.insert((&id.group, &id.kind, &id.namespace));
            let dropped = Dropped { at, ..Dropped::new(id.clone(), live) };
            (dropped, doomed, probe)
        })
        .collect();
    let dropped = concurrently(tasks, async |(mut dropped, doomed, probe)| {
        if let (true, Ok(Some(live))) = (dropped.id.is_crd(), &dropped.live) {
            let own = format!("{}/{}", intent.owner.namespace(), intent.owner.name());
            dropped.helm_release = helm::live_release(client, live).await.filter(|release| *release != own);
        }
        if doomed && let Err(error) = dropped.read_details(client, kinds, probe, !intent.policy.uninstall, detail).await
        {
            dropped.live = Err(error);
        }
        dropped
    })
    .await;

    let contents = || dropped.iter().flat_map(|dropped| dropped.contents.iter().flatten());
    let namespaces = dropped.iter().filter(|one| one.id.is_namespace() && is_doomed(&one.id, &one.live));
    claim_namespaces.extend(resources_of(&dropped).map(|resource| resource.id.namespace.clone()));
    claim_namespaces.extend(namespaces.map(|namespace| namespace.id.name.clone()));
    // Any object may own a claim, and a cluster-scoped one may own a Namespace. Few do, so these further lists are
    // skipped if the user may not read them.
    let doomed = dropped.iter().filter(|one| is_doomed(&one.id, &one.live)).map(|one| &one.id.namespace);
    let mut others = BTreeSet::from_iter(doomed.chain(resources_of(&dropped).map(|one| &one.id.namespace)).cloned());
    let is_cluster_wide = others.contains("");
    others.retain(|name| !claim_namespaces.contains(name) && !claim_namespaces.contains(""));
    let (claims, further, namespaces) = futures::join!(
        contents::claims(client, claim_namespaces.clone()),
        contents::claims_if_allowed(client, others),
        async { if is_cluster_wide { contents::owned_namespaces(client).await } else { Ok(Vec::new()) } },
    );
    let claims = claims.and_then(|mut claims| {
        claims.extend(further?);
        claims.sort_by(|a, b| a.id.cmp(&b.id));
        claims.dedup_by(|a, b| a.id == b.id);
        namespaces.as_ref().map(|_| claims).map_err(Clone::clone)
    });
    let namespaces = namespaces.unwrap_or_default();
    let ordinal_claims = claims.iter().flatten().filter(|claim| mounts::stem(&claim.id).is_some());
    let at_stake =
        ordinal_claims.map(|claim| claim.id.namespace.as_str()).filter(|name| claim_namespaces.contains(*name));
    let mounts = mounts::read(client, &at_stake.filter(|_| intent.policy.deletes_made_claims()).collect()).await;

    let ours = dropped.iter().filter_map(|dropped| dropped.live.as_ref().ok()?.as_ref()).map(|live| &live.uid);
    let metas = contents()
        .map(|occupant| &occupant.meta)
        .chain(claims.iter().flatten().map(|claim| &claim.meta))
        .chain(mounts.iter().flatten().map(|(_, meta)| meta))
        .chain(&namespaces);
    let owner_graph = OwnerGraph::trace(client, kinds.catalog, metas, &ours.chain(&staying).cloned().collect()).await;
    Surplus { dropped, claims, mounts, likely_owners_in: claim_namespaces, namespaces, owner_graph, staying }
}

fn resources_of(dropped: &[Dropped]) -> impl Iterator<Item = &Contained> {
    dropped.iter().filter(|crd| crd.id.is_crd()).flat_map(|crd| crd.contents.iter().flatten())
}

impl Dropped {
    /// For an object of which only the metadata was read.
    pub fn new(id: ObjectId, live: Presence) -> Self {
        Self {
            id,
            live,
            at: None,
            content: None,
            bound: false,
            contents: Ok(Vec::new()),
            helm_release: None,
            objection: None,
        }
    }

    async fn read_details(
        &mut self,
        client: &Client,
        kinds: &Kinds<'_>,
        probe: bool,
        is_prune: bool,
        detail: Detail,
    ) -> Result<(), ApiError> {
        let id = &self.id;
        let Some(served) = kinds.catalog.find(&id.group_kind())? else { return Ok(()) };
        let at = self.at.clone().unwrap_or_else(|| served.locate(id));
        let needs_content = detail == Detail::Show
            || id.is_storage()
            || id.is_crd()
            || matches!(id.kind.as_str(), "Service" | "Ingress") && is_prune
            || id.is_secret() && is_prune
            || id.is("apps", "StatefulSet");
        let (body, objection) =
            futures::join!(async { if needs_content { client.get::<Value>(&at).await } else { Ok(None) } }, async {
                if probe { client.objection_to_deleting(&at).await } else { None }
            },);
        let body = body?;
        self.objection = objection;
        self.bound = body.as_ref().is_some_and(|body| contents::holds_data(id, body));
        self.contents = contents::contents(client, kinds.catalog, id, body.as_ref()).await;
        self.content = body.map(content);
        Ok(())
    }
}
