//! Charts that are somewhere else: in repositories, in registries and at URLs.

mod access;
mod archive;
mod cache;
mod dependencies;
mod downloader;
mod http;
mod index;
mod indexing;
mod lock;
pub mod oci;
mod origin;
mod reference;
mod repositories;
mod repository;
mod retry;
mod settings;
mod transport;
mod wanted;

pub use access::Access;
pub use archive::Archive;
pub use cache::{Cache, sha256};
pub use dependencies::Vendoring;
pub use downloader::scheme;
pub use http::{download, redact};
pub use index::Index;
pub use indexing::build_index;
pub use lock::locked_version;
pub use origin::Provenance;
pub use reference::{Reference, is_url};
pub use repositories::Repositories;
pub use repository::Repository;
pub use settings::{Home, Settings, variable};
pub use wanted::Wanted;

/// Runs network work to its end. Local commands never come here, so they pay for no runtime.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
