//! Requests to one registry. Credentials go to it and to the token service that it names, and nowhere else.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use data_encoding::BASE64;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde_json::Value;

use super::challenge::{Challenge, TokenService};
use super::logins::Credential;
use super::manifest::{INDEX, MANIFEST};
use super::reference::{Host, Reference};
use crate::advice::Advice;
use crate::object::manifest::text;
use crate::package::remote::retry::{self, retried};
use crate::package::remote::transport::{self};
use crate::package::remote::{Access, Settings};

/// The size of manifest that the distribution spec asks clients to take. It bounds every other JSON answer too.
pub(super) const MAX_DOCUMENT: usize = 4 << 20;

pub(super) struct Session<'a> {
    client: Client,
    host: &'a Host,
    root: Url,
    access: &'a Access,
    settings: &'a Settings,
    scope: Option<String>,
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
        Ok(Self { client, host, root, access, settings, scope: None, authorization: None })
    }

    /// A session whose tokens allow `actions`, such as `pull,push`, on a chart.
    pub fn with(chart: &'a Reference, actions: &str, access: &'a Access, settings: &'a Settings) -> Result<Self> {
        let scope = Some(format!("repository:{}:{actions}", chart.repository));
        Ok(Self { scope, ..Self::new(&chart.host, access, settings)? })
    }

    /// A path under `/v2/`.
    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.root.join(&format!("./{path}"))?)
    }

    /// Gets up to `limit` bytes, and retries after a transient failure.
    pub async fn fetch(&mut self, url: &Url, limit: usize) -> Result<Fetched> {
        retried(async || {
            let response = self.demand(Method::GET, url, None).await?;
            let (url, headers) = (response.url().clone(), response.headers().clone());
            Ok(Fetched { url, headers, body: transport::body(response, limit).await? })
        })
        .await
    }

    /// Sends a request, and fails unless the response is a success.
    pub async fn demand(&mut self, method: Method, url: &Url, body: Body<'_>) -> Result<Response> {
        let response = self.send(method, url, body).await?;
        self.successful(response).await
    }

    /// Sends a request and returns the response, even a refusal. Tokens expire, so any request may need a new one.
    pub async fn send(&mut self, method: Method, url: &Url, body: Body<'_>) -> Result<Response> {
        let response = self.follow(&method, url, &body, &self.root, self.authorization.as_ref()).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.root.origin() {
            return Ok(response);
        }
        let Some(authorization) = self.answer_challenge(&response).await? else { return Ok(response) };
        self.authorization = Some(authorization);
        self.follow(&method, url, &body, &self.root, self.authorization.as_ref()).await
    }

    async fn successful(&self, response: Response) -> Result<Response> {
        let advice = match response.status() {
            status if status.is_success() => return Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Some(Advice::LogInTo(self.host.0.clone())),
            _ => None,
        };
        let answered = transport::answered(&response);
        let code = error_code(response).await.map(|code| format!(" ({code})"));
        Err(Advice::maybe(advice, answered + &code.unwrap_or_default()))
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
        let send = async |url: &Url, _: Option<&Url>| {
            self.once(method, url, body, authorization.filter(|_| url.origin() == home.origin())).await
        };
        transport::follow_redirects(url, send).await
    }

    async fn once(
        &self,
        method: &Method,
        url: &Url,
        body: &Body<'_>,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response> {
        ensure!(url.scheme() == "https" || self.access.plain_http, "the registry points to an address without TLS");
        let mut request =
            self.client.request(method.clone(), url.clone()).header(ACCEPT, format!("{MANIFEST}, {INDEX}, */*"));
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some((media_type, bytes)) = body {
            request = request.header(CONTENT_TYPE, *media_type).header(CONTENT_LENGTH, bytes.len()).body(bytes.clone());
        }
        let response = request.send().await.map_err(|error| {
            let may_lack_tls = error.is_connect() && !self.access.plain_http;
            retry::broken(error, may_lack_tls.then_some(Advice::ConfigureTls))
        });
        retry::unless_busy(response.with_context(|| format!("cannot reach {}", url.host_str().unwrap_or_default()))?)
    }

    async fn answer_challenge(&self, refusal: &Response) -> Result<Option<HeaderValue>> {
        let Some(challenge) = Challenge::of(refusal, self.scope.as_deref())? else { return Ok(None) };
        // A helper may ask to unlock a keychain, so it runs only once the registry wants a login.
        let credential = match (&self.access.username, &self.access.password) {
            (None, None) => Credential::find(&self.settings.registry_config, self.host)?,
            (username, password) => Some(
                Credential::new(username.as_deref().unwrap_or_default(), password.as_deref().unwrap_or_default())
                    .context("a username needs a password")?,
            ),
        };
        match challenge {
            Challenge::Basic => basic(credential).transpose(),
            Challenge::Bearer(service) => {
                self.fetch_token(&service, credential).await.context("cannot get a token").map(Some)
            }
        }
    }

    async fn fetch_token(&self, service: &TokenService, credential: Option<Credential>) -> Result<HeaderValue> {
        let response = if let Some(Credential::Identity(token)) = &credential {
            let form = Some(("application/x-www-form-urlencoded", service.form(token).into()));
            // The secret is in the body, so no redirect is followed.
            self.once(&Method::POST, &service.realm, &form, None).await?
        } else {
            let login = basic(credential).transpose()?;
            self.follow(&Method::GET, &service.url(), &None, &service.realm, login.as_ref()).await?
        };
        let answer = transport::body(self.successful(response).await?, MAX_DOCUMENT).await?;
        let answer: Value = serde_json::from_slice(&answer).context("the answer is not JSON")?;
        let token = ["token", "access_token"].map(|key| text(&answer[key])).into_iter().find(|token| !token.is_empty());
        secret_header("Bearer", token.context("the answer holds none")?)
    }
}

/// A server may echo what it was sent, so its code is shown, such as `NAME_UNKNOWN`, and not its message.
async fn error_code(refusal: Response) -> Option<String> {
    let answer: Value = serde_json::from_slice(&transport::body(refusal, MAX_DOCUMENT).await.ok()?).ok()?;
    let code = answer["errors"][0]["code"].as_str()?;
    ((1..=40).contains(&code.len()) && code.chars().all(|c| c.is_ascii_uppercase() || c == '_')).then(|| code.into())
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
