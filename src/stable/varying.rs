//! Finds what differs from one render of the same inputs to the next.

use std::collections::HashMap;

use anyhow::Result;

use super::certificates::subjects;
use super::leaves::{leaves, overwrite};
use crate::manifest::{ObjectId, Set};
use crate::render::{Context, Draws, Loaded};

/// The objects of `set` that another run without a cluster would render differently.
pub fn varying(set: &Set, loaded: &Loaded, context: &Context) -> Result<Vec<ObjectId>> {
    let again = |draws: Draws| {
        loaded.render(&Context { draws: draws.later(), ..context.clone() })?.into_set(context.owner, &|_| None)
    };
    let again = again(Draws::stand_ins()).or_else(|_| again(Draws::default()))?;
    let mut others = HashMap::<_, Vec<_>>::new();
    again.all().for_each(|object| others.entry(&object.id).or_default().push(&object.body));
    let differing = set.all().filter(|object| !others.get(&object.id).is_some_and(|all| all.contains(&&object.body)));
    Ok(differing.map(|object| object.id.clone()).collect())
}

/// Stands in for a render that cannot be repeated: the stored set, with the values of `one` where `other` shows
/// them to be generated. Any other difference from the stored set so counts as a change.
pub fn generated_over(stored: &Set, one: &Set, other: &Set) -> Set {
    let (mut generated, other, kept) = (leaves(one), leaves(other), leaves(stored));
    generated.retain(|place, leaf| {
        other.get(place) != Some(leaf) && kept.get(place).is_some_and(|kept| subjects(kept) == subjects(leaf))
    });
    let mut set = stored.clone();
    overwrite(&mut set, &generated);
    set
}
