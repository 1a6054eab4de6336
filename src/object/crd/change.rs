//! What a new CRD does to the versions of a live one.

use std::cmp::Reverse;

use serde_json::Value;

use super::Definition;
use crate::object::manifest::{items, text};

/// A live CRD, with its status, and the one that replaces it.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// The live one.
    pub old: Definition<'a>,
    /// The rendered one.
    pub new: Definition<'a>,
}

impl<'a> Change<'a> {
    /// The versions that the new CRD lacks.
    pub fn dropped(self) -> impl Iterator<Item = &'a str> {
        let names = self.old.versions().iter().map(|version| text(&version["name"]));
        names.filter(move |name| self.new.version(name).is_none())
    }

    /// The dropped versions at which resources may be stored. The server refuses to drop these.
    pub fn dropped_stored(self) -> impl Iterator<Item = &'a str> {
        self.dropped().filter(move |name| items(&self.old.0["status"]["storedVersions"]).iter().any(|one| one == name))
    }

    /// The dropped versions that are newer than any that remains.
    pub fn downgraded(self) -> impl Iterator<Item = &'a str> {
        let newest = self.new.versions().iter().map(|version| age(text(&version["name"]))).min();
        self.dropped().filter(move |name| Some(age(name)) < newest)
    }

    /// `spec.versions` during a migration: the new ones, and the dropped ones for reading what is stored.
    pub fn interim_versions(self) -> Value {
        let readable = self.dropped().filter_map(|name| self.old.version(name)).map(|version| {
            let mut version = version.clone();
            version["storage"] = false.into();
            version
        });
        self.new.versions().iter().cloned().chain(readable).collect()
    }
}

/// Orders versions from the newest: `v2`, `v1`, `v1beta2`, `v1alpha1`.
fn age(name: &str) -> impl Ord + use<> {
    Reverse(kube::core::Version::parse(name).generation())
}
