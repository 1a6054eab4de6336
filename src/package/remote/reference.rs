//! From what the user typed to a chart's archive.

use std::path::Path;

use anyhow::{Context, Result};

use super::http::Server;
use super::{Access, Archive, Repositories, Repository, Settings, Wanted, oci};

/// A chart that is not on this machine.
pub enum Reference<'a> {
    /// `oci://HOST/PATH`.
    Registry(&'a str),
    /// The URL of an archive.
    Url(&'a str),
    /// A repository's URL, and a chart in it.
    InRepository(&'a str, &'a str),
    /// An added repository's name, and a chart in it.
    Named(&'a str, &'a str),
}

impl<'a> Reference<'a> {
    /// What `text` refers to, if it can be remote at all. `repository` is `--repo`.
    pub fn parse(text: &'a str, repository: Option<&'a str>) -> Option<Self> {
        match (repository.filter(|url| !url.is_empty()), text.split_once('/')) {
            _ if text.starts_with("oci://") => Some(Self::Registry(text)),
            _ if super::scheme(text).is_some() => Some(Self::Url(text)),
            (Some(url), _) => Some(Self::InRepository(url, text)),
            (None, Some(("" | "." | "..", _) | (_, "")) | None) => None,
            (None, Some((name, chart))) => Some(Self::Named(name, chart)),
        }
    }

    /// Whether a file or folder has the same spelling, and so is what the user means.
    pub fn is_shadowed(&self) -> bool {
        matches!(self, Self::Named(name, chart) if !matches!(Path::new(name).join(chart).try_exists(), Ok(false)))
    }

    /// Downloads the best version in `range`, or takes it from the cache.
    pub async fn fetch(
        &self,
        range: Option<&str>,
        devel: bool,
        access: &Access,
        settings: &Settings,
    ) -> Result<Archive> {
        let added = || Repositories::read(&settings.repository_config);
        let from_registry = async |reference: &str| Ok(oci::pull(reference, range, devel, access, settings).await?.1);
        let (repository, chart) = match *self {
            Self::Registry(reference) => return from_registry(reference).await,
            Self::InRepository(url, chart) if url.starts_with("oci://") => {
                return from_registry(&format!("{}/{chart}", url.trim_end_matches('/'))).await;
            }
            Self::Url(url) => {
                let holds = |added: &Repository| url.starts_with(&format!("{}/", added.url.trim_end_matches('/')));
                let stored = added()?.iter().find(holds).map(|repository| repository.access).unwrap_or_default();
                let server = Server::new(url, access.or(stored), &settings.plugins)?;
                let (bytes, url) = (server.archive(&server.url).await?, server.url.clone());
                return Archive::served(server.into(), url, bytes);
            }
            // Dropping the repository's name bypasses the cache, so its index is downloaded afresh.
            Self::InRepository(url, chart) => (Repository { name: None, ..added()?.at(url) }, chart),
            Self::Named(name, chart) => {
                let missing = || format!("cannot read {name}/{chart}: there is no such file or folder");
                (added()?.named(name).with_context(missing)?, chart)
            }
        };
        let wanted = Wanted::new(range, devel)?;
        let repository = Repository { access: access.or(repository.access), ..repository };
        Ok(repository.open(&[chart], false, settings).await?.take(chart, &wanted, settings).await?.1)
    }
}

/// Whether it starts with `http://` or `https://`.
pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}
