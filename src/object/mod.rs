//! Kubernetes objects without a client: identity, order, schemas, field ownership and diffs.

pub mod crd;
pub mod diff;
pub mod fields;
pub mod manifest;
pub mod node_ports;
pub mod rollout;
pub mod secrets;
