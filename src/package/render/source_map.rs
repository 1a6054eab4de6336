//! Finds the line of a template that gives a field of an object.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::{Context, Loaded, Piece, Rendering};
use crate::object::manifest::ObjectId;
use crate::package::chart::Chart;
use crate::package::source::File;
use crate::syntax::yaml::Outline;

/// Where the output of a package comes from.
#[derive(Default)]
pub struct SourceMap {
    rendering: Rendering,
    jinja: Vec<File>,
    /// The documents of the files that were asked about, each with its offset in the file or the output.
    outlines: HashMap<Arc<str>, Vec<(usize, Outline)>>,
}

impl SourceMap {
    /// Renders the package once more, without its post-renderer and patches.
    pub fn new(loaded: &Loaded, context: &Context) -> Result<Self> {
        let unedited = Loaded { post_renderer: None, patches: Default::default(), ..loaded.clone() };
        let rendering = unedited.render_again(&Context { maps_lines: true, ..context.clone() })?;
        let (chart, values) = Chart::resolve(&loaded.package, &loaded.given)?;
        let mut jinja = Vec::new();
        for (chart, _) in chart.walk(&values) {
            let templates = chart.package.object_templates().filter(|file| file.path.ends_with(".j2"));
            jinja.extend(templates.map(|file| file.renamed(&chart.path_of(&file.path))));
        }
        Ok(Self { rendering, jinja, ..Self::default() })
    }

    /// The file and the place in it that give the field at `path` of an object from `source`.
    pub fn find(&mut self, source: &Arc<str>, id: &ObjectId, path: &str) -> Option<(File, Range<usize>)> {
        if let Some(file) = self.jinja.iter().find(|file| file.path == *source) {
            return Some((file.clone(), by_keys(&file.text().ok()?, id, path)));
        }
        let Rendering { verbatim, pieces, trace, .. } = &self.rendering;
        let file = verbatim.iter().map(|it| &it.file).find(|file| file.path == *source);
        let text = match file {
            Some(file) => file.text().ok()?,
            None => pieces.iter().find(|piece| piece.source == *source)?.text().into(),
        };
        let documents = self.outlines.entry(source.clone()).or_insert_with(|| {
            let parts: Vec<&str> = if file.is_some() { vec![&text] } else { Piece::documents(&text).collect() };
            let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
            parts.iter().flat_map(|part| Outline::read(part).into_iter().map(|it| (offset(part), it))).collect()
        });
        let (offset, object) = documents.iter().find_map(|(offset, root)| Some((offset, object_in(root, id)?)))?;
        let span = object.nearest(path).span.clone();
        if let Some(file) = file {
            return Some((file.clone(), span));
        }
        let (file, start) = trace.lines.get(source)?.get(text.get(..offset + span.start)?.matches('\n').count())?;
        Some((file.clone(), *start..usize::MAX))
    }
}

fn object_in<'a>(document: &'a Outline, id: &ObjectId) -> Option<&'a Outline> {
    let is_it = |object: &&Outline| {
        let name = object.get("metadata").and_then(|metadata| metadata.get("name"));
        object.get("kind").is_none_or(|kind| kind.text == id.kind) && name.is_some_and(|name| name.text == id.name)
    };
    [document].into_iter().chain(document.get("items").into_iter().flat_map(|list| &list.items)).find(is_it)
}

/// A Jinja template builds objects and no text, so its lines are searched for the path's keys, one below the other.
fn by_keys(template: &str, id: &ObjectId, path: &str) -> Range<usize> {
    let kind = template.find(&format!("kind: {}", id.kind)).unwrap_or_default();
    let keys = path.split(['.', '[', ']', '"']).filter(|key| !key.is_empty() && key.parse::<usize>().is_err());
    let start = keys.fold(kind, |from, key| {
        let mut places = template[from..].match_indices(key).map(|(at, _)| from + at);
        let is_key =
            |at: &usize| template[at + key.len()..].starts_with(':') && template[..*at].ends_with([' ', '\n', '{']);
        places.find(is_key).unwrap_or(from)
    });
    start..usize::MAX
}
