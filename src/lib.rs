//! waybill renders a package into an owned set of Kubernetes objects, and makes a cluster match it.
//!
//! 1. Load a [`Package`] and its [`Overrides`] into a [`Loaded`].
//! 2. Without a cluster, [`Loaded::render`] and [`Rendering::into_set`] give the objects.
//! 3. With one, a [`Run`] makes a [`Plan`], and carries it out if its [`Purpose`] says so.
//!
//! `examples/deploy.rs` does all three. Renders can run on any number of threads. A [`Client`] stays on one thread,
//! where any number of releases can run on it at once.

// `internals` makes private items reachable. `cargo check` without it still asks for the docs of the public ones.
#![cfg_attr(feature = "internals", allow(missing_docs))]

mod cli;
mod cluster;
mod object;
mod package;
mod release;
mod stack;
mod syntax;

mod advice;
mod parallel;
mod process;
mod retry;
mod words;

pub use advice::{Advice, Advised};
pub use cli::main;
pub use cluster::{Client, Target};
pub use object::diff::DiffOptions;
pub use object::manifest::{Object, ObjectId, ReleaseId, Set};
pub use object::patch::{PatchFile, Patches};
pub use package::chart::Package;
pub use package::plugin::Program;
pub use package::render::{Capabilities, Context, Digests, Loaded, PostRenderer, Rendering, TemplateCache};
pub use package::values::{Decrypted, Given, Overrides};
pub use release::execute::Session;
pub use release::intent::Policy;
pub use release::observe::Detail;
pub use release::plan::{Kept, KeptBecause, Permission, Plan, Reason, Refusal, Refusals, Remedy, Warning};
pub use release::preview::{Change, Effect, Summary};
pub use release::progress::{Awaited, Progress, Report, Verb};
pub use release::run::{Aftermath, Goal, PackageOptions, Purpose, Reuse, Run, RunFailure, Undone};

/// For this project's own tests, which hold these parts against Helm. Nothing here is stable.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::object::manifest;
    pub use crate::package::{chart, remote, render, source, values};
    pub use crate::syntax::{gotemplate, semver, yaml};
}
