//! The steps of a plan.

use serde_json::Value;

use crate::cluster::Location;
use crate::object::manifest::{Meta, ObjectId};
use crate::release::observe::{Contained, DryRun};

/// How a write relates to what is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing is there.
    Create,
    /// The release owns it.
    Change,
    /// It passes from another tool to the release.
    Adopt,
    /// The release joins a CRD's owners.
    Share,
    /// It is deleted and created again.
    Recreate {
        /// Whether what it owns stays for its successor.
        keep_dependents: bool,
    },
}

/// Applies one object.
pub struct Write<'a> {
    /// The object and its live state.
    pub dry_run: &'a DryRun<'a>,
    /// Where it goes.
    pub at: Location,
    /// How it relates to what is there.
    pub action: Action,
    /// Whether the server's verdict on it depends on an earlier stage.
    pub deferred: bool,
    /// Whether its dry run is still to come.
    pub unchecked: bool,
    /// Whether it repairs a hand edit or a deletion.
    pub drift: bool,
    /// For a CRD, whether its resources are first moved off the versions that it drops.
    pub migrates: bool,
    /// For a CRD, the resources that the new schema damages. They are backed up first.
    pub at_stake: Vec<&'a Contained>,
}

impl Write<'_> {
    /// Whether the live object makes way for a new one.
    pub fn recreates(&self) -> bool {
        matches!(self.action, Action::Recreate { .. })
    }
}

/// Deletes one object, or gives it up.
pub struct Removal<'a> {
    /// Which object.
    pub id: &'a ObjectId,
    /// Its content, where a guard or a diff needs that.
    pub content: Option<&'a Value>,
    /// For a CRD or Namespace, what is inside.
    pub contents: &'a [Contained],
    /// Its metadata.
    pub live: &'a Meta,
    /// Where it is.
    pub at: Location,
    /// Other people's objects that go with it, and so are backed up first.
    pub foreign: Vec<&'a Contained>,
}

/// One thing to do. The steps of a stage run at once.
pub enum Step<'a> {
    /// Server-side apply.
    Write(Write<'a>),
    /// Delete, and wait until it is gone.
    Delete(Removal<'a>),
    /// Remove the release's label and field manager, and leave the object.
    LetGo(Removal<'a>),
    /// Give a workload new pods.
    Restart(&'a ObjectId, Location),
}

impl Step<'_> {
    /// The object that it acts on.
    pub fn id(&self) -> &ObjectId {
        match self {
            Self::Write(write) => &write.dry_run.object.id,
            Self::Restart(id, _) => id,
            Self::Delete(removal) | Self::LetGo(removal) => removal.id,
        }
    }
}
