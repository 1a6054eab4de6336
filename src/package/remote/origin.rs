//! Where an archive was fetched from, which is where its provenance file is too.

use std::sync::Arc;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::http::Server;
use super::{Archive, Settings, oci, redact};
use crate::package::provenance::{Keyring, Verified};
use crate::package::source::File;

pub(super) enum Origin {
    /// The provenance file has the archive's URL with `.prov` added, and gets the same credentials.
    Server(Arc<Server>, Url),
    /// The provenance file is a layer of the chart's manifest.
    Registry(Box<oci::Pulled>),
}

/// A fetched provenance file.
pub struct Provenance {
    /// Its content.
    pub file: File,
    /// The name under which the archive was asked for, and so must have been signed.
    archive_name: String,
}

impl Archive {
    /// Fetches the archive's provenance file, also if the archive came from the cache.
    pub async fn provenance(&self, settings: &Settings) -> Result<Provenance> {
        let fetch = async {
            match self.origin.as_ref().context("it was not fetched from a server")? {
                Origin::Server(server, url) => {
                    let name = url.path().rsplit('/').next().unwrap_or_default();
                    let mut beside = url.clone();
                    beside.set_path(&format!("{}.prov", url.path()));
                    let file = File::new(&redact(beside.as_str()), server.archive(&beside).await?);
                    anyhow::Ok(Provenance { file, archive_name: percent_decode_str(name).decode_utf8_lossy().into() })
                }
                Origin::Registry(pulled) => {
                    let file = File::new("its provenance layer", pulled.provenance(settings).await?);
                    Ok(Provenance { file, archive_name: pulled.file_name.clone() })
                }
            }
        };
        fetch.await.with_context(|| format!("cannot get the provenance file of {}", self.packed.path))
    }

    /// Fetches the provenance file, and checks the archive against it.
    pub async fn verify(&self, keyring: &Keyring, settings: &Settings) -> Result<(Provenance, Verified)> {
        let provenance = self.provenance(settings).await?;
        let verified = keyring.verify(&provenance.archive_name, &self.packed, &provenance.file)?;
        Ok((provenance, verified))
    }
}
