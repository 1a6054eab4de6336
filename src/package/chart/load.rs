//! Reads a package, and sorts its files into their roles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Metadata, Package, base_name, ignore, is_crd_file, is_hidden, is_manifest};
use crate::advice::Advice;
use crate::package::source::{self, File, Folder, ReadLimit};
use crate::package::values;
use crate::syntax::yaml::SizeLimit;

/// How deeply subcharts may nest. An archive can hold itself.
const MAX_NESTING: usize = 16;

impl Package {
    /// Loads a folder, an archive, a file of manifests, or standard input for `-`.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_with(path, |_| {})
    }

    /// Like [`Self::load`], but calls `listed` with a chart's files before its values are read.
    pub fn load_with(path: &Path, listed: impl Fn(&[File])) -> Result<Self> {
        Self::load_within(path, None, listed)
    }

    /// The same, but fails on a link that leads out of `root`, if one is given.
    pub(crate) fn load_within(path: &Path, root: Option<&Path>, listed: impl Fn(&[File])) -> Result<Self> {
        let limit = &ReadLimit::default();
        let chart = |files: Vec<File>| {
            listed(&files);
            Self::top(files, limit)
        };
        if source::is_stdin(path) || !path.is_dir() {
            let file = File::read(path)?;
            if !source::is_archive(&file)? {
                return Ok(Self::plain(vec![file]));
            }
            return chart(source::unpack(&file, limit)?);
        }
        let is_chart = path.join("Chart.yaml").exists() || path.join("templates").is_dir();
        let Folder { files, escapes } = if is_chart {
            read_chart_folder(path, limit)?
        } else {
            source::read_folder(path, limit, &|name, is_folder| {
                !is_hidden(name) && (is_folder || is_manifest(name) || is_kustomization(name))
            })?
        };
        if let Some((link, _)) = escapes.iter().find(|(_, target)| root.is_some_and(|root| !target.starts_with(root))) {
            bail!("the link {link} leads out of the repository");
        }
        let warnings = if root.is_some() { Vec::new() } else { describe_escapes(escapes) };
        match if is_chart { chart(files) } else { Self::plain_folder(files) } {
            Ok(package) => Ok(Self { warnings, ..package }),
            // Add the warnings, since the error may come from a file outside the folder and quote some of it.
            Err(error) => Err(warnings.into_iter().take(3).fold(error, anyhow::Error::context)),
        }
    }

    fn plain(manifests: Vec<File>) -> Self {
        Self { manifests, is_plain: true, ..Self::default() }
    }

    fn plain_folder(files: Vec<File>) -> Result<Self> {
        // Without its patches, the objects would not be the ones that were meant.
        if let Some(file) = files.iter().find(|file| is_kustomization(&file.path)) {
            bail!(Advice::RunKustomize.error(format!("{} is for kustomize, which waybill does not run", file.path)));
        }
        Ok(Self::plain(files))
    }

    /// Sorts the files of a package with templates into their roles.
    pub fn from_files(files: Vec<File>) -> Result<Self> {
        Self::top(files, &ReadLimit::default())
    }

    fn top(files: Vec<File>, limit: &ReadLimit) -> Result<Self> {
        Self::nested(files, limit, &mut { SizeLimit::VALUES }, 0)
    }

    fn nested(files: Vec<File>, limit: &ReadLimit, room: &mut SizeLimit, depth: usize) -> Result<Self> {
        let find = |path: &str| files.iter().find(|file| &*file.path == path);
        let metadata = find("Chart.yaml").map(|chart| Metadata::read(chart, find("requirements.yaml"))).transpose()?;
        ensure!(metadata.is_some() || depth == 0, "Chart.yaml is missing");
        let defaults = find("values.yaml").or_else(|| find("values/default.yaml"));
        let mut package = Self {
            metadata: metadata.unwrap_or_default(),
            defaults: defaults.map(values::read_file).transpose()?.unwrap_or_default(),
            ..Self::default()
        };
        room.take(values::weight_of(&package.defaults) + values::weight_of(&package.metadata.fields))?;

        let mut nested = BTreeMap::<&str, Vec<File>>::new();
        for file in &files {
            match (&*file.path, file.path.strip_prefix("charts/")) {
                ("Chart.yaml" | "Chart.lock" | "values.yaml", _) => {}
                ("values.schema.json", _) => package.schema = Some(file.clone()),
                (path, _) if path.starts_with("templates/") => package.templates.push(file.clone()),
                (_, Some(inside)) if inside.starts_with(['_', '.']) => {}
                (_, Some(inside)) if !inside.ends_with(".prov") => match inside.split_once('/') {
                    Some((folder, path)) => nested.entry(folder).or_default().push(file.renamed(path)),
                    None if inside.ends_with(".tgz") => drop(nested.insert(inside, source::unpack(file, limit)?)),
                    None => {}
                },
                (path, _) => {
                    if is_crd_file(path) {
                        package.manifests.push(file.clone());
                    }
                    package.files.push(file.clone());
                }
            }
        }
        for (name, files) in nested {
            ensure!(depth < MAX_NESTING, "subcharts nest more than {MAX_NESTING} levels deep");
            package
                .subcharts
                .push(Self::nested(files, limit, room, depth + 1).with_context(|| format!("charts/{name}"))?);
        }
        package.templates.sort_by(|a, b| a.path.cmp(&b.path));
        package.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(package)
    }
}

pub(super) fn read_chart_folder(path: &Path, limit: &ReadLimit) -> Result<Folder> {
    let ignore = ignore::Ignore::read(path)?;
    let mut folder = source::read_folder(path, limit, &|name, is_folder| ignore.admits(name, is_folder))?;
    // `.helmignore` was read even if it ignores itself, so a link out of the folder is still reported.
    if !ignore.admits(ignore::FILE, false) {
        folder.escapes.extend(ignore::escape(path));
    }
    Ok(folder)
}

pub(super) fn describe_escapes(links: Vec<(String, PathBuf)>) -> Vec<String> {
    let warning = |(link, target): (String, PathBuf)| {
        format!("the package reads outside itself: {link} links to {}", target.display())
    };
    links.into_iter().map(warning).collect()
}

fn is_kustomization(path: &str) -> bool {
    matches!(base_name(path), "kustomization.yaml" | "kustomization.yml" | "Kustomization")
}
