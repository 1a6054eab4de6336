//! Whether objects are ready, waiting until they are, and why they are not.

mod health;
mod logs;
mod scene;
mod silence;
#[cfg(test)]
mod tests;
mod wait;
mod workloads;

pub use health::Health;
pub use logs::logs;
pub use scene::{Scene, containers, last_seen, subject};
pub use wait::{Target, await_completion, await_ready};
