//! New names, tags and digests for images.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::is_default;
use super::target::Subject;
use crate::syntax::gotemplate::sprig::re2;
use crate::words::with_lines;

/// An entry of `images`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map with name")]
pub(super) struct Image {
    /// A regular expression, for the image with or without its tag and digest.
    name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    new_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    new_tag: String,
    #[serde(default, skip_serializing_if = "is_default")]
    digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

impl Image {
    pub fn apply(&self, subjects: &mut [Subject<'_>]) -> Result<()> {
        let pattern = re2::compile(&format!("^(?:{})(?::[^:@/]*)?(?:@[^@/]*)?$", self.name));
        let pattern = pattern.ok().with_context(|| format!("the image {:?} is not a regular expression", self.name))?;
        let (mut others, mut has_matched) = (BTreeSet::new(), false);
        for Subject { body, is_patched, .. } in subjects.iter_mut().filter(|it| !it.original.is_crd()) {
            each_image(body, &mut |image| match pattern.is_match(image) {
                true => (*image, *is_patched, has_matched) = (self.changed(image), true, true),
                false => drop(others.insert(parts(image)[0].to_owned())),
            });
        }
        if has_matched || self.optional {
            return Ok(());
        }
        let mut near = Vec::from_iter(others);
        near.sort_by_cached_key(|name| (!name.contains(&self.name), strsim::levenshtein(name, &self.name)));
        let problem = format!("no container has the image {}; these come closest", self.name);
        bail!("{}\nhelp: correct it, or mark its entry `optional: true`", with_lines(problem, near.iter().take(3)))
    }

    fn changed(&self, image: &str) -> String {
        let [name, tag, digest] = parts(image);
        let name = if self.new_name.is_empty() { name } else { &self.new_name };
        let keeps_version = self.new_tag.is_empty() && self.digest.is_empty();
        let (tag, digest) = if keeps_version { (tag, digest) } else { (&*self.new_tag, &*self.digest) };
        let parts = [("", name), (":", tag), ("@", digest)];
        parts.into_iter().filter(|(_, part)| !part.is_empty()).flat_map(<[&str; 2]>::from).collect()
    }
}

/// The name, the tag and the digest. A colon before the last slash sets off a registry's port.
pub fn parts(image: &str) -> [&str; 3] {
    let (rest, digest) = image.split_once('@').unwrap_or((image, ""));
    let (name, tag) = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((rest, ""));
    [name, tag, digest]
}

/// Visits the images of containers and of image volumes at any depth, so also in custom resources.
fn each_image(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_image(item, visit)),
        Value::Object(map) => {
            for (key, child) in map {
                let place = match key.as_str() {
                    "containers" | "initContainers" => Some("/image"),
                    "volumes" => Some("/image/reference"),
                    _ => None,
                };
                for item in child.as_array_mut().into_iter().flatten() {
                    if let Some(Value::String(image)) = place.and_then(|place| item.pointer_mut(place)) {
                        visit(image);
                    }
                }
                each_image(child, visit);
            }
        }
        _ => {}
    }
}
