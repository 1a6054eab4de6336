//! `waybill lint`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::connection::Connection;
use super::guards::port_range;
use super::inputs::Inputs;
use super::offline::Offline;
use super::output;
use super::wording::error::describe;
use crate::package::lint::{self, Finding};
use crate::package::render::{Capabilities, Context, Loaded};
use crate::words::count;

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
    /// The node ports that the cluster allows [default: 30000-32767]
    #[arg(long, value_name = "LOW-HIGH", env = "WAYBILL_NODE_PORT_RANGE", value_parser = port_range)]
    node_port_range: Option<RangeInclusive<u16>>,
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
        let mut verdicts = Vec::new();
        for path in &self.paths {
            let mut pending = vec![(path.clone(), self.inputs.load(path))];
            while let Some((path, loaded)) = pending.pop() {
                let (findings, strict) = match loaded {
                    Ok(loaded) => {
                        let subcharts = loaded.package.subcharts.iter().filter(|_| self.with_subcharts).rev();
                        pending.extend(subcharts.map(|package| {
                            let alone = Loaded { package: package.clone(), ..loaded.clone() };
                            (path.join("charts").join(package.name()), Ok(alone))
                        }));
                        let strict = loaded.strict;
                        (lint::check(loaded, &context, self.node_port_range.as_ref()), strict)
                    }
                    Err(error) => (vec![error.into()], false),
                };
                self.report(&path.to_string_lossy(), &findings)?;
                verdicts.push(findings.iter().any(|finding| strict || matches!(finding, Finding::Error(_))));
            }
        }
        let failed = verdicts.iter().filter(|failed| **failed).count();
        let summary = format!("{} linted, {failed} failed", count(verdicts.len(), "package"));
        ensure!(failed == 0, summary);
        if self.quiet { Ok(()) } else { output::print(&format!("{summary}\n")) }
    }

    fn report(&self, path: &str, findings: &[Finding]) -> Result<()> {
        if self.quiet && findings.is_empty() {
            return Ok(());
        }
        let line = |finding: &Finding| match finding {
            Finding::Error(error) => {
                format!("{} {}\n", output::paint(output::RED.bold(), "error:"), output::plain(&describe(error)))
            }
            Finding::Warning(error) => output::warning(&describe(error)) + "\n",
        };
        let heading = output::paint(output::BOLD, &format!("==> Linting {path}"));
        output::Format::Text.print(&(), || format!("{heading}\n{}", findings.iter().map(line).collect::<String>()))
    }
}
