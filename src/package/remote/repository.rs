//! One chart repository: its index, and the archives that the index names.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::http::{Server, move_login, redact};
use super::{Access, Archive, Index, Settings, Wanted, oci, sha256};
use crate::advice::Advice;
use crate::package::source::{File, write_atomically};

/// Indexes by URL and user, so that a run downloads each once.
pub(crate) type Downloads = Arc<Mutex<HashMap<(String, Option<String>), Arc<tokio::sync::OnceCell<File>>>>>;

/// Where a repository is, and how to reach it.
#[derive(Clone, PartialEq, Eq)]
pub struct Repository {
    /// Its name, if the user added it. Only then is its index cached.
    pub name: Option<String>,
    /// The folder that holds `index.yaml`.
    pub url: String,
    /// Its credentials.
    pub access: Access,
}

impl Repository {
    /// A repository to add. A login in its URL is moved to `access`, since lock files repeat the URL.
    pub fn new(name: &str, address: &str, mut access: Access) -> Self {
        let with_login = reqwest::Url::parse(address).ok().filter(|url| url.authority().contains('@'));
        let url = with_login.map_or(address.into(), |mut url| {
            move_login(&mut url, &mut access);
            url.into()
        });
        Self { name: Some(name.into()), url, access }
    }

    /// Downloads its index, and caches it if it is valid.
    pub async fn refresh(&self, timeout: Option<Duration>, settings: &Settings) -> Result<()> {
        let access = Access { timeout, ..self.access.clone() };
        Self { access, ..self.clone() }.open(&[], true, settings).await.map(drop)
    }

    /// The descriptions of all its charts, from the cache if they are there.
    pub async fn descriptions(&self, settings: &Settings) -> Result<Index> {
        match self.cached(settings) {
            Some(file) => Index::of_descriptions(&file),
            None => self.download(&self.server(settings)?, Index::of_descriptions, settings).await,
        }
    }

    /// Removes what is cached for it, with the list of names that Helm keeps.
    pub fn forget(&self, settings: &Settings) {
        for path in ["index.yaml", "charts.txt"].iter().filter_map(|suffix| self.cache_path(suffix, settings)) {
            let _ = fs::remove_file(path);
        }
    }

    /// Reads the entries of some charts, from the cached index unless there is none or `refresh` is set.
    pub(super) async fn open(&self, charts: &[&str], refresh: bool, settings: &Settings) -> Result<OpenIndex> {
        let (server, read) = (self.server(settings)?, |file: &File| Index::of_charts(file, charts));
        let cached = if refresh { None } else { self.cached(settings) };
        let (index, is_cached) = match cached {
            Some(file) => (read(&file)?, true),
            None => (self.download(&server, read, settings).await?, false),
        };
        Ok(OpenIndex { server: server.into(), index, is_cached })
    }

    fn server(&self, settings: &Settings) -> Result<Server> {
        Server::new(&self.url, self.access.clone(), &settings.plugins)
    }

    fn cached(&self, settings: &Settings) -> Option<File> {
        let path = self.cache_path("index.yaml", settings)?;
        Some(File::new(&path.to_string_lossy(), fs::read(&path).ok()?))
    }

    async fn download(
        &self,
        server: &Server,
        read: impl Fn(&File) -> Result<Index>,
        settings: &Settings,
    ) -> Result<Index> {
        let key = (self.url.clone(), self.access.username.clone());
        let download = settings.indexes.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let file = download.get_or_try_init(|| server.index()).await?;
        let index = read(file)?;
        if let Some(path) = self.cache_path("index.yaml", settings) {
            write_atomically(&path, file.bytes()?, 0o644)?;
        }
        Ok(index)
    }

    fn cache_path(&self, suffix: &str, settings: &Settings) -> Option<PathBuf> {
        let name = self.name.as_ref().filter(|name| !name.contains('/'))?;
        Some(settings.repository_cache.join(format!("{name}-{suffix}")))
    }
}

/// A repository's index, read for some of its charts, and the server to download them from.
pub(super) struct OpenIndex {
    server: Arc<Server>,
    index: Index,
    is_cached: bool,
}

impl OpenIndex {
    /// The version that fits best, as the index spells it, and its archive.
    pub async fn take(&self, name: &str, wanted: &Wanted, settings: &Settings) -> Result<(String, Archive)> {
        let advice = self.is_cached.then_some(Advice::UpdateRepositories);
        let entry =
            self.index.choose(name, wanted).map_err(|error| Advice::maybe(advice.clone(), error.to_string()))?;
        let link = entry.urls.first().with_context(|| format!("the index has no URL for {name} {}", entry.version))?;
        if link.starts_with("oci://") {
            let own = &self.server.access;
            let anonymous = Access { plain_http: own.plain_http, ..Access::default() };
            let access = if own.pass_credentials { own } else { &anonymous };
            let (_, archive) = oci::pull(link, Some(&entry.version), false, access, settings).await?;
            return Ok((entry.version.clone(), archive));
        }
        let url = self.server.resolve(link)?;
        let bytes = match settings.cache.get(&entry.digest) {
            Some(bytes) => bytes,
            None => {
                let bytes = self.server.archive(&url).await?;
                let (expected, found) = (entry.digest.trim_start_matches("sha256:"), sha256(&bytes));
                if !expected.is_empty() {
                    ensure!(
                        expected.eq_ignore_ascii_case(&found),
                        Advice::maybe(
                            advice,
                            format!(
                                "{} has the digest {found}, but the index promises {expected}",
                                redact(url.as_str())
                            )
                        )
                    );
                    settings.cache.put(&bytes);
                }
                bytes
            }
        };
        Ok((entry.version.clone(), Archive::served(self.server.clone(), url, bytes)?))
    }
}
