//! Bounds the trees that are read, since a short text can stand for a large one.

/// The bytes counted for each key, scalar, list or map, in addition to its text.
pub const NODE_WEIGHT: usize = 64;

/// A limit on the memory that parsed trees may take. Several texts can share one limit.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimit {
    what: &'static str,
    size: usize,
    taken: usize,
}

impl SizeLimit {
    /// For the documents of one release.
    pub const DOCUMENTS: Self = Self { what: "documents", size: 256 << 20, taken: 0 };
    /// For values, of which a render holds several copies.
    pub const VALUES: Self = Self { what: "values", size: 192 << 20, taken: 0 };
    /// For a reader that keeps little of what it sees.
    pub(super) const UNLIMITED: Self = Self { size: usize::MAX, ..Self::DOCUMENTS };

    /// How many bytes have been counted.
    pub fn taken(&self) -> usize {
        self.taken
    }

    /// Counts `weight` bytes, and fails if the total is over the limit.
    #[inline]
    pub fn take(&mut self, weight: usize) -> Result<(), Full> {
        self.taken = self.taken.saturating_add(weight);
        if self.taken > self.size { Err(Full { what: self.what, mebibytes: self.size >> 20 }) } else { Ok(()) }
    }
}

/// The error for exceeding a [`SizeLimit`].
#[derive(Debug, thiserror::Error)]
#[error("the {what} are over the limit of {mebibytes} MiB once parsed")]
pub struct Full {
    what: &'static str,
    mebibytes: usize,
}
