//! The signed text: a chart's metadata, a line of three dots, and the digest of its archive by file name.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::package::chart::Metadata;
use crate::syntax::yaml;
use crate::words::some_of;

const SEPARATOR: &str = "\n...\n";

pub(super) fn write(metadata: &Metadata, file_name: &str, archive: &[u8]) -> String {
    let files = json!({"files": {file_name: digest(archive)}});
    let text = [yaml::to_string(&metadata.to_json()), yaml::to_string(&files)].join(SEPARATOR);
    // Verifiers drop the blanks at the end of each line, so those must not be signed.
    text.lines().flat_map(|line| [line.trim_end_matches([' ', '\t']), "\n"]).collect()
}

/// Returns the archive's digest, if the text has the same one for that file name.
pub(super) fn check(text: &str, file_name: &str, archive: &[u8]) -> Result<String> {
    let text = text.replace("\r\n", "\n");
    let sums = text.split(SEPARATOR).nth(1).and_then(|sums| yaml::read_json("provenance", sums).ok()?.pop());
    let files = sums.as_ref().and_then(|sums| sums["files"].as_object()).context("the signed text lists no files")?;
    let signed = files.get(file_name).and_then(|digest| digest.as_str());
    let signed = signed.with_context(|| format!("the signature is for {}, not {file_name}", some_of(files.keys())))?;
    let found = digest(archive);
    ensure!(found == signed, "it has changed since it was signed: its digest is {found}, not {signed}");
    Ok(found)
}

fn digest(archive: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(archive)))
}
