//! The HTTP client that repositories and registries share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Certificate, Client, Identity, Response, redirect};

use super::{Access, retry};
use crate::source::File;

pub(super) const MAX_REDIRECTS: usize = 10;
pub(super) const MAX_FILE: usize = 100 << 20;
const SILENCE: Duration = Duration::from_secs(60);
const WHOLE_DOWNLOAD: Duration = Duration::from_secs(15 * 60);

/// It follows no redirect, so that each caller decides where credentials go.
pub(super) fn client(access: &Access) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("waybill/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_gzip()
        .connect_timeout(SILENCE)
        .read_timeout(SILENCE)
        .timeout(WHOLE_DOWNLOAD)
        .tls_danger_accept_invalid_certs(access.insecure_skip_tls_verify);
    let pem = |path: &Path| anyhow::Ok(File::read(path)?.text()?.into_owned());
    if let Some(path) = &access.ca_file {
        let roots = Certificate::from_pem_bundle(pem(path)?.as_bytes()).unwrap_or_default();
        ensure!(!roots.is_empty(), "{} holds no PEM certificate", path.display());
        builder = builder.tls_certs_only(roots);
    }
    match (&access.cert_file, &access.key_file) {
        (None, None) => {}
        (Some(certificate), Some(key)) => {
            let identity = Identity::from_pem(format!("{}\n{}", pem(certificate)?, pem(key)?).as_bytes()).ok();
            builder = builder.identity(identity.with_context(|| {
                format!("{} and {} are not a PEM certificate and its key", certificate.display(), key.display())
            })?);
        }
        _ => bail!("a client certificate needs both --cert-file and --key-file"),
    }
    builder.build().context("cannot set up TLS")
}

/// Who answered, which after a redirect is not who was asked, and with which status.
pub(super) fn answered(response: &Response) -> String {
    let server = response.url().authority().rsplit('@').next().unwrap_or_default();
    format!("{server} answered {}", response.status())
}

pub(super) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let expected = usize::try_from(response.content_length().unwrap_or(0))?;
    check_size(expected, limit)?;
    let mut bytes = Vec::with_capacity(expected);
    while let Some(chunk) = response.chunk().await.map_err(|error| retry::broken(error, ""))? {
        check_size(bytes.len() + chunk.len(), limit)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub(super) fn check_size(size: usize, limit: usize) -> Result<()> {
    ensure!(size <= limit, "it is over the limit of {} MiB", limit >> 20);
    Ok(())
}
