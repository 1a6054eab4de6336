//! The generators of ApplicationSets that need nothing but repositories.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::template::{Language, Parameters, flat, normalized};
use crate::object::manifest::{items, text};
use crate::object::selector::Selector;
use crate::stack::file::MAX_RELEASES;
use crate::stack::sources::{Root, Sources, glob, split_at_wildcard};
use crate::syntax::yaml;

pub(super) struct Generators<'a> {
    pub sources: &'a Sources,
    pub language: Language,
}

/// A generator's kind and its settings.
pub(super) fn kind_of(generator: &Value) -> Result<(&String, &Value)> {
    let mut entries = generator.as_object().into_iter().flatten();
    entries.find(|(key, value)| *key != "selector" && !value.is_null()).context("a generator is empty")
}

impl Generators<'_> {
    /// The sets of parameters that a generator gives.
    pub fn run(&self, generator: &Value) -> Result<Vec<Parameters>> {
        let (kind, settings) = kind_of(generator)?;
        let mut all = match kind.as_str() {
            "list" => self.list(settings),
            "git" => self.git(settings),
            "matrix" => self.matrix(settings),
            "merge" => self.merge(settings),
            _ => bail!("its {kind} generator needs input from outside the repository"),
        }?;
        if generator["selector"].is_object() {
            let selector = Selector::of(&generator["selector"]);
            all.retain(|parameters| selector.matches(&flat(parameters).into()));
        }
        Ok(all)
    }

    fn list(&self, settings: &Value) -> Result<Vec<Parameters>> {
        let more = yaml::read_json("elementsYaml", text(&settings["elementsYaml"]))?.pop().unwrap_or_default();
        let elements = items(&settings["elements"]).iter().chain(items(&more));
        elements
            .map(|it| Ok(self.language.shaped(it.as_object().context("an element is not a map")?.clone())))
            .collect()
    }

    fn git(&self, settings: &Value) -> Result<Vec<Parameters>> {
        let root = self.sources.repository(text(&settings["repoURL"]), text(&settings["revision"]))?;
        let (prefix, mut all) = (text(&settings["pathParamPrefix"]), Vec::new());
        for folder in matching(&root, items(&settings["directories"]), true)? {
            all.push(self.with_path(Parameters::new(), prefix, &folder, None));
        }
        for path in matching(&root, items(&settings["files"]), false)? {
            let (file, (folder, name)) =
                (root.read(&root.folder().join(&path))?, path.rsplit_once('/').unwrap_or((".", &path)));
            let content = yaml::read_json(&file.path, &file.text()?)?.into_iter().next().unwrap_or(json!({}));
            for object in content.as_array().map_or(std::slice::from_ref(&content), Vec::as_slice) {
                let own = object.as_object().with_context(|| format!("{path} must hold a map, or a list of maps"))?;
                all.push(self.with_path(own.clone(), prefix, folder, Some(name)));
            }
        }
        for parameters in all.iter_mut().filter(|_| settings["values"].is_object()) {
            let values = self.language.fill(&settings["values"], parameters)?;
            parameters.extend(self.language.shaped(Parameters::from_iter([("values".into(), values)])));
        }
        Ok(all)
    }

    fn with_path(&self, own: Parameters, prefix: &str, folder: &str, file: Option<&str>) -> Parameters {
        let (segments, mut parameters) = (Vec::from_iter(folder.split('/')), self.language.shaped(own));
        let mut path = json!({});
        for (key, name) in [("basename", segments.last().copied()), ("filename", file)]
            .into_iter()
            .filter_map(|(key, it)| Some((key, it?)))
        {
            (path[key], path[format!("{key}Normalized")]) = (name.into(), normalized(name).into());
        }
        if self.language.is_go {
            (path["path"], path["segments"]) = (folder.into(), segments.into());
            let (key, value) = if prefix.is_empty() { ("path", path) } else { (prefix, json!({"path": path})) };
            parameters.insert(key.into(), value);
        } else {
            let key = format!("{prefix}.path").trim_start_matches('.').to_owned();
            parameters.extend(flat(&Parameters::from_iter([(key.clone(), path)])));
            parameters
                .extend(segments.iter().enumerate().map(|(at, segment)| (format!("{key}[{at}]"), json!(segment))));
            parameters.insert(key, folder.into());
        }
        parameters
    }

    fn matrix(&self, settings: &Value) -> Result<Vec<Parameters>> {
        let [first, second] = items(&settings["generators"]) else { bail!("a matrix needs exactly two generators") };
        let mut all = Vec::new();
        for outer in self.run(first)? {
            // A generator's own `values` are filled later, from its own parameters.
            let (kind, own) = kind_of(second)?;
            let mut bare = second.clone();
            let values = bare[kind].as_object_mut().and_then(|settings| settings.shift_remove("values"));
            let mut filled = self.language.fill(&bare, &outer)?;
            if let Some(values) = values {
                filled[kind]["values"] = self
                    .language
                    .fill(&values, &outer)
                    .ok()
                    .filter(|it| !it.to_string().contains("<no value>"))
                    .unwrap_or(own["values"].clone());
            }
            for mut inner in self.run(&filled)? {
                let clash = outer.iter().find(|(key, value)| inner.get(*key).is_some_and(|other| other != *value));
                if let Some((key, _)) = clash.filter(|_| !self.language.is_go) {
                    bail!("both generators of a matrix give the parameter {key}");
                }
                overlay(&mut inner, &outer);
                all.push(inner);
            }
            ensure!(all.len() <= MAX_RELEASES, "a matrix is over the limit of {MAX_RELEASES} applications");
        }
        Ok(all)
    }

    fn merge(&self, settings: &Value) -> Result<Vec<Parameters>> {
        let (keys, generators) = (items(&settings["mergeKeys"]), items(&settings["generators"]));
        ensure!(!keys.is_empty() && generators.len() > 1, "a merge needs mergeKeys, and two generators or more");
        let key_of = |parameters: &Parameters| {
            json!(Vec::from_iter(keys.iter().map(|key| parameters.get(text(key))))).to_string()
        };
        let by_key = |all: &[Parameters]| {
            let places = HashMap::<_, _>::from_iter(all.iter().map(key_of).zip(0..));
            ensure!(places.len() == all.len(), "a generator of a merge gives the same mergeKeys twice");
            Ok(places)
        };
        let mut base = self.run(&generators[0])?;
        let places: HashMap<String, usize> = by_key(&base)?;
        for generator in &generators[1..] {
            let all = self.run(generator)?;
            for (key, index) in by_key(&all)? {
                places.get(&key).into_iter().for_each(|place| overlay(&mut base[*place], &all[index]));
            }
        }
        Ok(base)
    }
}

/// Maps merge key by key, and anything else replaces.
pub(super) fn overlay(base: &mut Parameters, layer: &Parameters) {
    for (key, value) in layer {
        match (base.entry(key).or_insert(Value::Null), value) {
            (Value::Object(below), Value::Object(above)) => overlay(below, above),
            (slot, _) => *slot = value.clone(),
        }
    }
}

/// The folders or the files that some entry's `path` matches, and none with `exclude`. As in git, a `*` in a pattern
/// for files matches slashes too.
fn matching(root: &Root, entries: &[Value], wants_folders: bool) -> Result<Vec<String>> {
    let patterns = |is_excluded: bool| {
        entries.iter().filter(move |it| (it["exclude"] == true) == is_excluded).map(|it| text(&it["path"]))
    };
    let matchers = |is_excluded| patterns(is_excluded).map(|it| glob(it, !wants_folders)).collect::<Result<Vec<_>>>();
    let (included, excluded) = (matchers(false)?, matchers(true)?);
    let may_lead_there = |folder: &str| {
        let is_hidden = wants_folders && folder.split('/').any(|name| name.starts_with('.'));
        !is_hidden
            && patterns(false)
                .map(|it| split_at_wildcard(it).0)
                .any(|fixed| fixed.starts_with(folder) || folder.starts_with(fixed))
    };
    let mut listed = if entries.is_empty() { Vec::new() } else { root.list(root.folder(), &may_lead_there)? };
    listed.retain(|(path, is_folder)| *is_folder == wants_folders && (!is_folder || may_lead_there(path)));
    let paths = listed.into_iter().map(|(path, _)| path);
    Ok(paths
        .filter(|path| included.iter().any(|it| it.is_match(path)) && !excluded.iter().any(|it| it.is_match(path)))
        .collect())
}
