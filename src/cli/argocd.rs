//! What Argo CD tells a plugin through its environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::package::values::Given;
use crate::stack::argo::plugin::Parameters;
use crate::stack::sources::Root;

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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Application {
    pub fn from_environment() -> Result<Self> {
        let list = serde_json::from_str(variable("ARGOCD_APP_PARAMETERS").as_deref().unwrap_or("null"));
        let list = list.ok().context("ARGOCD_APP_PARAMETERS is not a JSON list of parameters")?;
        let here = std::env::current_dir()?.canonicalize()?;
        let root = repository(&here)?;
        let Parameters { release_name, package, key, allow_prune, given } =
            Parameters::read(&list, &root, &here, Given::default())?;
        // An Application outside Argo's own namespace is named NAMESPACE_NAME.
        let name = || variable("ARGOCD_APP_NAME").and_then(|name| name.rsplit('_').next().map(String::from));
        Ok(Self {
            name: release_name.or_else(name),
            namespace: variable("ARGOCD_APP_NAMESPACE"),
            package: package.map(|path| root.real(&here.join(path))).transpose()?,
            // Some providers end their minor version with a plus.
            kube_version: variable("KUBE_VERSION").map(|version| version.trim_end_matches('+').into()),
            api_versions: variable("KUBE_API_VERSIONS")
                .iter()
                .flat_map(|list| list.split(','))
                .map(String::from)
                .collect(),
            given,
            key_file: key.as_deref().map(key_file).transpose()?,
            allow_prune,
        })
    }
}

/// One of the keys that the sidecar has mounted.
fn key_file(name: &str) -> Result<PathBuf> {
    let folder =
        variable("WAYBILL_DIGEST_KEY_DIR").context("digest-key needs WAYBILL_DIGEST_KEY_DIR in the sidecar")?;
    ensure!(!name.starts_with('.') && !name.contains(['/', '\\']), "digest-key must be the name of a key, not a path");
    Ok(Path::new(&folder).join(name))
}

/// Whoever can edit an Application must not get to read the repo server's own files.
fn repository(here: &Path) -> Result<Root> {
    let source = variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default();
    // Counting the parts of the Application's path would not do: it may hold `..` and links.
    let root = here.ancestors().find(|root| root.join(&source).canonicalize().is_ok_and(|folder| folder == here));
    Root::new(root.unwrap_or(here))
}
