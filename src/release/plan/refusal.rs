//! Why a run must not start. `cli` adds the flag that lifts each refusal.

use std::fmt;

use crate::object::manifest::ObjectId;
use crate::object::node_ports::PortProblem;
use crate::release::generated::SecretKey;
use crate::release::intent::Operation;
use crate::syntax::redact::Redactor;
use crate::words::count;

/// What is wrong with a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each says what it means")]
pub enum Reason {
    #[error("the cluster would reject these objects")]
    Rejected,
    #[error("forbidden: this run needs rights that are missing")]
    Forbidden,
    #[error("rights to the release's inventory and revisions are missing")]
    RecordsForbidden,
    #[error("{0}")]
    Unreachable(String),
    #[error("namespace {name:?} does not exist")]
    MissingNamespace { name: String, is_home: bool },
    #[error("{0}")]
    NodePort(PortProblem),

    #[error("these objects exist, and release {release:?} does not own them")]
    NotOwned { release: String, operation: Option<Operation> },
    #[error("this would change CRDs that other releases share")]
    SharedCrd,
    #[error("these need a port or a host that an object which is pruned still has")]
    Collision,
    #[error("these changes touch fields that are fixed at creation")]
    Immutable,
    #[error("these changes touch fields that are fixed at creation, on objects that hold data")]
    ImmutableWithData,
    #[error("these changes touch fields that are fixed at creation, on objects with a keep policy")]
    ImmutableWithKeepPolicy,
    #[error("cannot check the stored resources of {crd} against its change: {cause}")]
    ResourcesUnchecked { crd: ObjectId, cause: String },
    #[error("changing {crd} would invalidate {} or drop their data", count(*.resources, "stored resource"))]
    InvalidatesResources { crd: ObjectId, resources: usize },
    #[error("this would replace generated credentials that are in use")]
    ReplacesCredentials { first: SecretKey, has_others: bool },
    #[error("these keys would keep a value that is replaced elsewhere, since the chart renders them only once")]
    StrandsCredentials,

    #[error("the package yields no objects; pruning would delete")]
    NoObjects,
    #[error("release {release:?} comes from {}, but this is {}; pruning would delete", chart(.was), chart(.is))]
    OtherChart { release: String, was: String, is: String },
    #[error("release {release:?} was applied with values, but none are given; pruning would delete")]
    NoValues { release: String },
    #[error("cannot check whether these are safe to delete")]
    DeletionUnchecked,
    /// A CRD's resources cannot be listed, for the inner reason.
    #[error("{0}")]
    CrdUnchecked(Box<Reason>),
    #[error("deleting {crd} would destroy {} that the release keeps", count(*.resources, "resource"))]
    DeletesKeptResources { crd: ObjectId, resources: usize },
    #[error("deleting {crd} would destroy {} that release {release:?} does not own", count(*.resources, "resource"))]
    DeletesForeignResources { crd: ObjectId, resources: usize, release: String },
    #[error("{0} was not deleted, since these appeared during the run")]
    FilledDuringRun(ObjectId),

    #[error("{id} would be deleted, with {}", contents(.id, *.resources))]
    DeletesData { id: ObjectId, resources: Option<usize> },
    #[error("recreating these would delete their claims")]
    RecreateDeletesClaims,
    #[error("scaling {set} down would delete {}", count(*.claims, "claim"))]
    ScaleDownDeletesClaims { set: ObjectId, claims: usize },
    #[error("the deletions would cascade to {}", count(*.0, "bound claim"))]
    CascadesToClaims(usize),
    #[error("the deletions would cascade to {}, with all that is in it", count(*.0, "Namespace"))]
    CascadesToNamespaces(usize),
    #[error("cannot check whether claims would be deleted with their owners: {0}")]
    CascadeUnchecked(String),
    #[error("cannot list the claims that are to be deleted: {0}")]
    ClaimsUnlisted(String),
}

fn contents(id: &ObjectId, resources: Option<usize>) -> String {
    match resources {
        Some(resources) => count(resources, "stored resource"),
        None if id.is_crd() => "every resource of its kind".into(),
        None if id.is_namespace() => "all that is in it".into(),
        None => "its data".into(),
    }
}

fn chart(name: &str) -> String {
    if name.is_empty() { "an unnamed package".into() } else { format!("chart {name:?}") }
}

/// One problem, and the objects at stake.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What is wrong.
    pub reason: Reason,
    /// A line for each thing at stake.
    pub details: Vec<String>,
}

impl Refusal {
    pub(crate) fn new(reason: Reason) -> Self {
        Self { reason, details: Vec::new() }
    }

    /// Adds a line for each thing at stake.
    pub(crate) fn naming(mut self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        self.details.extend(details.into_iter().map(|detail| detail.to_string()));
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::words::with_lines(&self.reason, &self.details))
    }
}

impl std::error::Error for Refusal {}

/// Every problem that a plan found.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Refusals(pub Vec<Refusal>);

impl Refusals {
    /// Whether recreating objects would lift them all.
    pub fn need_only_recreate(&self) -> bool {
        self.0.iter().all(|refusal| matches!(refusal.reason, Reason::Immutable | Reason::Collision))
    }

    /// Merges refusals with the same reason. Their details may quote values, so they are redacted.
    pub(crate) fn new(refusals: Vec<Refusal>, redactor: &Redactor) -> Self {
        let mut merged = indexmap::IndexMap::<_, Vec<_>>::new();
        for Refusal { reason, details } in refusals {
            merged.entry(reason).or_default().extend(details.iter().map(|it| redactor.redact(it).into_owned()));
        }
        Self(merged.into_iter().map(|(reason, details)| Refusal { reason, details }).collect())
    }
}
