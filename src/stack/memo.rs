//! Lets one side of a review take what the other has rendered from the very same inputs.
//!
//! The inputs themselves are compared, not the paths that they came from, so no way of reaching a file can be missed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::object::manifest::{Document, ReleaseId, Set};
use crate::package::chart::Package;
use crate::package::render::{Capabilities, Loaded};
use crate::package::source::File;
use crate::package::values::{Map, Value};

/// Results, each with its warnings if it can have any.
#[derive(Default)]
pub struct Memo {
    pub documents: Shelf<Inputs, (Vec<Document>, Vec<String>)>,
    pub sets: Shelf<Inputs, (Set, Vec<String>)>,
    /// By a digest of all that a kustomization reads.
    pub builds: Shelf<Vec<u8>, Vec<Document>>,
}

/// Results by name.
pub struct Shelf<I, T>(Mutex<HashMap<String, Entries<I, T>>>);

type Entries<I, T> = Vec<Arc<Entry<I, T>>>;

struct Entry<I, T> {
    inputs: I,
    /// Locked while it is made.
    result: Mutex<Option<T>>,
}

impl<I, T> Default for Shelf<I, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<I: PartialEq, T: Clone> Shelf<I, T> {
    /// Hands out a result once, since there are two sides. Whichever comes second waits for the first.
    pub fn take_or(&self, name: &str, inputs: I, make: impl FnOnce() -> Result<T>) -> Result<T> {
        // Comparing reads files, so it happens outside the lock.
        let namesakes = locked(&self.0).get(name).cloned().unwrap_or_default();
        let mut equal = namesakes.iter().filter(|entry| entry.inputs == inputs);
        if let Some(found) = equal.find_map(|entry| locked(&entry.result).take()) {
            return Ok(found);
        }
        let entry = Arc::new(Entry { inputs, result: Mutex::new(None) });
        let mut result = locked(&entry.result);
        locked(&self.0).entry(name.into()).or_default().push(entry.clone());
        Ok(result.insert(make()?).clone())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// All that a render depends on.
pub struct Inputs(pub Loaded, pub ReleaseId, pub Capabilities);

impl PartialEq for Inputs {
    fn eq(&self, Self(other, owner, capabilities): &Self) -> bool {
        let Loaded { package, given, validate, strict, patches, post_renderer, cache: _, decrypted: _ } = &self.0;
        (&self.1, &self.2, validate, strict, patches)
            == (owner, capabilities, &other.validate, &other.strict, &other.patches)
            && post_renderer.is_none()
            && is_same_map(given, &other.given)
            && is_same_package(package, &other.package)
    }
}

fn is_same_package(one: &Package, other: &Package) -> bool {
    let Package { metadata, defaults, schema, templates, manifests, files, subcharts, is_plain, warnings: _ } = one;
    let is_same_file =
        |a: &File, b: &File| a.path == b.path && a.bytes().is_ok_and(|a| b.bytes().is_ok_and(|b| a == b));
    let lists = [
        (schema.as_slice(), other.schema.as_slice()),
        (templates, &other.templates),
        (manifests, &other.manifests),
        (files, &other.files),
    ];
    *is_plain == other.is_plain
        && is_same_map(&metadata.fields, &other.metadata.fields)
        && (&metadata.version, &metadata.app_version) == (&other.metadata.version, &other.metadata.app_version)
        && is_same_map(defaults, &other.defaults)
        && lists.iter().all(|(a, b)| in_pairs(a, b, is_same_file))
        && in_pairs(subcharts, &other.subcharts, is_same_package)
}

/// The order of keys counts, since Jinja sees it.
fn is_same_map(one: &Map, other: &Map) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| a.0 == b.0 && is_same_value(a.1, b.1))
}

fn is_same_value(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Map(a), Value::Map(b)) => is_same_map(a, b),
        (Value::List(a), Value::List(b)) => in_pairs(a, b, is_same_value),
        _ => one == other,
    }
}

fn in_pairs<T>(one: &[T], other: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_same(a, b))
}
