//! Requests to one registry. Credentials go to it and to the token service that it names, and nowhere else.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use data_encoding::BASE64;
use http_auth::ChallengeRef;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde_json::Value;

use super::logins::Credential;
use super::manifest::MANIFEST;
use super::reference::Host;
use crate::manifest::text;
use crate::remote::retry::{self, retried};
use crate::remote::transport::{self, MAX_REDIRECTS};
use crate::remote::{Access, Settings};

/// The size of manifest that the distribution spec asks clients to take. It bounds every other JSON answer too.
pub(super) const MAX_DOCUMENT: usize = 4 << 20;

pub(super) struct Session<'a> {
    client: Client,
    host: &'a Host,
    root: Url,
    access: &'a Access,
    settings: &'a Settings,
    authorization: Option<HeaderValue>,
}

/// A successful answer, read to its end.
pub(super) struct Fetched {
    /// Where the redirects led.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// A request's media type and content.
type Body<'a> = Option<(&'a str, Bytes)>;

impl<'a> Session<'a> {
    pub fn new(host: &'a Host, access: &'a Access, settings: &'a Settings) -> Result<Self> {
        let (client, root) = (transport::client(access)?, host.url(access.plain_http)?);
        Ok(Self { client, host, root, access, settings, authorization: None })
    }

    /// A path under `/v2/`.
    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.root.join(&format!("./{path}"))?)
    }

    /// Gets up to `limit` bytes, and tries again after a passing failure.
    pub async fn fetch(&mut self, url: &Url, limit: usize) -> Result<Fetched> {
        retried(async || {
            let response = self.demand(Method::GET, url, None).await?;
            let (url, headers) = (response.url().clone(), response.headers().clone());
            Ok(Fetched { url, headers, body: transport::body(response, limit).await? })
        })
        .await
    }

    /// The answer, which is a success.
    pub async fn demand(&mut self, method: Method, url: &Url, body: Body<'_>) -> Result<Response> {
        let response = self.send(method, url, body).await?;
        self.successful(response)
    }

    /// The answer, which may be a refusal. A token covers one scope and expires, so each request may need a new one.
    pub async fn send(&mut self, method: Method, url: &Url, body: Body<'_>) -> Result<Response> {
        let response = self.follow(&method, url, &body, &self.root, self.authorization.as_ref()).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.root.origin() {
            return Ok(response);
        }
        let Some(authorization) = self.answer_challenge(&response).await? else { return Ok(response) };
        self.authorization = Some(authorization);
        self.follow(&method, url, &body, &self.root, self.authorization.as_ref()).await
    }

    /// A server may echo what it was sent, so only its status is shown.
    fn successful(&self, response: Response) -> Result<Response> {
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(
                "{}\nhelp: run `waybill registry login {}` as a user who has access",
                transport::answered(&response),
                self.host.0
            ),
            _ => bail!(transport::answered(&response)),
        }
    }

    /// Follows redirects. Only the origin of `home` gets the authorization.
    async fn follow(
        &self,
        method: &Method,
        url: &Url,
        body: &Body<'_>,
        home: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response =
                self.once(method, &url, body, authorization.filter(|_| url.origin() == home.origin())).await?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            url = location(&response)?;
        }
        bail!("the registry redirects more than {MAX_REDIRECTS} times")
    }

    async fn once(
        &self,
        method: &Method,
        url: &Url,
        body: &Body<'_>,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response> {
        ensure!(url.scheme() == "https" || self.access.plain_http, "the registry points to an address without TLS");
        let mut request = self.client.request(method.clone(), url.clone()).header(ACCEPT, format!("{MANIFEST}, */*"));
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some((media_type, bytes)) = body {
            request = request.header(CONTENT_TYPE, *media_type).header(CONTENT_LENGTH, bytes.len()).body(bytes.clone());
        }
        let response = request.send().await.map_err(|error| {
            let may_lack_tls = error.is_connect() && !self.access.plain_http;
            let help = "\nhelp: a private CA needs --ca-file, and a registry without TLS needs --plain-http";
            retry::broken(error, if may_lack_tls { help } else { "" })
        });
        retry::unless_busy(response.with_context(|| format!("cannot reach {}", url.host_str().unwrap_or_default()))?)
    }

    async fn answer_challenge(&self, refusal: &Response) -> Result<Option<HeaderValue>> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let challenges: Vec<_> = headers.flat_map(http_auth::parse_challenges).flatten().collect();
        let find = |scheme| challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme));
        // A helper may ask to unlock a keychain, so it runs only once the registry wants a login.
        let credential = match (&self.access.username, &self.access.password) {
            (None, None) => Credential::find(&self.settings.registry_config, self.host)?,
            (username, password) => Some(
                Credential::new(username.as_deref().unwrap_or_default(), password.as_deref().unwrap_or_default())
                    .context("a username needs a password")?,
            ),
        };
        match find("Bearer") {
            Some(challenge) => self.fetch_token(challenge, credential).await.context("cannot get a token").map(Some),
            None => find("Basic").and(basic(credential)).transpose(),
        }
    }

    async fn fetch_token(&self, challenge: &ChallengeRef<'_>, credential: Option<Credential>) -> Result<HeaderValue> {
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped()).unwrap_or_default()
        };
        let realm = Url::parse(&parameter("realm")).context("the registry names no token service")?;
        let (service, scope) = (parameter("service"), parameter("scope"));
        let wanted = scope.split(' ').map(|scope| ("scope", scope)).chain([("service", &*service)]);
        let wanted = wanted.filter(|(_, value)| !value.is_empty());
        let mut url = realm.clone();
        let response = if let Some(Credential::Identity(token)) = &credential {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "waybill")];
            url.query_pairs_mut().clear().extend_pairs(wanted).extend_pairs(grant);
            let form = url.query().unwrap_or_default().to_owned();
            // The secret is in the body, so no redirect is followed.
            self.once(&Method::POST, &realm, &Some(("application/x-www-form-urlencoded", form.into())), None).await?
        } else {
            url.query_pairs_mut().extend_pairs(wanted);
            self.follow(&Method::GET, &url, &None, &realm, basic(credential).transpose()?.as_ref()).await?
        };
        let answer: Value = serde_json::from_slice(&transport::body(self.successful(response)?, MAX_DOCUMENT).await?)?;
        let token = ["token", "access_token"].map(|key| text(&answer[key])).into_iter().find(|token| !token.is_empty());
        secret_header("Bearer", token.context("the answer holds none")?)
    }
}

fn basic(credential: Option<Credential>) -> Option<Result<HeaderValue>> {
    let Credential::Password { username, password } = credential? else { return None };
    Some(secret_header("Basic", &BASE64.encode(format!("{username}:{password}").as_bytes())))
}

fn secret_header(scheme: &str, secret: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {secret}"))?;
    header.set_sensitive(true);
    Ok(header)
}

/// Where a redirect or an upload goes on.
pub(super) fn location(response: &Response) -> Result<Url> {
    let location = response.headers().get(LOCATION).context("the registry's answer has no Location")?;
    Ok(response.url().join(location.to_str()?)?)
}
