//! `waybill get`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::connection::Connection;
use super::history;
use super::output::{Format, plain, print, print_all};
use crate::object::diff;
use crate::object::manifest::Object;
use crate::package::{export, values};
use crate::release::records::{HelmRelease, Origin, Revision, Status, StoredInventory};
use crate::syntax::yaml;

#[derive(Args)]
pub(super) struct Get {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Print the values that were given
    Values {
        #[command(flatten)]
        source: Source,
        /// Include the package's defaults
        #[arg(short, long)]
        all: bool,
    },
    /// Print the set of objects, with the values of Secrets
    Manifest(Source),
    /// Print what NOTES.txt said
    Notes(Source),
    /// Print the hooks
    Hooks(Source),
    /// Print the patches that were given
    Patches(Source),
    /// Print the chart, the status and the labels
    Metadata(Source),
    /// Print all of these
    All(Source),
}

#[derive(Args)]
struct Source {
    /// The release's name
    name: String,
    /// The revision to read [default: the newest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// Print values that were decrypted
    #[arg(long)]
    show_secrets: bool,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

/// The fields of `helm get metadata`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    chart: String,
    version: String,
    app_version: String,
    labels: BTreeMap<String, String>,
    namespace: String,
    revision: u32,
    status: &'static str,
    deployed_at: String,
}

impl Metadata {
    fn text(&self) -> String {
        let Self { name, chart, version, app_version, labels, namespace, revision, status, deployed_at } = self;
        let labels = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        plain(&format!(
            "NAME: {name}\nCHART: {chart}\nVERSION: {version}\nAPP_VERSION: {app_version}\nLABELS: {labels}\n\
             NAMESPACE: {namespace}\nREVISION: {revision}\nSTATUS: {status}\nDEPLOYED_AT: {deployed_at}\n"
        ))
    }
}

impl Get {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let (Part::Values { source, .. }
        | Part::Manifest(source)
        | Part::Notes(source)
        | Part::Hooks(source)
        | Part::Patches(source)
        | Part::Metadata(source)
        | Part::All(source)) = &self.part;
        let (Revision { mut set, given, mut computed, notes, patches, decrypted, .. }, metadata) =
            source.load(connection)?;
        let mut given = values::Value::from(given).to_json();
        let mut patches = Vec::from_iter(patches.0.iter().map(|file| (&file.name, file.to_json())));
        if !source.show_secrets && !decrypted.is_empty() {
            // Objects are printed with the values of Secrets, but only to one who asks for just those.
            let objects = set.all_mut().filter(|_| matches!(self.part, Part::All(_))).map(|object| &mut object.body);
            let redactor = decrypted.redactor();
            objects.for_each(|body| *body = diff::redacted(body, &redactor));
            [&mut given, &mut computed]
                .into_iter()
                .chain(patches.iter_mut().map(|(_, it)| it))
                .for_each(|it| decrypted.hide(it));
        }
        let hooks = || set.hooks.iter().map(|hook| &hook.object);
        match self.part {
            Part::Values { all, .. } => {
                let (which, values) = if all { ("COMPUTED", computed) } else { ("USER-SUPPLIED", given) };
                match source.output {
                    // Helm's heading is a comment here, so that the output serves as a values file.
                    Format::Text => print(&format!("# {which} VALUES:\n{}", yaml::to_string(&values))),
                    format => format.print(&values, String::new),
                }
            }
            Part::Manifest(_) => source.print_objects(set.objects.iter()),
            Part::Hooks(_) => source.print_objects(hooks()),
            Part::Patches(_) if source.output == Format::Json => {
                source.output.print(&Vec::from_iter(patches.iter().map(|(_, keys)| keys)), String::new)
            }
            Part::Patches(_) => print_all(
                patches
                    .iter()
                    .map(|(name, keys)| format!("---\n# Source: {}\n{}", name.escape_debug(), yaml::to_string(keys))),
            ),
            Part::Notes(_) => source.output.print(&notes, || notes.lines().map(|line| plain(line) + "\n").collect()),
            Part::Metadata(_) => source.output.print(&metadata, || metadata.text()),
            Part::All(_) => {
                ensure!(source.output == Format::Text, "`get all` prints only text\nhelp: get one part at a time");
                let [given, computed] = [given, computed].map(|values| yaml::to_string(&values));
                let (metadata, hooks, objects) =
                    (metadata.text(), export::to_yaml(hooks()), export::to_yaml(&set.objects));
                print(&format!(
                    "{metadata}USER-SUPPLIED VALUES:\n{given}\nCOMPUTED VALUES:\n{computed}\nHOOKS:\n{hooks}\n\
                     MANIFEST:\n{objects}\nNOTES:\n{notes}"
                ))
            }
        }
    }
}

impl Source {
    fn load(&self, connection: &Connection) -> Result<(Revision, Metadata)> {
        connection.with_release(&self.name, async |client, owner| {
            let (history, stored) =
                futures::join!(history::existing(client, owner), StoredInventory::read(client, owner));
            let ((history, latest), inventory) =
                (history?, stored.ok().flatten().map(|it| it.inventory).unwrap_or_default());
            let number = self.revision.filter(|number| *number > 0).unwrap_or(latest);
            let revision = history.load(client, number).await?;
            let summary = history.summaries.iter().find(|it| it.number == number).context("the revision is gone")?;
            let is_uninstalled = inventory.status == Status::Uninstalled && number == latest;
            let Origin { chart, version, app_version, .. } = revision.origin.clone();
            let metadata = Metadata {
                name: owner.name().into(),
                chart,
                version,
                app_version,
                labels: inventory.labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
                namespace: owner.namespace().into(),
                revision: number,
                status: if is_uninstalled {
                    "uninstalled"
                } else {
                    HelmRelease { owner, history: &history, summary }.status()
                },
                deployed_at: summary.created.clone(),
            };
            Ok((revision, metadata))
        })
    }

    fn print_objects<'a>(&self, objects: impl Iterator<Item = &'a Object>) -> Result<()> {
        match self.output {
            Format::Json => self.output.print(&objects.map(|object| &object.body).collect::<Vec<_>>(), String::new),
            Format::Text | Format::Yaml => print(&export::to_yaml(objects)),
        }
    }
}
