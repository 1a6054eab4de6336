//! What a registry asks for when it refuses a request.

use anyhow::{Context, Result};
use http_auth::ChallengeRef;
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, Url};

pub(super) enum Challenge {
    Basic,
    Bearer(TokenService),
}

/// Where to get a token, and for what.
pub(super) struct TokenService {
    pub realm: Url,
    service: String,
    scopes: Vec<String>,
}

impl Challenge {
    /// `needed` is the scope of the whole pull or push. Some registries name none, or only a part of it.
    pub fn of(refusal: &Response, needed: Option<&str>) -> Result<Option<Self>> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let challenges: Vec<_> = headers.flat_map(http_auth::parse_challenges).flatten().collect();
        let find = |scheme| challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme));
        let Some(bearer) = find("Bearer") else { return Ok(find("Basic").map(|_| Self::Basic)) };
        let realm = Url::parse(&parameter(bearer, "realm")).context("the registry names no token service")?;
        let named = parameter(bearer, "scope");
        let others = named.split_whitespace().filter(|scope| needed.is_none_or(|needed| !covers(needed, scope)));
        let scopes = needed.into_iter().chain(others).map(String::from).collect();
        Ok(Some(Self::Bearer(TokenService { realm, service: parameter(bearer, "service"), scopes })))
    }
}

impl TokenService {
    /// The address that trades a password, or nothing, for a token.
    pub fn url(&self) -> Url {
        let mut url = self.realm.clone();
        let pairs = self.scopes.iter().map(|scope| ("scope", scope)).chain([("service", &self.service)]);
        url.query_pairs_mut().extend_pairs(pairs.filter(|(_, value)| !value.is_empty()));
        url
    }

    /// The form that trades an identity token for a token. Here all scopes are one field.
    pub fn form(&self, identity: &str) -> String {
        let scopes = self.scopes.join(" ");
        let fields = [
            ("scope", scopes.as_str()),
            ("service", &self.service),
            ("grant_type", "refresh_token"),
            ("refresh_token", identity),
            ("client_id", "waybill"),
        ];
        let mut url = self.realm.clone();
        url.query_pairs_mut().clear().extend_pairs(fields.iter().filter(|(_, value)| !value.is_empty()));
        url.query().unwrap_or_default().into()
    }
}

fn parameter(challenge: &ChallengeRef, wanted: &str) -> String {
    let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    found.map(|(_, value)| value.to_unescaped()).unwrap_or_default()
}

/// A scope is `TYPE:NAME:ACTION,ACTION`.
fn covers(wide: &str, narrow: &str) -> bool {
    let Some(((resource, granted), (other, asked))) = wide.rsplit_once(':').zip(narrow.rsplit_once(':')) else {
        return false;
    };
    resource == other && asked.split(',').all(|action| granted.split(',').any(|known| known == action))
}
