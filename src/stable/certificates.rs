//! Keeps generated certificates valid, and consistent with their keys and issuers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use serde_json::Value;
use x509_parser::certificate::X509Certificate;

use super::leaves::{Place, layers, leaves, overwrite, sightings};
use super::renderer::Render;
use crate::manifest::{ObjectId, Set};
use crate::render::{Draw, Nature};

const PEM: &str = "-----BEGIN ";

/// Something about each certificate in a scalar.
fn read<T>(leaf: &Value, take: impl Fn(&X509Certificate) -> T) -> Vec<T> {
    let blocks = layers(leaf).filter(|text| text.contains(PEM)).flat_map(pem::parse_many).flatten();
    blocks.filter_map(|block| Some(take(&x509_parser::parse_x509_certificate(block.contents()).ok()?.1))).collect()
}

/// Whom the certificates in a scalar are for.
pub fn subjects(leaf: &Value) -> Vec<(String, BTreeSet<String>)> {
    read(leaf, |certificate| {
        let names = certificate.subject_alternative_name().ok().flatten();
        let names = names.iter().flat_map(|names| &names.value.general_names).map(ToString::to_string);
        (certificate.subject().to_string(), names.collect())
    })
}

/// Where certificates are in the last third of their life.
pub fn expiring(set: &Set) -> BTreeSet<Place> {
    let now = jiff::Timestamp::now().as_second();
    let is_old = |certificate: &X509Certificate| {
        let (start, end) = (certificate.validity.not_before.timestamp(), certificate.validity.not_after.timestamp());
        3 * (end - now) <= end - start
    };
    leaves(set).into_iter().filter(|(_, leaf)| read(leaf, is_old).contains(&true)).map(|(place, _)| place).collect()
}

/// The Secrets that hold certificates or keys.
pub fn holders(set: &Set) -> HashSet<ObjectId> {
    let has_pem = |data: &serde_json::Map<_, _>| data.values().flat_map(layers).any(|text| text.contains(PEM));
    let secrets = set.all().filter(|object| object.id.is_secret());
    secrets.filter(|secret| secret.body["data"].as_object().is_some_and(has_pem)).map(|s| s.id.clone()).collect()
}

/// The places of each CA, all that it signed, and their keys.
pub fn groups(render: &Render) -> Result<Vec<BTreeSet<Place>>> {
    let mut groups: Vec<Vec<&Draw>> = Vec::new();
    for draw in render.draws.iter().filter(|draw| draw.nature == Nature::Key) {
        let related = groups.extract_if(.., |group| group.iter().any(|member| draw.builds_on(member)));
        let joined = related.flatten().chain([draw]).collect();
        groups.push(joined);
    }
    let seen = sightings(&render.set, &render.draws)?;
    let places = |group: Vec<&Draw>| {
        let shown = seen.iter().filter(|seen| group.iter().any(|member| member.id == seen.draw.id));
        shown.map(|seen| seen.place.clone()).collect()
    };
    Ok(groups.into_iter().map(places).collect())
}

/// Where a set differs from the stored one.
pub fn changed(set: &Set, stored: &Set) -> BTreeSet<Place> {
    let stored = leaves(stored);
    leaves(set).into_iter().filter(|(place, leaf)| stored.get(place) != Some(leaf)).map(|(place, _)| place).collect()
}

/// Takes from `new` each whole group of which a part is `moving`, and returns the objects that hold them.
pub fn renew(merged: &mut Set, new: &Render, mut moving: BTreeSet<Place>) -> Result<HashSet<ObjectId>> {
    let (mut groups, fresh) = (groups(new)?, leaves(&new.set));
    let mut renewed = BTreeMap::new();
    // A bundle can tie one group to the next.
    while let Some(at) = groups.iter().position(|group| !group.is_disjoint(&moving)) {
        let group = groups.swap_remove(at);
        renewed.extend(group.iter().filter_map(|place| Some((place.clone(), *fresh.get(place)?))));
        moving.extend(group);
    }
    overwrite(merged, &renewed);
    Ok(renewed.into_keys().map(|(id, _)| id).collect())
}
