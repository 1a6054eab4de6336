//! The flags and the output of the commands that check objects without a cluster.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::guards::port_range;
use super::offline::Offline;
use super::output;
use super::wording::error::describe;
use crate::object::manifest::{self, Object, ObjectId, ReleaseId};
use crate::package::chart::Package;
use crate::package::lint::{Finding, Severity, Target};
use crate::package::render::{Capabilities, Context, Loaded};
use crate::package::values::Given;
use crate::syntax::diagnostic::Diagnostic;

#[derive(Args)]
pub(super) struct Checking {
    /// A file, a folder or a chart with CRDs that the cluster has too
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// The node ports that the cluster allows [default: 30000-32767]
    #[arg(long, value_name = "LOW-HIGH", env = "WAYBILL_NODE_PORT_RANGE", value_parser = port_range)]
    node_port_range: Option<RangeInclusive<u16>>,
}

impl Checking {
    pub fn crds(&self, capabilities: &Capabilities) -> Result<Vec<Object>> {
        let (owner, mut crds) = (ReleaseId::new("crds", "default")?, Vec::new());
        for path in &self.crds {
            let loaded = Loaded::new(Package::load(path)?, Given::default());
            let documents = loaded.render(&Context::offline(&owner, capabilities.clone()))?.into_documents()?.0;
            let (set, before) = (manifest::assemble(documents, &owner, &|_| None).set, crds.len());
            crds.extend(set.all().filter(|object| object.id.is_crd()).cloned());
            anyhow::ensure!(crds.len() > before, "--crds {} holds no CustomResourceDefinition", path.display());
        }
        Ok(crds)
    }

    pub fn target<'a>(
        &self,
        offline: &Offline,
        capabilities: &'a Capabilities,
        crds: &'a [Object],
    ) -> Result<Target<'a>> {
        Ok(Target::new(capabilities, offline.names_version(), self.node_port_range.clone())?.with(crds))
    }
}

/// The findings of one package or release.
#[derive(Serialize)]
pub(super) struct Report {
    name: String,
    pub failed: bool,
    findings: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    severity: Severity,
    message: String,
    file: Option<String>,
    line: Option<usize>,
    object: Option<ObjectId>,
    field: Option<String>,
    #[serde(skip)]
    text: String,
}

impl Report {
    /// With `is_strict`, a warning fails it too.
    pub fn new(name: String, findings: Vec<Finding>, is_strict: bool) -> Self {
        let least = if is_strict { Severity::Warning } else { Severity::Error };
        let failed = findings.iter().any(|finding| finding.severity >= least);
        let shown = |Finding { severity, problem, place }| {
            let (text, located) = (describe(&problem), problem.downcast_ref::<Diagnostic>());
            let (source, object, field) = place.map_or((None, None, None), |(a, b, c)| (Some(a), Some(b), Some(c)));
            let file = located.map(|it| it.place().0.to_owned()).or(source.map(|it| it.to_string()));
            let message = located.map_or(text.clone(), |it| it.message().into());
            Shown { severity, message, file, line: located.map(|it| it.place().1), object, field, text }
        };
        Self { name, failed, findings: findings.into_iter().map(shown).collect() }
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn to_text(&self) -> String {
        let line = |Shown { severity, text, .. }: &Shown| match severity {
            Severity::Error => format!("{} {}\n", output::paint(output::RED.bold(), "error:"), output::plain(text)),
            Severity::Warning => output::warning(text) + "\n",
            Severity::Note => format!("{} {}\n", output::paint(output::BOLD, "note:"), output::plain(text)),
        };
        let heading = output::paint(output::BOLD, &format!("==> Linting {}", self.name));
        format!("{heading}\n{}", self.findings.iter().map(line).collect::<String>())
    }
}

/// Prints the reports, and fails if any did. `noun` says what each is about.
pub(super) fn conclude(reports: &[Report], noun: &str, format: output::Format, is_quiet: bool) -> Result<()> {
    let failed = reports.iter().filter(|report| report.failed).count();
    let summary = format!("{} linted, {failed} failed", crate::words::count(reports.len(), noun));
    format.print(&reports, || {
        let shown = reports.iter().filter(|report| !is_quiet || !report.is_clean()).map(Report::to_text);
        shown.chain((failed == 0 && !is_quiet).then(|| format!("{summary}\n"))).collect()
    })?;
    anyhow::ensure!(failed == 0, summary);
    Ok(())
}
