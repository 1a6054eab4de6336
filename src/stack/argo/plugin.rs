//! The parameters of waybill's plugin for Argo CD, and a source that uses it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Source;
use crate::object::manifest::{Document, ReleaseId, text};
use crate::package::export::gitops::{self, Consumer};
use crate::package::render::Loaded;
use crate::package::source::File;
use crate::package::values::{Given, Overrides};
use crate::release::offline;
use crate::stack::release::Output;
use crate::stack::sources::Root;

/// What an Application tells the plugin.
#[derive(Default)]
pub struct Parameters {
    pub release_name: Option<String>,
    /// A path from the Application's folder.
    pub package: Option<String>,
    /// The name of a digest key.
    pub key: Option<String>,
    pub allow_prune: bool,
    pub given: Given,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

impl Parameters {
    /// Reads a list of parameters, and the files that they name from `folder` of a repository, into `given`.
    pub fn read(list: &Value, root: &Root, folder: &Path, given: Given) -> Result<Self> {
        let list = Option::<Vec<Parameter>>::deserialize(list)
            .ok()
            .context("the plugin's parameters are not a list of names and values")?;
        let (mut own, mut ignores_missing) = (Self { given, ..Self::default() }, false);
        let (mut files, mut patches, mut inline, mut sets) = (Vec::new(), Vec::new(), None, Overrides::default());
        for Parameter { name, string, array, map } in list.into_iter().flatten() {
            match (name.as_str(), string.filter(|text| !text.is_empty()), array, map) {
                (_, None, None, None) => {}
                ("release-name", name @ Some(_), ..) => own.release_name = name,
                ("package", path @ Some(_), ..) => own.package = path,
                ("digest-key", name @ Some(_), ..) => own.key = name,
                ("allow-prune", Some(flag), ..) => own.allow_prune = flag == "true",
                ("ignore-missing-value-files", Some(flag), ..) => ignores_missing = flag == "true",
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
        let given = &mut own.given;
        for path in files.iter().map(|path| folder.join(path)).filter(|path| !ignores_missing || path.exists()) {
            given.add_values(root.read(&path)?)?;
        }
        inline.into_iter().try_for_each(|file| given.add_values(file))?;
        sets.assign(&mut given.values)?;
        // A file that was read has its path from the root.
        let read = &mut |path: &Path| root.read(&root.folder().join(path));
        patches.iter().try_for_each(|path| given.add_patches(read(&folder.join(path))?, read))?;
        Ok(own)
    }
}

/// Each entry is one value, whatever commas and braces it holds.
fn assignments(map: BTreeMap<String, String>) -> Vec<String> {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
    map.iter().map(|(key, value)| format!("{key}={}", escaped(value))).collect()
}

impl Source<'_> {
    pub(super) fn plugin(&self, root: &Root, folder: &Path, output: &mut Output) -> Result<Vec<Document>> {
        let (renderer, name) = (self.renderer, text(&self.spec["plugin"]["name"]));
        ensure!(name == "waybill", "it needs the plugin {name:?}, which only Argo CD has");
        let Parameters { release_name, package, allow_prune, given, .. } =
            Parameters::read(&self.spec["plugin"]["parameters"], root, folder, renderer.sources.given())?;
        let package = renderer.sources.local_package(&folder.join(package.unwrap_or_default()), Some(root))?;
        let loaded = Loaded { cache: renderer.sources.templates.clone(), ..Loaded::new(package, given) };
        let owner = ReleaseId::new(release_name.as_deref().unwrap_or(self.name()), self.namespace())?;
        let options = offline::Options { is_for_printing: false, ..renderer.options() };
        let set = renderer.as_set(loaded, owner, options, output)?;
        let mut objects = gitops::adapt(set, Some(Consumer::Argocd), allow_prune).objects;
        objects.iter_mut().for_each(gitops::restore_generated_name);
        Ok(objects.into_iter().map(|object| Document { source: object.source, body: object.body }).collect())
    }
}
