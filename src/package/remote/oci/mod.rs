//! Charts in OCI registries.

mod challenge;
mod logins;
mod manifest;
mod pull;
mod push;
mod reference;
mod session;
mod tags;

use anyhow::{Context, Result, ensure};
use logins::Logins;
pub(super) use pull::Pulled;
pub use pull::pull;
pub use push::push;
use reference::Host;
use session::{MAX_DOCUMENT, Session};

use super::{Access, Settings};
use crate::advice::Advice;

/// Saves the username and password of `access`, if the registry accepts them.
pub async fn login(host: &str, access: &Access, settings: &Settings) -> Result<()> {
    let host = Host::parse(host)?;
    let (username, password) = access
        .username
        .as_ref()
        .zip(access.password.as_ref())
        .ok_or_else(|| Advice::GiveLogin.error("a login needs a username and a password"))?;
    ensure!(!username.contains(':'), "a username cannot hold ':'");
    let mut session = Session::new(&host, access, settings)?;
    let checked = session.fetch(&session.url("")?, MAX_DOCUMENT).await;
    checked.with_context(|| format!("cannot log in to {}", host.0))?;
    Logins::read(&settings.registry_config)?.store(&host, username, password)
}

/// Erases a saved login, and tells whether there was one.
pub fn logout(host: &str, settings: &Settings) -> Result<bool> {
    Logins::read(&settings.registry_config)?.erase(&Host::parse(host)?)
}
