//! What the three readers have in common: a release, and what rendering it gives.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::object::manifest::{self, Document, HOOK_ANNOTATION, HookEvent, Object, ObjectId, ReleaseId, Set};
use crate::object::selector::Selector;
use crate::package::render::{Capabilities, Loaded, Nature};
use crate::package::values::Decrypted;
use crate::release::offline::{self, Offline};
use crate::stack::memo::{Inputs, Memo};
use crate::stack::sources::Sources;

/// What defines a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An entry of a stack file.
    Release,
    Application,
    ApplicationSet,
    Kustomization,
    HelmRelease,
    /// In a review, the objects at its path that no release gives.
    Manifests,
}

/// One release of a stack.
#[derive(Clone, Debug)]
pub struct Release {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    /// Tells the clusters apart. Empty for the usual one.
    pub cluster: String,
    pub labels: Value,
}

impl Release {
    /// Its folder under that of the stack. A Kustomization and a HelmRelease often share their name.
    pub fn folder(&self) -> PathBuf {
        let first = match self.kind {
            Kind::Kustomization => "kustomizations".into(),
            Kind::HelmRelease => "helmreleases".into(),
            Kind::Release => self.cluster.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"),
            _ => String::new(),
        };
        PathBuf::from_iter([&first, &self.namespace, &self.name])
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Release if self.cluster.is_empty() => {}
            Kind::Release => write!(f, "{}/", self.cluster)?,
            kind => write!(f, "{kind:?} ")?,
        }
        write!(f, "{}{}{}", self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
}

/// Chooses the releases that match any of some selectors, or all if there is none.
#[derive(Clone, Default)]
pub struct Selection(pub Vec<Selector>);

impl Selection {
    pub fn has(&self, release: &Release) -> bool {
        let mut labels = Value::Object(release.labels.as_object().cloned().unwrap_or_default());
        (labels["name"], labels["namespace"]) = (release.name.as_str().into(), release.namespace.as_str().into());
        self.0.is_empty() || self.0.iter().any(|selector| selector.matches(&labels))
    }
}

/// What a release gives.
#[derive(Default)]
pub struct Output {
    /// The objects. For [`Usage::Printing`], only those that lead to further releases.
    pub objects: Vec<Object>,
    /// For [`Usage::Printing`], all objects as YAML.
    pub text: String,
    pub warnings: Vec<String>,
    /// Whether it may differ on every render.
    pub may_vary: bool,
    pub decrypted: Decrypted,
    /// If it may be linted, the packages that it came from.
    pub packages: Vec<(Loaded, ReleaseId, Capabilities)>,
    /// Why some objects are missing. The others may still lead to further releases.
    pub gap: Option<anyhow::Error>,
}

/// What becomes of the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Printing,
    Writing,
    Linting,
    Comparing,
}

/// What all releases are rendered with.
pub struct Renderer<'a> {
    pub sources: &'a Sources,
    pub capabilities: Capabilities,
    /// The digest key.
    pub key: Option<&'a [u8]>,
    pub usage: Usage,
    /// What the other side of a review has rendered.
    pub memo: Option<&'a Memo>,
}

impl Renderer<'_> {
    pub fn options(&self) -> offline::Options<'_> {
        offline::Options {
            key: self.key,
            is_for_printing: self.usage == Usage::Printing,
            is_for_comparing: self.usage == Usage::Comparing,
        }
    }

    /// The documents that Helm gives for a chart, without its tests unless `with_tests`. The rest goes to `output`.
    pub fn as_helm(
        &self,
        loaded: Loaded,
        owner: ReleaseId,
        capabilities: Capabilities,
        with_tests: bool,
        output: &mut Output,
    ) -> Result<Vec<Document>> {
        let mut render = || {
            let (mut rendering, _) = offline::run(&loaded, &owner, capabilities.clone(), self.options())?;
            let is_derived = |nature| self.key.is_some() && matches!(nature, Nature::Random | Nature::Salted);
            output.may_vary |= rendering.trace.calls.iter().any(|call| !is_derived(call.nature()));
            let warnings = std::mem::take(&mut rendering.warnings);
            Ok((rendering.into_documents().map_err(|error| loaded.conceal(error))?.0, warnings))
        };
        let (mut documents, warnings) = match self.memo {
            Some(memo) => memo.documents.take_or(
                owner.name(),
                Inputs(loaded.clone(), owner.clone(), capabilities.clone()),
                render,
            ),
            None => render(),
        }?;
        output.warnings.extend(warnings);
        documents.retain(|document| {
            let events = document.body["metadata"]["annotations"][HOOK_ANNOTATION].as_str().map(HookEvent::parse_all);
            events.is_none_or(|events| events.is_some_and(|events| with_tests || !events.contains(&HookEvent::Test)))
        });
        self.keep(loaded, owner, capabilities, output);
        Ok(documents)
    }

    /// The set that `render` gives for a package. The rest goes to `output`.
    pub fn as_set(
        &self,
        loaded: Loaded,
        owner: ReleaseId,
        options: offline::Options<'_>,
        output: &mut Output,
    ) -> Result<Set> {
        let capabilities = self.capabilities.clone();
        let mut render = || {
            let Offline { set, warnings, varying } = offline::render(&loaded, &owner, capabilities.clone(), options)?;
            output.may_vary |= !varying.is_empty();
            Ok((set, warnings))
        };
        let (set, warnings) = match self.memo {
            Some(memo) => {
                memo.sets.take_or(owner.name(), Inputs(loaded.clone(), owner.clone(), capabilities.clone()), render)
            }
            None => render(),
        }?;
        output.warnings.extend(warnings);
        self.keep(loaded, owner, capabilities, output);
        Ok(set)
    }

    /// Notes in `output` which package it came from.
    fn keep(&self, loaded: Loaded, owner: ReleaseId, capabilities: Capabilities, output: &mut Output) {
        output.decrypted.add(&loaded.decrypted);
        output.warnings.extend_from_slice(&loaded.package.warnings);
        output.packages.extend(matches!(self.usage, Usage::Linting | Usage::Comparing).then_some((
            loaded,
            owner,
            capabilities,
        )));
    }
}

impl Output {
    /// Takes the documents as a controller would apply them in `namespace`.
    pub fn with(self, documents: Vec<Document>, namespace: &str) -> Result<Self> {
        Ok(Self { objects: manifest::place(documents, namespace)?, ..self })
    }
}

/// The kind of release that an object defines, if any.
pub fn kind_of(id: &ObjectId) -> Option<Kind> {
    match (id.group.as_str(), id.kind.as_str()) {
        ("argoproj.io", "Application") => Some(Kind::Application),
        ("argoproj.io", "ApplicationSet") => Some(Kind::ApplicationSet),
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Kind::Kustomization),
        ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Kind::HelmRelease),
        _ => None,
    }
}
