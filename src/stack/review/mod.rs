//! What a change to a repository will do to the cluster.

mod base;
mod changes;
mod guards;
mod live;
mod removals;
mod shown;

use std::collections::HashSet;

use anyhow::Result;
pub use base::Base;
use changes::{Change, Side};
pub use live::Answers;
pub use shown::{Action, Group, Shown, Summary, groups};

use crate::advice::Advice;
use crate::cluster::Client;
use crate::object::crd::Definition;
use crate::object::manifest::{ReleaseId, text};
use crate::package::lint::{Finding, Severity, Target};
use crate::package::values;
use crate::parallel;
use crate::release::intent::{Desired, Intent, Policy};
use crate::stack::lint::Linter;
use crate::stack::release::{Output, Release};
use crate::stack::render::Rendered;
use crate::syntax::redact::Redactor;
use crate::words::{count, some_of};

/// A finding, and the release that it is about.
pub struct Noted {
    pub release: Option<String>,
    pub finding: Finding,
}

impl Noted {
    fn new(release: &Release, finding: Finding) -> Self {
        Self { release: Some(release.to_string()), finding }
    }
}

/// The two sides, and where they differ.
pub struct Review<'a> {
    base: Side<'a>,
    head: Side<'a>,
    changes: Vec<Change<'a>>,
    policy: &'a Policy,
    /// No release of waybill's owns these objects, so the guards get a stand-in.
    nobody: (ReleaseId, Desired),
    /// Hides the secret values of both sides. It must see every message that is shown.
    pub redactor: Redactor,
}

impl<'a> Review<'a> {
    pub fn new(base: &'a [Rendered], head: &'a [Rendered], policy: &'a Policy) -> Result<Self> {
        let (base, head, mut redactor) = (Side::new(base), Side::new(head), Redactor::default());
        for (_, output) in base.outputs().chain(head.outputs()) {
            let secrets = output.objects.iter().filter(|it| it.id.is_secret());
            crate::object::secrets::add_to(&mut redactor, secrets.clone().map(|it| (&it.id, &it.body)));
            let clear = secrets.flat_map(|it| it.body["stringData"].as_object()).flat_map(|it| it.values());
            redactor.add_plain(&Vec::from_iter(clear.map(|it| text(it).to_owned())));
            output.decrypted.add_to(&mut redactor);
            // The resource that defines a release shows its values.
            output.packages.iter().for_each(|(loaded, ..)| redactor.add_plain(&values::secrets(&loaded.given)));
        }
        let changes = changes::find(&base, &head);
        changes.iter().for_each(|change| redactor.add_name(change.id.to_string()));
        Ok(Self {
            changes,
            base,
            head,
            policy,
            nobody: (ReleaseId::new("review", "default")?, Desired::default()),
            redactor,
        })
    }

    fn intent(&self) -> Intent<'_> {
        Intent { owner: &self.nobody.0, desired: &self.nobody.1, policy: self.policy, is_replan: false }
    }

    pub fn shown(&self) -> Vec<Shown> {
        self.changes.iter().map(|change| Shown::of(change, &self.redactor)).collect()
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.changes, &self.base, &self.head, &self.redactor)
    }

    /// What a cluster says to the changes of the releases that go to `destination`.
    pub async fn ask(&self, client: &Client, destination: &str) -> Result<Vec<Answers>> {
        live::ask(client, self.intent(), &self.changes, destination).await
    }

    /// The problems that the change brings, the gravest first.
    pub fn findings(&self, target: &Target<'a>, base: &Base, answers: Vec<Answers>) -> Result<Vec<Noted>> {
        let mut noted = self.failures(base);
        noted.extend(guards::check(self.intent(), &self.changes, &self.base, &self.head, answers));
        noted.extend(self.lint(target)?);
        let encrypted = |name| Severity::Note.of(format!("the encrypted file {name} changes, and was not decrypted"));
        noted.extend(base.encrypted.iter().map(|name| Noted { release: None, finding: encrypted(name) }));
        noted.sort_by_key(|it| std::cmp::Reverse(it.finding.severity));
        Ok(noted)
    }

    fn failures(&self, base: &Base) -> Vec<Noted> {
        let (mut noted, mut unseen) = (Vec::new(), Vec::new());
        for Rendered { release, outcome } in self.head.all {
            match (self.base.find(release).map(|it| &it.outcome), outcome) {
                (Some(Err(old)), Err(new)) if base.as_in_work_tree(&format!("{old:#}")) == format!("{new:#}") => {
                    unseen.push(release)
                }
                (_, Err(error)) => {
                    noted.push(Noted::new(release, Advice::maybe(Advice::of(error), format!("{error:#}")).into()))
                }
                _ => {}
            }
        }
        for Rendered { release, outcome } in self.base.all {
            let (Err(error), now) = (outcome, self.head.find(release)) else { continue };
            let what = match now.map(|it| &it.outcome) {
                Some(Err(_)) => continue,
                Some(Ok(_)) => "its objects show as created, and what it deletes is not known",
                None => "it is removed, and what that deletes is not known",
            };
            let cause = base.as_in_work_tree(&format!("{error:#}"));
            noted.push(Noted::new(
                release,
                Severity::Warning.of(format!("{what}, since it fails in the base: {cause}")),
            ));
        }
        let message = || {
            format!(
                "{} not reviewed, for failing on both sides: {}",
                count(unseen.len(), "release"),
                some_of(unseen.iter())
            )
        };
        let unseen = (!unseen.is_empty()).then(|| Advice::LintStack.error(message()));
        noted.extend(
            unseen.map(|problem| Noted {
                release: None,
                finding: Finding { severity: Severity::Note, ..problem.into() },
            }),
        );
        noted
    }

    /// What `lint` finds in the work tree, and not in the base.
    fn lint(&self, target: &Target<'a>) -> Result<Vec<Noted>> {
        let ids = HashSet::<_>::from_iter(self.changes.iter().map(|it| it.id));
        let crds = self.changes.iter().filter(|it| it.id.is_crd()).filter_map(|it| it.after);
        let kinds = Vec::from_iter(crds.map(|crd| Definition(&crd.body).kind()));
        let is_touched = |(_, output): &(_, &Output)| {
            output
                .objects
                .iter()
                .any(|it| ids.contains(&it.id) || kinds.iter().any(|kind| it.id.is(&kind.group, &kind.kind)))
        };
        let touched = Vec::from_iter(self.head.outputs().filter(is_touched));
        let (base, may_share) = (&self.base, self.policy.take_ownership);
        let linter = |side: &Side<'a>| Linter::new(side.all, target, may_share);
        let (new, old, moves) = (linter(&self.head), std::sync::LazyLock::new(|| linter(base)), &self.changes);
        let found = parallel::try_map_on(parallel::cores(), &touched, |(release, output)| {
            let mut findings = new.check(release, output);
            if !findings.is_empty() {
                let sources = moves.iter().filter(|it| std::ptr::eq(it.release, *release)).filter_map(|it| it.from);
                let earlier = sources.chain([*release]).filter_map(|it| base.find(it));
                let earlier = earlier.filter_map(|it| Some(old.check(&it.release, it.outcome.as_ref().ok()?)));
                let known = HashSet::<_>::from_iter(earlier.flatten().map(|it| essence(&it)));
                findings.retain(|finding| !known.contains(&essence(finding)));
            }
            Ok(Vec::from_iter(
                crate::stack::lint::show_lines(findings, output).into_iter().map(|it| Noted::new(release, it)),
            ))
        });
        Ok(found?.into_iter().flatten().collect())
    }
}

/// A finding without what moves when its template is edited: the file's name, and the indexes in its path.
fn essence(Finding { problem, place, severity }: &Finding) -> String {
    let message = format!("{severity:?} {problem:#}");
    let message = place.as_ref().map_or(message.clone(), |(source, ..)| message.replacen(&**source, "", 1));
    message.split('[').map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit())).collect()
}
