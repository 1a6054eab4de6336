//! Versions and version ranges, read as leniently as Helm reads them.

mod constraint;
mod version;

pub use constraint::Constraint;
pub use version::Version;

/// Text that is not what it should be. The caller knows whether it is safe to quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Not a version.
    #[error("not a semantic version such as 1.2.3")]
    Version,
    /// Not a range.
    #[error("not a version range such as \">=1.2.0 <2\"")]
    Constraint,
}
