//! `repositories.yaml`, which Helm reads and writes too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Access, Repository};
use crate::advice::Advice;
use crate::package::source::{File, write_atomically};
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::yaml;

/// The repositories that the user added. Fields that waybill does not know are kept.
pub struct Repositories(Value);

impl Repositories {
    /// A missing file lists none.
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = json!({"apiVersion": "", "generated": "0001-01-01T00:00:00Z"});
        if path.try_exists().with_context(|| format!("cannot read {}", path.display()))? {
            let file = File::read(path)?;
            document =
                yaml::read_json(&file.path, &file.text()?).map_err(Diagnostic::masked)?.pop().unwrap_or(document);
        }
        let is_list = document["repositories"].is_array() || document["repositories"].is_null();
        ensure!(document.is_object() && is_list, "{} is not a list of repositories", path.display());
        Ok(Self(document))
    }

    /// Reads, changes and replaces the file, under the lock that Helm takes.
    pub fn edit(path: &Path, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let lock = || {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            let file = fs::File::options().create(true).append(true).open(path.with_extension("lock"))?;
            file.lock().map(|()| file)
        };
        let _held = lock().with_context(|| format!("cannot lock {}", path.display()))?;
        let mut repositories = Self::read(path)?;
        change(&mut repositories)?;
        // Write through a symlink, such as one into a dotfiles folder, rather than replace it.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        write_atomically(&target, yaml::to_string(&repositories.0).as_bytes(), 0o600)
    }

    /// All of them, in the file's order.
    pub fn iter(&self) -> impl Iterator<Item = Repository> {
        self.entries().iter().filter_map(read_entry)
    }

    /// All of them, or an error that says how to add the first.
    pub fn all(&self) -> Result<Vec<Repository>> {
        let all: Vec<_> = self.iter().collect();
        ensure!(!all.is_empty(), Advice::AddRepository.error("no repositories found"));
        Ok(all)
    }

    /// The one with this name, or an error that says how to add it.
    pub fn named(&self, name: &str) -> Result<Repository> {
        let found = self.iter().find(|repository| repository.name.as_deref() == Some(name));
        found.ok_or_else(|| Advice::AddRepository.error(format!("no repository is named {name:?}")))
    }

    /// The one at this URL, whether it was added or not.
    pub fn at(&self, url: &str) -> Repository {
        let found = self.iter().find(|repository| repository.url.trim_end_matches('/') == url.trim_end_matches('/'));
        found.unwrap_or_else(|| Repository { name: None, url: url.into(), access: Access::default() })
    }

    /// Adds a repository, or replaces the settings of the one with its name.
    pub fn set(&mut self, Repository { name, url, access }: &Repository) {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let path = |path: &Option<PathBuf>| path.clone().unwrap_or_default().to_string_lossy().into_owned();
        let fields = [
            ("name", json!(name)),
            ("url", json!(url)),
            ("username", text(&access.username).into()),
            ("password", text(&access.password).into()),
            ("caFile", path(&access.ca_file).into()),
            ("certFile", path(&access.cert_file).into()),
            ("keyFile", path(&access.key_file).into()),
            ("insecure_skip_tls_verify", access.insecure_skip_tls_verify.into()),
            ("pass_credentials_all", access.pass_credentials.into()),
        ];
        let mut entries = self.entries().to_vec();
        let place = entries.iter().position(|entry| text_of(entry, "name") == *name).unwrap_or_else(|| {
            entries.push(json!({}));
            entries.len() - 1
        });
        fields.into_iter().for_each(|(key, value)| entries[place][key] = value);
        self.0["repositories"] = entries.into();
    }

    /// Drops the one with this name.
    pub fn remove(&mut self, name: &str) {
        let others = self.entries().iter().filter(|entry| text_of(entry, "name").as_deref() != Some(name));
        self.0["repositories"] = others.cloned().collect();
    }

    fn entries(&self) -> &[Value] {
        self.0["repositories"].as_array().map_or(&[], Vec::as_slice)
    }
}

fn text_of(entry: &Value, key: &str) -> Option<String> {
    match &entry[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

fn read_entry(entry: &Value) -> Option<Repository> {
    let text = |key| text_of(entry, key);
    let access = Access {
        username: text("username"),
        password: text("password"),
        ca_file: text("caFile").map(PathBuf::from),
        cert_file: text("certFile").map(PathBuf::from),
        key_file: text("keyFile").map(PathBuf::from),
        insecure_skip_tls_verify: entry["insecure_skip_tls_verify"] == true,
        plain_http: false,
        pass_credentials: entry["pass_credentials_all"] == true,
        timeout: None,
    };
    Some(Repository { name: Some(text("name")?), url: text("url")?, access })
}
