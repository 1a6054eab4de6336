//! The Applications that an ApplicationSet makes.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::generators::{Generators, kind_of, overlay};
use super::template::Language;
use crate::object::manifest::{Document, items, text};
use crate::stack::release::Output;
use crate::stack::sources::Sources;
use crate::syntax::yaml;

/// A generator that fails leaves a gap, and the others still give their Applications.
pub fn render(set: &Value, sources: &Sources) -> Result<Output> {
    let (mut output, mut documents, mut names) = (Output::default(), Vec::new(), HashSet::new());
    for generator in items(&set["spec"]["generators"]) {
        match applications(&set["spec"], generator, sources) {
            Ok(bodies) => {
                documents.extend(bodies.into_iter().map(|body| Document { source: "its template".into(), body }))
            }
            Err(error) => output.gap = Some(error),
        }
    }
    for Document { body, .. } in &mut documents {
        ensure!(body["metadata"].is_object(), "its template has no metadata");
        (body["apiVersion"], body["kind"]) = (set["apiVersion"].clone(), "Application".into());
        body["metadata"]["namespace"] = set["metadata"]["namespace"].clone();
        let name = text(&body["metadata"]["name"]);
        ensure!(names.insert(name.to_owned()), "it gives two Applications the name {name:?}");
    }
    output.with(documents, "")
}

fn applications(spec: &Value, generator: &Value, sources: &Sources) -> Result<Vec<Value>> {
    let (language, mut template) =
        (Language::of(spec), spec["template"].as_object().context("it has no template")?.clone());
    overlay(
        &mut template,
        &without_blanks(&kind_of(generator)?.1["template"]).as_object().cloned().unwrap_or_default(),
    );
    let template = Value::from(template);
    let application = |parameters| {
        let mut application = language.fill(&template, &parameters)?;
        for patch in yaml::read_json("templatePatch", &language.fill_text(text(&spec["templatePatch"]), &parameters)?)?
        {
            json_patch::merge(&mut application, &patch);
        }
        Ok(application)
    };
    Generators { sources, language }.run(generator)?.into_iter().map(application).collect()
}

/// A generator's template must spell out required fields, and leaves empty those that it does not mean to set.
fn without_blanks(value: &Value) -> Value {
    let Some(map) = value.as_object() else { return value.clone() };
    map.iter().filter(|(_, it)| !it.is_null() && *it != "").map(|(key, it)| (key, without_blanks(it))).collect()
}
