//! What nobody looks after: CRDs that no release or tool claims, and what uninstalled releases kept.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::{Catalog, Client, Collection, Partial, View, concurrently};
use crate::object::crd::Definition;
use crate::object::fields::LAST_APPLIED;
use crate::object::manifest::{GroupKind, HELM_RELEASE_NAME, Meta, ObjectId, ReleaseId, text};
use crate::release::observe::{live_helm_release, stem};
use crate::release::records::{Status, StoredInventory};

/// Everything that one look at the cluster found.
pub struct Orphans {
    /// In the order of their names.
    pub crds: Vec<Unclaimed>,
    /// One for each release that is uninstalled, or has pruned a StatefulSet whose claims stay.
    pub leftovers: Vec<Leftovers>,
    /// What could not be read.
    pub warnings: Vec<String>,
}

/// A CRD that no release or tool claims.
pub struct Unclaimed {
    /// The CRD's name.
    pub name: String,
    /// The versions that it defines.
    pub versions: Vec<String>,
    /// The versions in which resources may be stored.
    pub stored_versions: Vec<String>,
    /// How many resources it has in all namespaces, or why that is unknown.
    pub resources: Result<usize, String>,
    /// How it came to be there.
    pub provenance: Provenance,
}

/// Where a CRD came from, judging by its annotations and field managers.
pub enum Provenance {
    /// An uninstalled release kept it, and still lists it.
    KeptBy(ReleaseId),
    /// It is marked by this Helm release, which is gone.
    HelmRelease(String),
    /// Helm made it from a `crds/` folder, which leaves no trace of the release.
    HelmFolder,
    /// Its first field manager, if it has one.
    Other(Option<String>),
}

/// What a release has left behind.
pub struct Leftovers {
    /// The release.
    pub owner: ReleaseId,
    /// Those of its listed objects that are not known to be gone, or to belong to someone else.
    pub objects: Vec<ObjectId>,
    /// The claims that its StatefulSets made, and that are not known to be gone.
    pub claims: Vec<ObjectId>,
    /// Whether the release is gone. One that is not has left only claims.
    pub is_uninstalled: bool,
}

/// A CRD without its schemas, which are nearly all of its size.
#[derive(Deserialize)]
struct Outline {
    spec: Spec,
    #[serde(default)]
    status: Stored,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    group: String,
    scope: String,
    names: Value,
    versions: Vec<Version>,
}

#[derive(Deserialize, Serialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    stored_versions: Option<Vec<String>>,
}

impl View for Outline {}

/// Looks through the whole cluster. It only reads.
pub async fn find(client: &Client) -> Result<Orphans> {
    let untended = |Partial { metadata: mut crd }| {
        crd.annotations.remove(LAST_APPLIED);
        crd.controller().is_none().then_some(crd)
    };
    // CRDs first: an inventory lists a CRD before it exists, so one that is being installed is seen as claimed.
    let crds = client.scan(&Collection::crds(), "", untended).await.context("listing CRDs")?;
    let (mut records, mut warnings) = (Vec::new(), Vec::new());
    for record in StoredInventory::list(client, "", "").await? {
        match record {
            Ok(record) => records.push(record),
            Err(error) => warnings.push(format!("{error:#}")),
        }
    }
    let crds = concurrently(&crds, async |crd| examine(client, crd, &records).await).await;
    let crds = crds.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;

    let catalog = client.discover().await.context("discovering the cluster's kinds")?;
    let mut leftovers = concurrently(&records, async |record| leftovers(client, &catalog, record).await).await;
    leftovers.retain(|left| left.is_uninstalled || !left.claims.is_empty());
    Ok(Orphans { crds, leftovers, warnings })
}

async fn examine(client: &Client, crd: &Meta, records: &[StoredInventory]) -> Result<Option<Unclaimed>> {
    let Some(provenance) = provenance(client, crd, records).await else { return Ok(None) };
    let outline = client.get::<Outline>(&Collection::crds().named(&crd.name)).await;
    let Some(Outline { spec, status }) = outline.with_context(|| format!("reading the CRD {}", crd.name))? else {
        return Ok(None);
    };
    let body = json!({"spec": spec});
    let resources = match Definition(&body).served() {
        Some(served) => {
            let listed = client.scan(&served.collection(""), "", |_: Partial| Some(())).await;
            listed.map(|all| all.len()).map_err(|error| error.to_string())
        }
        None => Err("it serves no version".into()),
    };
    Ok(Some(Unclaimed {
        name: crd.name.clone(),
        versions: Definition(&body).versions().iter().map(|version| text(&version["name"]).to_owned()).collect(),
        stored_versions: status.stored_versions.unwrap_or_default(),
        resources,
        provenance,
    }))
}

/// `None` if a release claims the CRD, or may do so in a record that cannot be read.
async fn provenance(client: &Client, crd: &Meta, records: &[StoredInventory]) -> Option<Provenance> {
    let id = crd.id(&GroupKind::new("apiextensions.k8s.io", "CustomResourceDefinition"));
    let mut keeper = None;
    for owner in crd.managers().filter_map(ReleaseId::from_manager) {
        match records.iter().find(|record| record.owner == owner).map(|record| &record.inventory) {
            Some(inventory) if !inventory.all().any(|listed| *listed == id) => {}
            Some(inventory) if inventory.status == Status::Uninstalled => keeper = Some(owner),
            None if matches!(StoredInventory::read(client, &owner).await, Ok(None)) => {}
            _ => return None,
        }
    }
    if live_helm_release(client, crd).await.is_some() {
        return None;
    }
    Some(match (keeper, crd.annotation(HELM_RELEASE_NAME)) {
        (Some(owner), _) => Provenance::KeptBy(owner),
        (None, Some(release)) => Provenance::HelmRelease(release.into()),
        _ if crd.managers().any(|manager| manager == "helm") => Provenance::HelmFolder,
        _ => Provenance::Other(crd.managers().find(|manager| *manager != "kube-apiserver").map(str::to_owned)),
    })
}

async fn leftovers(
    client: &Client,
    catalog: &Catalog,
    StoredInventory { owner, inventory, .. }: &StoredInventory,
) -> Leftovers {
    let is_uninstalled = inventory.status == Status::Uninstalled;
    let remaining = async |ids: Vec<&ObjectId>, is_the_one: &dyn Fn(Meta) -> bool| {
        let found = concurrently(ids, async |id| {
            let live = match catalog.find(&id.group_kind()) {
                Ok(Some(served)) => client.meta(&served.locate(id)).await,
                unserved => unserved.map(|_| None),
            };
            live.map_or(true, |live| live.is_some_and(is_the_one)).then(|| id.clone())
        });
        found.await.into_iter().flatten().collect()
    };
    let objects =
        remaining(inventory.all().filter(|_| is_uninstalled).collect(), &|live| live.is_owned_by(owner)).await;
    // A StatefulSet that has come back uses its claims again.
    let sets = Vec::from_iter(inventory.objects.iter().filter(|id| id.is("apps", "StatefulSet")));
    let is_in_use = |claim: &ObjectId| {
        let is_of = |set: &&ObjectId| {
            stem(claim).is_some_and(|(ns, stem)| ns == set.namespace && stem.ends_with(&format!("-{}", set.name)))
        };
        sets.iter().any(is_of)
    };
    let unused = inventory.claims.iter().filter(|claim| !is_in_use(claim)).collect();
    let claims = remaining(unused, &|live| inventory.claim_uids.contains(&live.uid)).await;
    Leftovers { owner: owner.clone(), objects, claims, is_uninstalled }
}
