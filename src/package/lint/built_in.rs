//! Objects against the kinds that Kubernetes ships.

use std::collections::HashMap;

use super::{Finding, Severity, Target, retired};
use crate::object::crd::Fault;
use crate::object::kinds::{self, Type};
use crate::object::manifest::{Object, text};
use crate::object::selector::Selector;
use crate::object::validate::{self, pod_template};
use crate::words::nearest;

pub(super) fn check(object: &Object, target: &Target<'_>) -> Vec<Finding> {
    let doubtful = |path: &str, problem: String| match target.is_newer {
        true => Severity::Note.at(object, path, format!("{problem} (as of Kubernetes 1.{})", kinds::minor())),
        false => Severity::Error.at(object, path, problem),
    };
    let mut findings = Vec::from_iter(retired::check(object, target.minor));
    match unknown_kind(object, target) {
        Some((path, problem, true)) => findings.push(Severity::Error.at(object, path, problem)),
        Some((path, problem, false)) => findings.push(doubtful(path, problem)),
        None => {}
    }
    findings.extend(validate::check(object).iter().map(|violation| match violation.fault {
        Fault::Unknown => doubtful(&violation.path, violation.to_string()),
        _ => Severity::Error.at(object, &violation.path, violation),
    }));
    findings
}

/// The field to blame, the problem, and whether no later Kubernetes can mend it.
fn unknown_kind(object: &Object, target: &Target<'_>) -> Option<(&'static str, String, bool)> {
    let (api, kind, group) = (text(&object.body["apiVersion"]), &*object.id.kind, &*object.id.group);
    if Type::of(api, kind).is_some() || retired::is_listed(object) || target.crds.contains_key(&object.id.group_kind())
    {
        return None;
    }
    let is_in = |known: &str| known.rsplit_once('/').map_or("", |(group, _)| group) == group;
    let mut known = Vec::from_iter(kinds::all());
    known.sort_by(|a, b| b.cmp(a));
    let home =
        known.iter().filter(|(_, known)| *known == kind).min_by_key(|(known, _)| strsim::osa_distance(known, api));
    let is_given = target.apis.iter().any(|given| given == api) && !known.iter().any(|(known, _)| *known == api);
    // The group of a CRD has a dot, and is not one of Kubernetes' own.
    let is_built_in = !group.contains('.') || known.iter().any(|(known, _)| is_in(known));
    let near = nearest(kind, known.iter().filter(|(known, _)| is_in(known)).map(|(_, kind)| *kind));
    match (home, near) {
        _ if is_given || target.apis.contains(&format!("{api}/{kind}")) => None,
        (Some((home, _)), _) if is_built_in || strsim::osa_distance(home, api) <= 4 => {
            Some(("apiVersion", format!("{api} has no {kind}; did you mean {home}?"), !is_in(home)))
        }
        _ if !is_built_in => None,
        (_, Some(near)) => Some(("kind", format!("{api} has no {kind}; did you mean {near}?"), true)),
        _ => Some(("kind", format!("{api} has no {kind}"), false)),
    }
}

/// Warns of a selector that finds no pod, though the pods of a workload have each of its keys. Pods that lack a key
/// may get it from their controller, or be someone else's.
pub(super) fn check_selectors(objects: &[Object]) -> Vec<Finding> {
    let (mut by_label, mut by_key) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (object, (_, template)) in objects.iter().filter_map(|object| Some((object, pod_template(object)?))) {
        let (namespace, labels) = (&object.id.namespace, &template["metadata"]["labels"]);
        for (key, value) in labels.as_object().into_iter().flatten() {
            by_label.entry((namespace, key, text(value))).or_default().push(labels);
            by_key.entry((namespace, key)).or_default().push((&object.id, labels));
        }
    }
    let check = |object: &Object| {
        let (selector, namespace) = (&object.body["spec"]["selector"], &object.id.namespace);
        let wanted = match (object.id.group.as_str(), object.id.kind.as_str()) {
            ("", "Service") => selector.as_object()?,
            ("policy", "PodDisruptionBudget") => selector["matchLabels"].as_object()?,
            _ => return None,
        };
        let with = |(key, value)| by_label.get(&(namespace, key, text(value))).map_or(&[][..], Vec::as_slice);
        let selector = Selector::of(&serde_json::json!({"matchLabels": wanted}));
        if wanted.iter().map(with).min_by_key(|pods| pods.len())?.iter().any(|labels| selector.matches(labels)) {
            return None;
        }
        let pods = by_key.get(&(namespace, wanted.keys().next()?))?.iter();
        let differing =
            |labels: &serde_json::Value| Vec::from_iter(wanted.keys().filter(|key| labels[key] != wanted[*key]));
        let alike = pods.filter(|(_, labels)| wanted.keys().all(|key| labels.get(key).is_some()));
        let (id, keys) = alike.map(|(id, labels)| (id, differing(labels))).min_by_key(|(_, keys)| keys.len())?;
        let problem = format!("spec.selector: matches no pod of the package; {id} differs in {}", keys.first()?);
        Some(Severity::Warning.at(object, "spec.selector", problem))
    };
    objects.iter().filter_map(check).collect()
}
