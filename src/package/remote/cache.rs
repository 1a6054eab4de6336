//! Archives by their SHA-256.

use std::fs;
use std::path::{Path, PathBuf};

use crate::package::source::write_atomically;
use sha2::{Digest, Sha256};

/// A folder of archives, each named by its digest.
#[derive(Clone, Debug)]
pub struct Cache(PathBuf);

impl Cache {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The archive with this digest, with or without `sha256:`, if it is there and intact.
    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        let digest = hex::decode(digest.trim_start_matches("sha256:")).ok().filter(|bytes| bytes.len() == 32)?;
        let digest = hex::encode(digest);
        fs::read(self.path(&digest)).ok().filter(|bytes| sha256(bytes) == digest)
    }

    /// Stores an archive. Errors are ignored, since a full or read-only cache only costs another download.
    pub fn put(&self, bytes: &[u8]) {
        let _ = write_atomically(&self.path(&sha256(bytes)), bytes, 0o600);
    }

    /// What [`Self::note`] last stored under `key`.
    pub fn noted(&self, key: &str) -> Option<String> {
        fs::read_to_string(self.0.join("notes").join(sha256(key.as_bytes()))).ok()
    }

    /// Stores what a name stood for, such as a version's digest, for a later run that may not fetch.
    pub fn note(&self, key: &str, text: &str) {
        if self.noted(key).as_deref() != Some(text) {
            let _ = write_atomically(&self.0.join("notes").join(sha256(key.as_bytes())), text.as_bytes(), 0o600);
        }
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.0.join(&digest[..2]).join(format!("{digest}.chart"))
    }
}

/// The digest in lowercase hexadecimal, without a prefix.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
