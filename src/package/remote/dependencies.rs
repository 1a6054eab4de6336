//! Fills a chart's `charts/` folder with what its `Chart.yaml` lists.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::archive::archives_in;
use super::lock::{Lock, Pin};
use super::repository::OpenIndex;
use super::{Access, Archive, Repositories, Repository, Settings, Wanted, oci, redact};
use crate::advice::Advice;
use crate::object::manifest::text;
use crate::package::chart::{self, Metadata};
use crate::package::provenance::Keyring;
use crate::package::source::{File, write_atomically};
use crate::package::values;

const AT_ONCE: usize = 8;

/// One run of `dependency update` or `dependency build`.
pub struct Vendoring<'a> {
    /// The chart.
    pub folder: &'a Path,
    /// Whether to take the versions in the lock file, if there is one.
    pub is_locked: bool,
    /// Whether to download indexes that are cached.
    pub refresh: bool,
    /// The credentials and TLS settings from the command line.
    pub access: &'a Access,
    /// The keys that must have signed each downloaded chart, if any.
    pub keyring: Option<&'a Keyring>,
    /// Helm's paths.
    pub settings: &'a Settings,
}

/// What happened in `charts/`.
#[derive(Default)]
pub struct Vendored {
    /// The archives that were written.
    pub saved: Vec<PathBuf>,
    /// The outdated archives that were removed.
    pub removed: Vec<PathBuf>,
    /// The archives that neither `Chart.yaml` nor the lock file lists.
    pub unlisted: Vec<PathBuf>,
    /// What was read from outside the chart's folder, and what `file://` dependencies lack.
    pub warnings: Vec<String>,
}

impl Vendoring<'_> {
    /// Fetches the dependencies. Nothing on disk changes in the chart until all of them have been fetched.
    pub async fn run(&self) -> Result<Vendored> {
        let metadata = Metadata::of_folder(self.folder)?;
        let added = Repositories::read(&self.settings.repository_config)?;
        let written: Vec<_> = metadata.dependencies.iter().map(as_json).collect();
        let listed = written.iter().map(|entry| with_url(entry, &added)).collect::<Result<Vec<_>>>()?;
        let is_v1 = metadata.to_json()["apiVersion"] == "v1";
        let lock_path = self.folder.join(if is_v1 { "requirements.lock" } else { "Chart.lock" });
        // An update ignores an unreadable lock file, so that it can repair one with a merge conflict.
        let old = Lock::read(&lock_path).or_else(|error| if self.is_locked { Err(error) } else { Ok(None) })?;
        let binding = old.as_ref().filter(|_| self.is_locked);
        let wanted = match binding {
            Some(lock) => {
                ensure!(
                    listed.is_empty() || lock.fits(&listed) || is_v1 && lock.fits_as_in_helm_2(&written),
                    Advice::UpdateDependencies.error(format!(
                        "{} is out of sync with the dependencies that the chart lists",
                        lock_path.display()
                    ))
                );
                if listed.is_empty() { Vec::new() } else { lock.dependencies.clone() }
            }
            None => serde_json::from_value(listed.clone().into())?,
        };

        let shelves = self.open_repositories(&wanted, &added).await?;
        let warnings = RefCell::default();
        let obtain = async |pin: &Pin| {
            let obtained = self.obtain(pin, &shelves, &warnings).await;
            obtained.with_context(|| format!("cannot get the dependency {}", pin.name))
        };
        let (pins, archives): (Vec<_>, Vec<_>) =
            stream::iter(&wanted).map(obtain).buffered(AT_ONCE).try_collect().await?;

        let earlier = old.as_ref().map_or(&[][..], |lock| &lock.dependencies);
        let vendored = self.replace(archives.iter().flatten(), &pins, earlier)?;
        let lock = Lock::new(&listed, pins);
        if binding.is_none() && old.map_or(!listed.is_empty(), |old| old.digest != lock.digest) {
            lock.write(&lock_path)?;
        }
        Ok(Vendored { warnings: warnings.take(), ..vendored })
    }

    /// Reads each index once, however many charts come from it.
    async fn open_repositories<'p>(
        &self,
        pins: &'p [Pin],
        added: &Repositories,
    ) -> Result<BTreeMap<&'p str, OpenIndex>> {
        let mut charts = BTreeMap::<&str, Vec<&str>>::new();
        let has_index = |pin: &&Pin| !matches!(super::scheme(&pin.repository), None | Some("file" | "oci"));
        for pin in pins.iter().filter(has_index) {
            charts.entry(&pin.repository).or_default().push(&pin.name);
        }
        let open = async |(url, names): (&'p str, Vec<&str>)| {
            let stored = added.at(url);
            // A chart can name any host, so a repository gets no login but its own.
            let access = Access { username: None, password: None, ..self.access.clone() }.or(stored.access);
            anyhow::Ok((url, Repository { access, ..stored }.open(&names, self.refresh, self.settings).await?))
        };
        stream::iter(charts).map(open).buffered(AT_ONCE).try_collect().await
    }

    /// The exact version of a dependency, and its archive unless the user keeps it in `charts/`.
    async fn obtain(
        &self,
        pin: &Pin,
        shelves: &BTreeMap<&str, OpenIndex>,
        warnings: &RefCell<Vec<String>>,
    ) -> Result<(Pin, Option<Archive>)> {
        let Pin { name, repository, version: range } = pin;
        let wanted = Wanted::new(Some(range), false)?;
        let (version, archive) = if let Some(shelf) = shelves.get(repository.as_str()) {
            shelf.take(name, &wanted, self.settings).await?
        } else if let Some(path) = repository.strip_prefix("file://") {
            let packed = chart::pack_dependency(&self.folder.join(path))?;
            let target = self.folder.join(path).canonicalize()?;
            if !target.starts_with(self.folder.canonicalize()?) {
                let warning = format!("the package reads outside itself: {name} comes from {}", target.display());
                warnings.borrow_mut().push(warning);
            }
            warnings.borrow_mut().extend(packed.warnings);
            let archive = Archive::new(path, packed.bytes)?;
            ensure!(wanted.admits(archive.version()), "{path} has version {}, not {range}", archive.version());
            (archive.version().into(), archive)
        } else if repository.starts_with("oci://") {
            let reference = format!("{}/{name}", repository.trim_end_matches('/'));
            oci::pull(&reference, Some(range), false, self.access, self.settings).await?
        } else {
            ensure!(repository.is_empty(), "{} is not an https://, oci:// or file:// address", redact(repository));
            let present = chart::Package::load(self.folder)?.subcharts;
            let fits = |chart: &chart::Package| {
                chart.name() == name
                    && (range.is_empty() || wanted.admits(chart.metadata.version.as_deref().unwrap_or("")))
            };
            ensure!(present.iter().any(fits), "it names no repository, and charts/ holds no version that fits");
            return Ok((pin.clone(), None));
        };
        // A `file://` dependency was packed just now, so nobody has signed it.
        if let Some(keyring) = self.keyring.filter(|_| archive.origin.is_some()) {
            archive.verify(keyring, self.settings).await?;
        }
        Ok((Pin { version, ..pin.clone() }, Some(archive)))
    }

    /// Writes the new archives. Removes only old archives of charts that are fetched now or that the last lock lists.
    fn replace<'a>(&self, new: impl Iterator<Item = &'a Archive>, pins: &[Pin], earlier: &[Pin]) -> Result<Vendored> {
        let (charts, mut vendored) = (self.folder.join("charts"), Vendored::default());
        for archive in new {
            let path = charts.join(archive.file_name());
            if !vendored.saved.contains(&path) {
                write_atomically(&path, archive.packed.bytes()?, 0o644)?;
                vendored.saved.push(path);
            }
        }
        for path in archives_in(&charts)?.into_iter().filter(|path| !vendored.saved.contains(path)) {
            let Ok(archive) = File::read(&path).and_then(Archive::open) else { continue };
            let is_it = |pin: &&Pin| pin.name == archive.name();
            if pins.iter().filter(is_it).any(|pin| pin.repository.is_empty()) {
                continue;
            }
            if pins.iter().chain(earlier).filter(is_it).any(|pin| !pin.repository.is_empty()) {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
                vendored.removed.push(path);
            } else {
                vendored.unlisted.push(path);
            }
        }
        Ok(vendored)
    }
}

fn as_json(dependency: &chart::Dependency) -> Value {
    let mut entry = values::Value::from(dependency.as_helm_reads()).to_json();
    entry["repository"] = dependency.repository.as_str().into();
    entry
}

/// The entry with a URL in place of `@name` or `alias:name`.
fn with_url(written: &Value, added: &Repositories) -> Result<Value> {
    let (repository, mut entry) = (text(&written["repository"]), written.clone());
    if let Some(name) = repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:")) {
        entry["repository"] = added.named(name)?.url.into();
    }
    Ok(entry)
}
