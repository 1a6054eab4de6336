//! Where Helm keeps its settings and caches, which waybill shares.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Cache;
use crate::package::plugin::Plugins;

/// The files and folders that fetching uses.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The indexes that were downloaded so far.
    pub(crate) indexes: super::repository::Downloads,
    /// `repositories.yaml`.
    pub repository_config: PathBuf,
    /// The folder of each repository's `NAME-index.yaml`.
    pub repository_cache: PathBuf,
    /// The registry logins, in the format of Docker's `config.json`.
    pub registry_config: PathBuf,
    /// Archives that were downloaded before.
    pub cache: Cache,
    /// The downloaders of other addresses than `https://`, `http://` and `oci://`.
    pub plugins: Plugins,
}

impl Settings {
    /// Takes each path from its flag, else from Helm's variables, else from XDG's, else from the platform.
    pub fn new(
        repository_config: Option<PathBuf>,
        repository_cache: Option<PathBuf>,
        registry_config: Option<PathBuf>,
        content_cache: Option<PathBuf>,
    ) -> Result<Self> {
        let config = |file| Some(Home::Config.path()?.join(file));
        let cache = |folder| Some(Home::Cache.path()?.join(folder));
        let choose = |flag: Option<PathBuf>, name: &str, default: Option<PathBuf>| {
            flag.or_else(|| variable(name)).or(default).with_context(|| format!("set HOME or {name}"))
        };
        Ok(Self {
            repository_config: choose(repository_config, "HELM_REPOSITORY_CONFIG", config("repositories.yaml"))?,
            repository_cache: choose(repository_cache, "HELM_REPOSITORY_CACHE", cache("repository"))?,
            registry_config: choose(registry_config, "HELM_REGISTRY_CONFIG", config("registry/config.json"))?,
            cache: Cache::new(choose(content_cache, "HELM_CONTENT_CACHE", cache("content"))?),
            plugins: Plugins::default(),
            indexes: Default::default(),
        })
    }
}

/// The path in a variable, unless that is empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// One of Helm's three folders.
#[derive(Clone, Copy)]
pub enum Home {
    /// For repositories and logins.
    Config,
    /// For indexes and archives.
    Cache,
    /// For plugins.
    Data,
}

impl Home {
    /// Where it is, if the user has a home or a variable says so.
    pub fn path(self) -> Option<PathBuf> {
        let (kind, on_unix, on_macos) = match self {
            Self::Config => ("CONFIG", ".config", "Library/Preferences"),
            Self::Cache => ("CACHE", ".cache", "Library/Caches"),
            Self::Data => ("DATA", ".local/share", "Library"),
        };
        let platform = || Some(env::home_dir()?.join(if cfg!(target_os = "macos") { on_macos } else { on_unix }));
        variable(&format!("HELM_{kind}_HOME"))
            .or_else(|| Some(variable(&format!("XDG_{kind}_HOME")).or_else(platform)?.join("helm")))
    }
}
