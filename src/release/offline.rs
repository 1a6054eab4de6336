//! The set of a release for a controller to apply, made without a cluster.

use anyhow::Result;

use crate::object::manifest::{ObjectId, ReleaseId, Set};
use crate::package::render::{self, Capabilities, Context, Digests, Generator, Loaded, Rendering};
use crate::release::generated::derive;

/// A set, and what its user should know.
pub struct Offline {
    pub set: Set,
    pub warnings: Vec<String>,
    /// The objects that differ on every render.
    pub varying: Vec<ObjectId>,
}

/// How to render without a cluster.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// With it, random text is the same in every render, and the digests of Jinja workloads cover Secrets.
    pub key: Option<&'a [u8]>,
    /// Whether the objects will only be printed.
    pub is_for_printing: bool,
    /// Whether they will only be compared, so that random and time values are constants, and keys are not real.
    pub is_for_comparing: bool,
}

/// Runs the templates, and also returns the context that they saw.
pub fn run<'a>(
    loaded: &Loaded,
    owner: &'a ReleaseId,
    capabilities: Capabilities,
    options: Options<'a>,
) -> Result<(Rendering, Context<'a>)> {
    let digests = options.key.map_or(Digests::Unkeyed, Digests::Keyed);
    let mut context = Context { digests, ..Context::offline(owner, capabilities) };
    let rendering = match options.key {
        Some(key) => derive::render(loaded, &mut context, key).map_err(|error| loaded.conceal(error)),
        None if options.is_for_comparing => {
            let render =
                |is_fake| loaded.render(&Context { generator: Generator::constant(is_fake), ..context.clone() });
            render(true).or_else(|_| render(false))
        }
        None => loaded.render(&context),
    };
    Ok((Rendering { keeps_crd_text: options.is_for_printing, ..rendering? }, context))
}

/// Runs the templates, and assembles the set.
pub fn render(loaded: &Loaded, owner: &ReleaseId, capabilities: Capabilities, options: Options<'_>) -> Result<Offline> {
    let (rendering, context) = run(loaded, owner, capabilities, options)?;
    let with_calls = (!rendering.trace.calls.is_empty() && !options.is_for_comparing).then(|| rendering.pieces.clone());
    let (set, warnings) = rendering.into_set(owner, &|_| None).map_err(|error| loaded.conceal(error))?;
    let varying = with_calls.map_or(Ok(Vec::new()), |pieces| render::varying(&set, &pieces, loaded, &context))?;
    Ok(Offline { set, warnings, varying })
}
