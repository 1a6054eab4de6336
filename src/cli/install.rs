//! `waybill install` and `waybill upgrade`: Helm's spellings of `apply --prune`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::deploy::Deploying;
use super::guards::Applying;
use super::inputs::Inputs;
use super::naming::Naming;
use crate::release::intent::Policy;
use crate::release::run::{Goal, PackageOptions, Reuse};

#[derive(Args)]
pub(super) struct Install {
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    deploying: Deploying,
}

#[derive(Args)]
pub(super) struct Upgrade {
    #[command(flatten)]
    pub upgrading: Upgrading,
    #[command(flatten)]
    deploying: Deploying,
}

#[derive(Args)]
pub(super) struct Upgrading {
    /// The release's name
    pub name: String,
    /// The chart: a folder, a .tgz, REPOSITORY/NAME, oci:// or a URL
    pub chart: PathBuf,
    /// Install the release if it does not exist
    #[arg(short, long)]
    install: bool,
    /// Put the given values over the previous revision's, and keep the previous chart's defaults
    #[arg(long)]
    reuse_values: bool,
    /// Put the given values over the previous revision's, and take the new chart's defaults
    #[arg(long)]
    reset_then_reuse_values: bool,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
pub(super) struct Shared {
    /// Leave out the files under crds/
    #[arg(long)]
    skip_crds: bool,
    // An uninstalled release's name is always free, Secrets are never printed, and the server always validates.
    #[arg(long = "replace", hide = true, action = clap::ArgAction::Count, aliases = ["hide-secret", "disable-openapi-validation"])]
    switches: u8,
    #[command(flatten)]
    implied: super::helm_flags::Implied,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    applying: Applying,
}

impl Shared {
    /// Helm never deletes a CRD, so under its spelling that takes `--with-crds`.
    pub fn policy(&self) -> Policy {
        Policy { prune_crds: false, skip_crds: self.skip_crds, ..self.applying.policy(true) }
    }

    fn options(&self, must_exist: Option<bool>, reuse: Reuse) -> PackageOptions {
        PackageOptions { must_exist, reuse, skip_crds: self.skip_crds }
    }
}

impl Install {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let loaded = self.shared.inputs.load(self.naming.chart())?;
        let goal = Goal::Package(&loaded, self.shared.options(Some(false), Reuse::Never));
        self.deploying.run(connection, &self.naming.required_name(&loaded.package)?, goal, self.shared.policy())
    }
}

impl Upgrading {
    pub fn options(&self) -> PackageOptions {
        let reuse = match (self.shared.policy().reset_values, self.reuse_values, self.reset_then_reuse_values) {
            (true, ..) => Reuse::Never,
            (_, true, _) => Reuse::GivenAndDefaults,
            (_, _, true) => Reuse::Given,
            _ => Reuse::IfNoneGiven,
        };
        self.shared.options((!self.install).then_some(true), reuse)
    }
}

impl Upgrade {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let Upgrading { name, chart, shared, .. } = &self.upgrading;
        let loaded = shared.inputs.load(chart)?;
        self.deploying.run(connection, name, Goal::Package(&loaded, self.upgrading.options()), shared.policy())
    }
}
