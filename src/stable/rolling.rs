//! Decides which pod templates move.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::leaves::{is_digest, is_pod_metadata, leaves, overwrite, sightings};
use super::renderer::Render;
use crate::manifest::{Object, ObjectId, Set};
use crate::render::Nature;
use crate::rollout::{is_workload, may_restart, references};

/// On a pod template: when a generated value that the pods read was last replaced.
const RENEWED: &str = "waybill.dev/renewed";

type Bodies<'a> = HashMap<&'a ObjectId, &'a Value>;

fn bodies(set: &Set) -> Bodies<'_> {
    set.all().map(|object| (&object.id, &object.body)).collect()
}

/// The ConfigMaps and Secrets of which the workload reads something else than before.
fn changed_config(workload: &Object, before: &Bodies, after: &Bodies) -> Vec<ObjectId> {
    let changed = references(workload).into_iter().filter(|read| {
        let content = |bodies: &Bodies| bodies.get(&read.id).map(|body| serde_json::json!(read.content(body)));
        content(before) != content(after)
    });
    changed.map(|read| read.id).collect()
}

/// Takes from `new` the values that exist to differ: those that force a rollout, or name a Job.
pub fn redraw(merged: &mut Set, new: &Render) -> Result<()> {
    let seen = sightings(&new.set, &new.draws)?;
    let job_names: HashSet<_> = seen.iter().filter(|seen| seen.names_job()).map(|seen| &seen.draw.id).collect();
    let passing = seen.iter().filter(|seen| {
        let is_pod_time = seen.draw.nature == Nature::Time && seen.place.1.starts_with("/spec/template/spec/");
        is_pod_time && is_workload(&seen.place.0) || job_names.contains(&seen.draw.id)
    });
    let passing: HashSet<_> = passing.map(|seen| &seen.place).collect();
    let mut fresh = leaves(&new.set);
    let selecting: HashSet<_> = (fresh.keys())
        .filter_map(|(id, path)| Some((id.clone(), path.strip_prefix("/spec/selector/matchLabels/")?.to_owned())))
        .map(|(id, label)| (id, format!("/spec/template/metadata/labels/{label}")))
        .collect();
    fresh.retain(|place, leaf| {
        let forces_rollout = is_workload(&place.0) && is_pod_metadata(place) && !is_digest(leaf);
        (forces_rollout || passing.contains(place)) && !selecting.contains(place)
    });
    overwrite(merged, &fresh);
    for object in merged.all_mut() {
        object.id.name = crate::manifest::text(&object.body["metadata"]["name"]).into();
    }
    Ok(())
}

/// Keeps the stored digests of workloads whose configuration stays, and takes the new ones of the others.
pub fn settle_digests(merged: &mut Set, new: &Set, stored: &Set) {
    let (before, after) = (bodies(stored), bodies(merged));
    let is_changed = |workload: &&Object| !changed_config(workload, &before, &after).is_empty();
    let changed: HashSet<_> = merged.all().filter(is_changed).map(|workload| workload.id.clone()).collect();
    let (mut digests, stored) = (leaves(new), leaves(stored));
    digests.retain(|place, leaf| is_pod_metadata(place) && is_digest(leaf));
    for (place, leaf) in digests.iter_mut().filter(|(place, _)| !changed.contains(&place.0)) {
        *leaf = stored.get(place).unwrap_or(leaf);
    }
    overwrite(merged, &digests);
}

/// Rolls the workloads that read a changed part of these objects, unless they roll anyway.
pub fn roll_readers(merged: &mut Set, stored: &Set, renewed: &HashSet<ObjectId>) {
    let (before, after) = (bodies(stored), bodies(merged));
    let is_stale = |workload: &&Object| {
        may_restart(workload)
            && before.get(&workload.id).is_some_and(|old| old["spec"]["template"] == workload.body["spec"]["template"])
            && changed_config(workload, &before, &after).iter().any(|id| renewed.contains(id))
    };
    let stale: HashSet<_> = merged.objects.iter().filter(is_stale).map(|workload| workload.id.clone()).collect();
    for workload in merged.objects.iter_mut().filter(|workload| stale.contains(&workload.id)) {
        let annotations = workload.body.pointer_mut("/spec/template/metadata").filter(|found| found.is_object());
        let annotations = annotations.map(|metadata| &mut metadata["annotations"]);
        if let Some(annotations) = annotations.filter(|found| found.is_object() || found.is_null()) {
            annotations[RENEWED] = jiff::Timestamp::now().to_string().into();
        }
    }
}
