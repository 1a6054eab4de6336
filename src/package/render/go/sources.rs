//! Finds a chart's Go templates, and reports those that cannot be parsed.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::parsing::{FILES_WORTH_A_THREAD, Parsing, TemplateCache};
use crate::package::chart::Chart;
use crate::package::source::File;
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::gotemplate::MAX_PARTS;

pub struct Source<'p> {
    pub path: Arc<str>,
    pub file: &'p File,
    /// Its chart's position in [`Chart::walk`].
    pub chart: usize,
}

pub fn is_partial(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
}

fn is_go(file: &&File) -> bool {
    file.path.starts_with("templates/") && !file.path.ends_with(".j2")
}

impl TemplateCache {
    /// Starts to read the Go templates among a package's files, for a render that will follow.
    pub(crate) fn prepare(&self, files: &[File]) {
        let is_below = |file: &&File| file.path.starts_with("charts/") && file.path.contains("/templates/");
        let mut templates = Vec::from_iter(files.iter().filter(|file| is_go(file) || is_below(file)));
        if templates.len() >= FILES_WORTH_A_THREAD {
            // It is not yet known which subcharts are enabled. Deeper ones are less likely to be, so they go last.
            templates.sort_by_cached_key(|file| file.path.matches("charts/").count());
            Parsing::prepare(self, templates.into_iter().cloned());
        }
    }
}

/// The Go templates of `charts` in Helm's order: deepest first, then by name in reverse. The last definition of a name
/// wins, so a parent overrides its subcharts.
pub fn collect<'a, 'p: 'a>(charts: impl Iterator<Item = &'a Chart<'p>>) -> Vec<Source<'p>> {
    let mut sources = Vec::new();
    for (index, chart) in charts.enumerate() {
        let files = chart.package.templates.iter().filter(is_go);
        let used = files.filter(|file| !chart.package.metadata.is_library || is_partial(&file.path));
        sources.extend(used.map(|file| Source { path: chart.path_of(&file.path).into(), file, chart: index }));
    }
    sources.sort_by_cached_key(|source| Reverse((source.path.matches('/').count(), source.path.clone())));
    sources
}

/// Fails unless every source parses, whether it ran or not.
pub fn check(sources: &[Source], parsing: &Parsing) -> Result<()> {
    let (mut counted, mut parts, mut first_error) = (foldhash::HashSet::default(), 0, None);
    for (index, source) in sources.iter().enumerate() {
        parsing.template(index)?;
        match parsing.tree(index) {
            Some(Ok(tree)) if counted.insert(std::ptr::from_ref(tree)) => parts += tree.parts(),
            Some(Ok(_)) => {}
            Some(Err(error)) => first_error = first_error.or(Some((source, error))),
            None => parts += MAX_PARTS + 1,
        }
        ensure!(parts <= MAX_PARTS, "the templates are over the limit of {MAX_PARTS} parts");
    }
    let Some((source, error)) = first_error else { return Ok(()) };
    Err(Diagnostic::in_template(error.message, &source.path, &source.file.text()?, error.span.clone()).into())
}
