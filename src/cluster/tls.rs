//! The client's side of TLS.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls_platform_verifier::BuilderVerifierExt;

use super::trust::Trust;

/// A client certificate with its key.
#[derive(Clone)]
pub(super) struct ClientCertificate {
    pair: Arc<CertifiedKey>,
    pub expires: Timestamp,
}

impl PartialEq for ClientCertificate {
    fn eq(&self, other: &Self) -> bool {
        self.pair.cert == other.pair.cert
    }
}

impl ClientCertificate {
    /// rustls has this check of the pair too, but it cannot read X.509 v1, which MicroK8s issues.
    /// A PEM error may quote the key, so none is passed on.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
        let chain = certificates(chain);
        let leaf = chain.first().and_then(|der| x509_parser::parse_x509_certificate(der).ok());
        let (_, leaf) = leaf.context("the client certificate is not a PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(key).ok().context("the client key is not an unencrypted PEM key")?;
        let key = aws_lc_rs::sign::any_supported_type(&key).ok().context("the client key's type is not supported")?;
        ensure!(
            key.public_key().is_none_or(|public| *public == *leaf.public_key().raw),
            "the client key does not belong to the client certificate"
        );
        let expires = Timestamp::from_second(leaf.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
        Ok(Self { pair: Arc::new(CertifiedKey::new(chain.clone(), key)), expires })
    }
}

/// Without `trust`, the system decides which servers to trust.
pub(super) fn settings(trust: Option<Trust>, certificate: Option<&ClientCertificate>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?;
    let builder = match trust {
        Some(trust) => builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)),
        None => builder.with_platform_verifier().context("cannot load the system's CAs")?,
    };
    Ok(match certificate {
        Some(it) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(it.pair.clone()))),
        None => builder.with_no_client_auth(),
    })
}

/// The certificates in a PEM text.
pub(super) fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect()
}

/// The content of a kubeconfig's setting `name`, which is a `file`, or base64 `data` under `name`-data.
pub(super) fn data_or_file(name: &str, data: &str, file: &str) -> Result<Option<Vec<u8>>> {
    let content = match (data, file) {
        ("", "") => return Ok(None),
        ("", _) => std::fs::read(file).with_context(|| format!("cannot read the {name} {file}")),
        _ => BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok().context(format!("{name}-data is not base64")),
    };
    content.map(Some)
}
