//! Where repositories and charts come from: the checkout, a local stand-in, the cache, or their server.

mod charts;
mod root;
mod side;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
pub use root::{Root, glob, split_at_wildcard};

use crate::advice::Advice;
use crate::package::chart::Package;
use crate::package::plugin::git;
use crate::package::remote::{self, Access, Settings};
use crate::package::render::TemplateCache;

/// Gets each repository and chart once, for any number of threads.
#[derive(Clone)]
pub struct Sources {
    /// Local folders that stand for URLs.
    stand_ins: Vec<(String, PathBuf)>,
    pub is_offline: bool,
    access: Access,
    pub settings: Settings,
    pub templates: TemplateCache,
    checkout: OnceLock<Checkout>,
    clones: Arc<Once<Root>>,
    packages: Arc<Once<Package>>,
    side: Option<side::Side>,
}

/// The git work tree of the current folder, or else that folder, and the URLs of its remotes.
#[derive(Clone)]
struct Checkout {
    folder: PathBuf,
    remotes: Vec<String>,
}

type Slot<T> = Arc<OnceLock<Result<T>>>;

/// Results by key. Whoever asks second waits for the first.
struct Once<T>(Mutex<HashMap<String, Slot<T>>>);

impl<T: Clone> Once<T> {
    fn get(&self, key: String, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let result = slot.get_or_init(make).as_ref().cloned();
        result.map_err(|error| Advice::maybe(Advice::of(error), format!("{error:#}")))
    }
}

impl Sources {
    pub fn new(stand_ins: &[(String, PathBuf)], is_offline: bool, access: Access, settings: Settings) -> Self {
        Self {
            stand_ins: stand_ins.iter().map(|(url, path)| (plain(url), path.clone())).collect(),
            is_offline,
            access,
            settings,
            templates: TemplateCache::default(),
            checkout: OnceLock::new(),
            clones: Once(Mutex::default()).into(),
            packages: Once(Mutex::default()).into(),
            side: None,
        }
    }

    /// How many threads keep the cores busy, though some wait for downloads.
    pub fn threads(&self, may_fetch: bool) -> usize {
        if may_fetch && !self.is_offline { crate::parallel::cores().max(8) } else { crate::parallel::cores() }
    }

    fn own(&self) -> &Checkout {
        self.checkout.get_or_init(Checkout::find)
    }

    pub fn checkout(&self) -> Result<Root> {
        Root::new(&self.own().folder)
    }

    /// The local folder that stands for a URL or a name.
    pub fn stand_in(&self, url: &str) -> Option<&Path> {
        let url = plain(url);
        self.stand_ins.iter().rfind(|(own, _)| *own == url).map(|(_, path)| path.as_path())
    }

    /// Whether a repository is read from this machine.
    pub fn is_local(&self, url: &str) -> bool {
        self.stand_in(url).is_some() || self.own().remotes.contains(&plain(url))
    }

    /// A git repository. A local one is read as it is, whatever the `revision`.
    pub fn repository(&self, url: &str, revision: &str) -> Result<Root> {
        let key = format!("git {} {revision}", plain(url));
        match self.stand_in(url) {
            Some(folder) => Root::new(folder),
            None if self.is_local(url) => self.checkout(),
            None => self.clones.get(key.clone(), || self.cloned(url, revision, &key)),
        }
    }

    fn cloned(&self, url: &str, revision: &str, key: &str) -> Result<Root> {
        let (cache, shown) = (&self.settings.cache, remote::redact(url));
        let clones = cache.folder().join("git");
        let known = cache.noted(key).filter(|commit| self.is_offline || commit == revision);
        if let Some(folder) = known.map(|commit| clones.join(commit)).filter(|folder| folder.is_dir()) {
            return Root::new(&folder);
        }
        ensure!(!self.is_offline, Advice::GiveSource.error(format!("{shown} is not the checkout, and is not cached")));
        // Any other address could read this machine's files, or start a program.
        let is_remote = matches!(remote::scheme(url), Some("https" | "http" | "ssh"))
            || url
                .split_once(':')
                .is_some_and(|(host, path)| host.contains('@') && !host.contains('/') && !path.starts_with(':'));
        ensure!(
            is_remote,
            Advice::GiveSource.error(format!("{shown} is not the checkout, nor an https or ssh address"))
        );
        std::fs::create_dir_all(&clones)?;
        let staging = tempfile::tempdir_in(&clones)?;
        let staged = staging.path().join("clone");
        let cloned = git::clone(url, Some(revision).filter(|it| !matches!(*it, "" | "HEAD")), &staged);
        cloned.map_err(|error| Advice::GiveSource.error(format!("cannot clone {shown}: {error:#}")))?;
        let commit = git::git(&staged, &["rev-parse", "HEAD"])?;
        let folder = clones.join(&commit);
        std::fs::rename(staged, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(anyhow!(error)) })?;
        cache.note(key, &commit);
        Root::new(&folder).context("the clone is gone")
    }
}

impl Checkout {
    fn find() -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let folder = here.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&here).to_owned();
        Self { remotes: git::remotes(&folder).iter().map(|url| plain(url)).collect(), folder }
    }
}

/// The host and the path of an address, which are the same in each of its spellings.
fn plain(url: &str) -> String {
    let (has_scheme, rest) = url.trim().split_once("://").map_or((false, url.trim()), |(_, rest)| (true, rest));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let host = match authority.split_once(':') {
        Some((host, "22" | "443" | "80")) if has_scheme => host.into(),
        _ => authority.replace(':', "/"),
    };
    format!("{host}/{path}").to_lowercase().trim_end_matches('/').trim_end_matches(".git").into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn spellings_of_one_repository_are_equal() {
        for url in
            ["git@Host.test:a/b.git", "ssh://git@host.test:22/a/b", "https://me:x@host.test/a/b/", "git@host.test/a/b"]
        {
            assert_eq!(super::plain(url), "host.test/a/b");
        }
    }
}
