//! Finds all that is wrong with a package, without a cluster.

mod resources;
mod retired;

use std::fmt::Display;

use anyhow::Result;

use crate::diagnostic::Diagnostic;
use crate::intent::Policy;
use crate::manifest::{self, Assembled, Object};
use crate::package::{Chart, Package};
use crate::render::{Context, Loaded, Refused};
use crate::semver::Version;
use crate::{gotemplate, plan};

/// One problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The package cannot be applied as it is.
    Error(String),
    /// It can, but deserves a look.
    Warning(String),
}

impl From<anyhow::Error> for Finding {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(format!("{error:#}"))
    }
}

/// Runs every check that the earlier ones leave possible.
pub fn check(loaded: Loaded, context: &Context, policy: &Policy) -> Vec<Finding> {
    let package = &loaded.package;
    let mut findings = Vec::new();
    if package.metadata.name.is_some() && package.metadata.version.is_none() {
        findings.push(Finding::Error("Chart.yaml: version is missing".into()));
    }
    if package.metadata.is_library {
        findings.extend(syntax_errors(package));
    } else if let Err(error) = check_rendered(loaded, context, policy, &mut findings) {
        findings.push(match error.downcast_ref::<Refused>() {
            // A sound chart may have no default for a password or a host name.
            Some(refused) => {
                Finding::Warning(format!("{refused}\nhelp: no object was checked; give values with -f or --set"))
            }
            None => error.into(),
        });
    }
    findings
}

fn check_rendered(loaded: Loaded, context: &Context, policy: &Policy, findings: &mut Vec<Finding>) -> Result<()> {
    if loaded.validate {
        let (chart, values) = Chart::resolve(&loaded.package, &loaded.given)?;
        findings.extend(chart.validate(&values).err().map(Finding::from));
    }
    let mut rendering = Loaded { validate: false, strict: false, ..loaded }.render(context)?;
    findings.extend(rendering.warnings.drain(..).map(Finding::Warning));

    let (documents, replaced) = rendering.into_documents()?;
    findings.extend(replaced.into_iter().map(Finding::Warning));
    let Assembled { set, problems, unknown_hooks } = manifest::assemble(documents, context.owner, &|_| None);
    if set.objects.is_empty() && problems.is_empty() {
        findings.push(Finding::Warning("the package yields no objects with these values".into()));
    }
    findings.extend(problems.into_iter().chain(unknown_hooks).map(Finding::Error));
    findings.extend(plan::check_node_ports(&set.objects, policy).iter().map(|fault| Finding::Error(fault.to_string())));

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
