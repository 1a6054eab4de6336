//! Downloads over HTTP or through a plugin, with credentials for one origin only.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING};
use reqwest::{Client, Response, StatusCode, Url};

use super::retry::{self, retried};
use super::transport::{MAX_FILE, answered, body, check_size, client, follow_redirects};
use super::{Access, downloader};
use crate::advice::Advice;
use crate::package::plugin::Plugins;
use crate::package::source::File;

const MAX_INDEX: usize = 512 << 20;
const ANY_TYPE: &str = "*/*";

/// A repository's server, or that of one file.
pub(super) struct Server {
    /// The URL without its user and password, which are moved to `access`.
    pub url: Url,
    pub access: Access,
    client: Client,
    plugins: Plugins,
}

impl Server {
    pub fn new(address: &str, mut access: Access, plugins: &Plugins) -> Result<Self> {
        if !is_http(address) {
            downloader::find(address, plugins)?;
        }
        let mut url = Url::parse(address).with_context(|| format!("{} is not a URL", redact(address)))?;
        move_login(&mut url, &mut access);
        Ok(Self { client: client(&access)?, url, access, plugins: plugins.clone() })
    }

    /// Where a link in its index leads. A relative one keeps the repository's query, which may be a token.
    pub fn resolve(&self, link: &str) -> Result<Url> {
        let mut folder = self.url.clone();
        folder.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
        let mut url = folder.join(link).with_context(|| format!("{} is not a URL", redact(link)))?;
        if Url::parse(link).is_err() && url.query().is_none() && self.is_own(&url) {
            url.set_query(self.url.query());
        }
        Ok(url)
    }

    /// Downloads an archive. The media types are explicit, since a release API may otherwise send a description of it.
    pub async fn archive(&self, url: &Url) -> Result<Vec<u8>> {
        self.file(url, "application/gzip,application/octet-stream").await
    }

    /// A file exactly as it is stored, even if the server calls an archive's gzip an encoding.
    async fn file(&self, url: &Url, types: &str) -> Result<Vec<u8>> {
        if !is_http(url.as_str()) {
            return self.through_plugin(url).await;
        }
        let download = retried(async || body(self.get(url, types, "identity").await?, MAX_FILE).await);
        download.await.with_context(|| failed(url))
    }

    /// Its `index.yaml`, which may travel compressed.
    pub async fn index(&self) -> Result<File> {
        let url = self.resolve("index.yaml")?;
        if !is_http(url.as_str()) {
            return Ok(File::new(&redact(url.as_str()), self.through_plugin(&url).await?));
        }
        let download = retried(async || {
            let response = self.get(&url, ANY_TYPE, "gzip").await?;
            let is_gzipped = response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
            let bytes = body(response, MAX_INDEX).await?;
            if !is_gzipped {
                return Ok(bytes);
            }
            let mut text = Vec::new();
            flate2::bufread::MultiGzDecoder::new(&*bytes).take(MAX_INDEX as u64 + 1).read_to_end(&mut text)?;
            check_size(text.len(), MAX_INDEX).map(|()| text)
        });
        Ok(File::new(&redact(url.as_str()), download.await.with_context(|| failed(&url))?))
    }

    async fn through_plugin(&self, url: &Url) -> Result<Vec<u8>> {
        let mut access = self.access.clone();
        if !access.pass_credentials && !self.is_own(url) {
            (access.username, access.password) = (None, None);
        }
        let program = downloader::find(url.as_str(), &self.plugins)?;
        downloader::download(program, url.as_str(), &access).await.with_context(|| failed(url))
    }

    /// `Url::origin` takes no two addresses of a plugin's scheme for the same.
    fn is_own(&self, url: &Url) -> bool {
        let own = &self.url;
        (url.scheme(), url.host(), url.port()) == (own.scheme(), own.host(), own.port())
    }

    async fn get(&self, url: &Url, types: &str, encoding: &str) -> Result<Response> {
        let mut is_trusted = self.access.pass_credentials || self.is_own(url);
        let response = follow_redirects(url, async |url, previous| {
            if let Some(previous) = previous {
                ensure!(
                    url.scheme() == "https" || previous.scheme() == "http",
                    "it redirects from HTTPS to plain HTTP"
                );
                is_trusted &= url.origin() == previous.origin() || is_upgrade(previous, url);
            }
            let mut request = self.client.get(url.clone()).header(ACCEPT, types).header(ACCEPT_ENCODING, encoding);
            if let Some(username) = self.access.username.as_ref().filter(|_| is_trusted) {
                request = request.basic_auth(username, self.access.password.as_ref());
            }
            retry::unless_busy(request.send().await.map_err(|error| retry::broken(error, None))?)
        });
        let response = response.await?;
        let advice = match response.status() {
            status if status.is_success() => return Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if is_trusted => Some(Advice::CheckLogin),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                self.access.username.as_ref().map(|_| Advice::PassCredentials)
            }
            _ => None,
        };
        Err(Advice::maybe(advice, answered(&response)))
    }
}

fn is_http(address: &str) -> bool {
    super::is_url(&address.to_ascii_lowercase())
}

/// Takes the user and password out of a URL. Those that `access` already has win.
pub(super) fn move_login(url: &mut Url, access: &mut Access) {
    // A plugin may need them where they are, as in `git+ssh://git@host`.
    if !is_http(url.as_str()) {
        return;
    }
    if access.username.is_none() && url.authority().contains('@') {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        (access.username, access.password) = (Some(decode(url.username())), url.password().map(decode));
    }
    let _ = (url.set_username(""), url.set_password(None));
}

/// From `http://host` to `https://host`.
fn is_upgrade(from: &Url, to: &Url) -> bool {
    from.host() == to.host() && from.port().is_none() && to.port().is_none() && to.scheme() == "https"
}

fn failed(url: &Url) -> String {
    format!("cannot download {}", redact(url.as_str()))
}

/// An address for messages, without its user, password and query. It need not be a valid URL.
pub fn redact(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else {
        return address
            .rsplit_once('@')
            .filter(|(user, _)| user.contains(':'))
            .map_or(address, |(_, rest)| rest)
            .into();
    };
    let is_plain = Url::parse(address).is_ok_and(|url| !url.authority().contains('@'));
    let rest = rest.rsplit_once('@').filter(|_| !is_plain).map_or(rest, |(_, rest)| rest);
    format!("{scheme}://{}", rest.split_once('?').map_or(rest, |(rest, _)| rest))
}

/// Downloads one file, such as values, with no credentials but these and those in its URL.
pub async fn download(address: &str, access: Access, plugins: &Plugins) -> Result<File> {
    let name = redact(address);
    let bytes = if is_http(address) {
        let server = Server::new(address, access, plugins)?;
        server.file(&server.url, ANY_TYPE).await?
    } else {
        let download = downloader::download(downloader::find(address, plugins)?, address, &access);
        download.await.with_context(|| format!("cannot download {name}"))?
    };
    Ok(File::new(&name, bytes))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn no_password_or_query_is_shown(password in "Z[a-z@/?#:% ]{0,6}Z", query in "(\\?t=Z)?") {
            let shown = super::redact(&format!("https://me:{password}@charts.test/stable{query}"));
            prop_assert_eq!(shown, "https://charts.test/stable");
        }
    }
}
