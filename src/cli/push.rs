//! `waybill push`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::fetching::{Paths, Reaching};
use super::output;
use crate::package::provenance;
use crate::package::remote::{self, Archive, oci};
use crate::package::source::File;

#[derive(Args)]
#[command(mut_arg("pass_credentials", |flag| flag.hide(true)))]
pub(super) struct Push {
    /// A chart's .tgz; a .prov file beside it goes with it
    archive: PathBuf,
    /// Such as oci://registry.example.com/charts; the chart's name and version are added
    remote: String,
    #[command(flatten)]
    reaching: Reaching,
    #[command(flatten)]
    paths: Paths,
}

impl Push {
    pub(super) fn run(&self) -> Result<()> {
        ensure!(!self.archive.is_dir(), "{} is a folder\nhelp: run `waybill package` first", self.archive.display());
        let archive = Archive::open(File::read(&self.archive)?)?;
        let provenance = provenance::path_beside(&self.archive);
        let provenance = provenance.exists().then(|| File::read(&provenance)).transpose()?;
        let (access, settings) = (self.reaching.access(), self.paths.settings()?);
        let pushed = remote::block_on(oci::push(&archive, provenance.as_ref(), &self.remote, &access, &settings))?;
        output::print(&format!("Pushed: {}\nDigest: {}\n", pushed.name, pushed.digest))
    }
}
