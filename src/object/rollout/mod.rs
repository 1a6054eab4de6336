//! Makes changed configuration reach the pods that read it.
//!
//! Pods roll when their template changes. A digest is part of the rendered set, so it also works under Argo CD and Flux.
//! A restart is a write of its own, for what no render can show, such as a repaired hand edit.

mod references;
mod stamp;

pub use references::{Reference, WORKLOADS, is_workload, references};
pub use stamp::{Annotations, annotate, digests, key_id, key_secret, needs_key, stamp};

use crate::object::manifest::Object;

/// With the value `false` on a workload, waybill never restarts it for its configuration.
pub const OPT_OUT: &str = "waybill.dev/restart-on-config";

/// Whether a workload's author allows restarts for configuration.
pub fn may_restart(workload: &Object) -> bool {
    is_workload(&workload.id) && workload.annotation(OPT_OUT) != Some("false")
}

/// Whether a workload rolls on any change to its configuration. Only those from Jinja templates do, since the authors
/// of charts have made their own choice.
pub fn rolls_by_default(workload: &Object) -> bool {
    workload.source.ends_with(".j2")
}

/// The merge patch that restarts a workload's pods. The annotation is not the release's, so no later apply removes it.
pub fn restart(now: jiff::Timestamp) -> serde_json::Value {
    let annotations = serde_json::json!({"waybill.dev/restarted-at": format!("{now:.3}")});
    serde_json::json!({"spec": {"template": {"metadata": {"annotations": annotations}}}})
}
