//! `waybill stack status`.

use std::collections::HashSet;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use super::Input;
use crate::cli::connection::Connection;
use crate::cli::output::{Format, table};
use crate::cli::status::Overview;
use crate::cluster::concurrently;
use crate::release::records::NotFound;
use crate::stack::deploy::{Clusters, Listed, Stored};

#[derive(Args)]
pub(super) struct Status {
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    input: Input,
}

#[derive(Serialize)]
struct Row {
    name: String,
    namespace: String,
    context: String,
    /// False for a release that left the file and was not pruned.
    in_file: bool,
    /// What `status` gives, if the release exists.
    release: Option<Overview>,
    #[serde(skip)]
    key: String,
}

impl Status {
    pub fn run(&self, connection: &Connection) -> Result<()> {
        let (stack, selection, target) = (self.input.stack(connection)?, self.input.selection(), connection.target());
        let rows = connection.with_client(async |home| {
            let (in_file, mut clusters, mut chosen) =
                (Listed::all_in(&stack), Clusters::new(&target, home), Vec::new());
            let keys = HashSet::<_>::from_iter(in_file.iter().map(Listed::key));
            let departed = Stored::read(home, &stack.id)
                .await?
                .record
                .releases
                .into_values()
                .filter(|it| !keys.contains(&it.key()));
            for listed in in_file.into_iter().chain(departed).filter(|it| selection.has(&it.release())) {
                chosen.push((clusters.client(&listed.context).await?, listed));
            }
            let read = concurrently(chosen, async |(client, listed)| {
                let (key, overview) = (listed.key(), Overview::read(&client, &listed.owner()?, None).await);
                let release = overview
                    .map(Some)
                    .or_else(|error| error.downcast::<NotFound>().map(|_| None))
                    .context(key.clone())?;
                let Listed { name, namespace, context, .. } = listed;
                Ok(Row { name, namespace, context, in_file: keys.contains(&key), release, key })
            });
            read.await.into_iter().collect::<Result<Vec<_>>>()
        })?;
        let row = |Row { key, in_file, release, .. }: &Row| {
            let absent = || ["not installed", "", "", "", ""].map(String::from);
            let [status, revision, chart, ready, drifted] = release.as_ref().map_or_else(absent, Overview::summary);
            [
                key.clone(),
                if *in_file { status } else { format!("{status}, left the file") },
                revision,
                chart,
                ready,
                drifted,
            ]
        };
        self.output.print(&rows, || {
            table(["RELEASE", "STATUS", "REVISION", "CHART", "READY", "DRIFTED"], rows.iter().map(row))
        })
    }
}
