//! `waybill lint`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::findings::{self, Checking, Report};
use super::inputs::Inputs;
use super::offline::Offline;
use super::output::Format;
use crate::package::lint;
use crate::package::render::{Capabilities, Context, Loaded};

#[derive(Args)]
#[command(mut_arg("strict", |strict| strict.help("Fail on warnings too").help_heading(None)))]
pub(super) struct Lint {
    /// Packages, as folders or archives
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print only warnings and errors
    #[arg(long)]
    quiet: bool,
    /// Also check each chart under charts/ on its own
    #[arg(long)]
    with_subcharts: bool,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    offline: Offline,
    #[command(flatten)]
    inputs: Inputs,
}

impl Lint {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let owner = connection.owner("test-release", None)?;
        // Helm assumes some removed APIs and lacks some current ones, which would send charts down their old branches.
        let assumed = self.offline.capabilities()?;
        let context = Context::offline(&owner, Capabilities::live(assumed.kube_version.clone(), assumed.served()));
        let crds = self.checking.crds(&context.capabilities)?;
        let target = self.checking.target(&self.offline, &assumed, &crds)?;
        let mut reports = Vec::new();
        for path in &self.paths {
            let mut pending = vec![(path.clone(), self.inputs.load(path))];
            while let Some((path, loaded)) = pending.pop() {
                let (findings, strict) = match loaded {
                    Ok(loaded) => {
                        let subcharts = loaded.package.subcharts.iter().filter(|_| self.with_subcharts).rev();
                        pending.extend(subcharts.map(|package| {
                            let patches = loaded.patches.clone().optional();
                            let alone = Loaded { package: package.clone(), patches, ..loaded.clone() };
                            (path.join("charts").join(package.name()), Ok(alone))
                        }));
                        (lint::check(&loaded, &context, &target), loaded.strict)
                    }
                    Err(error) => (vec![error.into()], false),
                };
                reports.push(Report::new(path.display().to_string(), findings, strict));
            }
        }
        findings::conclude(&reports, "package", self.output, self.quiet)
    }
}
