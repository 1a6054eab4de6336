//! Finds all that is wrong with a package, without a cluster.

mod built_in;
mod finding;
mod resources;
mod retired;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::Result;
pub use finding::{Finding, Severity};

use crate::advice::Advice;
use crate::object::crd::Definition;
use crate::object::manifest::{self, Assembled, GroupKind, Object, Problem};
use crate::object::{kinds, node_ports};
use crate::package::chart::{Chart, Package};
use crate::package::render::{Capabilities, Context, Generator, Loaded, Refused, SourceMap};
use crate::parallel;
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::gotemplate;
use crate::syntax::semver::Version;

/// How many findings of a package show their lines.
const MOST_LOCATED: usize = 200;

/// The cluster that objects are checked for.
#[derive(Clone)]
pub struct Target<'a> {
    minor: u64,
    /// Whether the user named a Kubernetes that is newer than the table of kinds.
    is_newer: bool,
    apis: &'a [String],
    node_ports: Option<RangeInclusive<u16>>,
    crds: HashMap<GroupKind, Definition<'a>>,
    webhook_may_default: bool,
}

impl<'a> Target<'a> {
    /// `is_named` tells whether the user gave the version, and `node_ports` are those that the cluster allows.
    pub fn new(
        capabilities: &'a Capabilities,
        is_named: bool,
        node_ports: Option<RangeInclusive<u16>>,
    ) -> Result<Self> {
        let minor = Version::parse(capabilities.release())?.minor;
        let (is_newer, apis) = (is_named && minor > kinds::minor(), capabilities.further());
        Ok(Self { minor, is_newer, apis, node_ports, crds: HashMap::new(), webhook_may_default: false })
    }

    /// The same cluster, with the CRDs and webhooks among `objects`.
    pub fn with(mut self, objects: impl IntoIterator<Item = &'a Object>) -> Self {
        for object in objects {
            if object.id.is_crd() && object.version == "v1" {
                self.crds.insert(Definition(&object.body).kind(), Definition(&object.body));
            }
            self.webhook_may_default |= object.id.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
        }
        self
    }

    /// What this cluster would reject in the objects of one release.
    pub fn check(&self, objects: &[Object]) -> Vec<Finding> {
        let size = objects.iter().map(|object| if object.id.is_crd() { 16 << 10 } else { 256 }).sum();
        let findings = parallel::try_map(objects, size, |object| Ok(built_in::check(object, self))).unwrap_or_default();
        let mut findings = Vec::from_iter(findings.into_iter().flatten());
        findings.extend(built_in::check_selectors(objects));
        findings.extend(resources::check(objects, self));
        findings
    }

    /// The node ports that this cluster would not give.
    pub fn check_ports(&self, objects: &[Object]) -> Vec<Finding> {
        let finding = |(problem, place): (node_ports::PortProblem, _)| {
            let advice = matches!(problem, node_ports::PortProblem::OutOfRange(_)).then_some(Advice::AllowNodePorts);
            Advice::maybe(advice, format!("{problem}\n  {place}")).into()
        };
        node_ports::check(objects, self.node_ports.as_ref()).into_iter().map(finding).collect()
    }
}

/// Runs every check that the earlier ones leave possible.
pub fn check(loaded: &Loaded, context: &Context, target: &Target<'_>) -> Vec<Finding> {
    let package = &loaded.package;
    let mut findings = Vec::new();
    if package.metadata.name.is_some() && package.metadata.version.is_none() {
        findings.push(Severity::Error.of("Chart.yaml: version is missing"));
    }
    if package.metadata.is_library {
        findings.extend(syntax_errors(package));
    } else if let Err(error) = check_rendered(loaded, context, target, &mut findings) {
        findings.push(match error.downcast_ref::<Refused>() {
            // A sound chart may have no default for a password or a host name.
            Some(refused) => {
                Finding { severity: Severity::Warning, ..Advice::GiveValues.error(refused.to_string()).into() }
            }
            None => error.into(),
        });
    }
    show_lines(findings, loaded, context)
}

/// Adds the lines of the templates to findings about a package's objects, and hides secret values in them.
pub fn show_lines(mut findings: Vec<Finding>, loaded: &Loaded, context: &Context) -> Vec<Finding> {
    if findings.iter().any(|finding| finding.place.is_some())
        && let Ok(mut map) = SourceMap::new(loaded, context)
    {
        findings.iter_mut().take(MOST_LOCATED).for_each(|finding| finding.locate(&mut map));
    }
    let conceal = loaded.concealer();
    findings.into_iter().map(|finding| Finding { problem: conceal(finding.problem), ..finding }).collect()
}

fn check_rendered(loaded: &Loaded, context: &Context, target: &Target<'_>, findings: &mut Vec<Finding>) -> Result<()> {
    // A render checks the schemas beside the templates, which is faster than before them.
    let lenient = Loaded { strict: false, ..loaded.clone() };
    let quickly = lenient.render(&Context { generator: Generator::constant(true), ..context.clone() });
    // A template may look into a key, and so need a real one.
    let mut rendering = quickly.or_else(|_| lenient.render(context)).or_else(|error| {
        let (chart, values) = Chart::resolve(&loaded.package, &loaded.given)?;
        findings.push(chart.validate(&values).err().filter(|_| loaded.validate).ok_or(error)?.into());
        lenient.render_again(context)
    })?;
    findings.extend(rendering.warnings.drain(..).map(|warning| Severity::Warning.of(warning)));

    let (documents, replaced) = rendering.into_documents()?;
    findings.extend(replaced.into_iter().map(|note| Severity::Warning.of(note)));
    let Assembled { set, problems, unknown_hooks } = manifest::assemble(documents, context.owner, &|_| None);
    if set.objects.is_empty() && problems.is_empty() {
        findings.push(Severity::Warning.of("the package yields no objects with these values"));
    }
    findings.extend(unknown_hooks.into_iter().map(|problem| Severity::Error.of(problem)));
    findings.extend(target.check_ports(&set.objects));

    let objects: Vec<_> = set.objects.into_iter().chain(set.hooks.into_iter().map(|hook| hook.object)).collect();
    let mut found = target.clone().with(&objects).check(&objects);
    for Problem { message, place } in problems {
        // The table of kinds finds the same fault.
        let same = place.clone().map(|(source, id, path)| (source, id, path.replace("[\"", ".").replace("\"]", "")));
        found.retain(|finding| same.is_none() || finding.place != same);
        findings.push(Finding { place, ..Severity::Error.of(message) });
    }
    findings.extend(found);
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
