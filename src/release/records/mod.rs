//! What waybill stores in the cluster about a release.

mod erase;
mod generated;
mod helm;
mod history;
mod inventory;
mod lock;
mod parts;
mod past;
mod record;
mod recovery;
mod revision;
mod seal;
mod writer;

pub use generated::GeneratedRecord;
pub use helm::HelmRecords;
pub use history::{Ending, History, Summary};
pub use inventory::{Inventory, Origin, Status};
pub use lock::Lock;
pub use past::Past;
pub use record::{NotFound, Record, location as inventory_location};
pub use revision::{Basis, Revision};
pub use seal::SealKey;
pub use writer::{Exempt, Writer};
