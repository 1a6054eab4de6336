//! `waybill migrate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use tokio::sync::Notify;

use super::connection::Connection;
use super::deploy::Running;
use super::inputs::Inputs;
use super::output::{self, plain, tell};
use super::progress::Printer;
use super::wording::notice;
use crate::object::manifest::ReleaseId;
use crate::package::render::{Capabilities, Context};
use crate::release::intent::Policy;
use crate::release::migration;
use crate::words::{count, with_lines};

#[derive(Args)]
pub(super) struct Migrate {
    /// A chart or plain manifests with the new CRDs
    package: PathBuf,
    /// Migrate although stored resources would become invalid or lose fields, after backing them up
    #[arg(long)]
    allow_data_loss: bool,
    /// Run every check and name the CRDs, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    running: Running,
}

impl Migrate {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let (loaded, owner) =
            (self.inputs.load(&self.package)?, ReleaseId::new("migrate", connection.namespace(None))?);
        let (policy, mut warnings) =
            (Policy { allow_data_loss: self.allow_data_loss, ..Policy::default() }, Vec::new());
        let due = connection.with_client(async |client| {
            let rendering = loaded.render(&Context::offline(&owner, Capabilities::offline(None, &[])?))?;
            let crds =
                Vec::from_iter(rendering.into_set(&owner, &|_| None)?.0.all().filter(|it| it.id.is_crd()).cloned());
            ensure!(!crds.is_empty(), "{} has no CRDs with these values", self.package.display());
            let (printer, interrupt) = (Printer::default(), Notify::new());
            let session = self.running.session(client, &printer, &interrupt);
            migration::migrate(&session, &owner, &crds, &policy, self.dry_run, &mut warnings).await
        })?;
        output::warn_of(&Vec::from_iter(warnings.iter().map(notice::warning)));
        let verb = if self.dry_run { "would be" } else { "now" };
        tell(&plain(&match due.len() {
            0 => "No CRD needs migrating.".into(),
            crds => {
                with_lines(format!("{} {verb} migrated, so that the new ones can be applied", count(crds, "CRD")), due)
            }
        }));
        Ok(())
    }
}
