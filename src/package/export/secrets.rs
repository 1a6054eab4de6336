//! Keeps clear Secrets out of git.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use crate::advice::Advice;
use crate::object::manifest::{ObjectId, text};
use crate::package::sops;
use crate::process;
use crate::syntax::redact::Redactor;
use crate::syntax::yaml;
use crate::words::with_lines;

const DIGEST: &str = "# Digest: ";

/// What is secret in the files of a folder, and how it may be written.
#[derive(Default)]
pub struct Protection<'a> {
    /// Whether Secrets are written in clear, wherever the folder is.
    pub is_off: bool,
    /// With this key, an encrypted file can be compared without decrypting it.
    pub key: Option<&'a [u8]>,
    /// Finds decrypted values, which make any object secret.
    pub decrypted: Redactor,
}

impl Protection<'_> {
    /// Whether an object, which is written as `text`, has secret values.
    pub fn is_secret(&self, body: &Value, text: &str) -> bool {
        secret_values(body).next().is_some() || self.decrypted.redact(text) != text
    }

    /// Those of the secret files in `folder` that must not be clear: git would take them, or they are encrypted now.
    pub fn exposed<'n>(&self, folder: &Path, names: Vec<&'n str>) -> Result<Vec<&'n str>> {
        if self.is_off || names.is_empty() {
            return Ok(Vec::new());
        }
        let folder = resolved(folder)?;
        let ignored = work_tree(&folder).map(|root| ignored(root, &folder, &names)).transpose()?;
        let is_encrypted =
            |name: &str| fs::read_to_string(folder.join(name)).is_ok_and(|it| it.contains(sops::ENCRYPTED));
        let is_tracked = |name: &str| ignored.as_ref().is_some_and(|ignored| !ignored.contains(&folder.join(name)));
        Ok(names.into_iter().filter(|name| is_tracked(name) || is_encrypted(name)).collect())
    }

    /// A file's text, encrypted by the nearest `.sops.yaml`. Its first line, a comment, stays readable.
    pub fn encrypted(&self, folder: &Path, name: &str, clear: &str) -> Result<String> {
        let (path, (mark, content)) = (resolved(folder)?.join(name), clear.split_once('\n').unwrap_or_default());
        let digest = |key| anyhow::Ok(Hmac::<Sha256>::new_from_slice(key)?.chain_update(clear).finalize().into_bytes());
        let digest = self.key.map(digest).transpose()?.map(|digest| format!("{DIGEST}{}\n", hex::encode(digest)));
        let head = format!("{mark}\n{}", digest.as_deref().unwrap_or_default());

        let current = fs::read_to_string(&path).ok().filter(|text| text.contains(sops::ENCRYPTED));
        let is_same = |current: &String| {
            let objects = |text: &str| yaml::read_json(name, text).ok();
            digest.is_some() && current.starts_with(&head)
                || sops::decrypt(name, current).is_ok_and(|before| objects(&before) == objects(content))
        };
        if let Some(current) = current.filter(is_same) {
            let rest = current.strip_prefix(mark).map_or(&*current, str::trim_start);
            let rest = rest.strip_prefix(DIGEST).and_then(|it| it.split_once('\n')).map_or(rest, |(_, rest)| rest);
            return Ok(if digest.is_some() { head + rest } else { current });
        }

        let refusal = |why: String| {
            Advice::ProtectSecrets.error(format!("{} would be a clear Secret: {why}", folder.join(name).display()))
        };
        let root = work_tree(&path).unwrap_or(Path::new(""));
        let configs =
            path.ancestors().take_while(|above| above.starts_with(root)).map(|above| above.join(".sops.yaml"));
        let config = configs.into_iter().find(|config| config.is_file());
        let config = config.ok_or_else(|| refusal("there is no .sops.yaml above it".into()))?;
        let encrypted = sops::encrypt(&config, &path, content).map_err(|error| refusal(format!("{error:#}")))?;
        let is_clear = |value: &str| !value.starts_with(sops::ENCRYPTED);
        ensure!(
            !yaml::read_json(name, &encrypted)?.iter().flat_map(secret_values).any(is_clear)
                && self.decrypted.redact(&without_ciphertext(&encrypted)) == without_ciphertext(&encrypted),
            refusal(format!("the rule in {} leaves secret values out", config.display()))
        );
        Ok(head + &encrypted)
    }

    /// Fails if any of these secret files is exposed.
    pub fn refuse_exposed(&self, folder: &Path, names: Vec<&str>) -> Result<()> {
        let exposed = self.exposed(folder, names)?;
        let problem = format!("these files in {} would be clear Secrets in git", folder.display());
        ensure!(exposed.is_empty(), Advice::IgnoreSecrets.error(with_lines(problem, exposed)));
        Ok(())
    }
}

fn secret_values(body: &Value) -> impl Iterator<Item = &str> {
    let maps = ["data", "stringData"].into_iter().filter_map(|key| body[key].as_object());
    let values = maps.filter(|_| ObjectId::of(body).is_secret()).flat_map(|map| map.values()).map(text);
    values.filter(|value| !value.is_empty())
}

/// Ciphertext and SOPS's metadata may hold a short value by chance.
fn without_ciphertext(encrypted: &str) -> String {
    let lines = encrypted.lines().take_while(|line| *line != "sops:");
    lines.flat_map(|line| [line.split(sops::ENCRYPTED).next().unwrap_or_default(), "\n"]).collect()
}

/// The absolute path, without links, of a folder that need not exist yet.
fn resolved(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|above| above.exists()).unwrap_or(&folder);
    Ok(existing.canonicalize()?.join(folder.strip_prefix(existing)?))
}

fn work_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| above.join(".git").exists())
}

fn ignored(root: &Path, folder: &Path, names: &[&str]) -> Result<HashSet<PathBuf>> {
    let paths = String::from_iter(names.iter().map(|name| format!("{}\0", folder.join(name).display())));
    let mut git = Command::new("git");
    git.arg("-C").arg(root).args(["check-ignore", "-z", "--stdin"]);
    let output =
        process::pipe(&mut git, paths.as_bytes()).context("cannot run git, to ask whether it ignores the Secrets")?;
    // It exits 1 if it ignores none.
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "git failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).split('\0').map(PathBuf::from).collect())
}
