//! `waybill diff upgrade`, as helmfile calls the helm-diff plugin.

use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, Args};

use super::connection::Connection;
use super::diff::Comparing;
use super::install::Upgrading;
use crate::release::intent::Policy;
use crate::release::run::{Goal, PackageOptions};

#[derive(Args)]
pub(super) struct HelmDiff {
    /// Compare with nothing if the release does not exist
    #[arg(long)]
    allow_unreleased: bool,
    #[command(flatten)]
    upgrading: Upgrading,
    // The plugin's flags for what waybill always does, or takes from the cluster.
    #[arg(long = "three-way-merge", hide = true, action = ArgAction::Count, aliases = [
        "suppress-secrets", "disable-validation", "include-tests", "normalize-manifests", "strip-trailing-cr", "validate",
    ])]
    plugin_switches: u8,
    #[arg(long = "kube-version", hide = true, aliases = ["api-versions"])]
    options: Vec<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    dry_run: Option<Option<String>>,
    #[command(flatten)]
    comparing: Comparing,
}

impl HelmDiff {
    pub(super) fn run(&self, connection: &Connection) -> Result<ExitCode> {
        let Upgrading { name, chart, shared, .. } = &self.upgrading;
        let (loaded, options) = (shared.inputs.load(chart)?, self.upgrading.options());
        let options = PackageOptions { must_exist: options.must_exist.filter(|_| !self.allow_unreleased), ..options };
        // helmfile asks for the namespace only when it goes on to upgrade.
        let policy = Policy { create_namespace: true, ..shared.policy() };
        self.comparing.run(connection, name, Goal::Package(&loaded, options), policy)
    }
}
