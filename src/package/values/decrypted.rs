//! The values that came from encrypted files. They are secret whatever their key.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::secrets::visit;
use super::{Map, Value, read};
use crate::package::sops;
use crate::package::source::File;
use crate::syntax::redact::Redactor;
use crate::syntax::yaml;

/// Stands for a decrypted value where values are printed.
const PLACEHOLDER: &str = "(hidden: decrypted)";

/// The path and the text of each value that was encrypted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decrypted(BTreeSet<(String, String)>);

/// Whether a document has SOPS's metadata.
pub fn is_encrypted(document: &Value) -> bool {
    document.at("sops.mac").and_then(Value::spelling).is_some_and(|mac| mac.starts_with(sops::ENCRYPTED))
}

impl Decrypted {
    /// The file in clear. If SOPS encrypted it, this notes its values. With `has_no_key`, those are stand-ins.
    pub(crate) fn open(&mut self, file: File, has_no_key: bool) -> Result<File> {
        let text = file.text()?;
        let documents = if text.contains(sops::ENCRYPTED) { read(&file.path, &text)? } else { Vec::new() };
        if !documents.iter().any(is_encrypted) {
            return Ok(file);
        }
        let clear = if has_no_key {
            let mut documents = yaml::read_json(&file.path, &text)?;
            documents.iter_mut().for_each(sops::stand_in);
            Vec::from_iter(documents.iter().map(yaml::to_string)).join("---\n")
        } else {
            sops::decrypt(&file.path, &text)?
        };
        let mut paths = HashSet::new();
        each_scalar(&documents, &mut |path, text| {
            paths.extend(text.starts_with(sops::ENCRYPTED).then(|| path.to_owned()))
        });
        each_scalar(&read(&file.path, &clear)?, &mut |path, text| {
            if paths.contains(path) && !matches!(text, "true" | "false") {
                self.0.insert((path.into(), text.into()));
                // The patch of a Secret holds its values in base64.
                let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                self.0.extend(decoded.filter(|_| path.starts_with("data.")).map(|text| (path.into(), text)));
            }
        });
        Ok(File::new(&file.path, clear.into_bytes()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts a value from elsewhere as one of these.
    pub(crate) fn note(&mut self, path: &str, text: &str) {
        self.0.insert((path.into(), text.into()));
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Only those that `values` or `patches` still hold.
    pub(crate) fn still_in(&self, values: &Map, patches: &str) -> Self {
        let held = HashSet::<_>::from_iter(super::scalars(values));
        let is_held = |text: &String| held.contains(text) || text.lines().any(|line| patches.contains(line.trim()));
        Self(self.0.iter().filter(|(_, text)| is_held(text)).cloned().collect())
    }

    /// Those that a template has copied into `values`, under the paths that they have there.
    pub(crate) fn copied_into(&self, values: &Map) -> Self {
        let mut copies = Self::default();
        visit(values, &mut |path, text, _| {
            let is_copied = |own: &&String| text == *own || own.len() > 3 && text.contains(own.as_str());
            self.0.iter().map(|(_, own)| own).filter(is_copied).for_each(|own| copies.note(path, own));
        });
        copies
    }

    /// Teaches them to a redactor.
    pub(crate) fn add_to(&self, redactor: &mut Redactor) {
        redactor.add_decrypted(self.0.iter().map(|(_, text)| text.as_str()));
    }

    /// A redactor for only these.
    pub(crate) fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        self.add_to(&mut redactor);
        redactor
    }

    /// Puts a placeholder where `values` hold one of these, at its own path or as a copy.
    pub(crate) fn hide(&self, values: &mut serde_json::Value) {
        self.hide_at("", values, &self.redactor());
    }

    fn hide_at(&self, path: &str, value: &mut serde_json::Value, redactor: &Redactor) {
        use serde_json::Value::{Array, Null, Object};
        match value {
            Object(map) => {
                map.iter_mut().for_each(|(key, value)| self.hide_at(&format!("{path}.{key}"), value, redactor))
            }
            Array(items) => {
                items
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, item)| self.hide_at(&format!("{path}[{at}]"), item, redactor));
            }
            Null => {}
            _ => {
                let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                if redactor.redact(&text) != text || self.0.contains(&(path.trim_start_matches('.').into(), text)) {
                    *value = PLACEHOLDER.into();
                }
            }
        }
    }
}

fn each_scalar(documents: &[Value], take: &mut dyn FnMut(&str, &str)) {
    for document in documents {
        if let Value::Map(map) = document {
            visit(map, &mut |path, text, _| take(path, text));
        }
    }
}

/// Fails on values that were printed with placeholders, which would take the place of the real credentials.
pub(super) fn check_no_placeholder(file: &File) -> Result<()> {
    ensure!(
        !file.text()?.contains(PLACEHOLDER),
        "{} has {PLACEHOLDER:?} in place of a value\nhelp: remove those entries, and give the encrypted file too",
        file.path
    );
    Ok(())
}
