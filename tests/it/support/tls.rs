//! TLS for servers on loopback.

use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

/// A new self-signed certificate for 127.0.0.1.
pub struct Identity(rcgen::CertifiedKey<rcgen::KeyPair>);

impl Default for Identity {
    fn default() -> Self {
        Self(rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap())
    }
}

impl Identity {
    /// The certificate, as PEM.
    pub fn certificate(&self) -> String {
        self.0.cert.pem()
    }

    /// Its key, as PEM.
    pub fn key(&self) -> String {
        self.0.signing_key.serialize_pem()
    }

    /// The settings of a server that presents it, and that admits only `client` if one is given.
    pub fn server(&self, client: Option<&Self>) -> Arc<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
            let mut roots = RootCertStore::empty();
            roots.add(client.0.cert.der().clone()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        });
        let key = PrivatePkcs8KeyDer::from(self.0.signing_key.serialize_der());
        ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![self.0.cert.der().clone()], key.into())
            .map(Arc::new)
            .unwrap()
    }
}
