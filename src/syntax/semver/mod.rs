//! Versions and version ranges, read as leniently as Helm reads them.

mod constraint;
mod version;

pub use constraint::Constraint;
pub use version::Version;

/// An invalid version or range. It does not quote the text, since only the caller knows whether that is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Not a version.
    #[error("not a semantic version such as 1.2.3")]
    Version,
    /// Not a range.
    #[error("not a version range such as \">=1.2.0 <2\"")]
    Constraint,
}
