//! `waybill package`.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::fetching::{Paths, Reaching};
use super::{dependency, output};
use crate::package::chart::Versions;
use crate::package::provenance::{self, Keyring, Signer};
use crate::package::remote::Vendoring;
use crate::package::source::{File, write_atomically};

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
    signing: Signing,
    #[command(flatten)]
    reaching: Reaching,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Args)]
struct Signing {
    /// Write a signed .prov file beside each archive
    #[arg(long, help_heading = "Signing")]
    sign: bool,
    /// The key's user ID, or a part of it
    #[arg(long, value_name = "NAME", help_heading = "Signing")]
    key: Option<String>,
    /// The file that holds the secret key [default: ~/.gnupg/pubring.gpg]
    #[arg(long, value_name = "FILE", help_heading = "Signing")]
    keyring: Option<PathBuf>,
    /// A file whose first line unlocks the key, or - for standard input [default: $HELM_KEY_PASSPHRASE]
    #[arg(long, value_name = "FILE", help_heading = "Signing")]
    passphrase_file: Option<PathBuf>,
}

impl Signing {
    fn signer(&self) -> Result<Signer> {
        let key = self.key.as_deref().filter(|key| !key.is_empty()).context("--sign needs --key")?;
        Keyring::read(self.keyring.as_deref())?.signer(key, || self.passphrase())
    }

    fn passphrase(&self) -> Result<Vec<u8>> {
        let Some(path) = &self.passphrase_file else {
            let given = env::var_os("HELM_KEY_PASSPHRASE").map(|text| text.into_encoded_bytes());
            return given.context("it is locked\nhelp: pass --passphrase-file, or set HELM_KEY_PASSPHRASE");
        };
        let file = File::read(path)?;
        let line = file.bytes()?.split(|byte| *byte == b'\n').next().unwrap_or_default();
        Ok(line.strip_suffix(b"\r").unwrap_or(line).into())
    }
}

impl Package {
    pub(super) fn run(&self) -> Result<()> {
        let given = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
        let versions = Versions { chart: given(&self.version), app: given(&self.app_version) };
        // A key that cannot sign must not leave an unsigned archive behind.
        let signer = self.signing.sign.then(|| self.signing.signer()).transpose()?;
        for folder in &self.folders {
            if self.dependency_update {
                let (access, settings) = (&self.reaching.access(), &self.paths.settings()?);
                dependency::vendor(&Vendoring {
                    folder,
                    is_locked: false,
                    refresh: true,
                    access,
                    keyring: None,
                    settings,
                })?;
            }
            let packed = versions.pack(folder)?;
            output::warn_of(&packed.warnings);
            let path = std::path::absolute(self.destination.join(&packed.file_name))?;
            if let Some(signer) = &signer {
                let text = signer.sign(&packed.metadata, &packed.file_name, &packed.bytes)?;
                write_atomically(&provenance::path_beside(&path), text.as_bytes(), 0o666)?;
            }
            write_atomically(&path, &packed.bytes, 0o666)?;
            // Scripts take the path from after the colon, as they do with Helm.
            output::print(&format!("Packaged: {}\n", path.display()))?;
        }
        Ok(())
    }
}
