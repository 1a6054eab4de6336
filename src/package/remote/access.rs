//! How to reach a server, and as whom.

use std::path::PathBuf;
use std::time::Duration;

/// Credentials and TLS settings. It has no `Debug`, so that no message can show a password.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Access {
    /// For basic authentication.
    pub username: Option<String>,
    /// For basic authentication.
    pub password: Option<String>,
    /// PEM certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's PEM key.
    pub key_file: Option<PathBuf>,
    /// Whether any server certificate will do.
    pub insecure_skip_tls_verify: bool,
    /// Whether a registry speaks HTTP.
    pub plain_http: bool,
    /// Whether a repository's credentials also go to other hosts that its index names.
    pub pass_credentials: bool,
    /// How long one request may take, in place of the usual limits. Zero sets no limit.
    pub timeout: Option<Duration>,
}

impl Access {
    /// These settings, with `stored` filling in the unset ones. A user and a password always come from the same source.
    pub(super) fn or(&self, stored: Self) -> Self {
        let login = if self.username.is_some() { self } else { &stored };
        let identity = if self.cert_file.is_some() { self } else { &stored };
        Self {
            username: login.username.clone(),
            password: self.password.clone().or_else(|| login.password.clone()),
            cert_file: identity.cert_file.clone(),
            key_file: identity.key_file.clone(),
            ca_file: self.ca_file.clone().or(stored.ca_file),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify || stored.insecure_skip_tls_verify,
            plain_http: self.plain_http,
            pass_credentials: self.pass_credentials || stored.pass_credentials,
            timeout: self.timeout,
        }
    }
}
