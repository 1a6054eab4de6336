//! Reads files, folders and archives, and writes files.

mod archive;
mod atomic;
mod file;
mod folder;
mod pattern;

pub use archive::{is_archive, unpack};
pub use atomic::write_atomically;
pub use file::{File, ReadLimit, is_stdin};
pub use folder::{Folder, read_folder};
pub use pattern::Pattern;

const MAX_ENTRIES: usize = 50_000;
