//! `waybill history`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::connection::Connection;
use super::output::{Format, table};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::records::{History, NotFound, RevisionStatus, Status, StoredInventory, Summary};

#[derive(Args)]
pub(super) struct Revisions {
    /// The release's name
    name: String,
    /// Show only this many of the newest revisions
    #[arg(long, value_name = "N", default_value_t = 256)]
    max: usize,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    revision: u32,
    updated: &'a str,
    status: &'static str,
    chart: String,
    app_version: &'a str,
    description: &'a str,
}

impl Revisions {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let (history, is_uninstalled) = connection.with_release(&self.name, async |client, owner| {
            let ((history, _), stored) = futures::try_join!(existing(client, owner), async {
                anyhow::Ok(StoredInventory::read(client, owner).await)
            })?;
            Ok((history, stored.iter().flatten().any(|stored| stored.inventory.status == Status::Uninstalled)))
        })?;
        let current = history.last_deployed().map(|summary| summary.number);
        let newest = &history.summaries[history.summaries.len().saturating_sub(self.max)..];
        let mut rows: Vec<_> =
            newest.iter().map(|summary| Row::of(summary, current.filter(|_| !is_uninstalled))).collect();
        if let Some(last) = rows.last_mut().filter(|_| is_uninstalled) {
            last.status = "uninstalled";
        }
        let cells = |Row { revision, updated, status, chart, app_version, description }: &Row<'_>| {
            let cells: [&dyn ToString; 6] = [revision, updated, status, chart, app_version, description];
            cells.map(ToString::to_string)
        };
        let heading = ["REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION", "DESCRIPTION"];
        self.output.print(&rows, || table(heading, rows.iter().map(cells)))
    }
}

impl<'a> Row<'a> {
    fn of(summary: &'a Summary, current: Option<u32>) -> Self {
        Self {
            revision: summary.number,
            updated: &summary.created,
            status: match summary.ending {
                RevisionStatus::Deployed if Some(summary.number) == current => "deployed",
                RevisionStatus::Deployed => "superseded",
                RevisionStatus::Failed => "failed",
                RevisionStatus::Pending => "pending",
            },
            chart: summary.origin.to_string(),
            app_version: &summary.origin.app_version,
            description: &summary.description,
        }
    }
}

/// The revisions of a release that has some, and the number of the newest.
pub(super) async fn existing(client: &Client, owner: &ReleaseId) -> Result<(History, u32)> {
    let history = History::read(client, owner).await?;
    let latest = history.latest().ok_or_else(|| NotFound(owner.clone()))?.number;
    Ok((history, latest))
}
