//! Writes the `index.yaml` of a folder of archives.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::archive::{archives_in, children};
use super::{Archive, sha256};
use crate::package::source::File;
use crate::syntax::semver::Version;
use crate::syntax::yaml;

const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#').add(b':').add(b'\\');

/// The index of the archives in a folder and its subfolders, with those entries of `earlier` that they do not
/// replace. Also returns a warning for each archive that is no chart.
pub fn build_index(folder: &Path, url: Option<&str>, earlier: Option<&Path>) -> Result<(Value, Vec<String>)> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let now = jiff::Timestamp::now().to_string();
    let (mut charts, mut warnings) = (BTreeMap::<String, Vec<Value>>::new(), Vec::new());
    let mut add = |name: &str, entry: Value| {
        let versions = charts.entry(name.into()).or_default();
        if versions.iter().all(|known| known["version"] != entry["version"]) {
            versions.push(entry);
        }
    };
    for place in [folder.to_path_buf()].into_iter().chain(children(folder)?) {
        for path in archives_in(&place)? {
            let archive = match Archive::open(File::read(&path)?) {
                Ok(archive) => archive,
                Err(error) => {
                    warnings.push(format!("left out: {error:#}"));
                    continue;
                }
            };
            let link = utf8_percent_encode(&path.strip_prefix(folder)?.to_string_lossy(), NOT_IN_PATHS).to_string();
            let mut entry = archive.metadata.to_json();
            entry["created"] = json!(now);
            entry["digest"] = sha256(archive.packed.bytes()?).into();
            entry["urls"] = json!([url.map_or(link.clone(), |url| format!("{}/{link}", url.trim_end_matches('/')))]);
            add(archive.name(), entry);
        }
    }
    if let Some(path) = earlier.filter(|path| !matches!(path.try_exists(), Ok(false))) {
        let file = File::read(path)?;
        let mut index = yaml::read_json(&file.path, &file.text()?)?.pop().unwrap_or_default();
        let invalid = || format!("{} is not a repository's index", file.path);
        let entries = index.get_mut("entries").with_context(invalid)?.take();
        let entries: Option<BTreeMap<String, Vec<Value>>> = serde_json::from_value(entries).with_context(invalid)?;
        for (name, versions) in entries.unwrap_or_default() {
            versions.into_iter().for_each(|entry| add(&name, entry));
        }
    }
    for versions in charts.values_mut() {
        versions.sort_by_cached_key(|entry| Reverse(Version::parse(entry["version"].as_str().unwrap_or("")).ok()));
    }
    Ok((json!({"apiVersion": "v1", "entries": charts, "generated": now}), warnings))
}
