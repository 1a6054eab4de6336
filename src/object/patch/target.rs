//! Which objects a patch is for.

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::manifest::{GroupKind, ObjectId, Scope, built_in_scope, text};
use crate::object::selector::Selector;
use crate::syntax::gotemplate::sprig::re2;
use crate::words::with_lines;

/// How many objects an error names in place of the one that is missing.
const NEAR_MISSES: usize = 3;

/// An object while it is patched.
pub(super) struct Subject<'a> {
    pub body: &'a mut Value,
    /// Later patches find an object by this name too, whatever earlier ones made of it.
    pub original: ObjectId,
    pub is_patched: bool,
}

impl<'a> Subject<'a> {
    pub fn new(body: &'a mut Value, namespace: &str) -> Self {
        Self { original: placed(body, namespace), body, is_patched: false }
    }
}

fn placed(body: &Value, namespace: &str) -> ObjectId {
    let id = ObjectId::of(body);
    match built_in_scope(&id.group_kind()) {
        Some(Scope::Cluster) => ObjectId { namespace: String::new(), ..id },
        _ if id.namespace.is_empty() => ObjectId { namespace: namespace.into(), ..id },
        _ => id,
    }
}

/// An entry's `target`. All but the selectors are regular expressions that must match whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Target {
    #[serde(skip_serializing_if = "String::is_empty")]
    group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    label_selector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    annotation_selector: String,
}

enum Pattern {
    Any,
    Exact(String),
    Regex(Regex),
}

impl Pattern {
    fn parse(pattern: &str) -> Result<Self> {
        Ok(match pattern {
            "" => Self::Any,
            _ if pattern.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => Self::Exact(pattern.into()),
            _ => Self::Regex(
                re2::compile(&format!("^(?:{pattern})$"))
                    .ok()
                    .with_context(|| format!("{pattern:?} is not a regular expression"))?,
            ),
        })
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => exact == text,
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// A target, or the identity that a patch states.
pub(super) struct Matcher {
    /// For the group, the version, the kind, the name and the namespace.
    patterns: [Pattern; 5],
    labels: Selector,
    annotations: Selector,
    wanted: Target,
}

impl Target {
    fn identity(&self) -> [&str; 5] {
        [&self.group, &self.version, &self.kind, &self.name, &self.namespace]
    }

    pub fn matcher(&self) -> Result<Matcher> {
        let [group, version, kind, name, namespace] = self.identity().map(Pattern::parse);
        Ok(Matcher {
            patterns: [group?, version?, kind?, name?, namespace?],
            labels: Selector::parse(&self.label_selector)?,
            annotations: Selector::parse(&self.annotation_selector)?,
            wanted: self.clone(),
        })
    }
}

impl Matcher {
    /// Matches the object that a patch without a target names.
    pub fn of(patch: &Value, namespace: &str) -> Result<Self> {
        let ObjectId { group, kind, namespace, name } = placed(patch, namespace);
        let version = GroupKind::from_api_version(text(&patch["apiVersion"]), "").1.to_owned();
        ensure!(
            [&version, &kind, &name].iter().all(|part| !part.is_empty()),
            "a patch without a target needs apiVersion, kind and metadata.name"
        );
        let wanted = Target { group, version, kind, name, namespace, ..Target::default() };
        let patterns = wanted.identity().map(|part| Pattern::Exact(part.into()));
        Ok(Self { patterns, labels: Selector::default(), annotations: Selector::default(), wanted })
    }

    pub fn matches(&self, Subject { body, original, .. }: &Subject<'_>) -> bool {
        let [group, version, kind, name, namespace] = &self.patterns;
        let (own_group, own_version) =
            text(&body["apiVersion"]).rsplit_once('/').unwrap_or(("", text(&body["apiVersion"])));
        let metadata = &body["metadata"];
        let moved_to = metadata["namespace"].as_str().filter(|name| !name.is_empty());
        body.is_object()
            && kind.matches(text(&body["kind"]))
            && group.matches(own_group)
            && version.matches(own_version)
            && (name.matches(&original.name) || name.matches(text(&metadata["name"])))
            && (namespace.matches(&original.namespace) || moved_to.is_some_and(|name| namespace.matches(name)))
            && self.labels.matches(&metadata["labels"])
            && self.annotations.matches(&metadata["annotations"])
    }

    /// Says that nothing matches, and what comes closest.
    pub fn missed(&self, subjects: &[Subject<'_>]) -> String {
        let Target { kind, name, .. } = &self.wanted;
        let closeness = |Subject { original, .. }: &&Subject<'_>| {
            let similarity = |wanted: &str, found: &str| (strsim::jaro_winkler(wanted, found) * 1000.0) as u32;
            let kinds = if self.patterns[2].matches(&original.kind) { 1200 } else { similarity(kind, &original.kind) };
            let names = if original.name.contains(name.as_str()) { 900 } else { 0 };
            std::cmp::Reverse(kinds + similarity(name, &original.name).max(names))
        };
        let mut near = Vec::from_iter(subjects.iter().filter(|subject| subject.body.is_object()));
        near.sort_by_cached_key(closeness);
        let near =
            near.iter().take(NEAR_MISSES).map(|it| format!("{} ({})", it.original, text(&it.body["apiVersion"])));
        let wanted = serde_json::to_value(&self.wanted).unwrap_or_default();
        let wanted = wanted.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {}", text(value)));
        with_lines(format!("no object matches {{{}}}; these come closest", Vec::from_iter(wanted).join(", ")), near)
    }
}
