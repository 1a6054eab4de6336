//! How a release is doing: its objects beside what was stored, and what runs.

mod edits;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use crate::cluster::{ApiError, Catalog, Client, Collection, concurrently};
use crate::object::manifest::{Meta, Object, ObjectId, text};
use crate::release::intent::{Desired, Intent, Policy};
use crate::release::observe::{self, DryRun, Outcome};
use crate::release::ready::{self, Health, PodDiagnosis};
use crate::release::records::{Status, StoredInventory};
use crate::words::some_of;

/// How many of the latest warning events are kept.
const EVENTS: usize = 20;

/// What the cluster shows of a release.
#[derive(Default, Serialize)]
pub struct Findings {
    /// Each object of the set.
    pub objects: Vec<ObjectStatus>,
    /// What its pods run at this moment.
    pub images: Vec<Image>,
    /// Objects that left the set and are still the release's.
    pub to_prune: Vec<ObjectId>,
    /// The latest warning events about its objects and their pods, oldest first.
    pub events: Vec<Warning>,
    /// What could not be checked, and why.
    pub unchecked: BTreeSet<String>,
}

/// One object of the set.
#[derive(Serialize)]
pub struct ObjectStatus {
    /// The object's identity.
    #[serde(flatten)]
    pub id: ObjectId,
    /// `ready`, `progressing`, `behind`, `failed`, `missing` or `unknown`.
    pub health: &'static str,
    /// Why it is not ready.
    pub reasons: Vec<String>,
    /// What an apply would undo.
    pub drift: Option<Drift>,
    /// Fields that the package does not set, by who set them.
    pub added: BTreeMap<String, Vec<String>>,
}

/// A departure from the stored object.
#[derive(Serialize)]
pub struct Drift {
    /// The paths that differ.
    pub fields: Vec<String>,
    /// The field managers that set those paths. A removed field has none.
    pub managers: Vec<String>,
}

/// An image that containers of one workload run.
#[derive(Serialize)]
pub struct Image {
    pub workload: ObjectId,
    pub container: String,
    pub image: String,
    pub image_id: String,
    pub pods: usize,
}

/// An event of type Warning.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub last_seen: String,
    pub object: ObjectId,
    pub reason: String,
    pub message: String,
    pub count: u64,
}

type Live<'a> = HashMap<&'a ObjectId, Result<Value, ApiError>>;

/// Examines the objects of an inventory, and compares them with the `stored` revision. It takes no lock.
pub async fn examine(client: &Client, catalog: &Catalog, record: &StoredInventory, stored: &Desired) -> Findings {
    let client = &client.for_release();
    client.conceal(stored.redactor());
    let (inventory, intent) = (
        &record.inventory,
        Intent { owner: &record.owner, desired: stored, policy: &Policy::default(), is_replan: false },
    );
    let (live, diagnosis, dry_runs) = futures::join!(
        read(client, catalog, inventory.objects.iter().chain(&inventory.dropped)),
        PodDiagnosis::read(client, inventory.all()),
        observe::dry_runs(client, catalog, intent, record),
    );
    let present = live.iter().filter_map(|(id, live)| Some((*id, live.as_ref().ok()?)));
    let mut redactor = stored.redactor();
    crate::object::secrets::add_to(&mut redactor, present);
    client.conceal(redactor);

    let stored: HashMap<_, (&Object, &DryRun<'_>)> =
        stored.objects.iter().zip(&dry_runs).map(|(object, dry_run)| (&object.id, (object, dry_run))).collect();
    let redacted = |lines: Vec<String>| lines.iter().map(|line| client.redact(line)).collect::<Vec<_>>();
    let mut untried = Vec::new();
    let objects = inventory.objects.iter().map(|id| {
        let (health, reasons) = health(id, live.get(id), &diagnosis);
        let mut status =
            ObjectStatus { id: id.clone(), health, reasons: redacted(reasons), drift: None, added: BTreeMap::new() };
        if let (Some(Ok(live)), Some((object, dry_run))) = (live.get(id), stored.get(id)) {
            let added = edits::added(live, &object.body).into_iter();
            status.added = added.map(|(manager, paths)| (manager, redacted(paths))).collect();
            match drift(dry_run) {
                Ok(fields) if fields.is_empty() => {}
                // The run may not have come as far as this object.
                Ok(_) if inventory.status != Status::Deployed && dry_run.overridden.is_empty() => {}
                Ok(fields) => {
                    status.drift = Some(Drift { fields: redacted(fields), managers: dry_run.overridden.clone() })
                }
                Err(cause) => untried.push((id, cause)),
            }
        }
        status
    });
    let objects = objects.collect();
    let untried = untried
        .first()
        .map(|(_, cause)| format!("drift of {}: {}", some_of(untried.iter().map(|(id, _)| id)), client.redact(cause)));
    let is_left = |id: &&ObjectId| {
        live.get(id).is_some_and(|live| live.as_ref().map_or(true, |live| Meta::of(live).is_owned_by(&record.owner)))
    };
    Findings {
        objects,
        images: inventory.all().flat_map(|id| images(client, id, &diagnosis)).collect(),
        to_prune: inventory.dropped.iter().filter(is_left).cloned().collect(),
        events: warnings(client, inventory.all(), &diagnosis),
        unchecked: diagnosis.gaps.iter().cloned().chain(untried).collect(),
    }
}

/// An object that does not exist has no entry.
async fn read<'a>(client: &Client, catalog: &Catalog, ids: impl Iterator<Item = &'a ObjectId>) -> Live<'a> {
    let (mut live, mut collections) = (Live::new(), HashMap::<Collection, BTreeMap<&str, &ObjectId>>::new());
    for id in ids {
        match catalog.find(&id.group_kind()) {
            Ok(Some(served)) => {
                collections.entry(served.collection(&id.namespace)).or_default().insert(&id.name, id);
            }
            Ok(None) => {}
            Err(error) => drop(live.insert(id, Err(error))),
        }
    }
    let read = concurrently(collections, async |(collection, ids)| {
        (client.get_all(&collection, &ids.keys().copied().collect()).await, ids)
    });
    for (objects, ids) in read.await {
        match objects {
            Ok(objects) => live.extend(
                objects
                    .into_iter()
                    .filter_map(|object| Some((*ids.get(text(&object["metadata"]["name"]))?, Ok(object)))),
            ),
            Err(error) => live.extend(ids.into_values().map(|id| (id, Err(error.clone())))),
        }
    }
    live
}

fn health(
    id: &ObjectId,
    live: Option<&Result<Value, ApiError>>,
    diagnosis: &PodDiagnosis,
) -> (&'static str, Vec<String>) {
    let health = match live {
        None => return ("missing", vec!["it does not exist".into()]),
        Some(Err(error)) => return ("unknown", vec![error.to_string()]),
        Some(Ok(live)) => Health::of(id, live),
    };
    let word = match health {
        Health::Ready => return ("ready", Vec::new()),
        Health::Behind(_) => "behind",
        Health::Progressing(_) => "progressing",
        Health::Failed(_) => "failed",
    };
    (word, [health.reason().to_owned()].into_iter().chain(diagnosis.causes(id)).collect())
}

fn drift<'t>(dry_run: &'t DryRun<'_>) -> Result<Vec<String>, &'t str> {
    match (&dry_run.outcome, &dry_run.before, &dry_run.after) {
        (Outcome::Rejected(error), ..) => Err(error.cause()),
        (Outcome::Untried, ..) => Err("the release no longer owns it, or its version is no longer served"),
        (_, Some(before), Some(after)) => Ok(edits::differing(before, after)),
        _ => Ok(Vec::new()),
    }
}

fn images(client: &Client, id: &ObjectId, diagnosis: &PodDiagnosis) -> Vec<Image> {
    let mut counts = BTreeMap::new();
    for container in diagnosis.pods(id).flat_map(ready::containers).filter(|one| one["state"]["running"].is_object()) {
        *counts.entry(["name", "image", "imageID"].map(|field| text(&container[field]).to_owned())).or_default() += 1;
    }
    let image = |([container, image, image_id], pods): ([String; 3], _)| Image {
        workload: id.clone(),
        container,
        image: client.redact(&image),
        image_id: client.redact(&image_id),
        pods,
    };
    counts.into_iter().map(image).collect()
}

fn warnings<'a>(client: &Client, ids: impl Iterator<Item = &'a ObjectId>, diagnosis: &PodDiagnosis) -> Vec<Warning> {
    let warning = |event: &Value| Warning {
        last_seen: ready::last_seen(event).into(),
        object: ready::subject(event),
        reason: client.redact(text(&event["reason"])),
        message: client.redact(text(&event["message"]).trim()),
        count: event["series"]["count"].as_u64().or(event["count"].as_u64()).unwrap_or(1),
    };
    let all: BTreeSet<_> = ids.flat_map(|id| diagnosis.events(id)).map(warning).collect();
    let older = all.len().saturating_sub(EVENTS);
    all.into_iter().skip(older).collect()
}
