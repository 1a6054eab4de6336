//! The bearer token and the client certificate, and their renewal.
//!
//! Left to kube, a plugin would run several times at the start, and for each request in its token's last minute.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::oidc::Oidc;
use super::plugin;
use super::tls::{self, ClientCertificate};
use super::user_entry::UserEntry;
use crate::object::manifest::text;

/// How long a token from a file is used before the file is read again.
const FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

/// A credential, and where the next one comes from.
pub(super) struct Credentials {
    source: Option<Arc<Source>>,
    current: Mutex<Credential>,
}

enum Source {
    File(String),
    Oidc(Oidc),
    Plugin(Box<ExecConfig>),
}

/// What a request shows to the server.
#[derive(Clone)]
pub(super) struct Credential {
    /// The value of the `Authorization` header.
    pub header: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    obtained: Instant,
    expires: Timestamp,
}

impl Credentials {
    /// Takes the credentials out of `user`. Only a password and the `gcp` provider are left for kube to handle.
    pub async fn take_from(user: &mut AuthInfo, entry: Option<UserEntry>) -> Result<Self> {
        let settings = json!(user);
        let [inline, file, username] = ["token", "tokenFile", "username"].map(|key| text(&settings[key]));
        let has_token = !inline.is_empty() || !file.is_empty();
        ensure!(!has_token || username.is_empty(), "there is both a token and a username, which exclude each other");
        let certificate = client_certificate(&settings)?;
        (user.token, user.token_file) = (None, None);
        let oidc = user.auth_provider.take_if(|provider| has_token || provider.name == "oidc");

        let source = match (oidc.zip(entry), user.exec.take()) {
            _ if !file.is_empty() => Some(Source::File(file.into())),
            _ if has_token || !username.is_empty() || user.auth_provider.is_some() => None,
            (Some((provider, entry)), _) => Some(Source::Oidc(Oidc { settings: json!(provider.config), entry })),
            (_, plugin) => plugin.filter(|_| certificate.is_none()).map(|plugin| Source::Plugin(plugin.into())),
        };
        let source = source.map(Arc::new);
        let mut current = match &source {
            Some(source) => match source.fetch().await {
                Err(_) if !inline.is_empty() => Credential::new(inline, Timestamp::MAX)?,
                fetched => fetched?,
            },
            None => Credential::new(inline, Timestamp::MAX)?,
        };
        current.certificate = current.certificate.or(certificate);
        Ok(Self { source, current: Mutex::new(current) })
    }

    /// The credential that was obtained last, even if it has expired since.
    pub async fn latest(&self) -> Credential {
        self.current.lock().await.clone()
    }

    /// The credential to send now.
    pub async fn valid(&self) -> Result<Credential> {
        let mut current = self.current.lock().await;
        if let Some(source) = self.source.as_ref().filter(|_| current.expires <= Timestamp::now()) {
            match (source.fetch().await, &**source) {
                // A file may be removed once it has been read.
                (Err(_), Source::File(_)) => current.expires = Timestamp::now() + FILE_LIFETIME,
                (fresh, Source::Plugin(_)) => *current = fresh?,
                (fresh, _) => *current = Credential { certificate: current.certificate.clone(), ..fresh? },
            }
        }
        Ok(current.clone())
    }

    /// Expires the credential of a request that was `sent` and rejected. Returns whether a new one can be fetched.
    pub async fn reject(&self, sent: Instant) -> bool {
        let mut current = self.current.lock().await;
        if current.obtained <= sent {
            current.expires = Timestamp::MIN;
        }
        self.source.is_some()
    }
}

fn client_certificate(user: &Value) -> Result<Option<ClientCertificate>> {
    let load = |name: &str| tls::data_or_file(name, text(&user[format!("{name}-data")]), text(&user[name]));
    let Some(chain) = load("client-certificate")? else { return Ok(None) };
    let key = load("client-key")?.context("the client certificate has no key")?;
    ClientCertificate::from_pem(&chain, &key).map(Some)
}

impl Source {
    /// Runs on a thread of its own, which goes on if the request is dropped: a rotated refresh token must be saved.
    async fn fetch(self: &Arc<Self>) -> Result<Credential> {
        let source = self.clone();
        let fetch = move || match &*source {
            Self::Plugin(plugin) => Credential::issued(&plugin::run(plugin)?),
            Self::Oidc(oidc) => oidc.id_token().and_then(|(token, expires)| Credential::new(&token, expires)),
            Self::File(path) => {
                let token = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
                ensure!(!token.trim().is_empty(), "{path} holds no token");
                Credential::new(&token, Timestamp::now() + FILE_LIFETIME)
            }
        };
        tokio::task::spawn_blocking(fetch).await?
    }
}

impl Credential {
    /// An empty token stands for none.
    fn new(token: &str, expires: Timestamp) -> Result<Self> {
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut header = header.ok().context("the token holds a line break or a control character")?;
        header.set_sensitive(true);
        let header = (!token.is_empty()).then_some(header);
        Ok(Self { header, certificate: None, obtained: Instant::now(), expires })
    }

    /// The credential in a plugin's answer. One without an expiry is used until the server rejects it.
    fn issued(status: &Value) -> Result<Self> {
        let certificate = match ["clientCertificateData", "clientKeyData"].map(|key| text(&status[key])) {
            ["", ""] => None,
            [chain, key] => Some(ClientCertificate::from_pem(chain.as_bytes(), key.as_bytes())?),
        };
        let stated = text(&status["expirationTimestamp"]).parse().unwrap_or(Timestamp::MAX);
        let expires = certificate.as_ref().map_or(stated, |certificate| certificate.expires.min(stated));
        Ok(Self { certificate, ..Self::new(text(&status["token"]), expires)? })
    }
}
