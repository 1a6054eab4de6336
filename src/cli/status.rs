//! `waybill status`.

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::connection::Connection;
use super::output::{BOLD, Format, paint, plain, table};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::intent::Desired;
use crate::release::records::{self, History, NotFound, Revision, StoredInventory};
use crate::release::records::{HelmRelease, Summary};
use crate::release::status::{self, Findings, Image, ObjectStatus, Warning};

#[derive(Args)]
pub(super) struct Status {
    /// The release's name
    name: String,
    /// Show what is stored of this revision; only the newest is held against the cluster
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
pub(super) struct Overview {
    name: String,
    namespace: String,
    revision: u32,
    /// Helm's name for `revision`.
    version: u32,
    status: String,
    /// Helm's field.
    info: serde_json::Value,
    chart: String,
    app_version: String,
    updated: String,
    locked_by: Option<String>,
    #[serde(flatten)]
    findings: Findings,
}

impl Status {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let overview = connection
            .with_release(&self.name, async |client, owner| Overview::read(client, owner, self.revision).await)?;
        self.output.print(&overview, || overview.to_text())
    }
}

async fn newest_set(client: &Client, owner: &ReleaseId, history: &History) -> Result<(Desired, String)> {
    let latest = history.latest().context("no revision is stored")?;
    let Revision { mut set, seal_key, given, notes, decrypted, .. } = history.load(client, latest.number).await?;
    crate::release::run::stamp_for_cluster(client, owner, &mut set.objects).await?;
    let desired = Desired {
        objects: set.objects,
        hooks: set.hooks,
        seal_key,
        decrypted,
        given_secrets: crate::package::values::secrets(&given),
        ..Desired::default()
    };
    Ok((desired, notes))
}

impl Overview {
    pub async fn read(client: &Client, owner: &ReleaseId, revision: Option<u32>) -> Result<Self> {
        let newest = async {
            let history = History::read(client, owner).await?;
            anyhow::Ok((newest_set(client, owner, &history).await, history))
        };
        let (record, catalog, newest) = futures::join!(StoredInventory::read(client, owner), client.discover(), newest);
        let record = record?.ok_or_else(|| NotFound(owner.clone()))?;
        let (stored, history) =
            newest.map_or_else(|error| (Err(error), None), |(stored, history)| (stored, Some(history)));
        let number = revision.filter(|number| *number > 0).unwrap_or(record.inventory.revision);
        let release = history.as_ref().and_then(|history| {
            Some(HelmRelease { owner, history, summary: history.summaries.iter().find(|it| it.number == number)? })
        });
        let mut overview = Self {
            name: owner.name().into(),
            namespace: owner.namespace().into(),
            locked_by: record.holder(client).map(String::from),
            revision: number,
            version: number,
            status: record.inventory.status.to_string(),
            info: release.as_ref().map_or_else(|| json!({}), |release| release.info("")),
            chart: record.inventory.origin.to_string(),
            app_version: record.inventory.origin.app_version.clone(),
            updated: record.updated.clone(),
            findings: Findings::default(),
        };
        if number != record.inventory.revision {
            let release = release.with_context(|| format!("release {:?} has no revision {number}", owner.name()))?;
            let Summary { origin, created, .. } = release.summary;
            let (chart, app_version, updated) = (origin.to_string(), origin.app_version.clone(), created.clone());
            return Ok(Self { status: release.status().into(), chart, app_version, updated, ..overview });
        }
        let gap = stored.as_ref().err().map(|error| format!("drift and added fields: {error:#}"));
        let (stored, notes) = stored.unwrap_or_default();
        overview.findings = status::examine(client, &catalog?, &record, &stored).await;
        overview.findings.unchecked.extend(gap.filter(|_| !overview.findings.objects.is_empty()));
        overview.info["notes"] = stored.redactor().redact(&notes).into();
        if record.inventory.status != records::Status::Applying {
            overview.info["status"] = overview.status.as_str().into();
        }
        Ok(overview)
    }

    /// Its status, revision, chart, ready objects and drifted objects, for a table of releases.
    pub fn summary(&self) -> [String; 5] {
        let objects = &self.findings.objects;
        let ready = objects.iter().filter(|object| object.health == "ready").count();
        let drifted = objects.iter().filter(|object| object.drift.is_some()).count();
        let ready = format!("{ready}/{}", objects.len());
        [self.status.clone(), self.revision.to_string(), self.chart.clone(), ready, drifted.to_string()]
    }

    fn to_text(&self) -> String {
        let Findings { objects, images, to_prune, events, unchecked } = &self.findings;
        let facts: [(&str, &dyn ToString); 8] = [
            ("NAME", &self.name),
            ("NAMESPACE", &self.namespace),
            ("STATUS", &self.status),
            ("REVISION", &self.revision),
            ("CHART", &self.chart),
            ("APP VERSION", &self.app_version),
            ("UPDATED", &self.updated),
            ("LOCKED BY", &self.locked_by.as_deref().unwrap_or_default()),
        ];
        let facts = facts.iter().map(|(name, fact)| (name, fact.to_string())).filter(|(_, fact)| !fact.is_empty());
        let mut text: String = facts.map(|(name, fact)| plain(&format!("{name}: {fact}\n"))).collect();
        if !objects.is_empty() {
            let rows = objects.iter().map(|object| [object.id.to_string(), object.health.into()]);
            text += &format!("\n{}", table(["OBJECT", "HEALTH"], rows));
        }
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                text += &format!("\n{}\n", paint(BOLD, title));
                text.extend(lines.iter().flat_map(|line| line.lines()).map(|line| plain(&format!("  {line}\n"))));
            }
        };
        let not_ready = |behind: bool| {
            let chosen =
                objects.iter().filter(|object| object.health != "ready" && (object.health == "behind") == behind);
            chosen.map(|object| format!("{}: {}", object.id, object.reasons.join("\n  "))).collect()
        };
        section("Running images", images.iter().map(image).collect());
        section("Not ready", not_ready(false));
        section("Controller has not caught up", not_ready(true));
        section("Drift, which the next apply undoes", objects.iter().filter_map(drift).collect());
        section("Fields added by others, which stay", objects.iter().flat_map(additions).collect());
        let is_gone = self.status == records::Status::Uninstalled.to_string();
        let left = if is_gone { "Kept by the uninstall" } else { "Waiting to be pruned" };
        section(left, to_prune.iter().map(ToString::to_string).collect());
        section("Recent warnings", events.iter().map(event).collect());
        section("Not checked", unchecked.iter().cloned().collect());
        text
    }
}

fn image(Image { workload, container, image, pods, .. }: &Image) -> String {
    format!("{workload}, container {container}: {image} ({})", crate::words::count(*pods, "pod"))
}

fn drift(object: &ObjectStatus) -> Option<String> {
    let drift = object.drift.as_ref()?;
    let by = if drift.managers.is_empty() { String::new() } else { format!(" (by {})", drift.managers.join(", ")) };
    Some(format!("{}: {}{by}", object.id, drift.fields.join(", ")))
}

fn additions(object: &ObjectStatus) -> impl Iterator<Item = String> {
    object.added.iter().map(|(manager, fields)| format!("{}: {} (by {manager})", object.id, fields.join(", ")))
}

fn event(Warning { last_seen, object, reason, message, count }: &Warning) -> String {
    let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
    format!("{last_seen} {object}: {reason}: {message}{times}")
}
