//! Every read that a plan needs. A read that fails is recorded as failed, never as "absent".

mod autoscaler;
mod contents;
mod dropped;
mod dry_run;
mod helm;
mod hooks;
mod kinds;
mod mounts;
mod owner_graph;
mod presence;
mod rights;
mod stored;

use std::collections::{BTreeSet, HashSet};

use crate::cluster::{Catalog, Client, Collection, concurrently};
use crate::object::manifest::{Object, ObjectId};
use crate::release::intent::{Intent, Operation};
use crate::release::records::StoredInventory;
pub use contents::{Contained, VolumeClaim, contents, holds_data, is_default, resources};
pub use dropped::{Dropped, Surplus};
pub use dry_run::{DryRun, Outcome, content, survey_crd, try_creating, try_replacing};
pub use helm::live_release as live_helm_release;
pub use hooks::HookDryRun;
pub use kinds::Kinds;
pub use mounts::{Mounts, stem};
pub use owner_graph::OwnerGraph;
pub use rights::missing_rights;
pub use stored::{InvalidResource, Stored, locate_crd};

/// How much is read of the objects that are to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What the guards need.
    Decide,
    /// Also their content, for a diff.
    Show,
}

/// The cluster, as far as it bears on one run.
pub struct Observed<'a> {
    /// The kinds that the cluster serves, and those that the set defines.
    pub kinds: Kinds<'a>,
    /// One for each desired object, in order.
    pub dry_runs: Vec<DryRun<'a>>,
    /// One for each hook that is due.
    pub hooks: Vec<HookDryRun<'a>>,
    /// What the inventory lists and the set does not.
    pub surplus: Surplus,
    /// Namespaces that the release needs and the cluster lacks.
    pub missing_namespaces: BTreeSet<String>,
    /// The API server's time.
    pub now: jiff::Timestamp,
}

/// Reads the state of a release. It sends dry runs, and writes nothing.
pub async fn observe<'a>(
    client: &Client,
    catalog: &'a Catalog,
    intent: Intent<'a>,
    record: Option<&StoredInventory>,
    detail: Detail,
) -> Observed<'a> {
    let objects = &intent.desired.objects;
    let coming = intent.desired.neighbours.crds.iter().map(|crd| &**crd);
    let kinds = Kinds::new(catalog, coming.chain(intent.early_hooks().map(|hook| &hook.object)).chain(objects));
    let staying_hooks = intent.desired.hooks.iter().filter(|_| !intent.policy.uninstall).map(|hook| &hook.object);
    let mut wanted: HashSet<&ObjectId> = objects.iter().chain(staying_hooks).map(|object| &object.id).collect();
    wanted.extend(&intent.desired.finished_hooks);
    let listed = record.into_iter().filter(|_| intent.desired.operation != Some(Operation::Test));
    let listed = listed.flat_map(|record| record.inventory.all());
    let unwanted: BTreeSet<&ObjectId> = listed.filter(|id| !wanted.contains(id)).collect();

    let asked: Vec<_> = objects.iter().map(as_rendered).chain(unwanted.iter().map(|id| (*id, None))).collect();
    let (mut live, missing_namespaces) =
        futures::join!(presence::read(client, catalog, &asked), missing_namespaces(client, intent, record));
    let unwanted = unwanted.into_iter().zip(live.split_off(objects.len()));
    let unwanted = unwanted.map(|(id, live)| (id, live.map(|live| intent.presuming(id, live)))).collect();

    let staying = live.iter().flatten().flatten().filter(|meta| meta.is_owned_by(intent.owner));
    let staying: HashSet<String> = staying.map(|meta| meta.uid.clone()).collect();
    let seals = record.filter(|_| !intent.policy.refresh).map(|record| &record.inventory.seals);
    let runner = dry_run::DryRunner { client, kinds: &kinds, intent, seals, missing_namespaces: &missing_namespaces };
    let (hooks, dry_runs, surplus) = futures::join!(
        hooks::dry_run_all(client, &kinds, intent),
        runner.try_all(live),
        dropped::inspect(client, &kinds, intent, record, unwanted, staying, detail),
    );
    Observed { kinds, hooks, dry_runs, surplus, missing_namespaces, now: client.now() }
}

/// Compares each desired object with the live one, without looking at hooks or deletions.
pub async fn dry_runs<'a>(
    client: &Client,
    catalog: &'a Catalog,
    intent: Intent<'a>,
    record: &StoredInventory,
) -> Vec<DryRun<'a>> {
    let objects = &intent.desired.objects;
    let live = presence::read(client, catalog, &Vec::from_iter(objects.iter().map(as_rendered))).await;
    let (kinds, seals) = (&Kinds::new(catalog, objects.iter()), Some(&record.inventory.seals));
    dry_run::DryRunner { client, kinds, intent, seals, missing_namespaces: &BTreeSet::new() }.try_all(live).await
}

fn as_rendered(object: &Object) -> (&ObjectId, Option<&str>) {
    (&object.id, Some(&object.version))
}

async fn missing_namespaces(client: &Client, intent: Intent<'_>, record: Option<&StoredInventory>) -> BTreeSet<String> {
    let mut needed: BTreeSet<&str> = intent.desired.objects.iter().map(|object| object.id.namespace.as_str()).collect();
    needed.insert(intent.owner.namespace());
    needed.retain(|name| !name.is_empty() && (record.is_none() || *name != intent.owner.namespace()));
    let missing = concurrently(needed, async |name| {
        // A user with rights in one namespace may not read it. If it is missing, the dry runs will say so.
        matches!(client.meta(&Collection::core("namespaces", "").named(name)).await, Ok(None)).then(|| name.to_owned())
    });
    missing.await.into_iter().flatten().collect()
}
