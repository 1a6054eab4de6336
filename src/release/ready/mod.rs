//! Whether objects are ready, waiting until they are, and why they are not.

mod diagnosis;
mod health;
mod logs;
mod missing_status;
#[cfg(test)]
mod tests;
mod wait;
mod workloads;

pub use diagnosis::{PodDiagnosis, containers, last_seen, subject};
pub use health::Health;
pub use logs::logs;
pub use wait::{Target, await_completion, await_ready};
