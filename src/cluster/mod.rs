//! The API client: one connection, bounded retries, discovery and classified errors.

mod batch;
mod catalog;
mod client;
mod credentials;
mod discovery;
mod error;
mod kubeconfig;
mod location;
mod oidc;
mod plugin;
mod proxy;
mod retry;
mod target;
mod tls;
mod transport;
mod trust;
mod user_entry;
mod verbs;
mod watch;
mod whole;

pub use catalog::Catalog;
pub use client::{Client, concurrently};
pub use error::{ApiError, Problem};
pub use location::{Collection, Location};
pub use retry::{CACHE_LAG, retry_on_conflict, retry_while};
pub use target::Target;
pub use verbs::{Mode, Partial, Propagation, View};
