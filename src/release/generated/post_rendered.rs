//! Follows generated values through a post-renderer and patches.
//!
//! A value is known by where the chart puts it, so no post-renderer changes whose value it is. The guards and the
//! recovery need the field that it ends up in, which is found by its content.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};
use serde_json::Value;

use super::credential::{Credential, Layers, SecretKey};
use super::field::{self, Field};
use super::landing;
use super::replay::Traced;
use super::rotation::Target;
use crate::advice::Advice;
use crate::object::manifest::{self, Document, Object, ObjectId, ReleaseId, Set};
use crate::package::render::{Loaded, Nature, Trace};
use crate::words::with_lines;

/// A shorter text is found in other fields by chance.
const DISTINCT: usize = 8;

/// The output of the templates, before the post-renderer and the patches.
pub struct Input<'a> {
    pub loaded: &'a Loaded,
    pub owner: &'a ReleaseId,
    pub documents: Vec<Document>,
    /// The same documents, assembled.
    pub set: Set,
}

type Place = (ObjectId, Vec<String>);

impl Input<'_> {
    /// Points fields of the input to their places in `output`. Fails if a credential is there in no known form.
    pub fn follow(&self, fields: &mut [Field], trace: &Trace, output: &Set) -> Result<()> {
        let objects = HashMap::<_, _>::from_iter(self.set.all().map(|object| (&object.id, object)));
        let (mut places, mut taken, mut lost) = (HashMap::new(), HashSet::new(), BTreeSet::new());
        for field in fields {
            let place = places.entry((field.id.clone(), field.path.clone())).or_insert_with(|| {
                let place = find(field, objects.get(&field.id).copied(), output, &taken);
                taken.extend(place.clone());
                place
            });
            match place.clone() {
                Some(place) => (field.id, field.path) = place,
                None => {
                    lost.extend(field.secret_key().filter(|_| is_credential(trace, field)));
                    // No value has this path, so nothing is recovered from whatever stands there now.
                    field.path.push(String::new());
                }
            }
        }
        if !lost.is_empty() && self.has_effect(&lost)? {
            let editor = if self.loaded.post_renderer.is_some() { "post-renderer" } else { "patch" };
            let problem =
                format!("cannot tell what the {editor} does with these generated values, and so cannot keep them");
            bail!(Advice::GiveGeneratedValues.error(with_lines(problem, lost)));
        }
        Ok(())
    }

    /// Whether other values in these keys give another output. If not, the post-renderer drops or overwrites them.
    fn has_effect(&self, keys: &BTreeSet<SecretKey>) -> Result<bool> {
        fn alter(body: &mut Value, keys: &BTreeSet<SecretKey>) -> usize {
            let id = ObjectId::of(body);
            let is_own = |key: &&SecretKey| {
                let secret = key.secret();
                id.is_secret()
                    && id.name == secret.name
                    && (id.namespace.is_empty() || id.namespace == secret.namespace)
            };
            let mut altered = 0;
            for key in keys.iter().filter(is_own) {
                let part = if body["stringData"].get(key.key()).is_some() { "stringData" } else { "data" };
                if let Some(value) = body.get_mut(part).and_then(|part| part.get_mut(key.key())) {
                    (*value, altered) = ("b3RoZXI=".into(), altered + 1);
                }
            }
            let items = body.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
            altered + items.map(|item| alter(item, keys)).sum::<usize>()
        }
        let mut other = self.documents.clone();
        let altered: usize = other.iter_mut().map(|document| alter(&mut document.body, keys)).sum();
        let output_for = |documents| {
            let edited = self.loaded.edited(documents, self.owner.namespace())?;
            anyhow::Ok(manifest::assemble(edited, self.owner, &|_| None).set)
        };
        let output = output_for(&self.documents)?;
        Ok(altered < keys.len() || !output_for(&other).is_ok_and(|other| other == output))
    }
}

fn is_credential(trace: &Trace, field: &Field) -> bool {
    let mut calls = field.shown.iter().flat_map(|shown| landing::calls_behind(trace, shown));
    calls.any(|call| trace.calls[call].nature() != Nature::Time)
}

/// The same field of an object of the same kind, unchanged or else edited, or else another field with the same text.
fn find(field: &Field, before: Option<&Object>, output: &Set, taken: &HashSet<Place>) -> Option<Place> {
    let path = field.path.strip_suffix(&[String::new()]).unwrap_or(&field.path);
    let original = before.and_then(|object| field::at(&object.body, path));
    let texts = Vec::from_iter(field.shown.iter().map(|shown| Credential::text_of(&shown.text)));
    let holds = |value: &Value| {
        value.as_str().is_some_and(|text| !Layers::of(text).hold(texts.iter().copied()).contains(&false))
    };
    let kin = || output.all().filter(|object| object.id.kind == field.id.kind);
    let best = |found: Vec<(&Object, Vec<String>)>| {
        let ranked = found.into_iter().map(|(object, path)| {
            let (id, place) = (&object.id, (object.id.clone(), path));
            let is_from_elsewhere = before.is_some_and(|before| before.source != object.source);
            let is_unlike = !id.name.contains(&field.id.name);
            ((taken.contains(&place), *id != field.id, is_from_elsewhere, is_unlike, id.name.len()), place)
        });
        ranked.min().map(|(_, place)| place)
    };
    let in_place = |fits: &dyn Fn(&Value) -> bool| {
        let fitting = kin().filter(|object| field::at(&object.body, path).is_some_and(fits));
        best(fitting.map(|object| (object, field.path.clone())).collect())
    };
    let elsewhere = || {
        let mut found = Vec::new();
        for object in kin().filter(|_| texts.concat().len() >= DISTINCT) {
            field::each_scalar(&object.body, &mut Vec::new(), &mut |path, value| {
                let stays_guarded = field.secret_key().is_none() || path[0] == "data";
                found.extend((stays_guarded && holds(value)).then(|| (object, path.to_vec())));
            });
        }
        best(found)
    };
    in_place(&|value| Some(value) == original).or_else(|| in_place(&holds)).or_else(elsewhere)
}

/// Refuses a new credential that may be meant to be one of `previous`, which was applied without a store.
///
/// A post-renderer can derive a Secret's name from its content. No render then names the Secret to recover from.
pub fn check_recovered(traced: &Traced, previous: &Set, targets: &[Target]) -> Result<()> {
    let (before, after) = (SecretKey::all(previous.all()), SecretKey::all(traced.set.all()));
    let kept = HashSet::<_>::from_iter(after.values());
    let has_moved = |key: &SecretKey| {
        let is_lost =
            |old: &SecretKey| old.key() == key.key() && !after.contains_key(old) && !kept.contains(&before[old]);
        let is_requested = |old: &SecretKey| targets.iter().any(|target| target.covers(old) || target.covers(key));
        !before.contains_key(key) && before.keys().any(|old| is_lost(old) && !is_requested(old))
    };
    let credentials = traced.fields.iter().filter(|field| is_credential(&traced.trace, field));
    let moved = BTreeSet::from_iter(credentials.filter_map(Field::secret_key).filter(has_moved));
    if !moved.is_empty() {
        let problem = "cannot recover these generated values, since their Secret had another name in the last revision";
        bail!(Advice::GiveGeneratedValues.error(with_lines(problem, moved)));
    }
    Ok(())
}
