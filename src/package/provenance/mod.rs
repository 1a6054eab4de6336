//! Provenance files: an archive's name and digest under an OpenPGP signature, in Helm's format.

mod keyring;
mod sign;
mod statement;
mod validity;
mod verify;

pub use keyring::Keyring;
pub use sign::Signer;
pub use verify::Verified;

use std::path::{Path, PathBuf};

/// Where the provenance file of a local archive is.
pub fn path_beside(archive: &Path) -> PathBuf {
    archive.with_added_extension("prov")
}
