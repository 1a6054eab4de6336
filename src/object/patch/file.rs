//! A file of patches, as it is read and stored.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::images::Image;
use super::target::Target;
use crate::object::manifest::text;
use crate::syntax::yaml::{self, Located, SizeLimit};

/// The most entries in one file.
const MAX_ENTRIES: usize = 10_000;

/// The patches and images of one file, with the files that it names read in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchFile {
    /// The file as the user named it.
    pub name: String,
    pub(super) patches: Vec<Entry>,
    pub(super) images: Vec<Image>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with patches and images")]
struct Keys {
    #[serde(rename = "apiVersion")]
    _api_version: Option<String>,
    #[serde(rename = "kind")]
    _kind: Option<String>,
    patches: Option<Vec<Entry>>,
    images: Option<Vec<Image>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with patch or path")]
pub(super) struct Entry {
    patch: String,
    #[serde(skip_serializing)]
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub options: Options,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Options {
    pub allow_name_change: bool,
    pub allow_kind_change: bool,
}

pub(super) enum Body {
    /// RFC 6902.
    Operations(Vec<json_patch::PatchOperation>),
    Merges(Vec<Value>),
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl PatchFile {
    /// Reads kustomize's `patches` and `images` keys, or strategic merge patches. `open` reads an entry's `path`.
    pub fn read(name: &str, source: &str, mut open: impl FnMut(&str) -> Result<String>) -> Result<Self> {
        let mut file = Self { name: name.into(), ..Self::default() };
        for document in Located::read(name, source)? {
            let body = &document.value;
            let is_object = !matches!(text(&body["kind"]), "" | "Kustomization" | "Component")
                || text(&body["apiVersion"]).contains("fluxcd");
            ensure!(
                !body.is_array(),
                "{name} is a list, which names no object\nhelp: put it under `patches`, with a target"
            );
            let Keys { patches, images, .. } = match is_object {
                true => Keys::of(Entry { patch: yaml::to_string(body), ..Entry::default() }),
                false => document.parse()?,
            };
            for (index, mut entry) in patches.into_iter().flatten().enumerate() {
                let at = |error| document.fault(&format!("patches[{index}]"), format!("{error:#}"));
                entry.resolve(&mut open).map_err(at)?;
                file.patches.push(entry);
            }
            file.images.extend(images.into_iter().flatten());
            ensure!(
                file.patches.len() + file.images.len() <= MAX_ENTRIES,
                "{name} is over the limit of {MAX_ENTRIES} entries"
            );
        }
        Ok(file)
    }

    pub(super) fn replaces(&self, other: &Self) -> bool {
        Path::new(&self.name).components().eq(Path::new(&other.name).components())
            || (&self.patches, &self.images) == (&other.patches, &other.images)
    }

    /// The file's keys, in a form that [`Self::read`] takes.
    pub fn to_json(&self) -> Value {
        serde_json::json!({"patches": self.patches, "images": self.images})
    }
}

impl Keys {
    fn of(entry: Entry) -> Self {
        Self { _api_version: None, _kind: None, patches: Some(vec![entry]), images: None }
    }
}

impl Entry {
    fn resolve(&mut self, open: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        ensure!(self.patch.trim().is_empty() != self.path.is_empty(), "an entry needs either `patch` or `path`");
        if !self.path.is_empty() {
            self.patch = open(&std::mem::take(&mut self.path))?;
        }
        match (self.body()?, &self.target) {
            (Body::Operations(_), None) => bail!("a list of operations needs a target"),
            (Body::Merges(patches), Some(_)) if patches.len() > 1 => {
                bail!("a patch with a target must be one document")
            }
            (Body::Merges(patches), None) => {
                patches.iter().try_for_each(|it| super::target::Matcher::of(it, "").map(drop))
            }
            (_, Some(target)) => target.matcher().map(drop),
        }
    }

    pub fn body(&self) -> Result<Body> {
        let documents = yaml::read_json_within("the patch", &self.patch, &mut { SizeLimit::VALUES })?;
        let [Value::Array(operations)] = &documents[..] else {
            ensure!(documents.iter().all(Value::is_object), "a patch is an object, or a list of operations");
            return Ok(Body::Merges(documents));
        };
        // serde's own message could quote a secret value.
        let read = |(index, operation): (usize, &Value)| {
            Deserialize::deserialize(operation).ok().with_context(|| {
                format!("operation {} needs an `op`, a `path` that starts with /, and its `value` or `from`", index + 1)
            })
        };
        operations.iter().enumerate().map(read).collect::<Result<_>>().map(Body::Operations)
    }
}
