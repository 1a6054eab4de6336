//! A Kustomization: kustomize with the resource's edits, and then its variables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::substitute::substitute;
use super::{Missing, View, add_common_metadata};
use crate::object::manifest::{Document, ObjectId, items, text};
use crate::stack::kustomize::Kustomization;
use crate::stack::release::Output;
use crate::syntax::yaml;
use crate::words::some_of;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// The variables of `postBuild`.
#[derive(Default)]
struct Variables {
    values: BTreeMap<String, String>,
    /// Why a source cannot be read. Any variable that no later source sets may come from it.
    gap: Option<anyhow::Error>,
}

/// Its objects. Those whose variables are not known are left out, which leaves a gap.
pub fn render<'a>(resource: &'a Value, view: View<'a>) -> Result<Output> {
    let (spec, mut output) = (&resource["spec"], Output::default());
    let files = view.files(&spec["sourceRef"])?;
    let variables = Variables::read(&spec["postBuild"], view, &mut output)?;
    let folder = files.root.find(text(&spec["path"]))?;
    let (mut kustomization, edits) = (Kustomization::of(&files.root, &folder)?, yaml::without_nulls(spec));
    for (from, to) in [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")] {
        edits.get(from).into_iter().for_each(|value| kustomization.content[to] = value.clone());
    }
    kustomization.append("patches", items(&edits["patches"]).iter().cloned());
    let is_kept = |path: &&Value| spec["ignoreMissingComponents"] != true || folder.join(text(path)).exists();
    kustomization.append("components", items(&edits["components"]).iter().filter(is_kept).cloned());
    items(&edits["images"]).iter().for_each(|image| kustomization.set_image(image.clone()));

    let documents = kustomization.build(view.renderer)?;
    let documents = variables
        .apply(documents, &mut output)
        .map_err(|it| crate::package::render::redacted(it, &output.decrypted.redactor()))?;
    let mut output = output.with(documents, "")?;
    add_common_metadata(&mut output.objects, spec);
    Ok(output)
}

impl Variables {
    fn read<'a>(post_build: &'a Value, view: View<'a>, output: &mut Output) -> Result<Self> {
        let mut variables = Self::default();
        for reference in items(&post_build["substituteFrom"]) {
            match view.data(reference, output) {
                Ok(entries) => variables.values.extend(entries.into_iter().flatten()),
                Err(error) if error.is::<Missing>() && !view.is_final => return Err(error),
                Err(error) => variables = Self { values: BTreeMap::new(), gap: Some(error) },
            }
        }
        for (name, value) in post_build["substitute"].as_object().into_iter().flatten() {
            let value = value
                .as_str()
                .with_context(|| format!("postBuild.substitute.{name} must be a string: put it in quotes"))?;
            variables.values.insert(name.clone(), value.into());
        }
        Ok(variables)
    }

    fn apply(self, documents: Vec<Document>, output: &mut Output) -> Result<Vec<Document>> {
        if self.values.is_empty() && self.gap.is_none() {
            return Ok(documents);
        }
        let (mut done, mut unknown) = (Vec::new(), BTreeSet::new());
        for Document { source, body } in documents {
            let is_exempt = ["labels", "annotations"].iter().any(|key| body["metadata"][key][SWITCH] == "disabled");
            let Some(written) = (!is_exempt).then(|| yaml::to_string(&body)).filter(|it| it.contains('$')) else {
                done.push(Document { source, body });
                continue;
            };
            let (id, mut lacking) = (ObjectId::of(&body).to_string(), Vec::new());
            let lookup = &mut |name: &str| {
                lacking.extend((self.gap.is_some() && !self.values.contains_key(name)).then(|| format!("${{{name}}}")));
                Ok(self.values.get(name).map(|value| value.replace('\n', "")))
            };
            let substituted = substitute(&written, lookup).with_context(|| id.clone())?;
            if lacking.is_empty() {
                let bodies = yaml::read_json(&id, &substituted)?;
                done.extend(bodies.into_iter().map(|body| Document { source: source.clone(), body }));
            }
            unknown.extend(lacking);
        }
        let gap = self.gap.filter(|_| !unknown.is_empty());
        output.gap = gap.map(|gap| gap.context(format!("cannot tell the value of {}", some_of(unknown.iter()))));
        Ok(done)
    }
}
