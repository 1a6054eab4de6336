//! Runs a package's templates.

mod calls;
mod capabilities;
mod crd_files;
mod digests;
mod go;
mod jinja;
mod patches;
mod post;
mod rendering;
mod source_map;
mod varying;

use anyhow::{Result, ensure};
pub use calls::{Call, Generator, NAME_FIELDS, Nature, Position, Replay, Replayed, ValueId, fingerprint};
pub use capabilities::Capabilities;
pub use go::{Refused, TemplateCache};
pub use post::PostRenderer;
pub use rendering::{Content, Piece, Rendering, Trace, Verbatim};
pub use source_map::SourceMap;
pub use varying::varying;

use crate::object::crd::Definition;
use crate::object::manifest::{Document, ReleaseId};
use crate::object::patch::Patches;
use crate::package::chart::{Chart, Package};
use crate::package::values::{self, Decrypted, Given, Map};
use crate::parallel;
use crate::syntax::diagnostic::Diagnostic;
use crate::syntax::redact::Redactor;
use crate::syntax::semver::{Constraint, Version};
use crate::syntax::yaml::SizeLimit;

/// Answers the `lookup` function.
pub trait Lookup {
    /// The object, or the list if `name` is empty. `None` if there is no such thing.
    fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<serde_json::Value>>;
}

/// The items of a `lookup` answer, if the lookup had an empty `name` and so listed objects.
pub fn listed<'v>(name: &str, answer: &'v mut serde_json::Value) -> Option<&'v mut Vec<serde_json::Value>> {
    answer.get_mut("items")?.as_array_mut().filter(|_| name.is_empty())
}

/// What templates may know beyond their package and values.
#[derive(Clone)]
pub struct Context<'a> {
    /// The release.
    pub owner: &'a ReleaseId,
    /// What the cluster offers.
    pub capabilities: Capabilities,
    /// Whether the release exists already.
    pub is_upgrade: bool,
    /// Counts from 1.
    pub revision: u32,
    /// The cluster's objects, if there is a cluster.
    pub lookup: Option<&'a dyn Lookup>,
    /// What random and time functions give.
    pub(crate) generator: Generator,
    /// How workloads get the digests of their configuration.
    pub digests: Digests<'a>,
    /// Whether to note where in the templates each line of output comes from.
    pub(crate) maps_lines: bool,
}

/// How to compute the configuration digests that roll a Jinja workload when its ConfigMaps or Secrets change.
#[derive(Clone, Copy)]
pub enum Digests<'a> {
    /// Digest ConfigMaps only. An unkeyed digest of a Secret would let anyone who can read a pod test guesses at it.
    Unkeyed,
    /// Digest Secrets too, with this key.
    Keyed(&'a [u8]),
    /// Add no digests yet. Revisions are stored without them, and a run adds them once it has read the release's key.
    Deferred,
}

impl<'a> Context<'a> {
    /// For a first install, with no cluster to ask.
    pub fn offline(owner: &'a ReleaseId, capabilities: Capabilities) -> Self {
        Self {
            owner,
            capabilities,
            is_upgrade: false,
            revision: 1,
            lookup: None,
            generator: Generator::default(),
            digests: Digests::Unkeyed,
            maps_lines: false,
        }
    }
}

/// A package with the user's values, which can be rendered any number of times.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The package. Its `metadata` has the chart's name and versions.
    pub package: Package,
    /// The user's values alone.
    pub given: Map,
    /// Whether the values are checked against the schemas.
    pub validate: bool,
    /// Whether a value that looks misspelled is an error.
    pub strict: bool,
    /// The parsed Go templates. Packages that have files in common can share one cache.
    pub cache: TemplateCache,
    /// The program that the output of the templates goes through.
    pub post_renderer: Option<PostRenderer>,
    /// The patches, which apply after that.
    pub patches: Patches,
    /// Which of the values were encrypted.
    pub decrypted: Decrypted,
}

impl Loaded {
    /// A package whose values are checked against its schemas.
    pub fn new(package: Package, given: impl Into<Given>) -> Self {
        let (Given { values: given, patches, decrypted, .. }, cache) = (given.into(), TemplateCache::default());
        Self { package, given, validate: true, strict: false, cache, post_renderer: None, patches, decrypted }
    }

    /// Runs every template.
    pub fn render(&self, context: &Context) -> Result<Rendering> {
        self.run(context, self.validate).map_err(|error| self.conceal(error))
    }

    /// Like [`Self::render`], but skips the schema check. Use it after a render that succeeded.
    pub fn render_again(&self, context: &Context) -> Result<Rendering> {
        self.run(context, false).map_err(|error| self.conceal(error))
    }

    /// Hides the user's secret values in an error about this package or its output.
    pub fn conceal(&self, error: anyhow::Error) -> anyhow::Error {
        self.concealer()(error)
    }

    /// The same, for many errors.
    pub(crate) fn concealer(&self) -> impl Fn(anyhow::Error) -> anyhow::Error {
        let redactors = std::cell::LazyCell::new(|| {
            let mut all = values::redactor(&self.given);
            self.decrypted.add_to(&mut all);
            (all, self.decrypted.redactor())
        });
        move |error| {
            let error = redacted(error, &redactors.0);
            match redactors.1.redact(&format!("{error:#}")) {
                std::borrow::Cow::Owned(hidden) if !error.is::<Refused>() => anyhow::Error::msg(hidden),
                _ => error,
            }
        }
    }

    /// Whether anything changes the output of the templates.
    pub(crate) fn is_edited(&self) -> bool {
        self.post_renderer.is_some() || !self.patches.is_empty()
    }

    /// What the post-renderer and the patches make of some documents.
    pub(crate) fn edited(&self, documents: &[Document], namespace: &str) -> Result<Vec<Document>> {
        let piece = |it: &Document| Piece { source: it.source.clone(), content: Content::Object(it.body.clone()) };
        let mut rendering = Rendering { pieces: documents.iter().map(piece).collect(), ..Rendering::default() };
        self.edit(&mut rendering, &self.patches.clone().optional(), namespace)?;
        Ok(rendering.into_documents()?.0)
    }

    fn edit(&self, rendering: &mut Rendering, patches: &Patches, namespace: &str) -> Result<()> {
        if self.is_edited() && !rendering.trace.marked.is_empty() {
            rendering.trace.unedited = Piece::parse_all(&rendering.pieces)?;
        }
        self.post_renderer.iter().try_for_each(|post_renderer| post_renderer.apply(rendering))?;
        patches::apply(patches, rendering, namespace)
    }

    fn run(&self, context: &Context, validate: bool) -> Result<Rendering> {
        let (chart, values) = Chart::resolve(&self.package, &self.given)?;
        let mut context = context.clone();
        let mut verbatim = Vec::new();
        for (chart, _) in chart.walk(&values) {
            let files = chart.package.manifests.iter();
            verbatim.extend(files.map(|file| Verbatim::new(file.renamed(&chart.path_of(&file.path)))));
        }
        if context.lookup.is_some() && !self.package.is_plain {
            // Helm installs `crds/` before it renders, so charts count on seeing those kinds.
            let crds = Verbatim::documents(&verbatim, &mut { SizeLimit::DOCUMENTS }, false)?;
            crds.into_iter().flatten().for_each(|crd| context.capabilities.add(Definition(crd)));
        }
        let context = &context;
        check_kube_version(&self.package, &context.capabilities)?;
        let output = std::thread::scope(|scope| {
            // Validate in parallel, since compiling a schema takes about as long as the templates do. A schema error is
            // reported first, because it often explains a template error.
            let has_schema = validate && chart.walk(&values).iter().any(|(chart, _)| chart.package.schema.is_some());
            let verdict = has_schema.then(|| parallel::spawn(scope, || chart.validate(&values))).transpose()?;
            let output = go::render(&chart, &values, &self.given, &self.cache, context);
            verdict.map(parallel::join).transpose()?;
            output
        })?;
        ensure!(!self.strict || output.warnings.is_empty(), "{}", output.warnings.join("\nerror: "));

        let mut rendering = Rendering {
            verbatim,
            is_plain: self.package.is_plain,
            warnings: output.warnings,
            trace: Trace { calls: output.calls, forms: output.forms, ..Trace::default() },
            ..Rendering::default()
        };
        if values::is_encrypted(&values) {
            let problem = "the package's own values are encrypted with SOPS, and are used as they are";
            rendering.warnings.push(format!("{problem}\nhelp: move them to a file that you give as values"));
        }
        let notes = chart.path_of("templates/NOTES.txt");
        for file in output.files {
            if *file.path == *notes {
                rendering.notes = if self.decrypted.is_empty() {
                    file.text
                } else {
                    self.decrypted.redactor().redact(&file.text).into()
                };
            } else if !file.path.ends_with("NOTES.txt") {
                if !file.marks.is_empty() {
                    rendering.trace.marked.push((file.path.clone(), file.text.clone(), file.marks));
                }
                if context.maps_lines {
                    rendering.trace.lines.insert(file.path.clone(), file.lines);
                }
                rendering.pieces.push(Piece { source: file.path, content: Content::Text(file.text) });
            }
        }
        let mut budget = jinja::Budget::default();
        for (chart, values) in chart.walk(&values) {
            let package = chart.package;
            if package.object_templates().any(|file| file.path.ends_with(".j2")) {
                let mut values = values.clone();
                values::declare_nulls(&mut values, &package.defaults);
                let documents = jinja::render(package, &values, context, &mut budget)?;
                rendering.pieces.extend(documents.into_iter().map(|document| Piece {
                    source: chart.path_of(&document.source).into(),
                    content: Content::Object(document.body),
                }));
            }
        }
        rendering.pieces.sort_by(|a, b| a.source.cmp(&b.source));
        self.edit(&mut rendering, &self.patches, context.owner.namespace())?;
        digests::add(&mut rendering, context)?;
        Ok(Rendering { values, ..rendering })
    }
}

/// Hides secret values in a template error. A chart can put any value into a message or a template's name.
pub fn redacted(mut error: anyhow::Error, redactor: &Redactor) -> anyhow::Error {
    if let Some(Refused(diagnostic)) = error.downcast_mut() {
        diagnostic.redact(redactor);
    } else if let Some(diagnostic) = error.downcast_mut::<Diagnostic>() {
        diagnostic.redact(redactor);
    } else if let Some(post::Failed(message)) = error.downcast_mut() {
        *message = redactor.redact(message).into_owned();
    }
    error
}

fn check_kube_version(package: &Package, capabilities: &Capabilities) -> Result<()> {
    let required = package.metadata.fields.get("kubeVersion").and_then(values::Value::spelling).unwrap_or_default();
    let fits = || Some(Constraint::parse(required).ok()?.matches(&Version::parse(capabilities.release()).ok()?));
    ensure!(
        required.is_empty() || fits() == Some(true),
        "the chart requires kubeVersion {required}, but Kubernetes is at {}",
        capabilities.kube_version
    );
    Ok(())
}
