//! A kind as discovery or a CRD describes it.

use super::{GroupKind, Scope};

/// How a kind is served.
#[derive(Clone, Debug)]
pub struct Served {
    /// The kind and its group.
    pub kind: GroupKind,
    /// The resource's name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub scope: Scope,
    /// The served versions, the preferred one first. Never empty.
    pub versions: Vec<String>,
    /// Whether its objects are stored, unlike metrics and reviews.
    pub stored: bool,
}

impl Served {
    /// Whether it is served at this version.
    pub fn serves(&self, version: &str) -> bool {
        self.versions.iter().any(|served| served == version)
    }
}
