//! Changes to rendered objects, with the meaning that kustomize gives its `patches` and `images`.

mod file;
mod images;
mod operations;
mod strategic;
mod target;

use anyhow::{Context, Result, bail};
pub use file::PatchFile;
use file::{Body, Entry};
pub use images::parts as image_parts;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use target::Subject;

/// Patch files, which apply one after the other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patches(pub Vec<PatchFile>);

impl Patches {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These patches after the `earlier` ones, of which each file replaces the one with its name or its content.
    pub(crate) fn over(&self, earlier: &Self) -> Self {
        let (mut all, mut new) = (Vec::new(), self.0.clone());
        for old in &earlier.0 {
            let replacement = new.iter().position(|file| file.replaces(old));
            all.push(replacement.map_or_else(|| old.clone(), |index| new.remove(index)));
        }
        Self([all, new].concat())
    }

    /// The same patches, none of which has to match.
    pub(crate) fn optional(mut self) -> Self {
        for file in &mut self.0 {
            file.patches.iter_mut().for_each(|entry| entry.optional = true);
            file.images.iter_mut().for_each(|image| image.optional = true);
        }
        self
    }

    /// Changes `objects`, and tells for each whether a patch reached it. A deleted one becomes null. Those that name
    /// no namespace are in `namespace`.
    pub(crate) fn apply<'a>(&self, objects: impl Iterator<Item = &'a mut Value>, namespace: &str) -> Result<Vec<bool>> {
        let mut subjects = Vec::from_iter(objects.map(|body| Subject::new(body, namespace)));
        for file in &self.0 {
            for (index, entry) in file.patches.iter().enumerate() {
                apply(entry, &mut subjects, namespace)
                    .with_context(|| format!("{}: patch {}", file.name, index + 1))?;
            }
            file.images.iter().try_for_each(|image| image.apply(&mut subjects)).with_context(|| file.name.clone())?;
        }
        Ok(subjects.iter().map(|subject| subject.is_patched).collect())
    }
}

fn apply(entry: &Entry, subjects: &mut [Subject<'_>], namespace: &str) -> Result<()> {
    let mut each = |matcher: target::Matcher, change: &dyn Fn(&mut Value) -> Result<()>| {
        let mut has_matched = false;
        for subject in subjects.iter_mut().filter(|subject| matcher.matches(subject)) {
            change(subject.body).with_context(|| subject.original.to_string())?;
            (subject.is_patched, has_matched) = (true, true);
            tidy(subject.body);
        }
        if !has_matched && !entry.optional {
            bail!("{}\nhelp: correct it, or mark its entry `optional: true`", matcher.missed(subjects));
        }
        Ok(())
    };
    match (entry.body()?, &entry.target) {
        (Body::Operations(operations), target) => {
            each(target.as_ref().context("it needs a target")?.matcher()?, &|body| operations::apply(body, &operations))
        }
        (Body::Merges(patches), target) => patches.iter().try_for_each(|patch| {
            let matcher = target.as_ref().map_or_else(|| target::Matcher::of(patch, namespace), |it| it.matcher())?;
            each(matcher, &|body| strategic::apply(body, patch, entry.options))
        }),
    }
}

/// kustomize reads a number or a boolean among annotations as its text, and leaves no empty annotations.
fn tidy(body: &mut Value) {
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for (_, map) in metadata.iter_mut().filter(|(key, _)| matches!(key.as_str(), "annotations" | "labels")) {
        let values = map.as_object_mut().into_iter().flat_map(|map| map.values_mut());
        values.filter(|value| value.is_number() || value.is_boolean()).for_each(|it| *it = it.to_string().into());
    }
    metadata.retain(|key, value| key != "annotations" || value.as_object().is_none_or(|map| !map.is_empty()));
}
