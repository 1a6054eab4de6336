//! Waiting for objects to be ready, and for hooks to finish.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::try_join_all;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::health::{Health, takes_time};
use super::logs::last_lines;
use super::{PodDiagnosis, missing_status, workloads};
use crate::cluster::{Client, Collection, Location, concurrently};
use crate::object::manifest::ObjectId;
use crate::release::progress::Awaited;
use crate::release::progress::{Progress, Report, patiently};
use crate::words::{count, some_of};

/// How many objects an error explains.
const EXPLAINED: usize = 20;
/// How long finding the reasons may take, once the wait is over.
const INQUIRY: Duration = Duration::from_secs(10);
/// Even after the deadline, objects get one look.
const FIRST_LOOK: Duration = Duration::from_secs(1);

/// An object to wait for.
pub struct Target<'a> {
    /// The object's identity.
    pub id: &'a ObjectId,
    /// The object's address.
    pub at: Location,
}

/// The objects that are not ready.
type Pending<'a> = BTreeMap<&'a ObjectId, Health>;

/// Waits until all `targets` are ready. A failure or the deadline ends the wait, with each object's reason.
pub async fn await_ready(
    client: &Client,
    report: &dyn Report,
    deadline: Instant,
    targets: &[Target<'_>],
) -> Result<()> {
    let targets = concurrently(targets.iter().filter(|target| takes_time(target.id)), async |target| {
        (!awaits_consumer(client, target).await).then_some(target)
    });
    let targets: Vec<_> = targets.await.into_iter().flatten().collect();
    let (started, unreported) = (client.now(), RefCell::new(HashSet::new()));
    let judge = |id: &ObjectId, live: Option<&Value>| match live {
        Some(live) => {
            if missing_status::is_new_without_status(id, live, started) {
                unreported.borrow_mut().insert(id.clone());
            }
            Health::of(id, live)
        }
        // Its ttlSecondsAfterFinished has passed.
        None if id.is("batch", "Job") => {
            report.progress(Progress::JobVanished(id));
            Health::Ready
        }
        None => Health::Progressing("it does not exist".into()),
    };
    let mut pending = settle(client, report, |ids| Awaited::Ready(ids), deadline, &targets, judge).await?;
    if pending.is_empty() {
        let unreported = targets.iter().copied().filter(|target| unreported.borrow().contains(target.id)).collect();
        let due = missing_status::due_to_report(client, unreported).await;
        let has_reported = |_: &ObjectId, live: Option<&Value>| match live {
            Some(live) if missing_status::has_no_status(live) => Health::Behind(String::new()),
            _ => Health::Ready,
        };
        let grace = deadline.min(Instant::now() + missing_status::GRACE);
        let still_unreported = settle(client, report, |ids| Awaited::Ready(ids), grace, &due, has_reported).await?;
        if !still_unreported.is_empty() {
            report.progress(Progress::TakenAsReady(&Vec::from_iter(still_unreported.into_keys())));
        }
        pending = settle(client, report, |ids| Awaited::Ready(ids), deadline, &due, judge).await?;
    }
    if pending.is_empty() {
        return Ok(());
    }
    let failed: Pending<'_> = pending.clone().into_iter().filter(|(_, health)| is_failed(health)).collect();
    let (mut message, culprits) = match failed.len() {
        0 => (format!("timed out waiting for {} to be ready", count(pending.len(), "object")), pending),
        failures => (format!("{} failed", count(failures, "object")), failed),
    };
    let explained = || culprits.iter().take(EXPLAINED);
    let diagnosis = inquire(client, explained().map(|(id, _)| *id)).await;
    for (id, health) in explained() {
        message += &format!("\n  {id}: {}{}", health.reason(), indented(4, &diagnosis.causes(id).join("\n")));
    }
    if culprits.len() > EXPLAINED {
        message += &format!("\n  and {} more", culprits.len() - EXPLAINED);
    }
    Err(anyhow!(client.redact(&message)))
}

/// Whether it is a claim that is bound only once a pod uses it. Such a pod's workload is waited for anyway.
async fn awaits_consumer(client: &Client, target: &Target<'_>) -> bool {
    let claim = if target.id.is_claim() { client.get::<Value>(&target.at).await.ok().flatten() } else { None };
    let Some(class) = claim
        .as_ref()
        .filter(|it| it["status"]["phase"] == "Pending")
        .and_then(|it| it["spec"]["storageClassName"].as_str())
    else {
        return false;
    };
    let class = client.get::<Value>(&Collection::new("storage.k8s.io", "v1", "storageclasses", "").named(class)).await;
    class.is_ok_and(|class| class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer"))
}

/// Waits until a Job or a Pod has run to its end. If it fails, the error has its pod's reason and last log lines.
pub async fn await_completion(
    client: &Client,
    report: &dyn Report,
    deadline: Instant,
    target: &Target<'_>,
) -> Result<()> {
    let judge = |id: &ObjectId, live: Option<&Value>| match live {
        Some(live) if id.is("", "Pod") => workloads::pod_completion(live),
        Some(live) => workloads::job_completion(live),
        None => Health::Failed("it was deleted before it was seen to complete".into()),
    };
    let id = target.id;
    let mut message =
        match settle(client, report, |ids| Awaited::Completion(ids), deadline, &[target], judge).await?.remove(id) {
            None => return Ok(()),
            Some(Health::Failed(reason)) => format!("{id} failed: {reason}"),
            Some(_) => format!("timed out waiting for {id} to complete"),
        };
    let diagnosis = inquire(client, [id]).await;
    message += &indented(2, &diagnosis.causes(id).join("\n"));
    if let Some(pod) = diagnosis.pods(id).rfind(|pod| pod["status"]["phase"] != "Succeeded") {
        message += &indented(2, &last_lines(client, pod).await.unwrap_or_default());
    }
    Err(anyhow!(client.redact(&message)))
}

/// Watches until all are ready, one has failed or time is up.
async fn settle<'a>(
    client: &Client,
    report: &dyn Report,
    awaited: for<'i> fn(&'i [&'i ObjectId]) -> Awaited<'i>,
    deadline: Instant,
    targets: &[&Target<'a>],
    judge: impl Fn(&ObjectId, Option<&Value>) -> Health,
) -> Result<Pending<'a>> {
    let unread = Health::Progressing("it could not be read in time".into());
    let pending: RefCell<Pending<'a>> =
        RefCell::new(targets.iter().map(|target| (target.id, unread.clone())).collect());
    let mut collections: HashMap<&Collection, BTreeMap<&str, &'a ObjectId>> = HashMap::new();
    for target in targets {
        collections.entry(target.at.collection()).or_default().insert(target.at.name(), target.id);
    }
    // The error is `None` for a failed object, which `pending` describes.
    let watch = async |(collection, ids): (&Collection, BTreeMap<&str, &'a ObjectId>)| {
        let names: BTreeSet<_> = ids.keys().copied().collect();
        let mut left = names.clone();
        let watched = client.watch_all(collection, &names, |states| {
            let mut failed = false;
            for (name, live) in states {
                let id = ids[name];
                // A Job that completed may be cleaned up.
                if id.is("batch", "Job") && !left.contains(name) {
                    continue;
                }
                let health = judge(id, *live);
                failed |= is_failed(&health);
                if health == Health::Ready {
                    left.remove(name);
                    pending.borrow_mut().remove(id);
                } else {
                    left.insert(name);
                    pending.borrow_mut().insert(id, health);
                }
            }
            if failed { Some(Err(None)) } else { left.is_empty().then_some(Ok(())) }
        });
        watched.await.map_err(|error| anyhow!("cannot wait for {}: {error}", some_of(ids.values())))?
    };
    let watches = try_join_all(collections.into_iter().map(&watch));
    let announce = || report.progress(Progress::Waiting(awaited(&Vec::from_iter(pending.borrow().keys().copied()))));
    match patiently(announce, deadline.max(Instant::now() + FIRST_LOOK), watches).await {
        Some(Err(Some(error))) => Err(error),
        _ => Ok(pending.take()),
    }
}

async fn inquire<'a>(client: &Client, ids: impl IntoIterator<Item = &'a ObjectId>) -> PodDiagnosis {
    timeout(INQUIRY, PodDiagnosis::read(client, ids)).await.unwrap_or_default()
}

fn is_failed(health: &Health) -> bool {
    matches!(health, Health::Failed(_))
}

/// Each line on a new line of its own.
fn indented(width: usize, text: &str) -> String {
    text.lines().map(|line| format!("\n{:width$}{line}", "")).collect()
}
