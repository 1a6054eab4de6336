//! Changes as people read them, with secret values hidden.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use super::changes::{Change, Side};
use crate::object::crd::{self, Definition};
use crate::object::diff::{Edit, conceal, edits};
use crate::object::manifest::{Object, ObjectId, items, text};
use crate::object::{rollout, validate};
use crate::syntax::redact::Redactor;
use crate::syntax::yaml;

/// How many of a CRD's differences are listed.
const MOST_DIFFERENCES: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    Deleted,
    Moved,
}

/// What happens to one object.
#[derive(Serialize)]
pub struct Shown {
    pub action: Action,
    pub release: String,
    /// The release that it moves from.
    pub from: Option<String>,
    #[serde(flatten)]
    pub id: ObjectId,
    pub edits: Vec<Edit>,
    /// How many version labels and checksums differ.
    pub folded: usize,
}

impl Shown {
    pub(super) fn of(change: &Change<'_>, redactor: &Redactor) -> Self {
        let id = change.id;
        let [mut before, mut after] = [change.before, change.after].map(|it| it.map(without_versions));
        conceal(id, &mut before, &mut after, redactor);
        let (action, (mut edits, folded)) = match (&before, &after) {
            (Some(before), Some(after)) => {
                (if change.from.is_some() { Action::Moved } else { Action::Changed }, edits(before, after))
            }
            (_, Some(after)) => {
                let diff = yaml::to_string(after).lines().flat_map(|line| ["+", line, "\n"]).collect();
                (Action::Created, (vec![Edit { path: String::new(), diff }], 0))
            }
            _ => (Action::Deleted, Default::default()),
        };
        edits.extend(change.after.filter(|_| id.is_crd()).and_then(|after| versions(change.before, after)));
        Self {
            action,
            release: change.release.to_string(),
            from: change.from.map(ToString::to_string),
            id: id.clone(),
            edits,
            folded,
        }
    }

    /// Its edits, without the names of the object and its containers.
    fn pattern(&self) -> Vec<Edit> {
        let general = self.edits.iter().map(|Edit { path, diff }| {
            let inside =
                path.split_once("ontainers[").and_then(|(start, rest)| Some((start, rest.split_once("].")?.1)));
            let path = inside.map_or_else(|| path.clone(), |(start, rest)| format!("{start}ontainers[*].{rest}"));
            Edit { path, diff: without_word(diff, &self.id.name) }
        });
        IndexSet::<_>::from_iter(general).into_iter().collect()
    }
}

fn without_word(text: &str, word: &str) -> String {
    let (mut general, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(word) {
        if !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric) {
            general.extend([&text[done..at], "<name>"]);
            done = at + word.len();
        }
    }
    general + &text[done..]
}

/// A body without the schemas of a CRD.
fn without_versions(object: &Object) -> Value {
    let mut body = object.body.clone();
    if let Some(spec) = body.get_mut("spec").and_then(Value::as_object_mut).filter(|_| object.id.is_crd()) {
        spec.shift_remove("versions");
    }
    body
}

fn versions(before: Option<&Object>, after: &Object) -> Option<Edit> {
    let (old, new) = (Definition(before.map_or(&Value::Null, |it| &it.body)), Definition(&after.body));
    let mut all = crd::Change { old, new }.differences();
    all.retain(|it| before.is_some() || it.text.starts_with("version"));
    let mut lines = Vec::from_iter(
        all.iter().take(MOST_DIFFERENCES).map(|it| format!("{} {}\n", if it.is_risky { '-' } else { '+' }, it.text)),
    );
    lines.extend(
        all.len().checked_sub(MOST_DIFFERENCES).filter(|more| *more > 0).map(|more| format!("  and {more} more\n")),
    );
    lines.extend(all.is_empty().then(|| "  no field, type or limit changes\n".into()));
    (old.versions() != new.versions()).then(|| Edit { path: "spec.versions".into(), diff: lines.concat() })
}

/// Objects that change alike, or one by itself.
pub struct Group<'a> {
    pub members: Vec<&'a Shown>,
    pub edits: Vec<Edit>,
}

/// The groups of several objects come first, the largest in front. The rest keep their order.
pub fn groups(all: &[Shown]) -> Vec<Group<'_>> {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (index, shown) in all.iter().enumerate() {
        alike
            .entry(if shown.action == Action::Changed { Ok(shown.pattern()) } else { Err(index) })
            .or_default()
            .push(shown);
    }
    let group = |(pattern, members): (Result<_, _>, Vec<&'_ Shown>)| {
        let is_exact = members.iter().all(|it| it.edits == members[0].edits);
        pattern.ok().filter(|_| !is_exact).unwrap_or_else(|| members[0].edits.clone())
    };
    let mut groups = Vec::from_iter(
        alike.into_iter().map(|(pattern, members)| Group { edits: group((pattern, members.clone())), members }),
    );
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    groups
}

/// What the change does to pods.
#[derive(Default, Serialize)]
pub struct Summary {
    pub images: Vec<Image>,
    /// The workloads whose pods are replaced.
    pub restarts: Vec<ObjectId>,
    pub stale: Vec<Stale>,
}

#[derive(Serialize)]
pub struct Image {
    pub before: String,
    pub after: String,
    pub objects: BTreeSet<ObjectId>,
}

/// A workload that keeps running on configuration that changes.
#[derive(Serialize)]
pub struct Stale {
    pub workload: ObjectId,
    pub reads: BTreeSet<ObjectId>,
}

impl Summary {
    pub(super) fn of(changes: &[Change<'_>], base: &Side<'_>, head: &Side<'_>, redactor: &Redactor) -> Self {
        let (mut summary, mut images, mut restarting) =
            (Self::default(), BTreeMap::<_, BTreeSet<_>>::new(), HashSet::new());
        for (change, before, after) in changes.iter().filter_map(|it| Some((it, it.before?, it.after?))) {
            let old = images_of(before);
            for (name, new) in images_of(after) {
                let changed = old.get(name).filter(|old| **old != new);
                changed.into_iter().for_each(|old| _ = images.entry((*old, new)).or_default().insert(after.id.clone()));
            }
            if rollout::is_workload(change.id) && before.body["spec"]["template"] != after.body["spec"]["template"] {
                summary.restarts.push(change.id.clone());
                restarting.insert((&*change.release.cluster, change.id));
            }
        }
        let hidden = |image: &str| redactor.redact(image).into_owned();
        summary.images = images
            .into_iter()
            .map(|((old, new), objects)| Image { before: hidden(old), after: hidden(new), objects })
            .collect();
        if !changes.iter().any(|it| it.id.is_secret() || it.id.is("", "ConfigMap")) {
            return summary;
        }
        for (key @ (cluster, id), workload) in head.objects.iter().filter(|((_, id), _)| rollout::is_workload(id)) {
            let differs = |read: &rollout::Reference| {
                let [old, new] =
                    [base, head].map(|side| side.objects.get(&(*cluster, &read.id)).map(|it| read.content(&it.body)));
                new.is_some() && old != new
            };
            let reads = BTreeSet::from_iter(rollout::references(workload).into_iter().filter(differs).map(|it| it.id));
            if !reads.is_empty() && !restarting.contains(key) && base.objects.contains_key(key) {
                summary.stale.push(Stale { workload: (*id).clone(), reads });
            }
        }
        summary.stale.sort_by(|a, b| (&a.workload, &a.reads).cmp(&(&b.workload, &b.reads)));
        summary
    }
}

/// The image of each container.
fn images_of(object: &Object) -> BTreeMap<&str, &str> {
    let pods = validate::pod_template(object).into_iter().map(|(_, pod)| &pod["spec"]);
    let containers = pods.flat_map(|pod| items(&pod["initContainers"]).iter().chain(items(&pod["containers"])));
    containers.map(|container| (text(&container["name"]), text(&container["image"]))).collect()
}
