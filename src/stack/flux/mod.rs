//! Flux's Kustomizations and HelmReleases, as its controllers render them.

mod artifact;
mod helm_release;
mod known;
mod kustomization;
mod substitute;

pub use helm_release::{release_name, render as render_helm_release};
pub use known::{Known, Missing, View};
pub use kustomization::render as render_kustomization;
use serde_json::Value;

use crate::object::manifest::{Object, text};

/// What tells the cluster of a Kustomization or a HelmRelease from others.
pub fn cluster(resource: &Value) -> String {
    let config = &resource["spec"]["kubeConfig"];
    config["secretRef"]["name"].as_str().unwrap_or(text(&config["configMapRef"]["name"])).into()
}

fn add_common_metadata(objects: &mut [Object], spec: &Value) {
    for key in ["labels", "annotations"].into_iter().filter(|key| spec["commonMetadata"][key].is_object()) {
        objects
            .iter_mut()
            .for_each(|it| json_patch::merge(&mut it.body["metadata"][key], &spec["commonMetadata"][key]));
    }
}
