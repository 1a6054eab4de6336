//! The HTTP client that repositories and registries share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::LOCATION;
use reqwest::{Certificate, Client, Identity, Response, Url, redirect};

use super::{Access, retry};
use crate::advice::Advice;
use crate::package::source::File;

const MAX_REDIRECTS: usize = 10;
pub(super) const MAX_FILE: usize = 100 << 20;
const SILENCE: Duration = Duration::from_secs(60);
const WHOLE_DOWNLOAD: Duration = Duration::from_secs(15 * 60);

/// Builds a client that follows no redirects, so that each caller decides where credentials go.
pub(super) fn client(access: &Access) -> Result<Client> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("waybill/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_gzip()
        .tls_danger_accept_invalid_certs(access.insecure_skip_tls_verify);
    builder = match access.timeout {
        None => builder.connect_timeout(SILENCE).read_timeout(SILENCE).timeout(WHOLE_DOWNLOAD),
        Some(Duration::ZERO) => builder,
        Some(timeout) => builder.timeout(timeout),
    };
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
        _ => bail!(Advice::GiveCertificateAndKey.error("a client certificate needs its key")),
    }
    builder.build().context("cannot set up TLS")
}

/// Follows redirects. `send` gets each address with the one before it, and decides which credentials go there.
pub(super) async fn follow_redirects(
    url: &Url,
    mut send: impl AsyncFnMut(&Url, Option<&Url>) -> Result<Response>,
) -> Result<Response> {
    let (mut url, mut previous) = (url.clone(), None);
    for _ in 0..=MAX_REDIRECTS {
        let response = send(&url, previous.as_ref()).await?;
        if !response.status().is_redirection() || !response.headers().contains_key(LOCATION) {
            return Ok(response);
        }
        previous = Some(std::mem::replace(&mut url, location(&response)?));
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

/// The URL in the `Location` header, where a redirect or an upload continues.
pub(super) fn location(response: &Response) -> Result<Url> {
    let location = response.headers().get(LOCATION).context("the answer has no Location")?;
    response.url().join(&String::from_utf8_lossy(location.as_bytes())).context("its redirect is not a URL")
}

/// The host that answered and its status, for messages. After a redirect, that is not the host that was asked.
pub(super) fn answered(response: &Response) -> String {
    let server = response.url().authority().rsplit('@').next().unwrap_or_default();
    format!("{server} answered {}", response.status())
}

pub(super) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let expected = usize::try_from(response.content_length().unwrap_or(0))?;
    check_size(expected, limit)?;
    let mut bytes = Vec::with_capacity(expected);
    while let Some(chunk) = response.chunk().await.map_err(|error| retry::broken(error, None))? {
        check_size(bytes.len() + chunk.len(), limit)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub(super) fn check_size(size: usize, limit: usize) -> Result<()> {
    ensure!(size <= limit, "it is over the limit of {} MiB", limit >> 20);
    Ok(())
}
