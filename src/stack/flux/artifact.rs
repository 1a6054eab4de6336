//! The artifacts that an ArtifactGenerator puts together from other sources.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::known::{Files, View};
use crate::object::manifest::{items, text};
use crate::stack::sources::{Root, glob, split_at_wildcard};

pub(super) fn build<'a>(generator: &'a Value, name: &str, view: View<'a>) -> Result<Files> {
    let (spec, scratch) = (&generator["spec"], tempfile::tempdir()?);
    let artifact = items(&spec["artifacts"]).iter().find(|artifact| artifact["name"] == name);
    for step in artifact.into_iter().flat_map(|artifact| items(&artifact["copy"])) {
        let (alias, from) = text(&step["from"]).trim_start_matches('@').split_once('/').unwrap_or_default();
        let source = items(&spec["sources"])
            .iter()
            .find(|source| source["alias"] == alias && source["kind"] != "ExternalArtifact");
        let files = view.files(source.with_context(|| format!("the artifact {name} has no source {alias:?}"))?)?;
        copy(&files.root, from, step, scratch.path())
            .with_context(|| format!("cannot put the artifact {name} together"))?;
    }
    Ok(Files { root: Root::new(scratch.path())?, _scratch: Some(scratch) })
}

fn copy(root: &Root, from: &str, step: &Value, artifact: &Path) -> Result<()> {
    ensure!(matches!(text(&step["strategy"]), "" | "Overwrite"), "waybill has no strategy {}", step["strategy"]);
    let to = text(&step["to"]).strip_prefix("@artifact/").context("`to` must start with @artifact/")?;
    ensure!(
        Path::new(to).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)),
        "{to} lies outside it"
    );
    let (fixed, wild) = split_at_wildcard(from);
    let (start, mut target) = (root.find(fixed)?, artifact.join(to));
    // As with `cp -r`, a folder keeps its name, and so does a file that is copied into a folder.
    if wild.is_empty() && (start.is_dir() || to.is_empty() || to.ends_with('/') || target.is_dir()) {
        target.extend(Path::new(fixed).file_name());
    }
    let copy = |from: &Path, to: &Path| {
        fs::create_dir_all(to.parent().unwrap_or(artifact))?;
        anyhow::Ok(fs::write(to, root.read(from)?.bytes()?)?)
    };
    if start.is_file() {
        return copy(&start, &target);
    }
    let wanted = glob(if wild.is_empty() { "**" } else { wild }, false)?;
    let excluded = items(&step["exclude"]).iter().map(|it| glob(text(it), false)).collect::<Result<Vec<_>>>()?;
    for (path, _) in
        root.list(&start, &|_| true)?.into_iter().filter(|(path, is_folder)| !is_folder && wanted.is_match(path))
    {
        let names = [&path, &root.name(&start.join(&path)), path.rsplit('/').next().unwrap_or_default()];
        if !excluded.iter().any(|pattern| names.iter().any(|name| pattern.is_match(name))) {
            copy(&start.join(&path), &target.join(&path))?;
        }
    }
    Ok(())
}
