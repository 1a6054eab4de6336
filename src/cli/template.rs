//! `waybill template`, with the flags and the output of `helm template`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use indexmap::IndexMap;
use serde_json::Value;

use super::connection::Connection;
use super::exporting::Secrets;
use super::inputs::Inputs;
use super::naming::Naming;
use super::offline::Offline;
use super::output;
use crate::object::manifest::items;
use crate::package::export::helm::{self, Entry, Selection};
use crate::package::export::secrets::Protection;
use crate::package::render::Context;
use crate::release::lookups;
use crate::syntax::yaml;

#[derive(Args)]
pub(super) struct Template {
    #[command(flatten)]
    naming: Naming,
    /// Print the files under crds/ too
    #[arg(long)]
    include_crds: bool,
    /// Leave hooks out
    #[arg(long)]
    no_hooks: bool,
    /// Leave test hooks out
    #[arg(long)]
    skip_tests: bool,
    /// Print only what these templates give, such as templates/service.yaml
    #[arg(short, long, value_name = "PATTERN")]
    show_only: Vec<String>,
    /// Write a file for each template under this folder, in place of printing
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// With --output-dir, add a folder named after the release
    #[arg(long)]
    release_name: bool,
    /// Render as for an upgrade
    #[arg(long)]
    is_upgrade: bool,
    /// With "server", ask the cluster for its capabilities and for lookups
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client", value_parser = ["client", "server", "true"])]
    dry_run: Option<String>,
    /// The same as --dry-run=server
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    secrets: Secrets,
    #[command(flatten)]
    offline: Offline,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    ignored: InstallOnly,
}

// `helm template` takes the flags of `helm install`, and these make no difference to it either.
#[derive(Args)]
struct InstallOnly {
    #[arg(long = "create-namespace", hide = true, action = clap::ArgAction::Count, aliases = [
        "atomic", "cleanup-on-fail", "disable-openapi-validation", "force-conflicts", "force-replace", "hide-notes", "render-subchart-notes",
        "replace", "rollback-on-failure", "skip-crds", "take-ownership", "wait-for-jobs",
    ])]
    switches: u8,
    #[arg(long = "wait", hide = true, alias = "server-side", num_args = 0..=1, require_equals = true)]
    optional: Vec<String>,
    #[arg(short = 'l', long = "labels", hide = true, aliases = ["description", "timeout"])]
    options: Vec<String>,
}

impl Template {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let loaded = self.inputs.load(self.naming.chart())?;
        let name = self.naming.name()?.unwrap_or_else(|| "release-name".into());
        let rendering = if self.validate || self.dry_run.as_deref() == Some("server") {
            connection.with_client(async |client| {
                let owner = connection.owner(&name, Some(client))?;
                let catalog = client.discover().await?;
                let context = Context { is_upgrade: self.is_upgrade, ..lookups::context(&owner, &catalog) };
                lookups::Lookups::new(client, &catalog).render(&loaded, &context).await
            })?
        } else {
            let owner = connection.owner(&name, None)?;
            let context = Context::offline(&owner, self.offline.capabilities()?);
            loaded.render(&Context { is_upgrade: self.is_upgrade, ..context })?
        };
        output::warn_of(&rendering.warnings);

        let selection = Selection {
            crds: self.include_crds || loaded.package.is_plain,
            hooks: !self.no_hooks,
            tests: !self.skip_tests,
            only: self.show_only.clone(),
        };
        let entries = helm::entries(&rendering, &selection).map_err(|error| loaded.conceal(error))?;
        let protection = || self.secrets.protection(None, &loaded.decrypted);
        match &self.output_dir {
            None if entries.is_empty() => output::print("\n"),
            None => output::print_all(entries.iter().flat_map(Entry::parts)),
            Some(folder) if self.release_name => write_files(&folder.join(name), &entries, &protection()),
            Some(folder) => write_files(folder, &entries, &protection()),
        }?;
        // The process ends here, and freeing a large tree takes as long as printing it.
        drop(entries);
        std::mem::forget((loaded, rendering));
        Ok(())
    }
}

fn write_files(folder: &Path, entries: &[Entry<'_>], protection: &Protection<'_>) -> Result<()> {
    let mut files = IndexMap::<&str, Vec<&Entry<'_>>>::new();
    entries.iter().for_each(|entry| files.entry(entry.source).or_default().push(entry));
    let is_secret = |Entry { source, text }: &&Entry<'_>| {
        let bodies =
            if text.contains("Secret") { yaml::read_json(source, text).unwrap_or_default() } else { Vec::new() };
        let objects = bodies.iter().flat_map(|body| items(&body["items"]).iter().chain([body]));
        objects.chain([&Value::Null]).any(|body| protection.is_secret(body, text))
    };
    let secret = files.iter().filter(|(_, entries)| entries.iter().any(is_secret));
    protection.refuse_exposed(folder, secret.map(|(source, _)| *source).collect())?;
    for (source, entries) in files {
        let inside = Path::new(source).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        ensure!(inside, "{source} would be written outside {}", folder.display());
        let path = folder.join(source);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, String::from_iter(entries.into_iter().flat_map(Entry::parts))))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::print(&format!("wrote {}\n", path.display()))?;
    }
    Ok(())
}
