//! `waybill list`.

use anyhow::Result;
use clap::Args;
use regex::Regex;
use serde::Serialize;

use super::connection::Connection;
use super::output::{Format, plain, table, tell, warning};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::records::{HelmRecords, Status, StoredInventory};

#[derive(Args)]
pub(super) struct List {
    /// List the releases of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only releases whose names match this regular expression
    #[arg(short, long, value_name = "REGEX")]
    filter: Option<Regex>,
    /// List only releases whose labels match this selector, such as team=shop,tier!=web
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector)]
    selector: Option<String>,
    /// Print only the names
    #[arg(short = 'q', long)]
    short: bool,
    /// Leave out the table's heading
    #[arg(long)]
    no_headers: bool,
    /// Sort by the time of the last update, in place of the name
    #[arg(short, long)]
    date: bool,
    /// Reverse the order
    #[arg(short, long)]
    reverse: bool,
    /// List at most this many; 0 lists all
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    max: usize,
    /// Skip this many first
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    states: States,
}

#[derive(Args)]
#[command(next_help_heading = "Status")]
struct States {
    /// List releases of any status, which is the default
    #[arg(short, long)]
    all: bool,
    /// List deployed releases
    #[arg(long)]
    deployed: bool,
    /// List releases whose last run failed
    #[arg(long)]
    failed: bool,
    /// List releases that are being applied
    #[arg(long)]
    pending: bool,
    /// List releases that are being uninstalled
    #[arg(long)]
    uninstalling: bool,
    /// List uninstalled releases that kept objects
    #[arg(long)]
    uninstalled: bool,
}

impl States {
    fn include(&self, status: Status) -> bool {
        let flags = [
            (self.deployed, Status::Deployed),
            (self.failed, Status::Failed),
            (self.pending, Status::Applying),
            (self.uninstalling, Status::Uninstalling),
            (self.uninstalled, Status::Uninstalled),
        ];
        self.all || flags.contains(&(true, status)) || flags.iter().all(|(given, _)| !given)
    }
}

#[derive(Serialize)]
struct Row {
    name: String,
    namespace: String,
    /// A string, as in Helm.
    revision: String,
    updated: String,
    status: Status,
    chart: String,
    app_version: String,
    objects: usize,
}

impl List {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let (records, in_helm) = connection.with_client(async |client| {
            let namespace = if self.all_namespaces { "" } else { connection.namespace(Some(client)) };
            let listed = StoredInventory::list(client, namespace, self.selector.as_deref().unwrap_or_default());
            let (listed, in_helm) = futures::join!(listed, self.in_helm(client, namespace));
            Ok((listed?, in_helm))
        })?;
        let readable =
            records.into_iter().filter_map(|record| record.map_err(|error| tell(&warning(&format!("{error:#}")))).ok());
        let is_wanted =
            |row: &Row| self.states.include(row.status) && self.filter.iter().all(|filter| filter.is_match(&row.name));
        let mut rows: Vec<_> = readable.map(Row::from).filter(is_wanted).collect();
        if let Some(row) = in_helm.filter(|row| rows.is_empty() && is_wanted(row)) {
            tell(&warning(&format!("Helm manages release {:?}; `waybill adopt` takes it over", row.name)));
            rows.push(row);
        }
        rows.sort_by_cached_key(|row| {
            (self.date.then(|| row.updated.clone()), row.name.clone(), row.namespace.clone())
        });
        if self.reverse {
            rows.reverse();
        }
        let rows: Vec<_> =
            rows.iter().skip(self.offset).take(if self.max == 0 { usize::MAX } else { self.max }).collect();
        if self.short {
            let names: Vec<_> = rows.iter().map(|row| &row.name).collect();
            return self.output.print(&names, || names.iter().map(|name| plain(name) + "\n").collect());
        }
        let cells = |Row { name, namespace, revision, updated, status, chart, app_version, objects }: &Row| {
            let cells: [&dyn ToString; 8] = [name, namespace, revision, updated, status, chart, app_version, objects];
            cells.map(ToString::to_string)
        };
        let heading = ["NAME", "NAMESPACE", "REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION", "OBJECTS"];
        self.output.print(&rows, || {
            let table = table(heading, rows.iter().copied().map(cells));
            table.split_inclusive('\n').skip(self.no_headers.into()).collect()
        })
    }

    /// helmfile asks for one name, and takes a release that is not listed for one that is gone.
    async fn in_helm(&self, client: &Client, namespace: &str) -> Option<Row> {
        let name =
            self.filter.as_ref().filter(|_| self.selector.is_none())?.as_str().strip_prefix('^')?.strip_suffix('$')?;
        let records = HelmRecords::read(client, &ReleaseId::new(name, namespace).ok()?).await.ok()?;
        let labels = &records.latest().filter(|_| records.is_live())?.labels;
        let status = match labels.get("status")?.as_str() {
            "deployed" => Status::Deployed,
            "failed" => Status::Failed,
            _ => Status::Applying,
        };
        let (revision, unknown) = (labels.get("version")?.clone(), String::new);
        let (name, namespace) = (name.into(), namespace.into());
        Some(Row {
            name,
            namespace,
            revision,
            status,
            updated: unknown(),
            chart: unknown(),
            app_version: unknown(),
            objects: 0,
        })
    }
}

/// Helm's own labels are not on the inventory, so a selector with one would silently match nothing.
fn selector(text: &str) -> Result<String, String> {
    let mut keys = text.split(',').filter_map(|term| term.trim_start_matches([' ', '!']).split([' ', '=', '!']).next());
    match keys.find(|key| ["name", "owner", "status", "version"].contains(key)) {
        Some(key) => Err(format!("releases have no label {key}: choose by --filter, or by a flag such as --failed")),
        None => Ok(text.into()),
    }
}

impl From<StoredInventory> for Row {
    fn from(StoredInventory { owner, inventory, updated, .. }: StoredInventory) -> Self {
        Self {
            name: owner.name().into(),
            namespace: owner.namespace().into(),
            revision: inventory.revision.to_string(),
            status: inventory.status,
            objects: inventory.objects.len() + inventory.dropped.len(),
            chart: inventory.origin.to_string(),
            app_version: inventory.origin.app_version,
            updated,
        }
    }
}
