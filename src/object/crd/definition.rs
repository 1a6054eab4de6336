//! A typed view of a CRD.

use serde_json::Value;

use crate::object::manifest::{GroupKind, Scope, Served, items, text};

/// A CustomResourceDefinition, rendered or live.
#[derive(Clone, Copy)]
pub struct Definition<'a>(pub &'a Value);

impl<'a> Definition<'a> {
    /// The kind that it defines.
    pub fn kind(self) -> GroupKind {
        GroupKind::new(text(&self.0["spec"]["group"]), text(&self.0["spec"]["names"]["kind"]))
    }

    /// The entries of `spec.versions`.
    pub fn versions(self) -> &'a [Value] {
        items(&self.0["spec"]["versions"])
    }

    /// The entry of one version.
    pub fn version(self, name: &str) -> Option<&'a Value> {
        self.versions().iter().find(|version| version["name"] == name)
    }

    /// The schema of one version.
    pub fn schema(self, version: &str) -> Option<&'a Value> {
        self.version(version).map(|version| &version["schema"]["openAPIV3Schema"])
    }

    /// How its kind is served, if any version is. The storage version comes first, as it needs no conversion.
    pub fn served(self) -> Option<Served> {
        let mut versions: Vec<_> = self.versions().iter().filter(|version| version["served"] == true).collect();
        versions.sort_by_key(|version| version["storage"] != true);
        (!versions.is_empty()).then(|| Served {
            kind: self.kind(),
            plural: text(&self.0["spec"]["names"]["plural"]).to_owned(),
            scope: if self.0["spec"]["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced },
            versions: versions.iter().map(|version| text(&version["name"]).to_owned()).collect(),
            stored: true,
        })
    }

    /// The version at which resources are written.
    pub fn storage_version(self) -> &'a str {
        self.versions().iter().find(|version| version["storage"] == true).map_or("", |version| text(&version["name"]))
    }

    /// Whether a webhook converts between its versions. Otherwise they differ in name only.
    pub fn has_webhook(self) -> bool {
        self.0["spec"]["conversion"]["strategy"] == "Webhook"
    }

    /// Whether the server has begun to serve it. Before that it can have no resources.
    pub fn is_established(self) -> bool {
        self.condition("Established").is_some_and(|established| established["status"] == "True")
    }

    /// One of the conditions in its status.
    pub fn condition(self, name: &str) -> Option<&'a Value> {
        items(&self.0["status"]["conditions"]).iter().find(|condition| condition["type"] == name)
    }
}
