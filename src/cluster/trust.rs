//! Which server certificates are accepted.
//!
//! rustls checks the chain, but takes a trusted certificate for no more than a name and a key. For kubectl it may be
//! the server's own, and if it signed the chain, it must be a CA that is valid. This file adds those rules.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::ensure;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::public_key_to_spki;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{X509Certificate, X509Version};

use super::tls;

static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| aws_lc_rs::default_provider().signature_verification_algorithms);

/// The servers to trust. In either case the server must hold the key of its certificate.
#[derive(Debug)]
pub(super) enum Trust {
    Anyone,
    /// Those that show one of these certificates, or a chain that leads to one.
    Only {
        roots: Vec<CertificateDer<'static>>,
        /// Read again for each connection, since a pod's CA is rotated in place.
        file: Option<PathBuf>,
    },
}

impl Trust {
    pub fn only(
        roots: impl IntoIterator<Item = CertificateDer<'static>>,
        file: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let roots: Vec<_> = roots.into_iter().collect();
        ensure!(roots.iter().any(|root| parse(root).is_ok()), "the CA holds no PEM certificate");
        Ok(Self::Only { roots, file })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Self::Only { roots, file } = self else { return Ok(ServerCertVerified::assertion()) };
        let on_disk = file.as_ref().and_then(|file| std::fs::read(file).ok()).map(|pem| tls::certificates(&pem));
        let roots = on_disk.as_ref().filter(|roots| !roots.is_empty()).unwrap_or(roots);
        let leaf = ParsedCertificate::try_from(certificate)?;
        if roots.iter().any(|root| **root == **certificate) {
            check_validity_and_purpose(&parse(certificate)?, now)?;
        } else {
            check_chain(&leaf, intermediates, roots, now)?;
        }
        verify_server_name(&leaf, name)?;
        Ok(ServerCertVerified::assertion())
    }

    /// rustls has this only for certificates that it can read, and `Anyone` takes X.509 v1 too.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let key = certificate.public_key();
        let bits = &key.subject_public_key.data;
        let of_scheme = ALGORITHMS.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithm = (of_scheme.flat_map(|(_, algorithms)| *algorithms))
            .find(|algorithm| *public_key_to_spki(&algorithm.public_key_alg_id(), bits) == *key.raw);
        match algorithm.map(|algorithm| algorithm.verify_signature(bits, message, signed.signature())) {
            Some(Ok(())) => Ok(HandshakeSignatureValid::assertion()),
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &parse(certificate)?.public_key().raw.into(), signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}

/// Tries each root by itself, so that it is known which one has to be valid.
fn check_chain(
    leaf: &ParsedCertificate,
    intermediates: &[CertificateDer],
    roots: &[CertificateDer<'static>],
    now: UnixTime,
) -> Result<(), Error> {
    let intermediates: Vec<_> =
        intermediates.iter().filter(|der| parse(der).is_ok_and(|it| may_sign(&it))).cloned().collect();
    let unknown = Error::from(CertificateError::UnknownIssuer);
    let mut failure = unknown.clone();
    for der in roots {
        let Some(root) = parse(der).ok().filter(may_sign) else { continue };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates([der.clone()]);
        // A server sends its chain from the leaf upward.
        let depth = root.basic_constraints().ok().flatten().and_then(|it| it.value.path_len_constraint);
        let allowed = &intermediates[..intermediates.len().min(depth.map_or(usize::MAX, |depth| depth as usize))];
        let chain = verify_server_cert_signed_by_trust_anchor(leaf, &store, allowed, now, ALGORITHMS.all);
        match chain.and_then(|()| Ok(check_validity_and_purpose(&root, now)?)) {
            Ok(()) => return Ok(()),
            Err(error) if error != unknown => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

/// X.509 v1 has no way to say that it is a CA.
fn may_sign(certificate: &X509Certificate) -> bool {
    (certificate.is_ca() || certificate.version() == X509Version::V1)
        && certificate.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
}

fn check_validity_and_purpose(certificate: &X509Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    let purposes = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if purposes.is_some_and(|purposes| !purposes.value.server_auth && !purposes.value.any) {
        Err(CertificateError::InvalidPurpose)
    } else if certificate.extensions().iter().any(|it| it.critical && it.parsed_extension().unsupported()) {
        Err(CertificateError::UnhandledCriticalExtension)
    } else {
        Ok(())
    }
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, CertificateError> {
    x509_parser::parse_x509_certificate(der).map(|(_, it)| it).map_err(|_| CertificateError::BadEncoding)
}
