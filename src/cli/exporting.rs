//! The flags of the commands that write objects for another tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;

use crate::package::export::secrets::Protection;
use crate::package::source::File;
use crate::package::values::Decrypted;

#[derive(Args)]
pub(super) struct Secrets {
    /// With --output-dir, write clear Secrets even where git would take them
    #[arg(long, env = "WAYBILL_PLAIN_SECRETS", hide_env = true, value_parser = BoolishValueParser::new())]
    plain_secrets: bool,
}

impl Secrets {
    pub fn protection<'a>(&self, key: Option<&'a [u8]>, decrypted: &Decrypted) -> Protection<'a> {
        Protection { is_off: self.plain_secrets, key, decrypted: decrypted.redactor() }
    }
}

#[derive(Args)]
pub(super) struct DigestKey {
    /// A secret file of at least 16 random bytes, which keeps generated passwords the same from render to render, and
    /// rolls Jinja workloads when a Secret changes
    #[arg(long, value_name = "FILE", env = "WAYBILL_DIGEST_KEY_FILE")]
    digest_key_file: Option<PathBuf>,
}

impl DigestKey {
    /// `chosen` outranks the flag.
    pub fn read(&self, chosen: Option<&Path>) -> Result<Option<Vec<u8>>> {
        let Some(path) = chosen.or(self.digest_key_file.as_deref()) else { return Ok(None) };
        let key = File::read(path)?.bytes()?.to_vec();
        ensure!(key.len() >= 16, "the digest key is too short: it needs at least 16 random bytes");
        Ok(Some(key))
    }
}
