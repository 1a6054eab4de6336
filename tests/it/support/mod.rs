//! What tests are written with: a sandbox to run programs in, a handle on the control plane, and fixtures.

mod api;
mod audit;
pub mod certificates;
mod cluster;
mod crds;
mod files;
pub mod fixtures;
mod gateway;
pub mod keys;
mod proxy;
pub mod registry;
mod release;
mod run;
mod sandbox;
mod shop;
mod sops;
mod tls;
mod webhook;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use cluster::{Cluster, User};
pub use files::{FileServer, Serving};
pub use gateway::{Visit, serve};
pub use proxy::{Call, Fault, Proxy};
pub use run::{Command, Outcome, Running};
pub use sandbox::{Sandbox, installed};
pub use tls::Identity;
pub use webhook::Webhook;

/// Names the folder of the control plane that `scripts/test` or `scripts/control-plane` started.
const CONTROL_PLANE_VARIABLE: &str = "WAYBILL_TEST_CLUSTER";

/// Bounds a hang. It is far longer than anything takes, so that a busy machine fails no test.
const PATIENCE: Duration = Duration::from_secs(120);

/// A path in this repository. `repository("")` is the starter package.
pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Waits until `holds` is true, for what a controller or another process does in its own time.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

fn control_plane() -> Option<PathBuf> {
    std::env::var_os(CONTROL_PLANE_VARIABLE).map(PathBuf::from)
}
