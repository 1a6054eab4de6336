//! The `kustomize` program, on a folder of a repository. Nothing is written into the repository.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::object::manifest::{Document, text};
use crate::process;
use crate::stack::release::Renderer;
use crate::stack::sources::Root;
use crate::syntax::yaml;
use crate::words::with_lines;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys that list files or folders, in a kustomization or in the settings of one of its built-in plugins.
const LISTS: [&str; 9] =
    ["resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "paths", "files", "envs"];
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];

/// The kustomization file of a folder.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// A kustomization, which a controller may edit before it is built.
pub struct Kustomization<'a> {
    root: &'a Root,
    folder: PathBuf,
    saved: Value,
    pub content: Value,
}

impl<'a> Kustomization<'a> {
    /// That of a folder. If it has none, one that lists its manifests and the kustomizations below it.
    pub fn of(root: &'a Root, folder: &Path) -> Result<Self> {
        let folder = root.real(folder)?;
        if let Some(file) = file_in(&folder) {
            let saved = read(root, &file)?.pop().filter(Value::is_object).unwrap_or_else(|| json!({}));
            return Ok(Self { root, folder, content: saved.clone(), saved });
        }
        let has_own = |path: &str| file_in(&folder.join(path)).is_some();
        let entries = root.list(&folder, &|path| !has_own(path))?.into_iter();
        let is_manifest =
            |path: &str| (path.ends_with(".yaml") || path.ends_with(".yml")) && !path.split('/').any(is_ignored);
        let listed = entries.filter(|(path, is_folder)| if *is_folder { has_own(path) } else { is_manifest(path) });
        let content = json!({"resources": Value::from_iter(listed.map(|(path, _)| path))});
        Ok(Self { root, folder, saved: Value::Null, content })
    }

    /// Adds items to one of its lists.
    pub fn append(&mut self, key: &str, more: impl IntoIterator<Item = Value>) {
        for item in more {
            match &mut self.content[key] {
                Value::Array(items) => items.push(item),
                other => *other = json!([item]),
            }
        }
    }

    /// Sets the fields of `image` in the entry of `images` that has its name.
    pub fn set_image(&mut self, image: Value) {
        let images = self.content.get_mut("images").and_then(Value::as_array_mut);
        match images.and_then(|images| images.iter_mut().find(|own| own["name"] == image["name"])) {
            Some(own) => {
                if image.get("newTag").or(image.get("digest")).is_some() {
                    json_patch::merge(own, &json!({"newTag": null, "digest": null}));
                }
                json_patch::merge(own, &image);
            }
            None => self.append("images", [image]),
        }
    }

    /// Its objects. Offline, one that names a URL fails.
    pub fn build(mut self, renderer: &Renderer<'_>) -> Result<Vec<Document>> {
        let (name, is_offline) = (self.root.name(&self.folder), renderer.sources.is_offline);
        let digest = renderer.memo.map(|_| Sha256::new_with_prefix(self.content.to_string()));
        let mut check = Check { root: self.root, is_offline, seen: HashSet::new(), digest };
        check.settings(&self.folder, &mut self.content)?;
        match renderer.memo.zip(check.digest) {
            Some((memo, digest)) => memo.builds.take_or(&name, digest.finalize().to_vec(), || self.run(&name)),
            None => self.run(&name),
        }
    }

    fn run(mut self, name: &str) -> Result<Vec<Document>> {
        let scratch = tempfile::tempdir()?;
        let mut folder = self.folder.clone();
        if self.content != self.saved {
            // The edited copy lies elsewhere, and kustomize takes only relative paths.
            folder = scratch.path().canonicalize()?;
            let is_name = |part: &Component| matches!(part, Component::Normal(_));
            let up = folder.components().filter(is_name).map(|_| Component::ParentDir);
            let back = PathBuf::from_iter(up.chain(self.folder.components().filter(is_name)));
            each_path(&mut self.content, &mut |path, _| {
                if self.folder.join(&*path).exists() {
                    *path = back.join(&*path).to_string_lossy().into();
                }
                Ok(())
            })?;
            std::fs::write(folder.join(NAMES[0]), self.content.to_string())?;
        }
        let printed =
            run(&folder).with_context(|| format!("cannot build {}", if name.is_empty() { "." } else { name }))?;
        let bodies = yaml::read_json(name, &printed)?;
        Ok(bodies.into_iter().map(|body| Document { source: name.into(), body }).collect())
    }
}

/// What Flux leaves out of a source by default, as far as it can be YAML.
fn is_ignored(name: &str) -> bool {
    let known = ".github .circleci .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml .goreleaser.yml .sops.yaml";
    known.split(' ').any(|known| known == name)
}

fn run(folder: &Path) -> Result<String> {
    // `Check` has kept every path within the repository, as Flux does.
    let run = |program, verb| {
        process::pipe(Command::new(program).args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(folder), b"")
    };
    let output = match run("kustomize", "build") {
        Err(error) if error.kind() == ErrorKind::NotFound => run("kubectl", "kustomize"),
        output => output,
    };
    let output = output.context("cannot run the program kustomize, nor kubectl")?;
    // The folder may be a temporary one. A bad literal is quoted with all others, and those may be a Secret's.
    let said = String::from_utf8_lossy(&output.stderr).replace(&*folder.to_string_lossy(), ".");
    let said = said
        .split_once("literal sources")
        .map_or(said.clone(), |(start, _)| format!("{start}a literal is not KEY=VALUE, or repeats a key"));
    if said.contains("kustomization.yaml is empty") && !said.contains("accumulating") {
        return Ok(String::new());
    }
    ensure!(
        output.status.success(),
        with_lines("kustomize failed", said.lines().filter(|line| !line.starts_with("# Warning")))
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn read(root: &Root, file: &Path) -> Result<Vec<Value>> {
    let file = root.read(file)?;
    Ok(yaml::read_json(&file.path, &file.text()?)?)
}

/// Visits each path that settings name, with whether it leads to the settings of plugins.
fn each_path(settings: &mut Value, visit: &mut dyn FnMut(&mut String, bool) -> Result<()>) -> Result<()> {
    for (key, value) in settings.as_object_mut().into_iter().flatten() {
        // kustomize reads its keys in any case.
        let is_among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        match value {
            Value::String(path) if is_among(&["path", "env", "targetFilePath"]) && !path.is_empty() => {
                visit(path, false)?
            }
            Value::Array(items) if is_among(&LISTS) || is_among(&PLUGINS) => {
                for item in items {
                    let Value::String(entry) = item else { continue };
                    // A generator's file may follow the key that it gets.
                    let start = entry.find('=').filter(|_| is_among(&["files"])).map_or(0, |at| at + 1);
                    let mut path = entry.split_off(start);
                    visit(&mut path, is_among(&PLUGINS))?;
                    entry.push_str(&path);
                }
            }
            Value::Array(items)
                if is_among(&[
                    "patches",
                    "patchesJson6902",
                    "replacements",
                    "configMapGenerator",
                    "secretGenerator",
                ]) =>
            {
                items.iter_mut().try_for_each(|item| each_path(item, visit))?;
            }
            Value::Object(_) if is_among(&["openapi"]) => each_path(value, visit)?,
            _ => {}
        }
    }
    Ok(())
}

/// Follows all that a kustomization reads.
struct Check<'a> {
    root: &'a Root,
    is_offline: bool,
    seen: HashSet<PathBuf>,
    /// Of the names and the contents of those files, if it is wanted.
    digest: Option<Sha256>,
}

impl Check<'_> {
    fn settings(&mut self, folder: &Path, settings: &mut Value) -> Result<()> {
        each_path(settings, &mut |path, is_plugin| {
            let is_inline = path.contains('\n') || path.trim_start().starts_with('{');
            let mut plugins = match folder.join(&*path) {
                _ if is_inline => yaml::read_json("", path).ok().filter(|_| is_plugin).unwrap_or_default(),
                local if local.symlink_metadata().is_ok() && !path.contains("://") => {
                    self.local(&self.root.real(&local)?, is_plugin)?
                }
                _ if path.to_lowercase().contains("file:") || is_plugin => bail!("{path} is not in the repository"),
                _ if !path.contains(':') && !path.starts_with("github.com/") => Vec::new(),
                _ if self.is_offline => bail!("{} would have to be fetched", crate::package::remote::redact(path)),
                _ => Vec::new(),
            };
            for plugin in &mut plugins {
                ensure!(!text(&plugin["kind"]).ends_with("List"), "the settings of plugins cannot stand in a list");
                self.settings(folder, plugin)?;
            }
            Ok(())
        })
    }

    /// Returns the settings of the plugins at `path`.
    fn local(&mut self, path: &Path, is_plugin: bool) -> Result<Vec<Value>> {
        if let Some((digest, file)) = self.digest.as_mut().zip(file_in(path).or(path.is_file().then(|| path.into()))) {
            let file = self.root.read(&file)?;
            digest.update([Sha256::digest(&*file.path), Sha256::digest(file.bytes()?)].concat());
        }
        if is_plugin {
            // A kustomization could patch any path into the settings that it gives.
            ensure!(path.is_file(), "{} is a folder of plugins' settings: name its files", self.root.name(path));
            return read(self.root, path);
        }
        if let Some(file) = file_in(path).filter(|_| self.seen.insert(path.into())) {
            read(self.root, &file)?.iter_mut().try_for_each(|settings| self.settings(path, settings))?;
        }
        Ok(Vec::new())
    }
}
