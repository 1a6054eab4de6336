//! The set of a release for a controller to apply, made without a cluster.

use anyhow::Result;

use crate::object::manifest::{ObjectId, ReleaseId, Set};
use crate::package::render::{self, Capabilities, Context, Digests, Loaded};
use crate::release::generated::derive;

/// A set, and what its user should know.
pub struct Offline {
    pub set: Set,
    pub warnings: Vec<String>,
    /// The objects that differ on every render.
    pub varying: Vec<ObjectId>,
}

/// With a `key`, random text is the same in every render, and the digests of Jinja workloads cover Secrets.
pub fn render(loaded: &Loaded, owner: &ReleaseId, capabilities: Capabilities, key: Option<&[u8]>) -> Result<Offline> {
    let digests = key.map_or(Digests::Unkeyed, Digests::Keyed);
    let mut context = Context { digests, ..Context::offline(owner, capabilities) };
    let rendering = match key {
        Some(key) => derive::render(loaded, &mut context, key),
        None => loaded.render(&context),
    };
    let rendering = rendering.map_err(|error| loaded.conceal(error))?;
    let with_calls = (!rendering.trace.calls.is_empty()).then(|| rendering.pieces.clone());
    let (set, warnings) = rendering.into_set(owner, &|_| None).map_err(|error| loaded.conceal(error))?;
    let varying = with_calls.map_or(Ok(Vec::new()), |pieces| render::varying(&set, &pieces, loaded, &context))?;
    Ok(Offline { set, warnings, varying })
}
