//! Charts with their dependencies. Nothing is written beside a chart: what `charts/` lacks is added in memory.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Root, Sources};
use crate::advice::Advice;
use crate::package::chart::{Dependency, Package};
use crate::package::remote::{self, Access, Archive, Reference};
use crate::package::source::File;

/// How deeply `file://` dependencies may nest. They can form a loop.
const MAX_NESTING: usize = 16;

impl Sources {
    /// A package on this machine. With a `root`, it can read nothing outside that.
    pub fn local_package(&self, path: &Path, root: Option<&Root>) -> Result<Package> {
        self.with_dependencies(path, root, 0)
    }

    fn with_dependencies(&self, path: &Path, root: Option<&Root>, depth: usize) -> Result<Package> {
        ensure!(depth <= MAX_NESTING, "dependencies nest more than {MAX_NESTING} levels deep");
        let path = root.map_or_else(|| Root::new(path).map(|it| it.folder().into()), |root| root.real(path))?;
        let within = root.map(Root::folder);
        let load = || Package::load_within(&path, within, |files| self.templates.prepare(files));
        let mut package = self.packages.get(format!("{within:?} {path:?}"), load)?;
        let is_present = |wanted: &&Dependency| package.subcharts.iter().any(|chart| chart.name() == wanted.name);
        let missing = package.metadata.dependencies.iter().filter(|it| !is_present(it) && !it.repository.is_empty());
        for wanted in Vec::from_iter(missing.cloned()) {
            // Two aliases may name one chart.
            if !package.subcharts.iter().any(|chart| wanted.is_met_by(&chart.metadata)) {
                let found = self.dependency(&path, &wanted, root, depth);
                package.subcharts.push(found.with_context(|| format!("cannot get the dependency {}", wanted.name))?);
            }
        }
        Ok(package)
    }

    fn dependency(&self, parent: &Path, wanted: &Dependency, root: Option<&Root>, depth: usize) -> Result<Package> {
        let Dependency { name, repository, version, .. } = wanted;
        if let Some(path) = repository.strip_prefix("file://") {
            return self.with_dependencies(&parent.join(path), root, depth + 1);
        }
        for lock in ["Chart.lock", "requirements.lock"].map(|name| parent.join(name)).iter().filter(|it| it.exists()) {
            root.map(|root| root.real(lock)).transpose()?;
        }
        let version = remote::locked_version(parent, name, version)?.unwrap_or(version.clone());
        match repository.strip_prefix('@').or(repository.strip_prefix("alias:")) {
            Some(added) => self.fetched(&format!("{added}/{name}"), "", &version, false, depth),
            None => self.fetched(name, repository, &version, false, depth),
        }
    }

    /// A chart from a server. `chart` is a name in `repository`, or else a whole reference.
    pub fn remote_package(&self, chart: &str, repository: &str, range: &str, plain_http: bool) -> Result<Package> {
        self.fetched(chart, repository, range, plain_http, 0)
    }

    fn fetched(&self, chart: &str, repository: &str, range: &str, plain_http: bool, depth: usize) -> Result<Package> {
        let address =
            if repository.is_empty() { chart.into() } else { format!("{}/{chart}", repository.trim_end_matches('/')) };
        let in_repository = || {
            let folder = self.stand_in(repository).filter(|_| !repository.is_empty())?;
            Some(if folder.join(chart).join("Chart.yaml").exists() { folder.join(chart) } else { folder.into() })
        };
        let unpinned = address.split("@sha256:").next().unwrap_or_default();
        if let Some(folder) = self.stand_in(unpinned).map(Path::to_owned).or_else(in_repository) {
            let (folder, root) = self.locate(Path::new(""), &folder)?;
            let package = self.with_dependencies(&folder, root.as_ref(), depth + 1)?;
            let is_it = self.stand_in(unpinned).is_some() || package.name() == chart;
            ensure!(is_it, "{} stands for {repository}, but has no chart {chart}", folder.display());
            return Ok(package);
        }
        let key = format!("chart {address} {range}");
        self.packages.get(key.clone(), || {
            let (cache, shown) = (&self.settings.cache, remote::redact(&address));
            if self.is_offline {
                let bytes = cache.noted(&key).and_then(|digest| cache.get(&digest));
                let bytes = bytes.ok_or_else(|| {
                    Advice::GiveSource.error(format!("{} is not cached", format!("{shown} {range}").trim()))
                })?;
                return Package::from_files(Archive::open(File::new(&shown, bytes))?.files);
            }
            let reference = Reference::parse(chart, Some(repository));
            let reference =
                reference.with_context(|| format!("cannot read {shown}: there is no such file or folder"))?;
            let access = Access { plain_http: plain_http || self.access.plain_http, ..self.access.clone() };
            let range = Some(range).filter(|range| !range.is_empty());
            let archive = remote::block_on(reference.fetch(range, false, &access, &self.settings))?;
            let (bytes, digest) = (archive.packed.bytes()?, remote::sha256(archive.packed.bytes()?));
            if cache.get(&digest).is_none() {
                cache.put(bytes);
            }
            cache.note(&key, &digest);
            Package::from_files(archive.files)
        })
    }
}
