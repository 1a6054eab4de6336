//! The API client: one connection, bounded retries, discovery and classified errors.

mod catalog;
mod client;
mod credentials;
mod discovery;
mod error;
mod kubeconfig;
mod location;
mod meta;
mod plugin;
mod proxy;
mod retry;
mod transport;
mod verbs;
mod watch;

pub use catalog::{Catalog, Served};
pub use client::{Client, concurrently};
pub use error::{ApiError, Problem};
pub use kubeconfig::Target;
pub use location::{Collection, Location};
pub use meta::{Meta, OwnerReference, Partial};
pub use retry::{CACHE_LAG, retry_on_conflict, retry_while};
pub use verbs::{HOUSEKEEPER, Mode, Propagation, View};
