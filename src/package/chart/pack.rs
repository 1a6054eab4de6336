//! A chart's folder as an archive, whose bytes depend only on the names and contents of its files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::load::{describe_escapes, read_chart_folder};
use super::{Metadata, Package};
use crate::advice::Advice;
use crate::package::source::{File, ReadLimit};
use crate::package::values::Value;
use crate::syntax::semver::Version;
use crate::syntax::yaml;

/// What replaces the versions in `Chart.yaml`.
#[derive(Clone, Debug, Default)]
pub struct Versions {
    /// The chart's `version`.
    pub chart: Option<String>,
    /// The chart's `appVersion`.
    pub app: Option<String>,
}

/// A chart's archive.
pub struct Packed {
    /// `name-version.tgz`.
    pub file_name: String,
    /// Its content.
    pub bytes: Vec<u8>,
    /// What its `Chart.yaml` says.
    pub metadata: Metadata,
    /// What the user should know about what went in.
    pub warnings: Vec<String>,
}

impl Versions {
    /// Packs a folder under these versions. The folder is not changed.
    pub fn pack(&self, folder: &Path) -> Result<Packed> {
        let complete = |(packed, package)| check_complete(&package).map(|()| packed);
        self.pack_folder(folder).and_then(complete).with_context(|| failed(folder))
    }

    fn pack_folder(&self, folder: &Path) -> Result<(Packed, Package)> {
        let found = read_chart_folder(folder, &ReadLimit::default())?;
        let (mut files, warnings) = (found.files, describe_escapes(found.escapes));
        // Tools that stream an archive expect the metadata first.
        files.sort_by_key(|file| &*file.path != "Chart.yaml");
        let chart = files.first_mut().filter(|file| &*file.path == "Chart.yaml");
        let chart = chart.context("it has no Chart.yaml, which gives an archive its name and version")?;
        *chart = File::new("Chart.yaml", self.write_into(chart)?.into_bytes());

        let package = Package::from_files(files.clone())?;
        let name = package.name();
        let version = package.metadata.version.as_ref().context("Chart.yaml has no version")?;
        files.retain(|file| !is_archive_of(name, &file.path));
        let (file_name, bytes) = (format!("{name}-{version}.tgz"), archive(name, &files)?);
        Ok((Packed { file_name, bytes, metadata: package.metadata.clone(), warnings }, package))
    }

    fn write_into(&self, chart: &File) -> Result<String> {
        if self.chart.is_none() && self.app.is_none() {
            return Ok(chart.text()?.into_owned());
        }
        let mut fields = super::fields::read(chart)?;
        for (key, version) in [("version", &self.chart), ("appVersion", &self.app)] {
            fields.extend(version.iter().map(|version| (key.into(), Value::String(version.into()))));
        }
        fields.values_mut().for_each(keep_spelling);
        Ok(yaml::to_string(&Value::from(fields).to_json()))
    }
}

/// Turns a number into text if writing it anew would change it, as from `1.10` to `1.1`.
fn keep_spelling(value: &mut Value) {
    let written = matches!(value, Value::Number(..)).then(|| value.to_json().to_string());
    match value {
        Value::Number(_, spelling) if written.is_some_and(|it| *spelling != it) => {
            *value = Value::String(spelling.clone())
        }
        Value::List(items) => items.iter_mut().for_each(keep_spelling),
        Value::Map(fields) => fields.values_mut().for_each(keep_spelling),
        _ => {}
    }
}

/// Packs another chart's `file://` dependency as it is. As in Helm, its own dependencies need not be built, since
/// the parent often brings the same library chart.
pub fn pack_dependency(folder: &Path) -> Result<Packed> {
    let (mut packed, package) = Versions::default().pack_folder(folder).with_context(|| failed(folder))?;
    let is_absent = |name: &&str| !package.subcharts.iter().any(|chart| chart.name() == *name);
    for name in package.metadata.dependencies.iter().map(|wanted| wanted.name.as_str()).filter(is_absent) {
        let (parent, folder) = (package.name(), folder.display());
        packed
            .warnings
            .push(format!("{parent} is packed without its dependency {name}, which is not built in {folder}"));
    }
    Ok(packed)
}

fn check_complete(package: &Package) -> Result<()> {
    package.check_dependencies()?;
    for wanted in &package.metadata.dependencies {
        ensure!(
            wanted.version.is_empty() || package.subcharts.iter().any(|chart| wanted.is_met_by(&chart.metadata)),
            Advice::UpdateDependencies
                .error(format!("charts/ holds no {} that fits {:?}", wanted.name, wanted.version))
        );
    }
    Ok(())
}

fn failed(folder: &Path) -> String {
    format!("cannot package {}", folder.display())
}

/// Whether `path` is an archive of this chart. `package .` leaves one in the folder, and the next run must not pack it.
fn is_archive_of(name: &str, path: &str) -> bool {
    let version = || path.trim_end_matches(".prov").strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".tgz");
    version().is_some_and(|version| Version::parse(version).is_ok())
}

fn archive(name: &str, files: &[File]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for file in files {
        let bytes = file.bytes()?;
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, format!("{name}/{}", file.path), bytes)?;
    }
    Ok(tar.into_inner()?.finish()?)
}
