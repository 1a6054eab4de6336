//! Downloads a chart, and checks each part against its digest.

use anyhow::{Context, Result, ensure};

use super::manifest::{Descriptor, digest_of};
use super::reference::{Reference, sha256_of, tag_of};
use super::session::{Fetched, MAX_DOCUMENT, Session};
use super::tags;
use crate::remote::{Access, Archive, Settings, transport};

/// A chart from a registry.
pub struct Pulled {
    /// The last part of its path in the registry.
    pub name: String,
    /// Its tag as a version, or its own version if only a digest named it.
    pub version: String,
    /// Its archive.
    pub bytes: Vec<u8>,
    /// The digest of its manifest, with `sha256:`.
    pub digest: String,
}

/// Fetches `oci://HOST/PATH[:TAG][@DIGEST]`. `version` may be a range.
pub async fn pull(
    reference: &str,
    version: Option<&str>,
    devel: bool,
    access: &Access,
    settings: &Settings,
) -> Result<Pulled> {
    let reference = Reference::parse(reference)?;
    let session = Session::new(&reference.host, access, settings)?;
    let mut download = Download { session, reference: &reference, settings };
    download.chart(version, devel).await.with_context(|| format!("cannot pull {reference}"))
}

struct Download<'a> {
    session: Session<'a>,
    reference: &'a Reference,
    settings: &'a Settings,
}

impl Download<'_> {
    async fn chart(&mut self, wanted: Option<&str>, devel: bool) -> Result<Pulled> {
        let reference = self.reference;
        let is_versioned = reference.tag.is_some() || wanted.is_some_and(|wanted| !wanted.is_empty());
        let (manifest, version) = match &reference.digest {
            Some(digest) if !is_versioned => (self.content("manifests", digest, MAX_DOCUMENT).await?, None),
            _ => {
                let version = tags::choose(&mut self.session, reference, wanted, devel).await?;
                (self.tagged(&version).await.with_context(|| format!("version {version}"))?, Some(version))
            }
        };
        let digest = digest_of(&manifest);
        ensure!(reference.digest.as_ref().is_none_or(|pinned| *pinned == digest), "that version's digest is {digest}");

        let layer = Descriptor::chart_in(&manifest)?;
        transport::check_size(layer.size, transport::MAX_FILE)?;
        let bytes = self.content("blobs", &layer.digest, transport::MAX_FILE).await?;
        let version = match version {
            Some(version) => version,
            None => Archive::new(reference.name(), bytes.clone())?.version().into(),
        };
        Ok(Pulled { name: reference.name().into(), version, bytes, digest })
    }

    /// A tag can move, so its manifest is always fetched.
    async fn tagged(&mut self, version: &str) -> Result<Vec<u8>> {
        let Fetched { headers, body: manifest, .. } = self.get("manifests", &tag_of(version)?, MAX_DOCUMENT).await?;
        let stated = headers.get("docker-content-digest").filter(|digest| digest.as_bytes().starts_with(b"sha256:"));
        ensure!(stated.is_none_or(|stated| *stated == digest_of(&manifest)), "its manifest does not match its digest");
        Ok(manifest)
    }

    async fn content(&mut self, kind: &str, digest: &str, limit: usize) -> Result<Vec<u8>> {
        if let Some(bytes) = self.settings.cache.get(sha256_of(digest)?) {
            return Ok(bytes);
        }
        let bytes = self.get(kind, digest, limit).await?.body;
        ensure!(digest_of(&bytes) == digest, "what the registry sent does not match the digest {digest}");
        self.settings.cache.put(&bytes);
        Ok(bytes)
    }

    async fn get(&mut self, kind: &str, name: &str, limit: usize) -> Result<Fetched> {
        let url = self.session.url(&format!("{}/{kind}/{name}", self.reference.repository))?;
        self.session.fetch(&url, limit).await
    }
}
