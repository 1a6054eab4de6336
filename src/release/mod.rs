//! One release in a cluster: its records, and the run that observes, plans and executes.

pub mod execute;
pub mod generated;
pub mod intent;
pub mod lookups;
pub mod migration;
pub mod neighbours;
pub mod observe;
pub mod offline;
pub mod orphans;
pub mod plan;
pub mod preview;
pub mod progress;
pub mod ready;
pub mod records;
pub mod run;
pub mod status;
