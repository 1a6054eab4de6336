//! What a run is asked to do. `diff`, `apply` and `uninstall` differ only in this.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::object::manifest::{Hook, HookEvent, Meta, Object, ObjectId, ReleaseId, has_keep_policy};
use crate::package::values::Decrypted;
use crate::release::generated::{Generated, Target};
use crate::release::neighbours::Neighbours;
use crate::release::records::{Origin, Revision, SealKey, Summary};
use crate::syntax::redact::Redactor;

/// A rendered set and where it came from.
#[derive(Clone, Default)]
pub struct Desired {
    /// The objects, in order. An uninstall has none.
    pub objects: Vec<Object>,
    /// What they were rendered from.
    pub origin: Origin,
    /// All hooks, due or not.
    pub hooks: Vec<Hook>,
    /// The hooks of the previous revision.
    pub previous_hooks: Vec<Hook>,
    /// Hooks that are no longer rendered, and whose objects stay.
    pub finished_hooks: BTreeSet<ObjectId>,
    /// Which hooks are due, if any.
    pub operation: Option<Operation>,
    /// The revision to record, or `None` if the run makes no new one.
    pub revision: Option<Revision>,
    /// For a rollback, the number of the revision that is restored.
    pub restores: Option<u32>,
    /// Helm's revisions, if this run adopts its release.
    pub imported: Vec<(Revision, Summary)>,
    /// Whether only the ownership of the live objects changes, and their content stays.
    pub is_adoption: bool,
    /// The uid of Helm's newest record, if this run adopts its release.
    pub adopting: Option<String>,
    /// The labels that the user gave that Helm release.
    pub helm_labels: BTreeMap<String, String>,
    /// In a preview, the objects that an adoption would make the release's before the run.
    pub presumed: BTreeSet<ObjectId>,
    /// The key of the seals.
    pub seal_key: SealKey,
    /// What becomes of the generated values.
    pub generated: Generated,
    /// Whether the generated values have to be written.
    pub stores_generated: bool,
    /// What the user gave under keys such as `password`.
    pub given_secrets: BTreeSet<String>,
    /// What the user gave under keys such as `password` in the previous revision.
    pub previous_secrets: BTreeSet<String>,
    /// The values that were encrypted, in this revision or the previous one.
    pub decrypted: Decrypted,
    /// What the other releases of its stack do.
    pub neighbours: Neighbours,
}

impl Desired {
    /// A redactor for the values of the set's Secrets, those of hooks too, and all else that is known to be secret.
    pub fn redactor(&self) -> Redactor {
        let objects = self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object));
        let Generated { before, after, looked_up, .. } = &self.generated;
        let credentials = [before, after].into_iter().flat_map(|store| store.credentials.values().flatten());
        let mut redactor = crate::object::secrets::redactor(objects.map(|object| (&object.id, &object.body)));
        redactor
            .add_plain(self.given_secrets.iter().chain(&self.previous_secrets).chain(credentials.map(|it| &it.text)));
        redactor.add_encoded(looked_up.values());
        self.decrypted.add_to(&mut redactor);
        redactor
    }

    /// The desired state that deploys `revision` as a new revision.
    pub fn of(mut revision: Revision, operation: Option<Operation>) -> Self {
        revision.seal_key = revision.seal_key.or_new();
        let (set, origin) = (revision.set.clone(), revision.origin.clone());
        Self {
            objects: set.objects,
            origin,
            hooks: set.hooks,
            operation,
            seal_key: revision.seal_key.clone(),
            given_secrets: crate::package::values::secrets(&revision.given),
            decrypted: revision.decrypted.clone(),
            revision: Some(revision),
            ..Self::default()
        }
    }
}

/// The kind of run, which decides which hooks are due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
    Test,
}

impl Operation {
    /// The hook events before and after the steps.
    pub fn events(self) -> (HookEvent, Option<HookEvent>) {
        match self {
            Self::Install => (HookEvent::PreInstall, Some(HookEvent::PostInstall)),
            Self::Upgrade => (HookEvent::PreUpgrade, Some(HookEvent::PostUpgrade)),
            Self::Rollback => (HookEvent::PreRollback, Some(HookEvent::PostRollback)),
            Self::Uninstall => (HookEvent::PreDelete, Some(HookEvent::PostDelete)),
            Self::Test => (HookEvent::Test, None),
        }
    }
}

/// What a run may do. Each flag lifts one safety rule.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Remove the release, in place of applying a set.
    pub uninstall: bool,
    /// Delete what left the set.
    pub prune: bool,
    /// CRDs that left the set go with the rest.
    pub prune_crds: bool,
    /// Delete CRDs, even those with a keep policy.
    pub with_crds: bool,
    /// Give CRDs up in place of deleting them.
    pub keep_crds: bool,
    /// Delete a CRD along with other people's resources, after a backup.
    pub delete_foreign: bool,
    /// Delete a Namespace along with other people's objects, after a backup.
    pub with_namespaces: bool,
    /// Delete bound claims and volumes.
    pub with_volumes: bool,
    /// Also delete the claims that the release's StatefulSets made.
    pub with_made_claims: bool,
    /// The package's `crds/` or a revision's CRDs were left out, though the cluster is to keep them.
    pub skip_crds: bool,
    /// Send every object through a dry run, whatever the seals say.
    pub refresh: bool,
    /// Prune although the chart's name changed.
    pub switch_package: bool,
    /// Prune although the values were left out.
    pub reset_values: bool,
    /// Overwrite objects that belong to someone else.
    pub take_ownership: bool,
    /// Change a CRD although stored resources do not fit, after a backup.
    pub allow_data_loss: bool,
    /// Delete and create an object whose immutable fields change.
    pub recreate: bool,
    /// The generated values to replace.
    pub regenerate: Vec<Target>,
    /// Strip finalizers from objects whose deletion timed out.
    pub remove_finalizers: bool,
    /// Roll workloads whose configuration changes, whatever kind of package they come from.
    pub restart_on_config: bool,
    /// Create the release's namespace if it is missing.
    pub create_namespace: bool,
    /// The node ports that the cluster allows, which no API tells.
    pub node_ports: Option<RangeInclusive<u16>>,
    /// Run the hooks that are due.
    pub hooks: bool,
    /// Names of hooks, each to be run or left out. If any is to be run, all others are left out.
    pub hook_filter: Vec<(bool, String)>,
    /// Report the logs of hooks.
    pub show_logs: bool,
    /// Wait until the objects are ready, and until the pods of deleted ones are gone.
    pub wait: bool,
    /// Write in the order of Argo CD's sync waves, each once the earlier ones are ready.
    pub waves: bool,
    /// Undo a run that fails after it has begun to write.
    pub rollback_on_failure: bool,
    /// The run undoes one that failed.
    pub is_undo: bool,
    /// For an undo, the objects that the release had before the failed run. They are not pruned.
    pub spared: BTreeSet<ObjectId>,
    /// An uninstall keeps the revisions and the generated values, so that a rollback can bring the release back.
    pub keep_history: bool,
    /// Labels to set on the release, or with `None` to remove.
    pub labels: BTreeMap<String, Option<String>>,
    /// How many revisions are kept. 0 keeps all.
    pub history_max: u32,
    /// The user's words for the new revision.
    pub description: Option<String>,
}

impl Policy {
    /// The policy for a rollback. The user once chose that revision, so the wrong-package guard is off.
    pub fn for_rollback(self) -> Self {
        Self {
            prune: true,
            prune_crds: false,
            switch_package: true,
            rollback_on_failure: false,
            description: None,
            regenerate: Vec::new(),
            ..self
        }
    }

    /// Whether this run deletes the claims that the release's deleted StatefulSets made.
    pub fn deletes_made_claims(&self) -> bool {
        self.prune && self.with_volumes && self.with_made_claims
    }

    /// The policy for an adoption, which takes over Helm's objects and deletes nothing.
    pub fn for_adoption(self) -> Self {
        Self { take_ownership: true, uninstall: false, prune: false, wait: false, ..self.for_rollback() }
    }
}

/// Why an object that left the set is not even considered for deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spared {
    /// It does not carry the release's field manager.
    NotOwned,
    /// Another release of the stack takes it.
    HandedOver,
    /// The run does not prune.
    NotPruning,
    /// A CRD that the release gives up.
    GivenUp,
    /// A CRD, and the run does not delete those.
    Crd,
    /// It has the keep policy.
    KeepPolicy,
    /// Another release owns it too.
    Shared,
}

/// A release, the state that it should have, and what the run may do.
#[derive(Clone, Copy)]
pub struct Intent<'a> {
    /// The release.
    pub owner: &'a ReleaseId,
    /// The set that it should have.
    pub desired: &'a Desired,
    /// What may be done to get there.
    pub policy: &'a Policy,
    /// Whether the hooks before the steps have run already.
    pub is_replan: bool,
}

impl<'a> Intent<'a> {
    /// This intent for planning again after the pre-hooks, with no hook due.
    pub fn without_hooks(self) -> Self {
        Self { is_replan: true, ..self }
    }

    /// Marks `live` as owned if a preview presumes it adopted (see `Desired::presumed`).
    pub fn presuming(&self, id: &ObjectId, mut live: Option<Meta>) -> Option<Meta> {
        if let Some(live) = live.as_mut().filter(|_| self.desired.presumed.contains(id)) {
            live.presume_owned_by(self.owner);
        }
        live
    }

    /// Whether the run may take over an object that is not the release's alone.
    pub fn may_take(&self, id: &ObjectId, live: &Meta) -> bool {
        self.policy.take_ownership
            || self.desired.neighbours.arriving.get(id).is_some_and(|from| live.is_owned_by(from))
    }

    /// Whether generated Secrets stay for as long as a claim does.
    pub fn keeps_credentials(&self) -> bool {
        self.policy.uninstall || self.policy.is_undo
    }

    /// Whether the claims that earlier runs left behind bear on this one.
    pub fn looks_for_made_claims(&self) -> bool {
        self.keeps_credentials() || self.policy.deletes_made_claims()
    }

    /// Whether a hook runs in this run.
    pub fn is_due(&self, hook: &Hook) -> bool {
        let filter = &self.policy.hook_filter;
        let named = filter.iter().find(|(_, name)| *name == hook.object.id.name).map(|(wanted, _)| *wanted);
        // A delete hook would clean up after objects that live on in another release.
        let lives_on = self.policy.uninstall && !self.desired.neighbours.leaving.is_empty();
        let chosen = !lives_on && named.unwrap_or_else(|| !filter.iter().any(|(wanted, _)| *wanted));
        let events =
            self.desired.operation.filter(|_| self.policy.hooks && chosen && !self.is_replan).map(Operation::events);
        events.is_some_and(|(before, after)| hook.events.iter().any(|event| *event == before || Some(*event) == after))
    }

    /// The objects of the hooks that run before the steps.
    pub fn early_hooks(self) -> impl Iterator<Item = &'a Hook> {
        let before = self.desired.operation.map(|operation| operation.events().0);
        self.desired
            .hooks
            .iter()
            .filter(move |hook| self.is_due(hook) && before.is_some_and(|at| hook.events.contains(&at)))
    }

    /// Why an object that left the set stays. `None` means that it is deleted, unless a guard objects.
    pub fn spares(&self, id: &ObjectId, live: &Meta) -> Option<Spared> {
        let (policy, neighbours) = (self.policy, &self.desired.neighbours);
        let named_crd = id.is_crd() && policy.with_crds;
        if !live.is_owned_by(self.owner) {
            Some(Spared::NotOwned)
        } else if neighbours.leaving.contains_key(id) {
            Some(Spared::HandedOver)
        } else if !policy.prune || policy.spared.contains(id) || neighbours.holds_prunes {
            Some(Spared::NotPruning)
        } else if id.is_crd() && !live.other_owners(self.owner).is_empty() && !policy.skip_crds {
            Some(Spared::Shared)
        } else if id.is_crd() && policy.keep_crds && !named_crd {
            Some(Spared::GivenUp)
        } else if id.is_crd() && !policy.prune_crds && !named_crd {
            Some(Spared::Crd)
        } else if has_keep_policy(live) && !named_crd {
            Some(Spared::KeepPolicy)
        } else if !live.other_owners(self.owner).is_empty() {
            Some(Spared::Shared)
        } else {
            None
        }
    }
}
