//! Follows the resources of Argo CD and Flux: what one gives may define further ones, or what they refer to.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Rendered, finished};
use crate::object::manifest::{Object, ObjectId};
use crate::package::values::Decrypted;
use crate::parallel;
use crate::stack::argo;
use crate::stack::file::MAX_RELEASES;
use crate::stack::flux::{self, Known, Missing, View};
use crate::stack::release::{Kind, Output, Release, Renderer, Selection, kind_of};

/// How many releases may lead to one.
const MAX_DEPTH: usize = 64;

struct Node {
    release: Release,
    resource: Value,
    /// The cluster that the resource itself is in.
    home: String,
    /// The node that gave it, unless it was in the input.
    parent: Option<usize>,
    depth: usize,
    /// What the nodes above it decrypted, and so may have put into it.
    decrypted: Decrypted,
    outcome: Option<Result<Output>>,
    /// Whether another node gave a newer form of it, or of one above it.
    is_replaced: bool,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    by_id: HashMap<(String, ObjectId), usize>,
    known: Known,
}

pub(super) fn render(input: &[Object], selection: &Selection, renderer: &Renderer<'_>) -> Result<Vec<Rendered>> {
    let mut tree = Tree::default();
    tree.add(input, None, &Decrypted::default())?;
    let has_flux = tree.nodes.iter().any(|node| matches!(node.release.kind, Kind::Kustomization | Kind::HelmRelease));
    // Kustomizations give what HelmReleases refer to. What is still missing after both is not in the repository.
    const STEPS: [(bool, bool); 4] = [(false, false), (true, false), (false, true), (true, true)];
    let mut step = 0;
    while let Some(&(takes_helm_releases, is_final)) = STEPS.get(step) {
        let is_due = |node: &Node| match node.release.kind {
            _ if node.outcome.is_some() || node.is_replaced => false,
            Kind::HelmRelease => takes_helm_releases && selection.has(&node.release),
            _ => !takes_helm_releases,
        };
        let due = Vec::from_iter((0..tree.nodes.len()).filter(|index| is_due(&tree.nodes[*index])));
        step = if tree.render(&due, renderer, is_final, has_flux)? { 0 } else { step + 1 };
    }
    let mut rendered = Vec::new();
    for Node { release, outcome, .. } in tree.nodes.into_iter().filter(|node| !node.is_replaced) {
        // One that was not chosen is still named if it failed, since it might have led to one that was.
        let is_shown =
            |outcome: &Result<_>| outcome.is_err() || release.kind != Kind::ApplicationSet && selection.has(&release);
        rendered.extend(outcome.filter(is_shown).map(|outcome| Rendered { release, outcome }));
    }
    let key =
        |Rendered { release: it, .. }: &Rendered| (it.namespace.clone(), it.name.clone(), it.kind, it.cluster.clone());
    rendered.sort_by_cached_key(key);
    Ok(rendered)
}

impl Tree {
    /// Renders these nodes at once, and tells whether any of them got an outcome.
    fn render(&mut self, due: &[usize], renderer: &Renderer<'_>, is_final: bool, has_flux: bool) -> Result<bool> {
        let may_fetch =
            |node: &Node| node.release.kind == Kind::HelmRelease || argo::may_fetch(&node.resource, renderer);
        let threads = renderer.sources.threads(due.iter().any(|index| may_fetch(&self.nodes[*index])));
        let outcomes = parallel::try_map_on(threads, due, |index| {
            let Node { release, resource, home, decrypted, .. } = &self.nodes[*index];
            let view = View { renderer, known: &self.known, cluster: home, namespace: &release.namespace, is_final };
            let output = match release.kind {
                Kind::ApplicationSet => argo::set::render(resource, renderer.sources),
                Kind::Kustomization => flux::render_kustomization(resource, view),
                Kind::HelmRelease => flux::render_helm_release(resource, view),
                Kind::Application | Kind::Release | Kind::Manifests => argo::render(resource, renderer),
            };
            let output =
                output.map(|it| finished(it, renderer, |id| kind_of(id).is_some() || has_flux && Known::wants(id)));
            Ok(output.map_err(|error| crate::package::render::redacted(error, &decrypted.redactor())))
        })?;
        let mut has_progressed = false;
        for (index, mut outcome) in due.iter().copied().zip(outcomes) {
            if self.nodes[index].is_replaced || !is_final && outcome.as_ref().is_err_and(|error| error.is::<Missing>())
            {
                continue;
            }
            if let Ok(output) = &mut outcome {
                output.decrypted.add(&self.nodes[index].decrypted);
                output.warnings.extend(self.add(&output.objects, Some(index), &output.decrypted)?);
            }
            self.nodes[index].outcome = Some(outcome.and_then(|mut output| output.gap.take().map_or(Ok(output), Err)));
            has_progressed = true;
        }
        Ok(has_progressed)
    }

    /// Adds the releases that `objects` define, and returns a warning for each that is defined otherwise already.
    fn add(&mut self, objects: &[Object], parent: Option<usize>, decrypted: &Decrypted) -> Result<Vec<String>> {
        let above = parent.map(|index| &self.nodes[index]);
        // The Applications of a set are where the set is, whichever cluster they deploy to.
        let home = above
            .map(|it| if it.release.kind == Kind::ApplicationSet { &it.home } else { &it.release.cluster })
            .cloned()
            .unwrap_or_default();
        let (depth, mut warnings) = (above.map_or(0, |node| node.depth + 1), Vec::new());
        for object @ Object { id, body, .. } in objects {
            self.known.add(&home, object);
            let Some(kind) = kind_of(id) else { continue };
            let own = if matches!(kind, Kind::Application) { argo::cluster(body) } else { flux::cluster(body) };
            let (cluster, labels) =
                (if own.is_empty() { home.clone() } else { own }, body["metadata"]["labels"].clone());
            let release = Release { kind, namespace: id.namespace.clone(), name: id.name.clone(), cluster, labels };
            match self.by_id.get(&(home.clone(), id.clone())).copied().filter(|index| !self.nodes[*index].is_replaced) {
                Some(known) if self.nodes[known].resource["spec"] == body["spec"] => continue,
                // A resource of the input may be applied, with changes, by another one.
                Some(known) if self.nodes[known].parent.is_none() && !self.is_within(parent, known) => {
                    self.replace(known)
                }
                Some(_) => {
                    warnings
                        .push(format!("it defines {release}, which is defined otherwise too, and is rendered as that"));
                    continue;
                }
                None => {}
            }
            ensure!(depth < MAX_DEPTH, "{release} is over the limit of {MAX_DEPTH} releases that lead to one");
            ensure!(self.nodes.len() < MAX_RELEASES, "the stack is over the limit of {MAX_RELEASES} releases");
            self.by_id.insert((home.clone(), id.clone()), self.nodes.len());
            let (resource, home, decrypted) = (body.clone(), home.clone(), decrypted.clone());
            self.nodes.push(Node {
                release,
                resource,
                home,
                parent,
                depth,
                decrypted,
                outcome: None,
                is_replaced: false,
            });
        }
        Ok(warnings)
    }

    fn is_within(&self, node: Option<usize>, ancestor: usize) -> bool {
        std::iter::successors(node, |index| self.nodes[*index].parent).any(|index| index == ancestor)
    }

    fn replace(&mut self, node: usize) {
        for index in node..self.nodes.len() {
            self.nodes[index].is_replaced |= self.is_within(Some(index), node);
        }
    }
}
