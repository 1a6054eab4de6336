//! One file, read when it is first needed.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

const MAX_BYTES: u64 = 100 << 20;

/// How many more bytes may be read for one package. Its archives share the limit, however deeply they nest.
#[derive(Clone, Debug)]
pub struct ReadLimit(Arc<AtomicU64>);

impl Default for ReadLimit {
    fn default() -> Self {
        Self(Arc::new(MAX_BYTES.into()))
    }
}

impl ReadLimit {
    /// Reads to the end, unless that is too much. `expected` is the size, or 0 if it is not known.
    pub fn read(&self, reader: impl Read, expected: u64) -> Result<Vec<u8>> {
        let left = self.0.load(Ordering::Relaxed);
        let mut bytes = Vec::new();
        if expected <= left {
            bytes.reserve_exact(expected as usize);
            reader.take(left + 1).read_to_end(&mut bytes)?;
        }
        let size = expected.max(bytes.len() as u64);
        let taken = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size));
        ensure!(taken.is_ok(), "the input is over the limit of {} MiB", MAX_BYTES >> 20);
        Ok(bytes)
    }

    fn read_path(&self, path: &Path) -> Result<Vec<u8>> {
        let file = fs::File::open(path)?;
        self.read(&file, file.metadata()?.len())
    }
}

/// A file's name and content. Clones share the content.
#[derive(Clone, Debug)]
pub struct File {
    /// Its path with `/` between the parts: inside its package, or else as the user gave it.
    pub path: Arc<str>,
    content: Arc<Content>,
}

#[derive(Debug)]
enum Content {
    InMemory(Vec<u8>),
    /// Read on first use, since most of a chart's bytes are in files that no template reads.
    OnDisk {
        path: PathBuf,
        limit: ReadLimit,
        bytes: OnceLock<Result<Vec<u8>>>,
    },
}

impl File {
    /// A file whose content is at hand.
    pub fn new(path: &str, bytes: Vec<u8>) -> Self {
        Self { path: path.into(), content: Arc::new(Content::InMemory(bytes)) }
    }

    pub(super) fn on_disk(name: &str, path: PathBuf, limit: ReadLimit) -> Self {
        Self { path: name.into(), content: Arc::new(Content::OnDisk { path, limit, bytes: OnceLock::new() }) }
    }

    /// Reads a file or a pipe, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if is_stdin(path) {
            ("<stdin>".into(), ReadLimit::default().read(io::stdin().lock(), 0))
        } else {
            (path.to_string_lossy(), ReadLimit::default().read_path(path))
        };
        Ok(Self::new(&name, bytes.with_context(|| format!("cannot read {name}"))?))
    }

    /// The same content under another path.
    pub fn renamed(&self, path: &str) -> Self {
        Self { path: path.into(), content: self.content.clone() }
    }

    /// Its content.
    pub fn bytes(&self) -> Result<&[u8]> {
        match &*self.content {
            Content::InMemory(bytes) => Ok(bytes),
            Content::OnDisk { path, limit, bytes } => {
                let read = bytes.get_or_init(|| limit.read_path(path));
                read.as_deref().map_err(|error| anyhow!("cannot read {}: {error:#}", path.display()))
            }
        }
    }

    /// Its content as text, without a byte order mark.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(self.bytes()?);
        ensure!(!malformed, "{} is not valid {} text: save it as UTF-8", self.path, encoding.name());
        Ok(text)
    }
}

/// Whether a reference stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}
