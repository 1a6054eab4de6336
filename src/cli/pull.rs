//! `waybill pull`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::fetching::{Fetched, Fetching};
use super::{output, verify};
use crate::package::provenance;
use crate::package::source::write_atomically;

#[derive(Args)]
pub(super) struct Pull {
    /// REPOSITORY/NAME, an oci:// reference, the URL of an archive, or a name with --repo
    #[arg(required = true, value_name = "CHART")]
    charts: Vec<String>,
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    destination: PathBuf,
    /// Unpack the chart into a folder with its name
    #[arg(long)]
    untar: bool,
    /// With --untar, the folder to unpack in, under the destination
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    untardir: PathBuf,
    /// Save the .prov file too, without verifying it
    #[arg(long)]
    prov: bool,
    #[command(flatten)]
    fetching: Fetching,
}

impl Pull {
    pub fn run(&self) -> Result<()> {
        for chart in &self.charts {
            let reference = self.fetching.reference(chart).with_context(|| {
                format!("{chart} names no remote chart\nhelp: give REPOSITORY/NAME or a URL, or pass --repo")
            })?;
            let Fetched { archive, provenance, verified } = self.fetching.fetch(&reference, self.prov)?;
            if self.untar {
                archive.expand(&self.destination.join(&self.untardir))?;
            } else {
                // Scripts expect the name that the server gave the file.
                let served = archive.packed.path.rsplit('/').next().filter(|name| name.ends_with(".tgz"));
                let name = served.filter(|name| !name.contains('%')).map_or_else(|| archive.file_name(), String::from);
                let path = self.destination.join(name);
                write_atomically(&path, archive.packed.bytes()?, 0o644)?;
                if let Some(fetched) = provenance {
                    write_atomically(&provenance::path_beside(&path), fetched.file.bytes()?, 0o644)?;
                }
            }
            verified.iter().try_for_each(verify::print)?;
            output::tell(&output::plain(&format!("pulled {} {}", archive.name(), archive.version())));
        }
        Ok(())
    }
}
