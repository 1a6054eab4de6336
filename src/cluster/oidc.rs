//! The kubeconfig's `auth-provider: oidc`: an ID token, and its renewal with a refresh token.
//!
//! Many providers accept a refresh token only once. The next one must be saved, or the user's login is lost.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde_json::Value;

use super::location::escaped;
use super::tls;
use super::trust::Trust;
use super::user_entry::UserEntry;
use crate::object::manifest::text;

/// A token is renewed this many seconds before its end, as the server's clock may be ahead.
const MARGIN: i64 = 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Oidc {
    /// The provider's `config`, as it was loaded.
    pub settings: Value,
    pub entry: UserEntry,
}

impl Oidc {
    /// An ID token, and when to ask for the next. It blocks.
    pub fn id_token(&self) -> Result<(String, Timestamp)> {
        if let Some(valid) = unexpired(&self.settings) {
            return Ok(valid);
        }
        self.renew().context("cannot renew the OIDC login")
    }

    fn renew(&self) -> Result<(String, Timestamp)> {
        let _turn = self.entry.reserve()?;
        // Another run, or kubectl, may have used the refresh token since it was loaded.
        let settings = self.entry.provider_settings()?;
        if let Some(valid) = unexpired(&settings) {
            return Ok(valid);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let answer = runtime.block_on(refresh(&settings))?;
        let [refresh_token, id_token] = ["refresh_token", "id_token"].map(|key| text(&answer[key]));
        let issued = [("refresh-token", refresh_token), ("id-token", id_token)];
        self.entry.save(issued.into_iter().filter(|(_, token)| !token.is_empty()))?;
        let expires = renewal_time(id_token).context("the provider's answer holds no ID token with an expiry")?;
        Ok((id_token.into(), expires))
    }
}

fn unexpired(settings: &Value) -> Option<(String, Timestamp)> {
    let token = text(&settings["id-token"]);
    renewal_time(token).filter(|time| *time > Timestamp::now()).map(|time| (token.into(), time))
}

/// Checking the signature is the server's job.
fn renewal_time(token: &str) -> Option<Timestamp> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Some(Timestamp::from_second((claims["exp"].as_f64()? as i64).max(MARGIN) - MARGIN).unwrap_or(Timestamp::MAX))
}

/// The provider's answer to the refresh token.
async fn refresh(settings: &Value) -> Result<Value> {
    let required = |key| Some(text(&settings[key])).filter(|it| !it.is_empty()).context(format!("it has no {key}"));
    let (issuer, id, token) = (required("idp-issuer-url")?, required("client-id")?, required("refresh-token")?);
    let (id, secret) = (escaped(id), escaped(text(&settings["client-secret"])).to_string());
    let http = client(settings, issuer)?;

    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let (status, about) = exchange(http.get(discovery)).await?;
    ensure!(status.is_success(), "the provider answered {status} when asked for its configuration");
    let endpoint = about["token_endpoint"].as_str().context("the provider's configuration has no token_endpoint")?;

    // Some providers take the client's login only as a header, and others only in the form.
    let post = |form: String| http.post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
    let mut form = format!("grant_type=refresh_token&refresh_token={}", escaped(token));
    let (status, first) = exchange(post(form.clone()).basic_auth(&id, Some(&secret))).await?;
    if status.is_success() {
        return Ok(first);
    }
    form += &format!("&client_id={id}");
    if !secret.is_empty() {
        form += &format!("&client_secret={secret}");
    }
    let (status, second) = exchange(post(form)).await?;
    if status.is_success() {
        return Ok(second);
    }
    // The provider's own words may quote the token.
    if [first, second].iter().any(|answer| answer["error"] == "invalid_grant") {
        bail!("the provider no longer accepts the refresh token\nhelp: log in again");
    }
    bail!("the provider answered {status} to the refresh token")
}

fn client(settings: &Value, issuer: &str) -> Result<reqwest::Client> {
    const CA: &str = "idp-certificate-authority";
    let ca = tls::data_or_file(CA, text(&settings[format!("{CA}-data")]), text(&settings[CA]))?;
    let trust = ca.map(|pem| Trust::only(tls::certificates(&pem), None)).transpose()?;
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::settings(trust, None)?)
        .https_only(issuer.starts_with("https:"))
        .user_agent(concat!("waybill/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT);
    Ok(builder.build()?)
}

async fn exchange(request: RequestBuilder) -> Result<(StatusCode, Value)> {
    let response = request.send().await?;
    Ok((response.status(), serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
}
