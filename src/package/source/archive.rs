//! Unpacks a chart archive, in memory.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;

use super::{File, MAX_ENTRIES, ReadLimit};

/// Bounds what is inflated without being kept: headers, long names and skipped entries.
const MAX_INFLATED: u64 = 256 << 20;

/// Whether a file is gzipped.
pub fn is_archive(file: &File) -> Result<bool> {
    Ok(file.bytes()?.starts_with(&[0x1f, 0x8b]))
}

/// The files of a `.tgz`, without the folder that holds them all. No path leads outside it, and links are left out.
pub fn unpack(archive: &File, limit: &ReadLimit) -> Result<Vec<File>> {
    files(archive.bytes()?, limit).with_context(|| format!("cannot unpack {}", archive.path))
}

fn files(gzipped: &[u8], limit: &ReadLimit) -> Result<Vec<File>> {
    let mut tar = tar::Archive::new(MultiGzDecoder::new(gzipped).take(MAX_INFLATED));
    let mut files = Vec::new();
    for (index, entry) in tar.entries()?.enumerate() {
        ensure!(index < MAX_ENTRIES, "it has over {MAX_ENTRIES} files");
        let entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let escapes = path.starts_with('/') || parts.iter().any(|part| *part == ".." || part.ends_with(':'));
        ensure!(!escapes, "the path {path:?} leads outside the chart");
        // macOS adds a `._` file beside each file that has extended attributes.
        if parts.len() > 1 && !parts[parts.len() - 1].starts_with("._") {
            let size = entry.size();
            let bytes = limit.read(entry, size)?;
            ensure!(bytes.len() as u64 == size, "it ends in the middle of {path:?}");
            files.push(File::new(&parts[1..].join("/"), bytes));
        }
    }
    // The checksum is at the very end.
    let mut rest = tar.into_inner();
    std::io::copy(&mut rest, &mut std::io::sink())?;
    ensure!(rest.limit() > 0, "it expands to over {} MiB", MAX_INFLATED >> 20);
    Ok(files)
}
