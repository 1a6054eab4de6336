//! Finds all that is wrong with a package, without a cluster.

mod resources;
mod retired;

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::Result;

use crate::advice::Advice;
use crate::object::manifest::{self, Assembled, Object};
use crate::object::node_ports;
use crate::package::chart::{Chart, Package};
use crate::package::render::{Context, Loaded, Refused};
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::gotemplate;
use crate::syntax::semver::Version;

/// One problem.
#[derive(Debug)]
pub enum Finding {
    /// The package cannot be applied as it is.
    Error(anyhow::Error),
    /// The package can be applied, but something deserves a look.
    Warning(anyhow::Error),
}

impl Finding {
    fn error(message: impl Into<String>) -> Self {
        Self::Error(anyhow::Error::msg(message.into()))
    }

    fn warning(message: impl Into<String>) -> Self {
        Self::Warning(anyhow::Error::msg(message.into()))
    }
}

impl From<anyhow::Error> for Finding {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// Runs every check that the earlier ones leave possible. `ports` are the node ports that the cluster allows.
pub fn check(loaded: Loaded, context: &Context, ports: Option<&RangeInclusive<u16>>) -> Vec<Finding> {
    let package = &loaded.package;
    let mut findings = Vec::new();
    if package.metadata.name.is_some() && package.metadata.version.is_none() {
        findings.push(Finding::error("Chart.yaml: version is missing"));
    }
    if package.metadata.is_library {
        findings.extend(syntax_errors(package));
    } else if let Err(error) = check_rendered(loaded, context, ports, &mut findings) {
        findings.push(match error.downcast_ref::<Refused>() {
            // A sound chart may have no default for a password or a host name.
            Some(refused) => Finding::Warning(Advice::GiveValues.error(refused.to_string())),
            None => error.into(),
        });
    }
    findings
}

fn check_rendered(
    loaded: Loaded,
    context: &Context,
    ports: Option<&RangeInclusive<u16>>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    if loaded.validate {
        let (chart, values) = Chart::resolve(&loaded.package, &loaded.given)?;
        findings.extend(chart.validate(&values).err().map(Finding::from));
    }
    let mut rendering = Loaded { validate: false, strict: false, ..loaded }.render(context)?;
    findings.extend(rendering.warnings.drain(..).map(Finding::warning));

    let (documents, replaced) = rendering.into_documents()?;
    findings.extend(replaced.into_iter().map(Finding::warning));
    let Assembled { set, problems, unknown_hooks } = manifest::assemble(documents, context.owner, &|_| None);
    if set.objects.is_empty() && problems.is_empty() {
        findings.push(Finding::warning("the package yields no objects with these values"));
    }
    findings.extend(problems.into_iter().chain(unknown_hooks).map(Finding::error));
    let port_problems = node_ports::check(&set.objects, ports).into_iter();
    findings.extend(port_problems.map(|(problem, place)| {
        let advice = matches!(problem, node_ports::PortProblem::OutOfRange(_)).then_some(Advice::AllowNodePorts);
        Finding::Error(Advice::maybe(advice, format!("{problem}\n  {place}")))
    }));

    let objects: Vec<_> = set.objects.into_iter().chain(set.hooks.into_iter().map(|hook| hook.object)).collect();
    let minor = Version::parse(context.capabilities.release())?.minor;
    findings.extend(objects.iter().filter_map(|object| retired::check(object, minor)));
    findings.extend(resources::check(&objects));
    Ok(())
}

fn syntax_errors(library: &Package) -> impl Iterator<Item = Finding> {
    let templates = library.templates.iter().filter(|file| !file.path.ends_with(".j2"));
    templates.filter_map(|file| {
        let parsed = file.text().and_then(|text| {
            let located = |error: gotemplate::SyntaxError| {
                Diagnostic::in_template(error.message, &file.path, &text, error.span).into()
            };
            gotemplate::parse(&text).map_err(located)
        });
        parsed.err().map(Finding::from)
    })
}

fn about(object: &Object, problem: impl Display) -> String {
    format!("{} ({}): {problem}", object.id, object.source)
}
