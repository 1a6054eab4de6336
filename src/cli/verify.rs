//! `waybill verify`, and the flags with which other commands verify a chart.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::output;
use crate::package::provenance::{self, Keyring, Verified};
use crate::package::source::File;

#[derive(Args)]
pub(super) struct Verify {
    /// A chart's .tgz, with its .prov file beside it
    archive: PathBuf,
    /// The public keys to trust [default: ~/.gnupg/pubring.gpg]
    #[arg(long, value_name = "FILE")]
    keyring: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Verifying {
    /// Refuse a chart that no key in the keyring has signed
    #[arg(long, help_heading = "Fetching")]
    verify: bool,
    /// With --verify, the public keys to trust [default: ~/.gnupg/pubring.gpg]
    #[arg(long, value_name = "FILE", help_heading = "Fetching")]
    keyring: Option<PathBuf>,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        let (_, verified) = read_verified(&self.archive, &Keyring::read(self.keyring.as_deref())?)?;
        print(&verified)
    }
}

impl Verifying {
    /// The keys to verify with, or nothing without `--verify`.
    pub fn keyring(&self) -> Result<Option<Keyring>> {
        self.verify.then(|| Keyring::read(self.keyring.as_deref())).transpose()
    }
}

/// Reads a local archive and verifies it. Callers use the returned bytes, since the file could change afterwards.
pub(super) fn read_verified(path: &Path, keyring: &Keyring) -> Result<(File, Verified)> {
    let shown = path.display();
    ensure!(
        !path.is_dir(),
        "cannot verify {shown}: it is a folder, and only archives are signed\nhelp: `waybill package --sign` makes one"
    );
    let is_archive = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tgz"));
    ensure!(is_archive, "cannot verify {shown}: it is not a .tgz file");
    let (archive, provenance) = (File::read(path)?, File::read(&provenance::path_beside(path))?);
    let verified = keyring.verify(&path.file_name().unwrap_or_default().to_string_lossy(), &archive, &provenance)?;
    Ok((archive, verified))
}

/// Scripts read these lines, so they have Helm's labels.
pub(super) fn print(Verified { names, fingerprint, digest }: &Verified) -> Result<()> {
    let signers: String = names.iter().map(|name| format!("Signed by: {}\n", name.replace('\n', " "))).collect();
    output::print(&format!("{signers}Using Key With Fingerprint: {fingerprint}\nChart Hash Verified: {digest}\n"))
}
