//! A HelmRelease: its chart, its values and its post-renderers.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{View, add_common_metadata};
use crate::object::manifest::{ReleaseId, items, text};
use crate::object::patch::{PatchFile, Patches};
use crate::package::chart::Package;
use crate::package::remote::sha256;
use crate::package::render::Loaded;
use crate::package::source::File;
use crate::package::values::{self, Given, Overrides};
use crate::stack::release::Output;

/// The objects of its first install.
pub fn render<'a>(resource: &'a Value, view: View<'a>) -> Result<Output> {
    let (spec, renderer, mut output) = (&resource["spec"], view.renderer, Output::default());
    let mut given = values(spec, view, &mut output)?;
    let mut package = chart(spec, view)?;
    if spec["install"]["crds"] == "Skip" || spec["install"]["skipCRDs"] == true {
        package.skip_crds();
    }
    let post_renderer =
        |it: &Value| PatchFile::read("postRenderers", &it["kustomize"].to_string(), |_| bail!("it can name no file"));
    // As in kustomize, a target that matches nothing is no error.
    given.patches = Patches(items(&spec["postRenderers"]).iter().map(post_renderer).collect::<Result<_>>()?).optional();
    given.decrypted.add(&output.decrypted);

    let namespace = spec["targetNamespace"].as_str().unwrap_or(view.namespace);
    let owner = ReleaseId::new(&release_name(resource), if namespace.is_empty() { "default" } else { namespace })?;
    let (validate, cache) = (spec["install"]["disableSchemaValidation"] != true, renderer.sources.templates.clone());
    let loaded = Loaded { validate, cache, ..Loaded::new(package, given) };
    let documents =
        renderer.as_helm(loaded, owner, renderer.capabilities.clone(), spec["test"]["enable"] == true, &mut output)?;
    let mut output = output.with(documents, namespace)?;
    output.objects.retain(|it| spec["install"]["disableHooks"] != true || it.annotation("helm.sh/hook").is_none());
    add_common_metadata(&mut output.objects, spec);
    Ok(output)
}

pub fn release_name(resource: &Value) -> String {
    let (spec, own) = (&resource["spec"], text(&resource["metadata"]["name"]));
    let name = match (spec["releaseName"].as_str(), spec["targetNamespace"].as_str()) {
        (Some(name), _) => name.into(),
        (_, Some(namespace)) => format!("{namespace}-{own}"),
        _ => own.to_owned(),
    };
    if name.len() > 53 { format!("{name:.40}-{:.12}", sha256(name.as_bytes())) } else { name }
}

fn chart<'a>(spec: &'a Value, view: View<'a>) -> Result<Package> {
    let reference = &spec["chartRef"];
    match text(&reference["kind"]) {
        "" => from_source(&spec["chart"]["spec"], view),
        "HelmChart" => view.follow(reference).and_then(|(chart, view)| from_source(&chart["spec"], view)),
        "OCIRepository" => {
            let source = &view.follow(reference)?.0["spec"];
            let (url, pinned) = (text(&source["url"]), &source["ref"]);
            let (address, range) = match (pinned["digest"].as_str(), pinned["semver"].as_str(), pinned["tag"].as_str())
            {
                (Some(digest), ..) => (format!("{url}@{digest}"), ""),
                (_, Some(range), _) | (_, _, Some(range)) => (url.into(), range),
                _ => (url.into(), "latest"),
            };
            view.renderer.sources.remote_package(&address, "", range, source["insecure"] == true)
        }
        _ => in_files(reference, "", view),
    }
}

/// The chart that the spec of a HelmChart names.
fn from_source<'a>(spec: &'a Value, view: View<'a>) -> Result<Package> {
    let (reference, name) = (&spec["sourceRef"], spec["chart"].as_str().context("it names no chart")?);
    let mut package = if reference["kind"] == "HelmRepository" {
        let (source, version) = (&view.follow(reference)?.0["spec"], spec["version"].as_str().unwrap_or("*"));
        view.renderer.sources.remote_package(name, text(&source["url"]), version, source["insecure"] == true)?
    } else {
        in_files(reference, name, view)?
    };
    // These files take the place of the chart's defaults. In a git repository, their paths start at its root.
    let mut defaults = view.renderer.sources.given();
    for path in items(&spec["valuesFiles"]).iter().map(text) {
        let file = match reference["kind"] == "HelmRepository" {
            true => package.file(path).with_context(|| format!("the chart has no file {path}")),
            false => view.files(reference).and_then(|files| files.root.read(&files.root.find(path)?)),
        };
        if file.is_ok() || spec["ignoreMissingValuesFiles"] != true {
            defaults.add_values(file?)?;
        }
    }
    if !items(&spec["valuesFiles"]).is_empty() {
        package.defaults = defaults.values;
    }
    Ok(package)
}

fn in_files<'a>(reference: &'a Value, path: &str, view: View<'a>) -> Result<Package> {
    let files = view.files(reference)?;
    let package = view.renderer.sources.local_package(&files.root.find(path)?, Some(&files.root))?;
    // An artifact's files are gone by the time that the templates ask for them.
    package.read_all()?;
    Ok(package)
}

fn values<'a>(spec: &'a Value, view: View<'a>, output: &mut Output) -> Result<Given> {
    let mut given = view.renderer.sources.given();
    let add_own = |given: &mut Given| {
        if let values::Value::Map(own) = spec["values"].clone().into() {
            values::overlay(&mut given.values, *own);
        }
    };
    for reference in items(&spec["valuesFrom"]) {
        let Some(mut entries) = view.data(reference, output)? else { continue };
        let (name, key) = (
            format!("{} {}", text(&reference["kind"]), text(&reference["name"])),
            reference["valuesKey"].as_str().unwrap_or("values.yaml"),
        );
        let content = match entries.remove(key) {
            None if reference["optional"] == true => continue,
            content => content.with_context(|| format!("{name} has no key {key}"))?,
        };
        let Some(path) = reference["targetPath"].as_str() else {
            if given.has_no_key && content.starts_with(crate::package::sops::STAND_IN) {
                output.warnings.push(format!("the values in {name} are encrypted, and are left out"));
                continue;
            }
            given.add_values(File::new(&name, content.into()))?;
            continue;
        };
        // A value at a path may go into a list of the resource's own values, so those come first.
        add_own(&mut given);
        let mut set = Overrides::default();
        let quoted = ['"', '\''].into_iter().find_map(|quote| content.strip_prefix(quote)?.strip_suffix(quote));
        match quoted {
            _ if reference["literal"] == true => set.set_literal.push(format!("{path}={content}")),
            Some(inside) => set.set_string.push(format!("{path}={inside}")),
            None => set.set.push(format!("{path}={content}")),
        }
        set.assign(&mut given.values).ok().with_context(|| format!("cannot set {path} from {name}"))?;
    }
    add_own(&mut given);
    Ok(given)
}
