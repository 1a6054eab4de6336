//! Languages and text, with no knowledge of Kubernetes.

pub mod diagnostic;
pub mod gotemplate;
pub mod jsonpath;
pub mod redact;
pub mod semver;
pub mod yaml;
