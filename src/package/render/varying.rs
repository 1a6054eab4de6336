//! Finds what differs from one render of the same inputs to the next.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{Context, Loaded, Piece, Rendering};
use crate::object::crd;
use crate::object::manifest::{self, GroupKind, ObjectId, Scope, Set};

/// The objects of `set` that another run without a cluster would render differently. `set` was built from `pieces`.
pub fn varying(set: &Set, pieces: &[Piece], loaded: &Loaded, context: &Context) -> Result<Vec<ObjectId>> {
    let again = |has_fake_keys| {
        let again = loaded
            .render_again(&Context { generator: context.generator.later(has_fake_keys), ..context.clone() })?
            .pieces;
        // Parse only the output that changed. Parsing the rest, above all CRDs, would take longer than the render.
        let (mut changed, others) = (by_source(pieces), by_source(&again));
        changed.retain(|source, pieces| others.get(source) != Some(pieces));
        let pieces = again.into_iter().filter(|piece| changed.contains_key(&*piece.source)).collect();
        anyhow::Ok((changed, Rendering { pieces, ..Rendering::default() }.into_documents()?.0))
    };
    let (changed, documents) = again(true).or_else(|_| again(false))?;
    let cluster_wide: HashSet<_> =
        set.all().filter(|object| object.id.namespace.is_empty()).map(|object| object.id.group_kind()).collect();
    let scope = |kind: &GroupKind| cluster_wide.contains(kind).then_some(Scope::Cluster);
    let again = manifest::assemble(documents, context.owner, &scope).set;

    let mut others = HashMap::<_, Vec<_>>::new();
    again.all().for_each(|object| others.entry(&object.id).or_default().push(&object.body));
    let suspects =
        set.all().filter(|object| changed.contains_key(&*object.source) && crd::text::parts(&object.body).is_none());
    let differing = suspects.filter(|object| !others.get(&object.id).is_some_and(|all| all.contains(&&object.body)));
    Ok(differing.map(|object| object.id.clone()).collect())
}

fn by_source(pieces: &[Piece]) -> HashMap<&str, &[Piece]> {
    pieces.chunk_by(|a, b| a.source == b.source).map(|pieces| (&*pieces[0].source, pieces)).collect()
}
