//! Kubernetes objects without a client: identity, order, schemas, field ownership and diffs.

pub mod crd;
pub mod diff;
pub mod fields;
pub mod kinds;
pub mod manifest;
pub mod node_ports;
pub mod patch;
pub mod rollout;
pub mod secrets;
pub mod selector;
pub mod validate;
