//! A set as plain YAML.

use anyhow::Result;

use crate::object::crd;
use crate::object::manifest::Object;
use crate::parallel;
use crate::syntax::yaml;

/// The set as YAML documents, each under a comment that names its file.
pub fn to_yaml<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    let mut text = String::new();
    for object in objects {
        // A line break in a file's name must not end the comment.
        text.push_str(&format!("---\n# Source: {}\n", object.source.escape_debug()));
        let parts = object.id.is_crd().then(|| crd::text::parts(&object.body)).flatten();
        yaml::write(&mut text, parts.as_ref().map_or(&object.body, |(others, _)| others), yaml::Options::MANIFEST);
        text.extend(parts.map(|(_, spec)| spec));
    }
    text
}

/// The text of [`to_yaml`], in parts that are written on two cores.
pub fn to_yaml_each(objects: &[Object]) -> Result<Vec<String>> {
    // Rough sizes in bytes. Measuring the objects would take as long as writing them.
    let size = |object: &Object| if object.id.is_crd() { 32 << 10 } else { 1 << 10 };
    let parts: Vec<_> = objects.chunks(objects.len() / 256 + 1).collect();
    parallel::try_map(&parts, objects.iter().map(size).sum(), |part| Ok(to_yaml(*part)))
}
