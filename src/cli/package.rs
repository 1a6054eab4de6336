//! `waybill package`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::fetching::{Paths, Reaching};
use super::{dependency, output};
use crate::package::chart::Versions;
use crate::package::remote::Vendoring;
use crate::package::source::write_atomically;

#[derive(Args)]
pub(super) struct Package {
    /// The folders of charts
    #[arg(default_value = ".", value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// Where the archives go
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    destination: PathBuf,
    /// The version, in place of the one in Chart.yaml
    #[arg(long)]
    version: Option<String>,
    /// The appVersion, in place of the one in Chart.yaml
    #[arg(long, value_name = "VERSION")]
    app_version: Option<String>,
    /// Run `dependency update` first
    #[arg(short = 'u', long)]
    dependency_update: bool,
    #[command(flatten)]
    reaching: Reaching,
    #[command(flatten)]
    paths: Paths,
}

impl Package {
    pub(super) fn run(&self) -> Result<()> {
        let given = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
        let versions = Versions { chart: given(&self.version), app: given(&self.app_version) };
        for folder in &self.folders {
            if self.dependency_update {
                let (access, settings) = (&self.reaching.access(), &self.paths.settings()?);
                dependency::vendor(&Vendoring { folder, is_locked: false, refresh: true, access, settings })?;
            }
            let packed = versions.pack(folder)?;
            output::warn_of(&packed.warnings);
            let path = std::path::absolute(self.destination.join(&packed.file_name))?;
            write_atomically(&path, &packed.bytes, 0o666)?;
            // Scripts take the path from after the colon, as they do with Helm.
            output::print(&format!("Packaged: {}\n", path.display()))?;
        }
        Ok(())
    }
}
