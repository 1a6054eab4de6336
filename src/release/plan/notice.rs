//! Warnings and kept objects, which a plan reports without refusing. `cli` turns them into messages.

use crate::object::manifest::{ObjectId, ReleaseId};

/// An object that left the set and stays in the cluster.
#[derive(Clone, Debug)]
pub struct Kept {
    /// Which object.
    pub id: ObjectId,
    /// Why it stays.
    pub reason: KeptBecause,
    /// How it can be removed.
    pub removal: Remedy,
}

/// Why an object stays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeptBecause {
    /// The release does not own it.
    NotOwned,
    /// It passes to this release of the same stack.
    HandedOver(ReleaseId),
    /// The run does not prune.
    NotPruning,
    /// It is a CRD, and the run deletes none.
    IsCrd,
    /// It has the keep policy.
    KeepPolicy,
    /// It is a CRD that the user asked to give up.
    GivenUp,
    /// It is a CRD that the user asked to leave out of the set.
    Skipped,
    /// These other releases own it too.
    Shared(Vec<ReleaseId>),
    /// This Helm release has taken it.
    TakenByHelm(String),
    /// Its CRD serves no version, so it cannot be reached.
    NotServed,
    /// It is a claim or a volume that is bound.
    Bound,
    /// It holds generated values, which this object with data may need.
    NeededBy(ObjectId),
    /// It is a claim that this StatefulSet made, or one that an earlier run deleted.
    MadeBy(Option<ObjectId>),
    /// It is a claim that someone else made for a StatefulSet of the release.
    MadeByOthers,
    /// It is a claim that this pod or workload mounts.
    MountedBy(ObjectId),
    /// It is a Namespace in which the release still has objects.
    HoldsRelease,
    /// It is a Namespace with these objects of other people.
    Holds(Vec<ObjectId>),
    /// It is the Namespace of an inventory that stays.
    HoldsInventory,
    /// It is a Namespace whose contents cannot be listed, for this cause.
    Unlisted(String),
    /// It is one of Kubernetes' own Namespaces.
    SystemNamespace,
}

/// How a kept object can be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    /// By the same run with this permission.
    Allow(Permission),
    /// The object is meant to stay, but the release can stop owning it.
    GiveUp,
    /// Only by hand.
    Kubectl,
    /// It is someone else's to remove.
    None,
}

/// What a run may delete only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    /// Objects that left the set.
    Prune,
    /// CRDs.
    Crds,
    /// Namespaces with other people's objects.
    Namespaces,
    /// Bound claims and volumes.
    Volumes,
    /// Bound claims and volumes, and also the claims that StatefulSets made.
    AllVolumes,
}

/// Something about a plan that the user may have to act on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// An object is larger than most clusters store.
    TooLarge {
        /// Which object.
        id: ObjectId,
        /// The file that it came from.
        source: String,
        /// Its size in bytes.
        size: usize,
        /// The usual limit.
        limit: usize,
    },
    /// Stored resources do not fit this CRD in these ways, which do no new harm.
    HarmlessViolations(ObjectId, Vec<String>),
    /// This workload keeps running with the old content of these ConfigMaps and Secrets.
    NotRestarted(ObjectId, Vec<ObjectId>),
    /// This StatefulSet's claim template is resized, and these claims keep their size.
    ClaimsNotResized(ObjectId, Vec<ObjectId>),
}
