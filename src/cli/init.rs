//! `waybill init`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::output::{plain, tell};
use crate::syntax::yaml;
use crate::words::shell_word;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../", $path)))),*] };
}

/// The package at the top of the repository.
const STARTER: &[(&str, &str)] = &embedded![
    "templates/_shared.j2",
    "templates/cache.yaml.j2",
    "templates/config.yaml.j2",
    "templates/crds/_conditions.j2",
    "templates/crds/cachebackups.yaml.j2",
    "templates/crds/caches.yaml.j2",
    "templates/deployment.yaml.j2",
    "templates/rbac.yaml.j2",
    "templates/service.yaml.j2",
    "templates/tls.yaml.j2",
    "values.schema.json",
    "values/default.yaml",
    "values/dev.yaml",
    "values/prod.yaml",
];

#[derive(Args)]
pub(super) struct Init {
    /// Where the package goes
    #[arg(default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub(super) fn run(&self) -> Result<()> {
        let name = chart_name(&self.folder);
        let chart = yaml::to_string(&json!({"apiVersion": "v2", "name": name, "version": "0.1.0"}));
        let files = || {
            STARTER
                .iter()
                .copied()
                .chain([("Chart.yaml", chart.as_str())])
                .map(|(path, text)| (self.folder.join(path), text))
        };
        for (path, _) in files() {
            ensure!(path.symlink_metadata().is_err(), "{} exists already\nNothing was changed.", path.display());
        }
        for (path, text) in files() {
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let [folder, values] =
            [&self.folder, &self.folder.join("values/dev.yaml")].map(|path| shell_word(&path.to_string_lossy()));
        tell(&plain(&format!("Wrote the starter package. Try: waybill render demo {folder} -f {values}")));
        Ok(())
    }
}

/// The folder's name, in a form that suits labels, archives and registries.
fn chart_name(folder: &Path) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "package".into() } else { words.join("-") }
}
