//! What waybill stores in the cluster about a release.

mod all;
mod erase;
mod generated;
mod helm;
mod helm_release;
mod history;
mod inventory;
mod lease;
mod lock;
mod parts;
mod recovery;
mod revision;
mod seal;
mod stored_inventory;
mod writer;

pub use all::Records;
pub use generated::GeneratedRecord;
pub use helm::HelmRecords;
pub use helm_release::{HelmRelease, is_from_crds_folder};
pub use history::{History, RevisionStatus, Summary};
pub use inventory::{Inventory, Origin, Status, is_reserved_label};
pub use lease::{Lease, LockHolder};
pub use lock::Lock;
pub use revision::{Basis, Revision};
pub use seal::SealKey;
pub use stored_inventory::{NotFound, StoredInventory, location as inventory_location};
pub use writer::{Exempt, Writer};
