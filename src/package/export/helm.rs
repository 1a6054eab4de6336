//! A render as `helm template` prints it: the templates' own text, in Helm's order.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use crate::object::manifest::{HOOK_ANNOTATION, HookEvent, text};
use crate::package::render::{Content, Piece, Rendering, Verbatim};
use crate::package::source::Pattern;
use crate::parallel;
use crate::syntax::yaml;

/// Other kinds follow these, by name.
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList \
    RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment \
    HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

type Rank = (bool, usize, String);

/// What is printed.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The files under `crds/`.
    pub crds: bool,
    /// Hooks.
    pub hooks: bool,
    /// Test hooks, if `hooks` is set too.
    pub tests: bool,
    /// If not empty, only what comes from the templates that match these patterns.
    pub only: Vec<String>,
}

/// One document and the file that it came from.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// The path within the release.
    pub source: &'a str,
    /// Its text, to which a line break is added.
    pub text: Cow<'a, str>,
}

impl Entry<'_> {
    /// What it adds to a stream of documents.
    pub fn parts(&self) -> [Cow<'_, str>; 3] {
        let heading = ["---\n# Source: ", &self.source.replace(['\n', '\r'], " "), "\n"].concat();
        [heading.into(), Cow::Borrowed(&self.text), "\n".into()]
    }
}

/// The selected documents in Helm's order.
pub fn entries<'a>(rendering: &'a Rendering, selection: &Selection) -> Result<Vec<Entry<'a>>> {
    let pieces = &rendering.pieces;
    let ranked = parallel::try_map(pieces, Piece::bytes(pieces), |piece| ranked_entries(piece, selection))?;
    let mut ranked: Vec<_> = ranked.into_iter().flatten().collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0));
    // Helm trims its last document before the hooks.
    if let Some((_, Entry { text: Cow::Borrowed(last), .. })) = ranked.iter_mut().rfind(|((is_hook, ..), _)| !is_hook) {
        *last = last.trim_end();
    }

    let mut entries = Vec::new();
    for Verbatim { file, .. } in rendering.verbatim.iter().filter(|_| selection.crds) {
        entries.push(Entry { source: &file.path, text: file.text()? });
    }
    entries.extend(ranked.into_iter().map(|(_, entry)| entry));
    if selection.only.is_empty() { Ok(entries) } else { only(&entries, &selection.only) }
}

/// The selected documents of one template, each with its sort key: whether it is a hook, and its kind.
fn ranked_entries<'a>(Piece { source, content }: &'a Piece, selection: &Selection) -> Result<Vec<(Rank, Entry<'a>)>> {
    let mut ranked = Vec::new();
    let mut add = |entry: Entry<'a>, kind: &str, hook: Option<&str>| {
        let wanted = hook.map(HookEvent::parse_all).is_none_or(|events| {
            events.is_some_and(|events| selection.hooks && (selection.tests || !events.contains(&HookEvent::Test)))
        });
        if wanted {
            ranked.push(((hook.is_some(), rank(kind), kind.to_owned()), entry));
        }
    };
    match content {
        Content::Object(body) if body.is_null() => {}
        Content::Object(body) => {
            let hook = body["metadata"]["annotations"][HOOK_ANNOTATION].as_str();
            let mut written = yaml::to_string(body);
            written.pop();
            add(Entry { source, text: written.into() }, text(&body["kind"]), hook);
        }
        Content::Text(output) => {
            for document in Piece::documents(output) {
                let head = yaml::head(source, document).map_err(Piece::broken)?;
                ensure!(head.root != yaml::Root::Other, "{source}: its output has a document that is not a map");
                let mut annotations = head.annotations.as_object().into_iter().flatten();
                if let Some((key, _)) = annotations.find(|(_, value)| value.is_object() || value.is_array()) {
                    bail!("{source}: the annotation {key:?} must be a string: put it in quotes");
                }
                add(
                    Entry { source, text: document.into() },
                    text(&head.kind),
                    head.annotations[HOOK_ANNOTATION].as_str(),
                );
            }
        }
    }
    Ok(ranked)
}

/// Where a kind comes in Helm's order.
pub fn rank(kind: &str) -> usize {
    KIND_ORDER.split(' ').position(|known| known == kind).unwrap_or(usize::MAX)
}

fn only<'a>(entries: &[Entry<'a>], patterns: &[String]) -> Result<Vec<Entry<'a>>> {
    let mut chosen = Vec::new();
    for wanted in patterns {
        let (pattern, before) = (Pattern::parse(wanted)?, chosen.len());
        let inside = |source: &'a str| source.split_once('/').map_or(source, |(_, path)| path);
        let matches = |entry: &&Entry<'a>| pattern.matches(inside(entry.source)) || pattern.matches(entry.source);
        chosen.extend(entries.iter().filter(matches).cloned());
        ensure!(chosen.len() > before, "could not find template {wanted} in chart");
    }
    Ok(chosen)
}
