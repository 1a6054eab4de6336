//! Certificates of any shape, and servers that show them.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, SigningKey};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::aws_lc_rs::{default_provider, sign};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme, SupportedProtocolVersion,
};

/// A certificate with its key.
pub struct Certificate {
    /// The certificate, as DER.
    pub der: CertificateDer<'static>,
    /// Its key.
    pub key: KeyPair,
    params: CertificateParams,
}

fn with_unique_name(hosts: Vec<String>) -> CertificateParams {
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, format!("{:x}", fastrand::u64(..)));
    params
}

/// The fields of a CA.
pub fn for_ca() -> CertificateParams {
    let mut params = with_unique_name(Vec::new());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// The fields of a server at 127.0.0.1.
pub fn for_server() -> CertificateParams {
    with_unique_name(vec!["127.0.0.1".into()])
}

/// The fields of a client.
pub fn for_client() -> CertificateParams {
    let mut params = with_unique_name(Vec::new());
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params
}

impl Certificate {
    /// One with a new P-256 key. Without an issuer, it signs itself.
    pub fn new(params: CertificateParams, issuer: Option<&Self>) -> Self {
        Self::with_key(params, KeyPair::generate().unwrap(), issuer)
    }

    /// The same with the given key.
    pub fn with_key(params: CertificateParams, key: KeyPair, issuer: Option<&Self>) -> Self {
        let signed = match issuer {
            Some(issuer) => params.signed_by(&key, &Issuer::from_params(&issuer.params, &issuer.key)),
            None => params.self_signed(&key),
        };
        Self { der: signed.unwrap().der().clone(), key, params }
    }

    /// A self-signed certificate as X.509 v1, which has neither a version field nor extensions.
    pub fn into_v1(mut self) -> Self {
        let fields = |der: &[u8]| yasna::parse_der(der, |it| it.collect_sequence_of(|field| field.read_der())).unwrap();
        let sequence = |fields: &[Vec<u8>]| {
            yasna::construct_der(|it| it.write_sequence(|it| fields.iter().for_each(|der| it.next().write_der(der))))
        };
        let outer = fields(&self.der);
        let signed = sequence(&fields(&outer[0])[1..7]);
        let signature = self.key.sign(&signed).unwrap();
        let signature = yasna::construct_der(|it| it.write_bitvec_bytes(&signature, signature.len() * 8));
        self.der = sequence(&[signed, outer[1].clone(), signature]).into();
        assert_eq!(x509_parser::parse_x509_certificate(&self.der).unwrap().1.version().0, 0);
        self
    }

    /// The certificate, as PEM.
    pub fn pem(&self) -> String {
        pem::encode(&pem::Pem::new("CERTIFICATE", self.der.to_vec()))
    }

    /// Its key, as PEM.
    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// The settings of a server that shows it, followed by `chain`, and asks clients for theirs.
    pub fn server(&self, chain: &[&Self], versions: &[&'static SupportedProtocolVersion]) -> Arc<ServerConfig> {
        let key = sign::any_supported_type(&PrivatePkcs8KeyDer::from(self.key.serialize_der()).into()).unwrap();
        let chain = [self].iter().chain(chain).map(|certificate| certificate.der.clone()).collect();
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_protocol_versions(versions)
            .unwrap()
            .with_client_cert_verifier(Arc::new(AnyClient))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))));
        Arc::new(config)
    }
}

/// Like the API server, it only checks in the handshake that a client holds its certificate's key.
#[derive(Debug)]
struct AnyClient;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("this server takes client certificates only in TLS 1.3".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).unwrap();
        let algorithms = default_provider().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().raw.into(), signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
