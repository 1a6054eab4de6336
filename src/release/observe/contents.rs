//! What a deletion takes with it: a CRD's resources, a Namespace's objects, an owner's claims.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cluster::{ApiError, Catalog, Client, Collection, Location, Problem, concurrently};
use crate::object::crd::Definition;
use crate::object::fields;
use crate::object::manifest::{GroupKind, Meta, ObjectId, Served};

/// An object that is destroyed with its CRD or Namespace.
#[derive(Clone)]
pub struct Contained {
    /// Which object.
    pub id: ObjectId,
    /// Where it is read.
    pub at: Location,
    /// Its metadata.
    pub meta: Meta,
}

/// A PersistentVolumeClaim.
pub struct VolumeClaim {
    /// Which claim.
    pub id: ObjectId,
    /// Its metadata.
    pub meta: Meta,
    /// Whether it is or was bound.
    pub holds_data: bool,
    /// Whether Kubernetes created it. A clone or a restored claim has the same labels, but another author.
    pub is_from_controller: bool,
}

/// What is inside `container`, whose `body` is needed if it is a CRD. Other kinds of object hold nothing.
pub async fn contents(
    client: &Client,
    catalog: &Catalog,
    container: &ObjectId,
    body: Option<&Value>,
) -> Result<Vec<Contained>, ApiError> {
    if container.is_namespace() {
        let kinds = catalog.namespaced()?.filter(|served| !is_transient(&served.kind));
        let lists = concurrently(kinds, async |served| match resources(client, served, &container.name).await {
            // Its CRD was deleted after discovery.
            Err(error) if error.problem() == Problem::NotFound => Ok(Vec::new()),
            listed => listed,
        })
        .await;
        let all = lists.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        return Ok(all.filter(|occupant| !is_default(&occupant.id)).collect());
    }
    let Some(crd) = body.filter(|_| container.is_crd()).map(Definition) else { return Ok(Vec::new()) };
    if !crd.is_established() {
        return Ok(Vec::new());
    }
    match crd.served() {
        Some(served) => resources(client, &served, "").await,
        None => Err(ApiError::local("it serves no version, so its resources cannot be listed".into())),
    }
}

/// The objects of a kind in a namespace, or in all if that is empty.
pub async fn resources(client: &Client, served: &Served, namespace: &str) -> Result<Vec<Contained>, ApiError> {
    let (version, listed) = served
        .at_any_version(async |version| client.list_meta(&served.collection_at(version, namespace)).await)
        .await?;
    let occupant = |meta: Meta| {
        let id = meta.id(&served.kind);
        Contained { at: served.collection_at(version, &id.namespace).named(&id.name), id, meta }
    };
    Ok(listed.into_iter().map(occupant).collect())
}

fn is_transient(GroupKind { group, kind }: &GroupKind) -> bool {
    matches!(
        (group.as_str(), kind.as_str()),
        ("" | "events.k8s.io", "Event")
            | ("coordination.k8s.io", "Lease")
            | ("", "Endpoints")
            | ("discovery.k8s.io", "EndpointSlice")
    )
}

/// Whether Kubernetes puts an object of this name into every namespace.
pub fn is_default(id: &ObjectId) -> bool {
    (id.is("", "ServiceAccount") && id.name == "default") || (id.is("", "ConfigMap") && id.name == "kube-root-ca.crt")
}

/// Whether an object is a claim or a volume that is, or was, in use.
pub fn holds_data(id: &ObjectId, object: &Value) -> bool {
    id.is_storage() && matches!(object["status"]["phase"].as_str(), Some("Bound" | "Lost" | "Released"))
}

/// The claims in these namespaces. The empty name stands for all.
pub(super) async fn claims(client: &Client, mut namespaces: BTreeSet<String>) -> Result<Vec<VolumeClaim>, ApiError> {
    if namespaces.contains("") {
        namespaces = [String::new()].into();
    }
    let kind = GroupKind::new("", "PersistentVolumeClaim");
    let keep = |body: Value| {
        let meta = Meta::of(&body);
        let id = meta.id(&kind);
        let authors = fields::managers_of(&body, &["spec", "accessModes"]);
        let is_from_controller = authors.iter().any(|name| CONTROLLER_MANAGERS.contains(name));
        Some(VolumeClaim { is_from_controller, holds_data: holds_data(&id, &body), id, meta })
    };
    let lists = concurrently(&namespaces, async |namespace| {
        client.scan(&Collection::core("persistentvolumeclaims", namespace), "", keep).await
    });
    Ok(lists.await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// The claims in these namespaces, skipping those in which the user may not list claims.
pub(super) async fn claims_if_allowed(
    client: &Client,
    mut namespaces: BTreeSet<String>,
) -> Result<Vec<VolumeClaim>, ApiError> {
    if namespaces.remove("") {
        match claims(client, [String::new()].into()).await {
            Err(error) if error.problem() == Problem::Unauthorized => {}
            everywhere => return everywhere,
        }
    }
    let lists =
        concurrently(namespaces, async |namespace| or_none_if_forbidden(claims(client, [namespace].into()).await));
    Ok(lists.await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// The Namespaces that have an owner, if the user may list them.
pub(super) async fn owned_namespaces(client: &Client) -> Result<Vec<Meta>, ApiError> {
    let mut all = or_none_if_forbidden(client.list_meta(&Collection::core("namespaces", "")).await)?;
    all.retain(|namespace| !namespace.owner_references.is_empty());
    Ok(all)
}

fn or_none_if_forbidden<T>(listed: Result<Vec<T>, ApiError>) -> Result<Vec<T>, ApiError> {
    listed.or_else(|error| if error.problem() == Problem::Unauthorized { Ok(Vec::new()) } else { Err(error) })
}

/// The names under which the controller manager writes: its own, and those of distributions with one binary.
const CONTROLLER_MANAGERS: [&str; 4] = ["kube-controller-manager", "k3s", "kubelite", "microshift"];
