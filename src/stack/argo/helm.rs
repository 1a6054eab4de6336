//! A source that is a chart.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Source, sources};
use crate::object::manifest::{Document, ReleaseId, items, text};
use crate::package::chart::Package;
use crate::package::remote::{self, Access};
use crate::package::render::{Capabilities, Loaded};
use crate::package::source::File;
use crate::package::values::{self, Given, Overrides};
use crate::stack::release::Output;
use crate::stack::sources::{Root, glob, split_at_wildcard};

impl Source<'_> {
    pub(super) fn helm(&self, output: &mut Output) -> Result<Vec<Document>> {
        let (options, mut package) = (&self.spec["helm"], self.package()?);
        let or = |key: &str, other| Some(text(&options[key])).filter(|it| !it.is_empty()).unwrap_or(other);
        let owner = ReleaseId::new(or("releaseName", self.name()), or("namespace", self.namespace()))?;
        let given = self.values(&package)?;
        if options["skipCrds"] == true {
            package.skip_crds();
        }
        let usual = &self.renderer.capabilities;
        let apis = Vec::from_iter(items(&options["apiVersions"]).iter().map(|api| text(api).to_owned()));
        let apis = if apis.is_empty() { usual.further() } else { &apis };
        let capabilities = Capabilities::offline(Some(or("kubeVersion", &usual.kube_version)), apis)?;
        let (validate, cache) = (options["skipSchemaValidation"] != true, self.renderer.sources.templates.clone());
        self.renderer.as_helm(
            Loaded { validate, cache, ..Loaded::new(package, given) },
            owner,
            capabilities,
            false,
            output,
        )
    }

    fn package(&self) -> Result<Package> {
        let (sources, spec) = (self.renderer.sources, &self.spec);
        if let Some((root, folder)) = &self.place {
            ensure!(folder.join("Chart.yaml").exists(), "{} has no Chart.yaml", root.name(folder));
            return sources.local_package(folder, Some(root));
        }
        let (url, version) = (text(&spec["repoURL"]), scalar(&spec["targetRevision"]));
        // A registry is named without a scheme.
        let url = if url.contains("://") { url.into() } else { format!("oci://{url}") };
        match text(&spec["chart"]) {
            "" => sources.remote_package(&url, "", &version, false),
            chart => sources.remote_package(chart, &url, &version, false),
        }
    }

    fn values(&self, package: &Package) -> Result<Given> {
        let (options, mut given) = (&self.spec["helm"], self.renderer.sources.given());
        for path in items(&options["valueFiles"]) {
            let files = self.files(text(path), package, options["ignoreMissingValueFiles"] == true)?;
            files.into_iter().try_for_each(|file| given.add_values(file))?;
        }
        match options["valuesObject"].as_object().map(|map| values::Value::from(Value::from(map.clone()))) {
            Some(values::Value::Map(map)) => values::overlay(&mut given.values, *map),
            _ => given.add_values(File::new("helm.values", text(&options["values"]).into()))?,
        }
        let mut sets = Overrides::default();
        for parameter in items(&options["parameters"]) {
            let value = self.expand(&scalar(&parameter["value"]))?;
            let is_list = value.starts_with('{') && value.ends_with('}');
            let value = if is_list { value } else { value.replace("\\,", ",").replace(',', "\\,") };
            let list = if parameter["forceString"] == true { &mut sets.set_string } else { &mut sets.set };
            list.push(format!("{}={value}", text(&parameter["name"])));
        }
        sets.set_file.extend(
            items(&options["fileParameters"]).iter().map(|it| format!("{}={}", text(&it["name"]), text(&it["path"]))),
        );
        let read =
            &mut |path: &Path| self.files(&path.to_string_lossy(), package, false)?.pop().context("no file matches");
        sets.assign_with(&mut given.values, read)?;
        Ok(given)
    }

    /// The files that a path or a pattern names: in the source, in a source with a `ref`, or at a URL.
    fn files(&self, path: &str, package: &Package, may_be_missing: bool) -> Result<Vec<File>> {
        let lender = path.strip_prefix('$').and_then(|rest| rest.split_once('/')).and_then(|(name, rest)| {
            Some((sources(self.application).iter().find(|source| source["ref"] == name)?, rest))
        });
        let unknown = path.starts_with('$') && lender.is_none() && !path.contains("ARGOCD_");
        ensure!(!unknown, "no source has the ref that {path} starts with");
        let (sources, expanded) = (self.renderer.sources, self.expand(lender.map_or(path, |(_, rest)| rest))?);
        let found = match (lender, &self.place) {
            (Some((source, _)), _) => {
                let root = sources.repository(text(&source["repoURL"]), text(&source["targetRevision"]))?;
                in_repository(&root, root.folder(), &expanded)?
            }
            _ if remote::is_url(&expanded) => {
                ensure!(!sources.is_offline, "{} would have to be fetched", remote::redact(&expanded));
                vec![remote::block_on(remote::download(&expanded, Access::default(), &sources.settings.plugins))?]
            }
            (_, Some((root, folder))) => in_repository(root, folder, &expanded)?,
            _ => Vec::from_iter(package.file(&expanded)),
        };
        ensure!(may_be_missing || !found.is_empty(), "cannot read {path}: there is no such file");
        Ok(found)
    }
}

fn in_repository(root: &Root, from: &Path, pattern: &str) -> Result<Vec<File>> {
    let (fixed, wild) = split_at_wildcard(pattern);
    let start = root.join(from, fixed);
    if wild.is_empty() || !start.exists() {
        return start.exists().then(|| root.read(&start)).into_iter().collect();
    }
    let (matcher, listed) =
        (glob(wild, false)?, root.list(&root.real(&start)?, &|_| wild.contains('/') || wild.contains("**"))?);
    let paths = listed.iter().filter(|(path, is_folder)| !is_folder && matcher.is_match(path));
    paths.map(|(path, _)| root.read(&start.join(path))).collect()
}

/// The text of a string, a number or a boolean.
pub(super) fn scalar(value: &Value) -> String {
    if value.is_string() || value.is_null() { text(value).into() } else { value.to_string() }
}
