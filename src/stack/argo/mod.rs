//! Argo CD's Applications, as its repo server renders them.

mod directory;
mod generators;
mod helm;
pub mod plugin;
pub mod set;
mod template;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::object::manifest::{Document, items, text};
use crate::stack::kustomize::{self, Kustomization};
use crate::stack::release::{Output, Renderer};
use crate::stack::sources::Root;
use crate::syntax::yaml;

/// One source of an Application.
struct Source<'a> {
    renderer: &'a Renderer<'a>,
    application: &'a Value,
    /// Its settings, with the overrides in its folder.
    spec: Value,
    /// Its repository and its folder there, unless it is a chart from a server.
    place: Option<(Root, PathBuf)>,
}

fn sources(application: &Value) -> &[Value] {
    let spec = &application["spec"];
    match (items(&spec["sources"]), &spec["source"]) {
        ([], source) if source.is_object() => std::slice::from_ref(source),
        (sources, _) => sources,
    }
}

/// Whether rendering it may have to download something.
pub fn may_fetch(application: &Value, renderer: &Renderer<'_>) -> bool {
    sources(application).iter().any(|source| !renderer.sources.is_local(text(&source["repoURL"])))
}

/// What tells an Application's cluster from others.
pub fn cluster(application: &Value) -> String {
    let destination = &application["spec"]["destination"];
    let name = destination["server"].as_str().filter(|it| !it.is_empty()).unwrap_or(text(&destination["name"]));
    if matches!(name, "https://kubernetes.default.svc" | "in-cluster") { "" } else { name }.into()
}

/// The objects of an Application.
pub fn render(application: &Value, renderer: &Renderer<'_>) -> Result<Output> {
    let dry = &application["spec"]["sourceHydrator"]["drySource"];
    let specs = if dry.is_object() { std::slice::from_ref(dry) } else { sources(application) };
    ensure!(!specs.is_empty(), "it has no source");
    let (mut output, mut documents) = (Output::default(), Vec::new());
    let only_lends_files =
        |spec: &Value| spec["ref"].is_string() && text(&spec["path"]).is_empty() && text(&spec["chart"]).is_empty();
    for spec in specs.iter().filter(|spec| !only_lends_files(spec)) {
        documents.extend(Source::new(renderer, application, spec)?.render(&mut output)?);
    }
    output.with(documents, text(&application["spec"]["destination"]["namespace"]))
}

impl<'a> Source<'a> {
    fn new(renderer: &'a Renderer<'a>, application: &'a Value, spec: &Value) -> Result<Self> {
        let mut source = Self { renderer, application, spec: spec.clone(), place: None };
        let url = text(&spec["repoURL"]);
        if !text(&spec["chart"]).is_empty() || url.starts_with("oci://") {
            return Ok(source);
        }
        let root = renderer.sources.repository(url, text(&spec["targetRevision"]))?;
        let folder = root.find(text(&spec["path"]))?;
        for name in [".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", source.name())] {
            if folder.join(&name).exists() {
                let file = root.read(&folder.join(name))?;
                yaml::read_json(&file.path, &file.text()?)?
                    .iter()
                    .for_each(|it| json_patch::merge(&mut source.spec, it));
                ensure!(source.spec.is_object(), "{} must hold a map", file.path);
            }
        }
        Ok(Self { place: Some((root, folder)), ..source })
    }

    fn name(&self) -> &str {
        text(&self.application["metadata"]["name"])
    }

    fn namespace(&self) -> &str {
        Some(text(&self.application["spec"]["destination"]["namespace"]))
            .filter(|it| !it.is_empty())
            .unwrap_or("default")
    }

    fn render(&self, output: &mut Output) -> Result<Vec<Document>> {
        let Some((root, folder)) = &self.place else { return self.helm(output) };
        let has = |key: &str| self.spec[key].is_object();
        match () {
            _ if has("plugin") => self.plugin(root, folder, output),
            _ if has("helm") => self.helm(output),
            _ if has("kustomize") => self.kustomize(root, folder),
            _ if has("directory") => directory::read(root, folder, &self.spec["directory"]),
            _ if kustomize::file_in(folder).is_some() => self.kustomize(root, folder),
            _ if folder.join("Chart.yaml").exists() => self.helm(output),
            _ => directory::read(root, folder, &Value::Null),
        }
    }

    fn kustomize(&self, root: &Root, folder: &Path) -> Result<Vec<Document>> {
        kustomize::file_in(folder).with_context(|| format!("{} has no kustomization", root.name(folder)))?;
        let (mut kustomization, options) =
            (Kustomization::of(root, folder)?, yaml::without_nulls(&self.spec["kustomize"]));
        for key in ["namePrefix", "nameSuffix", "namespace"].into_iter().filter(|key| !text(&options[key]).is_empty()) {
            kustomization.content[key] = options[key].clone();
        }
        let expanded = |key: &str, is_expanded: bool| {
            let pairs = options[key].as_object().into_iter().flatten();
            let pairs =
                pairs.map(|(key, it)| Ok((key, if is_expanded { self.expand(text(it))? } else { text(it).into() })));
            pairs.collect::<Result<Value>>().map(|pairs| options.get(key).map(|_| pairs))
        };
        let has_selector = options["labelWithoutSelector"] != true;
        let labels = |pairs| json!({"pairs": pairs, "includeSelectors": has_selector, "includeTemplates": options["labelIncludeTemplates"] == true});
        kustomization.append("labels", expanded("commonLabels", true)?.map(labels));
        if let Some(annotations) = expanded("commonAnnotations", options["commonAnnotationsEnvsubst"] == true)? {
            json_patch::merge(&mut kustomization.content["commonAnnotations"], &annotations);
        }
        for image in items(&options["images"]) {
            kustomization.set_image(image_entry(&self.expand(text(image))?));
        }
        let count = |it: &Value| it["count"].as_i64().or_else(|| text(&it["count"]).parse().ok());
        kustomization.append(
            "replicas",
            items(&options["replicas"]).iter().map(|it| json!({"name": it["name"], "count": count(it)})),
        );
        kustomization.append("patches", items(&options["patches"]).iter().cloned());
        let is_kept = |path: &&Value| options["ignoreMissingComponents"] != true || folder.join(text(path)).exists();
        kustomization.append("components", items(&options["components"]).iter().filter(is_kept).cloned());
        kustomization.build(self.renderer)
    }

    /// Replaces the variables of Argo CD's build environment. As there, any other name gives nothing.
    fn expand(&self, given: &str) -> Result<String> {
        let (mut expanded, mut rest) = (String::new(), given);
        while let Some((before, after)) = rest.split_once('$') {
            let plain =
                || after.split_at(after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()));
            let (name, after) = after.strip_prefix('{').and_then(|inside| inside.split_once('}')).unwrap_or_else(plain);
            expanded.extend([before, &if name.is_empty() { "$".into() } else { self.variable(name)? }]);
            rest = after.strip_prefix('$').filter(|_| name.is_empty()).unwrap_or(after);
        }
        Ok(expanded + rest)
    }

    fn variable(&self, name: &str) -> Result<String> {
        let commit = |length: usize| match &self.place {
            Some((root, _)) => Ok(format!("{:.length$}", self.renderer.sources.commit(root)?)),
            None => bail!("${name} is known only to Argo CD"),
        };
        Ok(match name.strip_prefix("ARGOCD_APP_").unwrap_or_default() {
            "NAME" => self.name(),
            "NAMESPACE" => self.namespace(),
            "PROJECT_NAME" => text(&self.application["spec"]["project"]),
            "SOURCE_PATH" => text(&self.spec["path"]),
            "SOURCE_REPO_URL" => text(&self.spec["repoURL"]),
            "SOURCE_TARGET_REVISION" => text(&self.spec["targetRevision"]),
            "REVISION" => return commit(64),
            "REVISION_SHORT" => return commit(7),
            "REVISION_SHORT_8" => return commit(8),
            _ if name == "KUBE_VERSION" => self.renderer.capabilities.release(),
            _ => "",
        }
        .into())
    }
}

/// An entry of `images` for `[NAME=]IMAGE[:TAG][@DIGEST]`.
fn image_entry(given: &str) -> Value {
    let (old, new) = given.split_once('=').map_or((None, given), |(old, new)| (Some(old), new));
    let [name, tag, digest] = crate::object::patch::image_parts(new);
    let fields =
        [("name", old.unwrap_or(name)), ("newName", old.map_or("", |_| name)), ("newTag", tag), ("digest", digest)];
    fields.into_iter().filter(|(_, value)| !matches!(*value, "" | "*")).collect()
}
