//! The bearer token, and its renewal.
//!
//! Left to kube, a plugin would run several times at the start, and for each request in its token's last minute.

use std::time::Instant;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::plugin;
use crate::object::manifest::text;

/// How long a token from a file is used before the file is read again.
const FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

/// A token, and where the next one comes from.
pub(super) struct Credentials {
    source: Option<Source>,
    token: Mutex<Token>,
}

#[derive(Clone)]
enum Source {
    File(String),
    Plugin(Box<ExecConfig>),
}

struct Token {
    header: HeaderValue,
    obtained: Instant,
    expires: Timestamp,
}

impl Credentials {
    /// Takes the token out of `user`, and puts a plugin's client certificate in. kube handles all other authentication.
    pub fn take_from(user: &mut AuthInfo) -> Result<Option<Self>> {
        let inline = text(&json!(user)["token"]).to_owned();
        let (file, plugin) = (user.token_file.take().filter(|path| !path.is_empty()), user.exec.take());
        user.token = None;
        let has_other_way = user.auth_provider.is_some()
            || user.username.is_some()
            || user.client_certificate.is_some()
            || user.client_certificate_data.is_some();

        let (source, token) = match (file.map(Source::File), plugin) {
            _ if user.auth_provider.is_some() => return Ok(None),
            (Some(file), _) => match file.fetch() {
                Err(_) if !inline.is_empty() => (Some(file), Token::new(&inline, Timestamp::MAX)?),
                token => (Some(file), token?),
            },
            _ if !inline.is_empty() => (None, Token::new(&inline, Timestamp::MAX)?),
            (_, Some(plugin)) if !has_other_way => {
                let status = plugin::run(&plugin)?;
                let pem = |key: &str| {
                    status[key].as_str().filter(|pem| !pem.is_empty()).map(|pem| BASE64_STANDARD.encode(pem))
                };
                user.client_certificate_data = pem("clientCertificateData");
                user.client_key_data = pem("clientKeyData").map(Into::into);
                if text(&status["token"]).is_empty() {
                    return Ok(None);
                }
                (Some(Source::Plugin(plugin.into())), Token::issued(&status)?)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { source, token: Mutex::new(token) }))
    }

    /// The value of the `Authorization` header.
    pub async fn header(&self) -> Result<HeaderValue> {
        let mut token = self.token.lock().await;
        if let Some(source) = self.source.as_ref().filter(|_| token.expires <= Timestamp::now()) {
            let owned = source.clone();
            match (tokio::task::spawn_blocking(move || owned.fetch()).await?, source) {
                // A file may be removed once it has been read.
                (Err(_), Source::File(_)) => token.expires = Timestamp::now() + FILE_LIFETIME,
                (fresh, _) => *token = fresh?,
            }
        }
        Ok(token.header.clone())
    }

    /// Expires the token of a request that was `sent` and rejected. Returns whether a new token can be fetched.
    pub async fn reject(&self, sent: Instant) -> bool {
        let mut token = self.token.lock().await;
        if token.obtained <= sent {
            token.expires = Timestamp::MIN;
        }
        self.source.is_some()
    }
}

impl Source {
    fn fetch(&self) -> Result<Token> {
        match self {
            Self::Plugin(plugin) => Token::issued(&plugin::run(plugin)?),
            Self::File(path) => {
                let token = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
                Token::new(&token, Timestamp::now() + FILE_LIFETIME)
            }
        }
    }
}

impl Token {
    fn new(token: &str, expires: Timestamp) -> Result<Self> {
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut header = header.ok().context("the token holds a line break or a control character")?;
        header.set_sensitive(true);
        Ok(Self { header, obtained: Instant::now(), expires })
    }

    /// The token in a plugin's answer. One without an expiry is used until the server rejects it.
    fn issued(status: &Value) -> Result<Self> {
        Self::new(text(&status["token"]), text(&status["expirationTimestamp"]).parse().unwrap_or(Timestamp::MAX))
    }
}
