//! Many releases at once: those of a stack file, or the resources of Argo CD or Flux in a repository.

pub mod argo;
pub mod deploy;
pub mod file;
pub mod flux;
pub mod kustomize;
pub mod lint;
pub mod memo;
pub mod release;
pub mod render;
pub mod review;
pub mod sources;
