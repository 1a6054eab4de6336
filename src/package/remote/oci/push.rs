//! Uploads a chart.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::manifest::{CHART, CONFIG, Descriptor, MANIFEST, PROVENANCE, digest_of};
use super::reference::{Reference, tag_of};
use super::session::Session;
use crate::package::remote::retry::retried;
use crate::package::remote::{Access, Archive, Settings};
use crate::package::source::File;

const OPAQUE: &str = "application/octet-stream";

/// Where a chart now is.
pub struct Pushed {
    /// `HOST/PATH/NAME:VERSION`.
    pub name: String,
    /// The digest of its manifest, with `sha256:`.
    pub digest: String,
}

/// Uploads an archive under `oci://HOST[/PATH]`, by its own name and version.
pub async fn push(
    archive: &Archive,
    provenance: Option<&File>,
    remote: &str,
    access: &Access,
    settings: &Settings,
) -> Result<Pushed> {
    let (name, version) = (archive.name(), archive.version());
    ensure!(!version.is_empty(), "the Chart.yaml of {} has no version", archive.packed.path);
    let reference = Reference::parse(&format!("{}/{name}", remote.trim_end_matches('/')))
        .context("cannot push: the target must be like oci://HOST/PATH, to which the chart's name is added")?;
    ensure!(reference.tag.is_none() && reference.digest.is_none(), "the target cannot have a tag or a digest");
    let upload = async {
        let (tag, config) = (tag_of(version)?, archive.metadata.to_json());
        let mut upload =
            Upload { session: Session::with(&reference, "pull,push", access, settings)?, reference: &reference };
        let mut layers = vec![upload.blob(CHART, archive.packed.bytes()?).await?];
        if let Some(provenance) = provenance {
            layers.push(upload.blob(PROVENANCE, provenance.bytes()?).await?);
        }
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": upload.blob(CONFIG, config.to_string().as_bytes()).await?,
            "layers": layers,
            "annotations": annotations(&config),
        });
        upload.manifest(&tag, manifest.to_string()).await
    };
    let digest = upload.await.with_context(|| format!("cannot push to {reference}"))?;
    Ok(Pushed { name: format!("{}/{}:{version}", reference.host.0, reference.repository), digest })
}

/// What a registry shows of a chart. There is no date, so the same archive always gets the same digest.
fn annotations(chart: &Value) -> Map<String, Value> {
    let standard = |(key, value): (&str, &Value)| (format!("org.opencontainers.image.{key}"), value.clone());
    let defaults = [("description", &chart["description"]), ("url", &chart["home"]), ("source", &chart["sources"][0])];
    let own = chart["annotations"].as_object().cloned().unwrap_or_default();
    let fixed = [("title", &chart["name"]), ("version", &chart["version"])];
    let all = defaults.map(standard).into_iter().chain(own).chain(fixed.map(standard));
    all.filter(|(_, value)| value.is_string()).collect()
}

struct Upload<'a> {
    session: Session<'a>,
    reference: &'a Reference,
}

impl Upload<'_> {
    /// Uploads a blob. A failed upload may have used up its upload URL, so each attempt starts from the beginning.
    async fn blob(&mut self, media_type: &str, bytes: &[u8]) -> Result<Descriptor> {
        retried(async || self.blob_once(media_type, bytes).await).await
    }

    async fn blob_once(&mut self, media_type: &str, bytes: &[u8]) -> Result<Descriptor> {
        let (descriptor, session) = (Descriptor::of(media_type, bytes), &mut self.session);
        let blobs = session.url(&format!("{}/blobs/", self.reference.repository))?;
        let known = session.send(Method::HEAD, &blobs.join(&format!("./{}", descriptor.digest))?, None).await?;
        if !known.status().is_success() {
            let begun = session.demand(Method::POST, &blobs.join("uploads/")?, Some((OPAQUE, "".into()))).await?;
            let mut target = crate::package::remote::transport::location(&begun)?;
            target.query_pairs_mut().append_pair("digest", &descriptor.digest);
            session.demand(Method::PUT, &target, Some((OPAQUE, bytes.to_vec().into()))).await?;
        }
        Ok(descriptor)
    }

    async fn manifest(&mut self, tag: &str, manifest: String) -> Result<String> {
        let digest = digest_of(manifest.as_bytes());
        let url = self.session.url(&format!("{}/manifests/{tag}", self.reference.repository))?;
        retried(async || self.session.demand(Method::PUT, &url, Some((MANIFEST, manifest.clone().into()))).await)
            .await?;
        Ok(digest)
    }
}
