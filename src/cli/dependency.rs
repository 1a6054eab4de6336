//! `waybill dependency`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};

use super::fetching::{Paths, Reaching};
use super::output;
use super::verify::Verifying;
use crate::package::chart::{self, Package};
use crate::package::remote::{self, Vendoring};

#[derive(Args)]
pub(super) struct Dependency {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Subcommand)]
enum Verb {
    /// Download the newest versions that Chart.yaml allows, and write Chart.lock
    #[command(alias = "up")]
    Update(Download),
    /// Download the versions in Chart.lock, or update if there is none
    Build(Download),
    /// List the dependencies, and whether charts/ holds them
    #[command(alias = "ls")]
    List {
        /// The chart
        #[arg(default_value = ".")]
        chart: PathBuf,
        /// Cut longer cells to this width; 0 cuts none
        #[arg(long, value_name = "N", default_value = "0")]
        max_col_width: usize,
    },
}

#[derive(Args)]
struct Download {
    /// The chart's folder
    #[arg(default_value = ".")]
    chart: PathBuf,
    /// Use the cached indexes of added repositories
    #[arg(long)]
    skip_refresh: bool,
    #[command(flatten)]
    verifying: Verifying,
    #[command(flatten)]
    reaching: Reaching,
}

impl Dependency {
    pub fn run(&self) -> Result<()> {
        match &self.verb {
            Verb::Update(download) | Verb::Build(download) => vendor(&Vendoring {
                folder: &download.chart,
                is_locked: matches!(self.verb, Verb::Build(_)),
                refresh: !download.skip_refresh,
                access: &download.reaching.access(),
                keyring: download.verifying.keyring()?.as_ref(),
                settings: &self.paths.settings()?,
            }),
            Verb::List { chart, max_col_width } => list(chart, *max_col_width),
        }
    }
}

/// Fills `charts/`, and says what changed there.
pub(super) fn vendor(vendoring: &Vendoring) -> Result<()> {
    let vendored = remote::block_on(vendoring.run())?;
    output::warn_of(&vendored.warnings);
    for (paths, outcome) in [(vendored.saved, "saved"), (vendored.removed, "removed")] {
        paths.iter().for_each(|path| output::tell(&output::plain(&format!("{} {outcome}", path.display()))));
    }
    for path in vendored.unlisted {
        output::warn_of(&[format!("{} is not a listed dependency, but stays and will be rendered", path.display())]);
    }
    Ok(())
}

fn list(chart: &Path, max_width: usize) -> Result<()> {
    let package = Package::load(chart)?;
    output::warn_of(&package.warnings);
    let row = |wanted: &chart::Dependency| {
        let present: Vec<_> = package.subcharts.iter().filter(|chart| chart.name() == wanted.name).collect();
        let fits = wanted.version.is_empty() || present.iter().any(|chart| wanted.is_met_by(&chart.metadata));
        let status = match (present.is_empty(), fits) {
            (true, _) => "missing",
            (false, true) => "ok",
            (false, false) => "wrong version",
        };
        [wanted.name.clone(), wanted.version.clone(), remote::redact(&wanted.repository), status.into()]
            .map(|cell| cut(cell, max_width))
    };
    let rows = package.metadata.dependencies.iter().map(row);
    output::print(&output::table(["NAME", "VERSION", "REPOSITORY", "STATUS"], rows))
}

fn cut(cell: String, max_width: usize) -> String {
    if max_width == 0 || cell.chars().count() <= max_width {
        return cell;
    }
    cell.chars().take(max_width.saturating_sub(3)).chain("...".chars()).take(max_width).collect()
}
