//! From a reference and values to a rendered set, with no cluster.

pub mod chart;
pub mod export;
pub mod lint;
pub mod plugin;
pub mod provenance;
pub mod remote;
pub mod render;
pub mod sops;
pub mod source;
pub mod values;
