//! The `sops` program. Clear text reaches it and comes from it only through pipes.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::process;
use crate::words::with_lines;

/// How an encrypted value starts.
pub const ENCRYPTED: &str = "ENC[AES256_GCM,";

/// Decrypts YAML or JSON.
pub fn decrypt(name: &str, text: &str) -> Result<String> {
    let format = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
    run(Command::new("sops").arg("--decrypt"), format, text).with_context(|| format!("cannot decrypt {name}"))
}

/// Decrypts an object that kustomize has changed. As in Flux, each value is authenticated, but not the whole.
pub fn decrypt_changed(yaml: &str) -> Result<String> {
    run(Command::new("sops").args(["--decrypt", "--ignore-mac"]), "yaml", yaml)
}

/// Encrypts YAML by the rule that `config` has for `path`.
pub fn encrypt(config: &Path, path: &Path, text: &str) -> Result<String> {
    let mut sops = Command::new("sops");
    sops.arg("--config").arg(config).arg("--encrypt").arg("--filename-override").arg(path);
    run(&mut sops, "yaml", text)
}

fn run(sops: &mut Command, format: &str, input: &str) -> Result<String> {
    sops.args(["--input-type", format, "--output-type", format]).args(cfg!(unix).then_some("/dev/stdin"));
    let output = process::pipe(sops, input.as_bytes()).context("cannot run the program sops")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), with_lines("sops failed", said.lines().filter(|line| !line.trim().is_empty())));
    Ok(String::from_utf8(output.stdout)?)
}

/// How the stand-in for an encrypted text starts.
pub const STAND_IN: &str = "encrypted-";

/// Replaces each encrypted value by one of its type that changes with it, and removes SOPS's metadata.
pub fn stand_in(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with(ENCRYPTED) => {
            let digest = Sha256::digest(&text);
            *value = match text.rsplit_once("type:").map(|(_, kind)| kind) {
                Some("bool]") => true.into(),
                Some("int]" | "float]") => (1024 + u16::from_be_bytes([digest[0] / 2, digest[1]])).into(),
                _ => format!("{STAND_IN}{}", hex::encode(&digest[..7])).into(),
            }
        }
        Value::Array(items) => items.iter_mut().for_each(stand_in),
        Value::Object(fields) => {
            fields.retain(|key, it| key != "sops" || !it["mac"].is_string());
            fields.values_mut().for_each(stand_in);
        }
        _ => {}
    }
}
