//! The OCI manifests and media types that describe a chart in a registry.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::package::remote::sha256;

pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(super) const CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
pub(super) const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
pub(super) const PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
/// The media type of a chart before Helm 3.7.
const EARLY_CHART: &str = "application/tar+gzip";

/// A blob, as a manifest names it.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    media_type: String,
    pub digest: String,
    pub size: usize,
}

impl Descriptor {
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.into(), digest: digest_of(bytes), size: bytes.len() }
    }
}

/// An image manifest, which has layers, or an image index, which lists manifests.
#[derive(Deserialize)]
pub(super) struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).context("its manifest is malformed")
    }

    /// The layer that holds a chart.
    pub fn chart(&self) -> Option<&Descriptor> {
        self.layers.iter().flatten().find(|layer| matches!(&*layer.media_type, CHART | EARLY_CHART))
    }

    /// The layer that holds the chart's provenance file.
    pub fn provenance(&self) -> Option<&Descriptor> {
        self.layers.iter().flatten().find(|layer| layer.media_type == PROVENANCE)
    }

    /// The digests of the listed manifests that may lead to a chart.
    pub fn listed(&self) -> impl Iterator<Item = String> {
        let listed = self.manifests.iter().flatten().filter(|entry| matches!(&*entry.media_type, MANIFEST | INDEX));
        listed.map(|entry| entry.digest.clone())
    }
}

pub(super) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}
