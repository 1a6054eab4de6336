//! Saves an auth provider's settings to the kubeconfig that they came from, and changes nothing else in it.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use tempfile::TempPath;

use crate::syntax::yaml;

/// Where a user is written.
pub(super) struct UserEntry {
    pub file: PathBuf,
    pub name: String,
}

impl UserEntry {
    /// Proves that the file can be written, and makes other runs wait here until the result is dropped.
    pub fn reserve(&self) -> Result<File> {
        ensure!(self.file.is_file(), "{}: it is not a regular file", self.cannot_save());
        let file = File::options().write(true).open(&self.file).with_context(|| self.cannot_save())?;
        // On Windows a lock would keep out readers too. Some network file systems have no locks.
        if cfg!(unix) {
            let _ = file.lock();
        }
        Ok(file)
    }

    /// The `config` of the user's `auth-provider`, as the file has it now.
    pub fn provider_settings(&self) -> Result<Value> {
        let read = || anyhow::Ok(settings_in(&mut parse(&read(&self.file)?)?, &self.name)?.clone().into());
        read().with_context(|| self.cannot_save())
    }

    /// Sets keys of that `config`.
    pub fn save<'a>(&self, mut settings: impl Iterator<Item = (&'a str, &'a str)>) -> Result<()> {
        let _lock = kubectl_lock(&self.file);
        let mut save = || {
            let edit = |text: String, (key, value)| with_setting(&text, &self.name, key, value);
            anyhow::Ok(overwrite(&self.file, settings.try_fold(read(&self.file)?, edit)?)?)
        };
        save().with_context(|| self.cannot_save())
    }

    fn cannot_save(&self) -> String {
        format!("cannot save new tokens to {}", self.file.display())
    }
}

/// kubectl edits a kubeconfig only while it can create this file. A killed one leaves it behind, so the wait is short.
fn kubectl_lock(file: &Path) -> Option<TempPath> {
    let path = std::path::absolute(file).ok()?.with_added_extension("lock");
    for _ in 0..100 {
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => std::thread::sleep(Duration::from_millis(20)),
            created => return created.ok().and_then(|_| TempPath::try_from_path(path).ok()),
        }
    }
    None
}

/// A byte order mark may say that it is UTF-16, as PowerShell writes it.
fn read(file: &Path) -> Result<String> {
    let bytes = fs::read(file)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not text");
    Ok(text.into_owned())
}

/// The parser's error would quote the file.
fn parse(text: &str) -> Result<Vec<Value>> {
    yaml::read_json("kubeconfig", text).ok().context("it is not valid YAML")
}

fn settings_in<'a>(documents: &'a mut [Value], user: &str) -> Result<&'a mut Map<String, Value>> {
    let mut users = documents.iter_mut().filter_map(|document| document.get_mut("users")?.as_array_mut()).flatten();
    let settings =
        users.find(|named| named["name"] == user).and_then(|it| it.pointer_mut("/user/auth-provider/config"));
    settings.and_then(Value::as_object_mut).with_context(|| format!("it has no provider settings for user {user:?}"))
}

/// To keep comments and layout, small edits of the text are tried until one reads back as wanted.
/// If none does, as with an anchor, the data is written anew.
fn with_setting(text: &str, user: &str, key: &str, value: &str) -> Result<String> {
    let mut wanted = parse(text)?;
    let old = settings_in(&mut wanted, user)?.insert(key.into(), value.into());
    let quoted = Value::from(value).to_string();
    let splice = |at: usize, length: usize, new: &str| format!("{}{new}{}", &text[..at], &text[at + length..]);
    let edits: Vec<_> = match &old {
        Some(old) => {
            let found = text.match_indices(old.as_str().filter(|old| !old.is_empty()).unwrap_or("\"\""));
            found.flat_map(|(at, old)| [value, &quoted].map(|new| splice(at, old.len(), new))).collect()
        }
        // A new key goes before one that each login has.
        None => (text.match_indices("client-id").map(|(at, _)| text[..at].trim_end_matches(['"', '\''])))
            .flat_map(|before| {
                let indent = &before[before.trim_end_matches(' ').len()..];
                [format!("\"{key}\": {quoted}, "), format!("{key}: {quoted}\n{indent}")]
                    .map(|entry| splice(before.len(), 0, &entry))
            })
            .collect(),
    };
    // YAML takes more than JSON does, and other programs may read the file as JSON.
    let is_json = |text: &str| serde_json::from_str::<Value>(text).is_ok();
    let is_right = |edited: &String| parse(edited).is_ok_and(|read| read == wanted) && is_json(edited) == is_json(text);
    let edited = edits.into_iter().find(is_right);
    Ok(edited.unwrap_or_else(|| wanted.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")))
}

/// Writes in place, which keeps the owner, the mode, links and mounts. The file is never empty, and holds either
/// text whole before and after the one write that changes it: it first grows by blank lines, where a full disk fails.
fn overwrite(path: &Path, text: String) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    let (old, new) = (file.seek(SeekFrom::End(0))? as usize, text.len());
    file.write_all("\n".repeat(new.saturating_sub(old)).as_bytes())?;
    file.rewind()?;
    file.write_all((text + &"\n".repeat(old.saturating_sub(new))).as_bytes())?;
    file.set_len(new as u64)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: &str = "\
# was: old
users:
- name: other
  user: {auth-provider: {config: {client-id: a, refresh-token: old}}}
- name: ann
  user:
    auth-provider:
      config:
        client-id: a  # ours
        refresh-token: old
";

    #[test]
    fn only_the_users_own_setting_changes() {
        let set = |key, value| with_setting(BLOCK, "ann", key, value).unwrap();
        assert_eq!(set("refresh-token", "new"), BLOCK.replace("token: old\n", "token: new\n"));
        assert_eq!(set("refresh-token", "a: #b"), BLOCK.replace("token: old\n", "token: \"a: #b\"\n"));
        assert_eq!(set("refresh-token", "012"), BLOCK.replace("token: old\n", "token: \"012\"\n"));
        assert_eq!(set("id-token", "new"), BLOCK.replace("  client-id", "  id-token: \"new\"\n        client-id"));
    }

    #[test]
    fn json_stays_json() {
        let file = |config| format!(r#"{{"users": [{{"name": "ann", "user": {{"auth-provider": {config}}}}}]}}"#);
        for old in [r#"{"config": {"client-id": "a"}}"#, r#"{"config": {"id-token": "", "client-id": "a"}}"#] {
            let edited = with_setting(&file(old), "ann", "id-token", "new").unwrap();
            assert_eq!(edited, file(r#"{"config": {"id-token": "new", "client-id": "a"}}"#));
        }
    }

    #[test]
    fn a_value_that_is_shared_by_an_anchor_changes_in_one_place() {
        let shared = BLOCK.replace("old}", "&token old}").replace("token: old\n", "token: *token\n");
        let edited = with_setting(&shared, "ann", "refresh-token", "new").unwrap();
        assert_eq!(parse(&edited).unwrap(), parse(&BLOCK.replace("token: old\n", "token: new\n")).unwrap());
    }

    #[test]
    fn a_file_can_grow_and_shrink() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in ["a: 1\n", "a: 1234\n", "a: 2"] {
            overwrite(file.path(), text.into()).unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
        }
    }
}
