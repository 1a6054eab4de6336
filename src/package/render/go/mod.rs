//! Runs the Go templates of a chart and its subcharts.

mod capabilities;
mod errors;
mod files;
mod host;
mod metadata;
mod parsing;
mod scope;
mod sources;
mod unread;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use errors::Refused;
use host::TemplateHost;
use parsing::Parsing;
pub use parsing::TemplateCache;
use sources::Source;
pub use sources::is_partial;

use super::{Call, Context};
use crate::package::chart::Chart;
use crate::package::source;
use crate::package::values::{Map, Value};
use crate::syntax::gotemplate::{Evaluator, File, Forms, MAX_TEXT, Mark, Set};

/// One template's output.
pub struct Rendered {
    /// Such as `redis/charts/common/templates/x.yaml`.
    pub path: Arc<str>,
    /// What it printed.
    pub text: String,
    /// The ranges of `text` that were generated.
    pub marks: Vec<Mark>,
    /// On request, the file and the offset that each line of `text` comes from.
    pub lines: Vec<(source::File, usize)>,
}

/// The output of all Go templates.
#[derive(Default)]
pub struct Output {
    /// One for each template that is not a partial.
    pub files: Vec<Rendered>,
    /// Values that nothing read, and that look like misspellings.
    pub warnings: Vec<String>,
    /// The calls of random and time functions.
    pub calls: Vec<Call>,
    /// How each generated text was made. Marks refer to these by index.
    pub forms: Forms,
}

/// Runs all Go templates. `values` are the merged values, and `given` only the user's.
pub fn render(chart: &Chart, values: &Value, given: &Map, cache: &TemplateCache, context: &Context) -> Result<Output> {
    let charts = chart.walk(values);
    let sources = sources::collect(charts.iter().map(|(chart, _)| *chart));
    if sources.is_empty() {
        return Ok(Output::default());
    }
    let parsing = Parsing::start(cache, sources.iter().map(|source| source.file.clone()));
    let scopes = scope::build(chart, values, context);
    parsing.work(1);
    let files = sources.iter().enumerate().map(|(index, source)| {
        let template = parsing.template(index)?;
        Ok(File { name: &source.path, source: &template.text, may_define: template.may_define })
    });
    let program = Program { set: Set::new(files.collect::<Result<_>>()?, &*parsing), sources: &sources };

    let run = |scopes: &[scope::Scope], is_first_run| {
        let mut host = TemplateHost::new(context, is_first_run);
        (program.run(scopes, &mut host, context), host.log)
    };
    let (mut outcome, mut log) = run(&scopes, true);
    // Templates run while later ones are still being parsed. Report a syntax error first, since it best explains any
    // failure of the run.
    sources::check(&sources, &parsing)?;
    if log.has_placeholders && !log.is_over_limit() {
        (outcome, log) = run(&scope::build(chart, values, context), false);
    }
    let (files, forms) = outcome?;
    let renders_alike = |values: &Value| {
        let is_alike = |again: &[Rendered]| again.iter().map(|file| &file.text).eq(files.iter().map(|file| &file.text));
        run(&scope::build(chart, values, context), false).0.is_ok_and(|(again, _)| is_alike(&again))
    };
    let warnings = unread::misspellings(chart, values, given, renders_alike);
    Ok(Output { files, warnings, calls: log.calls, forms })
}

/// A chart's parsed templates, which can run any number of times.
struct Program<'a> {
    set: Set<'a>,
    sources: &'a [Source<'a>],
}

impl Program<'_> {
    /// Files run in the order of the set, since one may change the values that the next reads.
    fn run(
        &self,
        scopes: &[scope::Scope],
        host: &mut TemplateHost,
        context: &Context,
    ) -> Result<(Vec<Rendered>, Forms)> {
        let mut evaluator = Evaluator::new(&self.set, host, context.generator.is_traced());
        evaluator.map_lines(context.maps_lines);
        let (mut files, mut size) = (Vec::new(), 0);
        for (index, source) in self.sources.iter().enumerate().filter(|(_, source)| !sources::is_partial(&source.path))
        {
            let result = evaluator.run(index, scopes[source.chart].for_file(&source.path));
            scopes[0].read_error.take().map_or(Ok(()), Err)?;
            let (text, marks) = result.map_err(|failure| errors::explain(&failure, &self.set, &scopes[0].values))?;
            size += text.len();
            ensure!(
                size <= MAX_TEXT,
                "{}: the templates' output is over the limit of {} MiB",
                source.path,
                MAX_TEXT >> 20
            );
            let in_file =
                |(file, offset): (usize, _)| (self.sources[file].file.renamed(&self.sources[file].path), offset);
            let lines = evaluator.lines().into_iter().map(in_file).collect();
            files.push(Rendered { path: source.path.clone(), text, marks, lines });
        }
        Ok((files, evaluator.into_forms()))
    }
}
