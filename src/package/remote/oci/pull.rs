//! Downloads a chart, and checks each part against its digest.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::manifest::{Descriptor, Manifest, digest_of};
use super::reference::{Reference, sha256_of, tag_of};
use super::session::{Fetched, MAX_DOCUMENT, Session};
use super::tags;
use crate::package::remote::{Access, Archive, Settings, transport};

const MAX_MANIFESTS: usize = 100;

/// Fetches `oci://HOST/PATH[:TAG][@DIGEST]`, where `version` may be a range. Returns a version and the archive. The
/// version is the tag's, or the chart's own if only a digest was given.
pub async fn pull(
    reference: &str,
    version: Option<&str>,
    devel: bool,
    access: &Access,
    settings: &Settings,
) -> Result<(String, Archive)> {
    let reference = Reference::parse(reference)?;
    let session = Session::with(&reference, "pull", access, settings)?;
    let mut download = Download { session, reference: &reference, settings };
    download.chart(version, devel).await.with_context(|| format!("cannot pull {reference}"))
}

struct Download<'a> {
    session: Session<'a>,
    reference: &'a Reference,
    settings: &'a Settings,
}

impl Download<'_> {
    async fn chart(&mut self, wanted: Option<&str>, devel: bool) -> Result<(String, Archive)> {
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

        let layer = self.chart_layer(&manifest).await?;
        transport::check_size(layer.size, transport::MAX_FILE)?;
        let bytes = self.content("blobs", &layer.digest, transport::MAX_FILE).await?;
        let archive = Archive::new(&reference.to_string(), bytes)?;
        Ok((version.unwrap_or_else(|| archive.version().into()), archive))
    }

    /// Finds the chart's layer. An image index may list the chart beside the images that it runs.
    async fn chart_layer(&mut self, root: &[u8]) -> Result<Descriptor> {
        let (mut pending, mut seen) = (vec![Manifest::parse(root)?], HashSet::new());
        let mut found: Option<Descriptor> = None;
        while let Some(manifest) = pending.pop() {
            if let Some(layer) = manifest.chart() {
                ensure!(
                    found.replace(layer.clone()).is_none_or(|other| other.digest == layer.digest),
                    "it is an index of several charts\nhelp: name one by the digest of its manifest"
                );
            }
            for digest in manifest.listed() {
                if seen.insert(digest.clone()) {
                    ensure!(seen.len() <= MAX_MANIFESTS, "it is an index of over {MAX_MANIFESTS} manifests");
                    pending.push(Manifest::parse(&self.content("manifests", &digest, MAX_DOCUMENT).await?)?);
                }
            }
        }
        found.context("it is not a Helm chart")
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
