//! Keeps a digest in a pod template while the configuration that it covers is unchanged.
//!
//! A chart that hashes a Secret's template into a checksum annotation runs that template twice, so the digest covers
//! different random values than the Secret holds. The digest then changes on the first upgrade, when `lookup` starts to
//! find the Secret, and would restart every pod.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::field;
use super::landing::{self, Role};
use super::replay::Traced;
use super::store::Digest;
use crate::object::manifest::{Object, ObjectId, Set};
use crate::object::rollout::references;
use crate::package::chart::Package;
use crate::package::render::fingerprint;

type Bodies<'a> = HashMap<&'a ObjectId, &'a Object>;

fn bodies(set: &Set) -> Bodies<'_> {
    set.all().map(|object| (&object.id, object)).collect()
}

fn text_at<'a>(objects: &Bodies<'a>, digest: &Digest) -> Option<&'a str> {
    field::at(&objects.get(&digest.object)?.body, &digest.path)?.as_str()
}

fn is_config(id: &ObjectId) -> bool {
    id.is_secret() || id.is("", "ConfigMap")
}

/// The digests in a render that depend on generated values, plus the `known` digests that the render still has.
pub fn find(traced: &Traced, known: &[Digest], package: &Package) -> Vec<Digest> {
    let Traced { set, trace, fields, .. } = traced;
    let all = || fields.iter().flat_map(|field| field.shown.iter().map(move |shown| (field, shown)));
    let mut digests = Vec::new();
    let mut holders = HashMap::<usize, BTreeSet<&ObjectId>>::new();
    for (field, shown) in all().filter(|(field, _)| is_config(&field.id)) {
        for call in trace.forms.calls([shown.form]) {
            holders.entry(call).or_default().insert(&field.id);
        }
    }
    for (field, shown) in all().filter(|(field, shown)| landing::role(trace, field, shown) == Role::Digest) {
        let calls = trace.forms.calls([shown.form]);
        let files =
            BTreeSet::from_iter(calls.iter().filter_map(|call| trace.calls[*call].position.included.as_deref()));
        let included = set.all().filter(|object| files.contains(&*object.source)).map(|object| &object.id);
        let covers =
            included.filter(|id| is_config(id)).chain(calls.iter().filter_map(|it| holders.get(it)).flatten().copied());
        let (object, path, covers) = (field.id.clone(), field.path.clone(), covers.cloned().collect());
        digests.push(Digest {
            object,
            path,
            applied: String::new(),
            rendered: String::new(),
            formula: 0,
            is_generated: true,
            covers,
        });
    }
    digests.extend(known.iter().map(|digest| Digest { is_generated: false, ..digest.clone() }));
    digests.sort_by(|a, b| (&a.object, &a.path).cmp(&(&b.object, &b.path)));
    digests.dedup_by(|a, b| (&a.object, &a.path) == (&b.object, &b.path));
    let objects = bodies(set);
    let mut formulas = HashMap::new();
    digests.retain_mut(|digest| {
        let key = digest.path.last().cloned().unwrap_or_default();
        digest.formula = *formulas.entry(key).or_insert_with_key(|key| fingerprint(&lines_with(key, package)));
        digest.rendered = text_at(&objects, digest).unwrap_or_default().into();
        digest.applied = digest.rendered.clone();
        !digest.rendered.is_empty()
    });
    digests
}

fn lines_with(key: &str, package: &Package) -> BTreeSet<String> {
    let texts = package.templates.iter().filter_map(|file| file.text().ok()).filter(|text| text.contains(key));
    let mut lines = BTreeSet::from_iter(package.subcharts.iter().flat_map(|subchart| lines_with(key, subchart)));
    for text in texts {
        // Ignore the path of an included template. It may change, since the template's output is compared anyway.
        let words =
            |line: &str| line.split('"').filter(|part| !part.contains('/')).flat_map(str::split_whitespace).collect();
        lines.extend(text.lines().filter_map(|line| line.split_once(key)).map(|(_, rest)| words(rest)));
    }
    lines
}

/// The render's digests with the values that they have in `previous`, for a revision with no record of its digests.
pub fn recovered(traced: &Traced, previous: &Set, package: &Package) -> Vec<Digest> {
    let objects = bodies(previous);
    let as_applied = |digest: Digest| {
        Some(Digest { applied: text_at(&objects, &digest)?.into(), rendered: String::new(), ..digest })
    };
    find(traced, &[], package).into_iter().filter_map(as_applied).collect()
}

/// Keeps the applied value of each digest that renders the same as last time. Returns the index and the applied value
/// of each digest that renders differently although the configuration that it covers is unchanged.
pub fn compare(digests: &mut [Digest], known: &[Digest], set: &Set, previous: &Set) -> Vec<(usize, String)> {
    let (before, after) = (bodies(previous), bodies(set));
    let known = HashMap::<_, _>::from_iter(known.iter().map(|digest| ((&digest.object, &digest.path), digest)));
    let mut doubtful = Vec::new();
    for (index, digest) in digests.iter_mut().enumerate() {
        let Some(applied) = text_at(&before, digest).filter(|applied| *applied != digest.rendered) else { continue };
        let earlier = known.get(&(&digest.object, &digest.path)).filter(|earlier| earlier.applied == applied);
        if earlier.is_some_and(|earlier| earlier.rendered == digest.rendered) {
            digest.applied = applied.into();
        } else if (digest.is_generated || earlier.is_some_and(|it| it.is_generated))
            && earlier.is_none_or(|it| it.formula == digest.formula)
            && is_unchanged(digest, &before, &after)
        {
            doubtful.push((index, applied.into()));
        }
    }
    doubtful
}

/// Whether the configuration that a digest covers is unchanged. That includes the ConfigMaps and Secrets that its pods
/// read. If no covered object is known, all ConfigMaps and Secrets are compared.
fn is_unchanged(digest: &Digest, before: &Bodies, after: &Bodies) -> bool {
    let mut covered = digest.covers.clone();
    let read = after.get(&digest.object).map(|workload| references(workload)).unwrap_or_default();
    covered.extend(read.into_iter().map(|reference| reference.id).filter(|id| after.contains_key(id)));
    if covered.is_empty() {
        covered.extend(before.keys().chain(after.keys()).filter(|id| is_config(id)).map(|id| (*id).clone()));
    }
    let content = |objects: &Bodies, id| {
        objects.get(id).map(|it: &&Object| ["data", "binaryData"].map(|field| it.body[field].clone()))
    };
    covered.iter().all(|id| content(before, id) == content(after, id))
}

/// Whether the digest's field in `other` holds the same rendered value, or is absent.
pub fn is_in(digest: &Digest, other: &Set) -> bool {
    let workload = other.all().find(|object| object.id == digest.object);
    workload.and_then(|it| field::at(&it.body, &digest.path)).is_none_or(|found| *found == *digest.rendered)
}

/// Writes the digests that keep an earlier value into `set`, and drops from `digests` those that need not be stored.
pub fn apply(digests: &mut Vec<Digest>, set: &mut Set) {
    digests.retain(|digest| digest.is_generated || digest.applied != digest.rendered);
    for object in set.all_mut() {
        let first = digests.partition_point(|digest| digest.object < object.id);
        for digest in digests[first..].iter().take_while(|digest| digest.object == object.id) {
            let field = field::at_mut(&mut object.body, &digest.path).filter(|field| **field == *digest.rendered);
            field.into_iter().for_each(|field| *field = Value::from(digest.applied.as_str()));
        }
    }
}
