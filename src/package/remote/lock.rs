//! `Chart.lock`, with the digest by which Helm sees whether it still fits `Chart.yaml`.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::sha256;
use crate::package::source::{File, write_atomically};
use crate::syntax::yaml;

/// The fields of a dependency that the digest covers, in its order.
const HASHED: [&str; 8] = ["name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias"];

/// One chart, from one place.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
#[serde(default)]
pub(super) struct Pin {
    pub name: String,
    pub repository: String,
    pub version: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Lock {
    pub dependencies: Vec<Pin>,
    pub digest: String,
    generated: String,
}

impl Lock {
    /// `listed` are the entries of `Chart.yaml`, with URLs in place of repositories' names.
    pub fn new(listed: &[Value], dependencies: Vec<Pin>) -> Self {
        Self {
            digest: pinned_digest(listed, &dependencies),
            dependencies,
            generated: jiff::Timestamp::now().to_string(),
        }
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let file = File::read(path)?;
        let document = yaml::read_json(&file.path, &file.text()?)?.pop();
        document.map(serde_json::from_value).transpose().with_context(|| format!("{} is not a lock file", file.path))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, yaml::to_string(&serde_json::to_value(self)?).as_bytes(), 0o644)
    }

    pub fn fits(&self, listed: &[Value]) -> bool {
        self.digest == pinned_digest(listed, &self.dependencies)
    }

    /// Helm 2 hashed only what was asked for, and with repositories' names as they were written.
    pub fn fits_as_in_helm_2(&self, written: &[Value]) -> bool {
        self.digest == digest(&json!({"dependencies": written.iter().map(hashed).collect::<Value>()}))
    }
}

/// The version that the lock file in a chart's folder pins for a dependency.
pub fn locked_version(folder: &Path, name: &str, range: &str) -> Result<Option<String>> {
    let lock = Lock::read(&folder.join("Chart.lock"))?.or(Lock::read(&folder.join("requirements.lock"))?);
    let (wanted, pins) = (super::Wanted::new(Some(range), false)?, lock.into_iter().flat_map(|lock| lock.dependencies));
    Ok(pins.filter(|pin| pin.name == name).map(|pin| pin.version).find(|version| wanted.admits(version)))
}

fn pinned_digest(listed: &[Value], pins: &[Pin]) -> String {
    let pins: Value = pins.iter().map(|pin| hashed(&json!(pin))).collect();
    digest(&json!([listed.iter().map(hashed).collect::<Value>(), pins]))
}

fn hashed(entry: &Value) -> Value {
    let field = |key: &&str| {
        let mut value = entry[key].clone();
        value.sort_all_objects();
        let is_empty = value.is_null() || value == "" || value == false || value == json!([]);
        (!is_empty || *key == "repository").then(|| (key.to_string(), value))
    };
    Value::Object(HASHED.iter().filter_map(field).collect())
}

/// Go escapes these characters in JSON, and ranges such as `>=1` hold them.
fn digest(value: &Value) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    let text = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_string(), escape);
    format!("sha256:{}", sha256(text.as_bytes()))
}
