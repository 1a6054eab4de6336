//! What the other releases of a stack do in the same run, as far as it bears on one of them.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::object::manifest::{Object, ObjectId, ReleaseId};

/// Empty for a release that runs alone.
#[derive(Clone, Default)]
pub struct Neighbours {
    /// The CRDs that earlier releases are yet to write.
    pub crds: Vec<Rc<Object>>,
    /// The namespaces that they are yet to create.
    pub namespaces: HashSet<String>,
    /// The uids of what they are yet to delete.
    pub deleted: HashSet<String>,
    /// The objects that pass to this release, and from which.
    pub arriving: HashMap<ObjectId, ReleaseId>,
    /// The objects that pass from this release, and to which.
    pub leaving: HashMap<ObjectId, ReleaseId>,
    /// Whether nothing may be pruned, since it is not known what another release wants.
    pub holds_prunes: bool,
    /// Whether later releases wait for this one to be ready.
    pub is_awaited: bool,
}
