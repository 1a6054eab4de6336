//! Renders all releases of a stack, on every core.

mod resources;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::object::manifest::{self, Document, Object, ObjectId};
use crate::package::export::{self, gitops};
use crate::package::source::File;
use crate::parallel;
use crate::stack::file::Stack;
use crate::stack::flux::Known;
use crate::stack::kustomize::{self, Kustomization};
use crate::stack::release::{Kind, Output, Release, Renderer, Selection, Usage, kind_of};
use crate::stack::sources::Root;
use crate::syntax::yaml;

/// A release, and what came of it.
pub struct Rendered {
    pub release: Release,
    pub outcome: Result<Output>,
}

/// The chosen releases of a stack file, in its order. Each has the objects that `render` gives.
pub fn of_stack(stack: &Stack, selection: &Selection, renderer: &Renderer<'_>) -> Result<Vec<Rendered>> {
    let entries = Vec::from_iter(stack.entries.iter().filter(|entry| selection.has(&entry.release)));
    parallel::try_map_on(renderer.sources.threads(stack.may_fetch()), &entries, |entry| {
        let render = || {
            let (loaded, mut output) = (stack.load(entry, renderer.sources)?, Output::default());
            let set = renderer.as_set(loaded, entry.owner.clone(), renderer.options(), &mut output)?;
            output.objects = gitops::adapt(set, None, false).objects;
            Ok(finished(output, renderer, |_| false))
        };
        Ok(Rendered { release: entry.release.clone(), outcome: render() })
    })
}

/// The chosen releases that the manifests at `path` lead to, sorted by namespace and name.
pub fn of_manifests(path: &Path, selection: &Selection, renderer: &Renderer<'_>) -> Result<Vec<Rendered>> {
    let mut documents = if path.is_dir() { read_folder(path, renderer)? } else { read_file(&File::read(path)?)? };
    let is_object = |body: &serde_json::Value| body["kind"].is_string() && body["metadata"]["name"].is_string();
    documents.retain(|it| it.body["kind"] == "List" || is_object(&it.body));
    let objects = manifest::place(documents, "")?;
    if renderer.usage == Usage::Comparing {
        return Ok(with_own(resources::render(&objects, selection, renderer)?, objects, path, selection));
    }
    let has_releases = objects.iter().any(|object| kind_of(&object.id).is_some());
    ensure!(has_releases, "{} holds no stack file, and no resources of Argo CD or Flux", path.display());
    resources::render(&objects, selection, renderer)
}

/// Adds a release for those of the `objects` at `path` that no other gives.
fn with_own(
    mut rendered: Vec<Rendered>,
    mut objects: Vec<Object>,
    path: &Path,
    selection: &Selection,
) -> Vec<Rendered> {
    let given =
        HashSet::<_>::from_iter(rendered.iter().flat_map(|it| &it.outcome).flat_map(|it| &it.objects).map(|it| &it.id));
    objects.retain(|object| !given.contains(&object.id));
    let (name, (namespace, cluster, labels)) =
        (path.file_name().unwrap_or_default().to_string_lossy().into(), Default::default());
    let release = Release { kind: Kind::Manifests, name, namespace, cluster, labels };
    if selection.has(&release) {
        rendered.push(Rendered { release, outcome: Ok(Output { objects, ..Output::default() }) });
    }
    rendered
}

/// Turns the objects into text if that is all they are for, on the thread that has just made them.
fn finished(mut output: Output, renderer: &Renderer<'_>, is_needed: impl Fn(&ObjectId) -> bool) -> Output {
    if renderer.usage == Usage::Printing {
        output.text = export::to_yaml(&output.objects);
        output.objects.retain(|object: &Object| is_needed(&object.id));
    }
    output
}

fn read_file(file: &File) -> Result<Vec<Document>> {
    let bodies = yaml::read_json(&file.path, &file.text()?)?;
    Ok(bodies.into_iter().map(|body| Document { source: file.path.clone(), body }).collect())
}

/// The manifests under a folder. A kustomization is built, and a chart is passed over.
fn read_folder(path: &Path, renderer: &Renderer<'_>) -> Result<Vec<Document>> {
    let (own, checkout) = (Root::new(path)?, renderer.sources.checkout()?);
    let (folder, root) = (own.folder(), if own.folder().starts_with(checkout.folder()) { &checkout } else { &own });
    let build = |folder: &Path| Kustomization::of(root, folder)?.build(renderer);
    if kustomize::file_in(folder).is_some() {
        return build(folder);
    }
    let is_hidden = |path: &str| path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
    let is_built = |path: &str| kustomize::file_in(&folder.join(path)).is_some();
    let mut entries = root
        .list(folder, &|path| !is_hidden(path) && !is_built(path) && !folder.join(path).join("Chart.yaml").exists())?;
    entries.retain(|(path, is_folder)| {
        !is_hidden(path)
            && if *is_folder {
                is_built(path)
            } else {
                [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end))
            }
    });
    let wants_all = renderer.usage == Usage::Comparing;
    let read = parallel::try_map_on(parallel::cores(), &entries, |(path, is_folder)| {
        if *is_folder {
            return build(&folder.join(path));
        }
        let file = root.read(&folder.join(path))?;
        let may_matter = ["argoproj.io", "fluxcd.io", "ConfigMap", "Secret"]
            .into_iter()
            .chain(wants_all.then_some("apiVersion"))
            .any(|word| file.text().is_ok_and(|it| it.contains(word)));
        if may_matter { read_file(&file) } else { Ok(Vec::new()) }
    })?;
    let matters = |it: &Document| {
        kind_of(&ObjectId::of(&it.body)).is_some() || Known::wants(&ObjectId::of(&it.body)) || it.body["kind"] == "List"
    };
    Ok(read.into_iter().flatten().filter(|it| wants_all || matters(it)).collect())
}
