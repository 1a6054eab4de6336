//! Where objects are found in the API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn escaped(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// The objects of one resource: in one namespace, or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub(super) path: String,
}

impl Collection {
    /// An empty `namespace` means the whole cluster.
    pub fn new(group: &str, version: &str, plural: &str, namespace: &str) -> Self {
        let root = if group.is_empty() { "/api".into() } else { format!("/apis/{}", escaped(group)) };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escaped(namespace)) };
        Self { path: format!("{root}/{}{scope}/{}", escaped(version), escaped(plural)) }
    }

    /// A resource of the core group.
    pub fn core(plural: &str, namespace: &str) -> Self {
        Self::new("", "v1", plural, namespace)
    }

    /// All CustomResourceDefinitions.
    pub fn crds() -> Self {
        Self::new("apiextensions.k8s.io", "v1", "customresourcedefinitions", "")
    }

    /// The last part of its address, such as `deployments`.
    pub fn plural(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// One object of the collection.
    pub fn named(&self, name: &str) -> Location {
        Location { collection: self.clone(), name: name.to_owned(), subresource: "", is_urgent: false }
    }
}

/// One object's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(super) collection: Collection,
    pub(super) name: String,
    subresource: &'static str,
    pub(super) is_urgent: bool,
}

impl Location {
    /// The collection that holds the object.
    pub fn collection(&self) -> &Collection {
        &self.collection
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's status subresource.
    pub fn status(&self) -> Self {
        Self { subresource: "/status", ..self.clone() }
    }

    /// This address, marked so that its reads and patches skip the queue of other requests.
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    pub(super) fn path(&self) -> String {
        format!("{}/{}{}", self.collection.path, escaped(&self.name), self.subresource)
    }
}
