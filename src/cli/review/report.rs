//! A review in words, which each layout arranges in its own way.

use std::collections::HashSet;

use serde::Serialize;

use crate::cli::wording::{error::describe, refusal};
use crate::object::manifest::ObjectId;
use crate::package::lint::Severity;
use crate::stack::review::{Action, Group, Noted, Review, Shown, Summary};
use crate::words::{count, some_of};

#[derive(Serialize)]
pub(super) struct Report {
    /// The commit that the work tree was compared with.
    base: String,
    releases: usize,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    summary: Summary,
    pub changes: Vec<Shown>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub severity: Severity,
    pub release: Option<String>,
    pub message: String,
}

impl Report {
    pub fn new(review: &Review<'_>, findings: Vec<Noted>, base: &str, releases: usize) -> Self {
        let worded = findings.into_iter().map(|Noted { release, finding }| {
            let message = finding.problem.downcast_ref().map_or_else(|| describe(&finding.problem), refusal::in_review);
            Finding { severity: finding.severity, release, message: review.redactor.redact(&message).into_owned() }
        });
        Self {
            base: base.into(),
            releases,
            findings: worded.collect(),
            summary: review.summary(),
            changes: review.shown(),
        }
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|it| it.severity == Severity::Error)
    }

    /// A warning counts too, since it may be about a release whose objects are not known.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty() || self.findings.iter().any(|it| it.severity == Severity::Warning)
    }

    /// The counts. It holds no text of a chart or a cluster.
    pub fn headline(&self) -> String {
        let actions = [Action::Created, Action::Changed, Action::Deleted, Action::Moved];
        let objects =
            actions.map(|action| (self.changes.iter().filter(|it| it.action == action).count(), verb(action)));
        let objects = Vec::from_iter(
            objects.iter().filter(|(number, _)| *number > 0).map(|(number, verb)| format!("{number} {verb}")),
        );
        let touched =
            HashSet::<_>::from_iter(self.changes.iter().flat_map(|it| it.from.iter().chain([&it.release]))).len();
        let changes = match touched {
            0 => format!("No changes in {}.", count(self.releases, "release")),
            _ => format!(
                "{} in {}: {}.",
                count(self.changes.len(), "object"),
                count(touched, "release"),
                objects.join(", ")
            ),
        };
        let of = |severity| self.findings.iter().filter(|it| it.severity == severity).count();
        match (of(Severity::Error), of(Severity::Warning)) {
            (0, 0) => changes,
            (errors, warnings) => format!("{changes} {}, {}.", count(errors, "error"), count(warnings, "warning")),
        }
    }

    /// The headings of the summary that have any lines, with those.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let Summary { images, restarts, stale } = &self.summary;
        let image = |before: &str, after: &str| {
            let tag = before.rsplit_once(':').and_then(|(name, _)| after.strip_prefix(name)?.strip_prefix(':'));
            format!("{before} -> {}", tag.unwrap_or(after))
        };
        let sections = [
            (
                "Images",
                images
                    .iter()
                    .map(|it| format!("{}, in {}", image(&it.before, &it.after), some_of(it.objects.iter())))
                    .collect(),
            ),
            ("Pods restart", Vec::from_iter((!restarts.is_empty()).then(|| some_of(restarts.iter())))),
            (
                "Pods keep old configuration",
                stale.iter().map(|it| format!("{} reads {}", it.workload, some_of(it.reads.iter()))).collect(),
            ),
        ];
        sections.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Created => "created",
        Action::Changed => "changed",
        Action::Deleted => "deleted",
        Action::Moved => "moved",
    }
}

/// What a group is listed under: its release, or that it is shared.
pub(super) fn heading(group: &Group<'_>) -> String {
    if let [only] = &group.members[..] { only.release.clone() } else { "The same change in several objects".into() }
}

/// What happens to which objects.
pub(super) fn title(Group { members, .. }: &Group<'_>) -> String {
    let ids = || members.iter().map(|it| -> &ObjectId { &it.id });
    match &members[..] {
        [Shown { from: Some(from), id, .. }] => format!("moved {id} from {from}"),
        [only] => format!("{} {}", verb(only.action), only.id),
        _ => {
            let releases = count(HashSet::<_>::from_iter(members.iter().map(|it| &it.release)).len(), "release");
            format!("changed {} in {releases}: {}", count(members.len(), "object"), some_of(ids()))
        }
    }
}

/// Its edits, as the lines of a diff. A path starts with `@`.
pub(super) fn lines<'a>(group: &'a Group<'_>) -> impl Iterator<Item = String> + 'a {
    let edits = group.edits.iter().flat_map(|edit| {
        let path = (!edit.path.is_empty()).then(|| format!("@@ {} @@", edit.path.replace('\n', "\\n")));
        path.into_iter().chain(edit.diff.lines().map(String::from))
    });
    let has_folded = group.members.iter().any(|it| it.folded > 0);
    edits.chain(
        has_folded
            .then(|| format!("# {} version labels or checksums", if group.edits.is_empty() { "only" } else { "also" })),
    )
}
