//! Asks a cluster for its catalog.

use serde::Deserialize;
use serde_json::Value;

use super::catalog::group_version;
use super::client::Request;
use super::{ApiError, Catalog, Client, concurrently};
use crate::object::manifest::{GroupKind, Scope, Served, items, text};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// `/apis`: `items` from a server with aggregated discovery (1.27 on), else only `groups`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Root {
    items: Option<Vec<Group>>,
    groups: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Value,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    resources: Vec<Resource>,
    freshness: String,
}

/// A resource as either kind of discovery describes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    #[serde(alias = "name")]
    resource: String,
    response_kind: Option<ResponseKind>,
    kind: String,
    scope: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

impl Client {
    /// Reads the server's version and kinds.
    pub(crate) async fn discover(&self) -> Result<Catalog, ApiError> {
        let [version, core, rest] = ["/version", "/api", "/apis"].map(|path| Request::get(path.into(), AGGREGATED));
        let (version, core, rest) =
            futures::try_join!(self.call::<Value>(&version), self.call::<Root>(&core), self.call::<Root>(&rest))?;
        let mut catalog = Catalog { version: text(&version["gitVersion"]).to_owned(), ..Catalog::default() };

        if let (Some(core), Some(groups)) = (core.items, rest.items) {
            for group in core.into_iter().chain(groups) {
                group.versions.into_iter().for_each(|version| catalog.add(text(&group.metadata["name"]), version));
            }
            return Ok(catalog);
        }
        let named = items(&rest.groups).iter().flat_map(|group| {
            items(&group["versions"]).iter().map(|version| (text(&group["name"]), text(&version["version"])))
        });
        let read = concurrently([("", "v1")].into_iter().chain(named), async |(group, version)| {
            let root = if group.is_empty() { "api" } else { "apis" };
            let request = Request::get(format!("/{root}/{}", group_version(group, version)), "application/json");
            let stale = |_| Version { freshness: "Stale".into(), ..Version::default() };
            (group, Version { version: version.into(), ..self.call(&request).await.unwrap_or_else(stale) })
        });
        read.await.into_iter().for_each(|(group, version)| catalog.add(group, version));
        Ok(catalog)
    }

    /// The server's digest of the version at which it stores a kind, once it serves the kind at `version`.
    pub(crate) async fn storage_version_hash(
        &self,
        served: &Served,
        version: &str,
    ) -> Result<Option<String>, ApiError> {
        let request = Request::get(format!("/apis/{}", group_version(&served.kind.group, version)), "application/json");
        let listed = super::error::found(self.call::<Value>(&request).await)?.unwrap_or_default();
        let resource = items(&listed["resources"]).iter().find(|resource| text(&resource["name"]) == served.plural);
        Ok(resource.map(|resource| text(&resource["storageVersionHash"]).to_owned()))
    }
}

impl Catalog {
    fn add(&mut self, group: &str, Version { version, resources, freshness }: Version) {
        self.group_versions.insert(group_version(group, &version));
        if freshness == "Stale" {
            self.stale.insert(group.to_owned());
        }
        for resource in resources.into_iter().filter(|resource| !resource.resource.contains('/')) {
            let kind = GroupKind::new(group, &resource.response_kind.map_or(resource.kind, |response| response.kind));
            let verbs = resource.verbs.unwrap_or_default();
            let stored = ["list", "delete"].iter().all(|needed| verbs.iter().any(|verb| verb == needed));
            // Two resources may share a kind. Prefer the one that stores objects to one that only computes an answer.
            match self.kinds.get(&kind) {
                Some(known) if stored && !known.stored => drop(self.kinds.remove(&kind)),
                Some(known) if known.plural != resource.resource => continue,
                _ => {}
            }
            let served = self.kinds.entry(kind.clone()).or_insert_with(|| Served {
                kind,
                plural: resource.resource,
                scope: if resource.namespaced || resource.scope == "Namespaced" {
                    Scope::Namespaced
                } else {
                    Scope::Cluster
                },
                versions: Vec::new(),
                stored,
            });
            served.versions.push(version.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_two_resources_with_one_kind_the_stored_one_counts() {
        let computed = json!({"name": "processedtemplates", "kind": "Template", "verbs": ["create"]});
        let stored = json!({"name": "templates", "kind": "Template", "verbs": ["create", "delete", "list"]});
        for resources in [[&computed, &stored], [&stored, &computed]] {
            let mut catalog = Catalog::default();
            catalog.add("example.com", Version::deserialize(json!({"version": "v1", "resources": resources})).unwrap());

            let served = catalog.find(&GroupKind::new("example.com", "Template")).unwrap().unwrap();
            assert_eq!((served.plural.as_str(), served.versions.len()), ("templates", 1));
        }
    }
}
