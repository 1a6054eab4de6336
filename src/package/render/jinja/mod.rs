//! Runs Jinja templates. A printed value always stays one YAML value, wherever it is put.
//!
//! A `{{ }}` leaves a placeholder in the output. The output is parsed as YAML, and the values then
//! replace the placeholders in the tree, so the parser never sees a byte of a value.

mod builtins;
mod capture;
mod convert;
mod costs;
mod depth;
mod errors;
mod filters;
mod fragment;
mod globals;
mod marker;
mod operands;
mod source;
mod tags;
mod tree;

use anyhow::{Context as _, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};

use self::capture::Recorder;
use self::source::Source;
use super::Context;
use crate::object::manifest::Document;
use crate::package::chart::Package;
use crate::package::values::Value;
use crate::syntax::yaml::SizeLimit;

/// What the templates of one render may spend. A step costs one unit, and so do 64 bytes of text.
const FUEL: u64 = 10_000_000;
/// In minijinja's units: a macro call costs about 6 and an include 11.
const RECURSION_LIMIT: usize = 250;
/// A stack size that fits the deepest templates and values that the limits allow, whatever the thread's own stack.
const STACK: usize = 64 << 20;

/// The fuel and the output size that remain for the templates that have yet to run.
pub(super) struct Budget {
    fuel: u64,
    room: SizeLimit,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fuel: FUEL, room: SizeLimit::DOCUMENTS }
    }
}

/// The documents of all `.j2` templates.
pub(super) fn render(
    package: &Package,
    values: &Value,
    context: &Context,
    budget: &mut Budget,
) -> Result<Vec<Document>> {
    stacker::grow(STACK, || run(package, values, context, budget))
}

fn run(package: &Package, values: &Value, context: &Context, budget: &mut Budget) -> Result<Vec<Document>> {
    let files: Vec<_> = package.templates.iter().filter(|file| file.path.ends_with(".j2")).collect();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build()?;
    let mut stock = Environment::new();
    stock.set_undefined_behavior(UndefinedBehavior::Strict);
    stock.set_fuel(Some(FUEL));
    stock.set_recursion_limit(RECURSION_LIMIT);
    stock.set_debug(true);
    stock.set_syntax(syntax.clone());
    stock.set_path_join_callback(|name, _| template_name(name).into());

    let mut environment = stock.clone();
    let mut sources = Vec::new();
    let mut instrumented = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let mut source = Source::new(template_name(&file.path), &file.path, &file.text()?);
        instrumented.push(source.instrument(index, &syntax)?);
        sources.push(source);
    }
    let globals = globals::new(package, values, context);
    let recorder = Recorder::install(sources, &mut environment);
    let sources = &recorder.sources;
    builtins::install(&mut environment, stock, &recorder);
    filters::install(&mut environment, &recorder);
    for (index, text) in instrumented.into_iter().enumerate() {
        let added = environment.add_template_owned(sources[index].name.clone(), text);
        added.map_err(|error| errors::engine(&error, sources, index, &globals))?;
    }

    let mut documents = Vec::new();
    for file in package.object_templates() {
        let Ok(index) = files.binary_search_by_key(&&file.path, |file| &file.path) else { continue };
        environment.set_fuel(Some(budget.fuel));
        let run =
            environment.get_template(&sources[index].name).and_then(|template| template.render_captured(&globals));
        let run = run.map_err(|error| errors::engine(&error, sources, index, &globals))?;
        budget.fuel = run.state().fuel_levels().map_or(0, |(_, left)| left);
        let fragment = recorder.lay_out(run.output()).with_context(|| file.path.clone())?;
        budget.room.take(fragment.size).with_context(|| file.path.clone())?;
        let bodies = tree::documents(&fragment, &recorder.slots(), &mut budget.room)
            .map_err(|fault| fault.show(sources, index))?;
        documents.extend(bodies.into_iter().map(|body| Document { source: file.path.clone(), body }));
        recorder.clear();
    }
    Ok(documents)
}

fn template_name(path: &str) -> &str {
    path.strip_prefix("templates/").unwrap_or(path)
}
