//! What Argo CD tells a plugin through its environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::package::source::File;
use crate::package::values::{Given, Overrides};

/// An Application, as far as it bears on a render.
#[derive(Default)]
pub(super) struct Application {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub package: Option<PathBuf>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub given: Given,
    pub key_file: Option<PathBuf>,
    pub allow_prune: bool,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Application {
    pub fn from_environment() -> Result<Self> {
        let mut application = Self {
            // An Application outside Argo's own namespace is named NAMESPACE_NAME.
            name: variable("ARGOCD_APP_NAME").and_then(|name| name.rsplit('_').next().map(String::from)),
            namespace: variable("ARGOCD_APP_NAMESPACE"),
            // Some providers end their minor version with a plus.
            kube_version: variable("KUBE_VERSION").map(|version| version.trim_end_matches('+').into()),
            api_versions: variable("KUBE_API_VERSIONS")
                .iter()
                .flat_map(|list| list.split(','))
                .map(String::from)
                .collect(),
            ..Self::default()
        };
        let parameters = serde_json::from_str::<Option<Vec<Parameter>>>(
            variable("ARGOCD_APP_PARAMETERS").as_deref().unwrap_or("null"),
        );
        let parameters = parameters.ok().context("ARGOCD_APP_PARAMETERS is not a JSON list of parameters")?;
        let (mut files, mut patches, mut inline, mut sets) = (Vec::new(), Vec::new(), None, Overrides::default());
        let mut ignores_missing = false;
        for Parameter { name, string, array, map } in parameters.into_iter().flatten() {
            match (name.as_str(), string.filter(|text| !text.is_empty()), array, map) {
                (_, None, None, None) => {}
                ("release-name", Some(name), ..) => application.name = Some(name),
                ("package", Some(path), ..) => application.package = Some(inside_repository(path.as_ref())?),
                ("allow-prune", Some(flag), ..) => application.allow_prune = flag == "true",
                ("ignore-missing-value-files", Some(flag), ..) => ignores_missing = flag == "true",
                ("digest-key", Some(name), ..) => application.key_file = Some(key_file(&name)?),
                ("values", Some(text), ..) => inline = Some(File::new("the values parameter", text.into())),
                ("values-files", _, Some(paths), _) => files = paths,
                ("patch-files", _, Some(paths), _) => patches = paths,
                ("set", _, _, Some(map)) => sets.set = assignments(map),
                ("set-string", _, _, Some(map)) => sets.set_string = assignments(map),
                _ => bail!(
                    "the plugin has no parameter {name:?} of this type\nhelp: release-name, package, values, digest-key, \
                     ignore-missing-value-files and allow-prune are strings, values-files and patch-files are arrays, \
                     and set and set-string are maps"
                ),
            }
        }
        let (given, mut read) = (&mut application.given, |path: &Path| File::read(&inside_repository(path)?));
        for path in files.iter().map(Path::new).filter(|path| !ignores_missing || path.exists()) {
            given.add_values(read(path)?)?;
        }
        inline.into_iter().try_for_each(|file| given.add_values(file))?;
        sets.assign(&mut given.values)?;
        patches.iter().try_for_each(|path| given.add_patches(read(path.as_ref())?, &mut read))?;
        Ok(application)
    }
}

/// One of the keys that the sidecar has mounted.
fn key_file(name: &str) -> Result<PathBuf> {
    let folder =
        variable("WAYBILL_DIGEST_KEY_DIR").context("digest-key needs WAYBILL_DIGEST_KEY_DIR in the sidecar")?;
    ensure!(!name.starts_with('.') && !name.contains(['/', '\\']), "digest-key must be the name of a key, not a path");
    Ok(Path::new(&folder).join(name))
}

/// Each entry is one value, whatever commas and braces it holds.
fn assignments(map: BTreeMap<String, String>) -> Vec<String> {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
    map.iter().map(|(key, value)| format!("{key}={}", escaped(value))).collect()
}

/// Whoever can edit an Application must not get to read the repo server's own files.
fn inside_repository(path: &Path) -> Result<PathBuf> {
    let source = variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default();
    let here = std::env::current_dir()?.canonicalize()?;
    // Counting the parts of the Application's path would not do: it may hold `..` and links.
    let root = here.ancestors().find(|root| root.join(&source).canonicalize().is_ok_and(|folder| folder == here));
    let found = here.join(path).canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(found.starts_with(root.unwrap_or(&here)), "{} lies outside the repository", path.display());
    Ok(found)
}
