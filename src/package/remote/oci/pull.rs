//! Downloads a chart, and checks each part against its digest.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::manifest::{Descriptor, Manifest, digest_of};
use super::reference::{Reference, sha256_of, tag_of};
use super::session::{Fetched, MAX_DOCUMENT, Session};
use super::tags;
use crate::package::remote::origin::Origin;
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
    let mut download = Download::new(&reference, access, settings)?;
    download.chart(version, devel).await.with_context(|| format!("cannot pull {reference}"))
}

/// What it takes to fetch and check the provenance file of a pulled chart.
pub struct Pulled {
    /// `NAME-VERSION.tgz`, from the reference and its tag. The archive's own name could be that of any signed chart.
    pub file_name: String,
    reference: Reference,
    access: Access,
    layer: Option<Descriptor>,
}

impl Pulled {
    /// The provenance layer of the manifest that the chart came from, even if its tag has moved since.
    pub async fn provenance(&self, settings: &Settings) -> Result<Vec<u8>> {
        let layer = self.layer.as_ref().context("it was pushed without one")?;
        Download::new(&self.reference, &self.access, settings)?.content("blobs", &layer.digest, MAX_DOCUMENT).await
    }
}

struct Download<'a> {
    session: Session<'a>,
    reference: &'a Reference,
    access: &'a Access,
    settings: &'a Settings,
}

impl<'a> Download<'a> {
    fn new(reference: &'a Reference, access: &'a Access, settings: &'a Settings) -> Result<Self> {
        Ok(Self { session: Session::with(reference, "pull", access, settings)?, reference, access, settings })
    }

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

        let (layer, provenance) = self.layers(&manifest).await?;
        transport::check_size(layer.size, transport::MAX_FILE)?;
        let bytes = self.content("blobs", &layer.digest, transport::MAX_FILE).await?;
        let archive = Archive::new(&reference.to_string(), bytes)?;
        let version = version.unwrap_or_else(|| archive.version().into());
        let file_name = format!("{}-{version}.tgz", reference.repository.rsplit('/').next().unwrap_or_default());
        let pulled = Pulled { file_name, reference: reference.clone(), access: self.access.clone(), layer: provenance };
        Ok((version, Archive { origin: Some(Origin::Registry(pulled.into())), ..archive }))
    }

    /// Finds the layers of the chart and its provenance. An image index may list the chart beside the images that it runs.
    async fn layers(&mut self, root: &[u8]) -> Result<(Descriptor, Option<Descriptor>)> {
        let (mut pending, mut seen) = (vec![Manifest::parse(root)?], HashSet::new());
        let (mut found, mut provenance) = (None::<Descriptor>, None);
        while let Some(manifest) = pending.pop() {
            if let Some(layer) = manifest.chart() {
                ensure!(
                    found.replace(layer.clone()).is_none_or(|other| other.digest == layer.digest),
                    "it is an index of several charts\nhelp: name one by the digest of its manifest"
                );
                provenance = provenance.or(manifest.provenance().cloned());
            }
            for digest in manifest.listed() {
                if seen.insert(digest.clone()) {
                    ensure!(seen.len() <= MAX_MANIFESTS, "it is an index of over {MAX_MANIFESTS} manifests");
                    pending.push(Manifest::parse(&self.content("manifests", &digest, MAX_DOCUMENT).await?)?);
                }
            }
        }
        Ok((found.context("it is not a Helm chart")?, provenance))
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
