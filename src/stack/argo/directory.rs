//! A source of plain manifests.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::object::manifest::{Document, text};
use crate::stack::sources::{Root, glob};
use crate::syntax::yaml;

pub(super) fn read(root: &Root, folder: &Path, options: &Value) -> Result<Vec<Document>> {
    let pattern =
        |key: &str| Some(text(&options[key])).filter(|it| !it.is_empty()).map(|it| glob(it, true)).transpose();
    let (include, exclude, mut documents) = (pattern("include")?, pattern("exclude")?, Vec::new());
    for (path, is_folder) in root.list(folder, &|_| options["recurse"] == true)? {
        let is_chosen = include.iter().all(|it| it.is_match(&path)) && !exclude.iter().any(|it| it.is_match(&path));
        if is_folder || !is_chosen || ![".yaml", ".yml", ".json", ".jsonnet"].iter().any(|end| path.ends_with(end)) {
            continue;
        }
        ensure!(!path.ends_with(".jsonnet"), "{path} is Jsonnet, which waybill does not run");
        let file = root.read(&folder.join(path))?;
        let content = file.text()?;
        // Argo CD passes over other files, such as values.
        let is_manifest = ["apiVersion", "kind", "metadata"].iter().all(|key| content.contains(key));
        if is_manifest && !content.contains("+argocd:skip-file-rendering") {
            let bodies = yaml::read_json(&file.path, &content)?.into_iter().filter(|body| body["kind"].is_string());
            documents.extend(bodies.map(|body| Document { source: file.path.clone(), body }));
        }
    }
    Ok(documents)
}
