//! Puts each change before the planner's guards.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Noted;
use super::changes::{Change, Side, hook};
use super::live::Answers;
use crate::advice::Advice;
use crate::cluster::ApiError;
use crate::object::crd::{self, Definition};
use crate::object::manifest::{KEEP_POLICY, Object, ObjectId};
use crate::object::validate;
use crate::package::lint::{Finding, Severity};
use crate::release::intent::Intent;
use crate::release::observe::{DryRun, Outcome};
use crate::release::plan::outside;
use crate::stack::release::Kind;
use crate::words::{count, some_of, with_lines};

/// `answers` has an entry for each change, or none without a cluster.
pub fn check(intent: Intent<'_>, changes: &[Change<'_>], head: &Side<'_>, mut answers: Vec<Answers>) -> Vec<Noted> {
    answers.resize_with(changes.len(), Answers::default);
    let in_cluster = |cluster: &str, is_wanted: fn(&Change<'_>) -> bool| {
        HashSet::from_iter(changes.iter().filter(|it| it.release.cluster == cluster && is_wanted(it)).map(|it| it.id))
    };
    let (mut noted, mut unchecked) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
    for (change, mut answers) in changes.iter().zip(answers) {
        answers.unchecked.drain(..).for_each(|why| unchecked.entry(why).or_default().push(change.id));
        let cluster = &*change.release.cluster;
        let findings = match (change.before, change.after) {
            (_, Some(after)) => {
                // `lint` holds the resources that change too against their new CRD.
                let rewritten = if answers.stored.is_some() { in_cluster(cluster, |_| true) } else { HashSet::new() };
                check_write(intent, change, after, answers, &rewritten)
            }
            (Some(before), _)
                if outside::takes_data(before)
                    && hook(before).is_none()
                    && !head.objects.contains_key(&(cluster, change.id)) =>
            {
                let deleted = if answers.resources.is_some() {
                    in_cluster(cluster, |it| it.after.is_none())
                } else {
                    HashSet::new()
                };
                let resources = answers
                    .resources
                    .as_ref()
                    .map(|all| all.iter().map(|it| &it.id).filter(|id| !deleted.contains(id)).collect());
                Vec::from_iter(
                    match is_marked_to_stay(before, change.release.kind, head.find(change.release).is_some()) {
                        true => Some(Severity::Warning.of(format!(
                            "{} leaves the repository. It is marked against pruning, so it stays in the cluster",
                            change.id
                        ))),
                        false => outside::check_deletion(intent.policy, change.id, resources)
                            .map(|it| anyhow::Error::new(it).into()),
                    },
                )
            }
            _ => Vec::new(),
        };
        noted.extend(findings.into_iter().map(|finding| Noted::new(change.release, finding)));
    }
    let note = |((how, why), ids): ((&str, String), Vec<&ObjectId>)| {
        let message = format!("{} not checked {how}: {why}\n  {}", count(ids.len(), "object"), some_of(ids.iter()));
        Noted { release: None, finding: Severity::Note.of(message) }
    };
    noted.into_iter().chain(unchecked.into_iter().map(note)).collect()
}

fn check_write(
    intent: Intent<'_>,
    change: &Change<'_>,
    after: &Object,
    answers: Answers,
    rewritten: &HashSet<&ObjectId>,
) -> Vec<Finding> {
    let (id, mut findings, mut warnings) = (change.id, Vec::new(), Vec::new());
    let fixed = change.before.map(|before| validate::changed_fixed_fields(before, after)).filter(|it| !it.is_empty());
    let verdict = answers.dry_run.or(fixed.map(|fields| Err(ApiError::immutable(&fields.join(", ")))));
    let is_replaced = |error: &ApiError| error.problem() == crate::cluster::Problem::Immutable && is_made_anew(after);
    let outcome =
        verdict.and_then(Result::err).filter(|it| !is_replaced(it)).map_or(Outcome::Accepted, Outcome::Rejected);
    if !answers.dropped_stored.is_empty() || answers.stored.as_ref().is_some_and(|it| it.needs_migration) {
        let versions =
            Some(answers.dropped_stored.join(", ")).filter(|it| !it.is_empty()).unwrap_or("a version".into());
        findings.push(
            Advice::Migrate
                .error(format!("{id} drops {versions}, at which resources are stored or were applied"))
                .into(),
        );
    }
    if let Some(before) =
        change.before.filter(|_| id.is_crd() && answers.stored.is_none() && !intent.policy.allow_data_loss)
    {
        let mut risks = crd::Change { old: Definition(&before.body), new: Definition(&after.body) }.differences();
        risks.retain(|difference| difference.is_risky);
        let message =
            with_lines(format!("{id} may no longer fit its stored resources"), risks.iter().map(|it| &it.text));
        findings.extend(
            (!risks.is_empty())
                .then(|| Finding { severity: Severity::Warning, ..Advice::AskCluster.error(message).into() }),
        );
    }
    let before = change.before.filter(|_| !id.is_crd()).map(|it| it.body.clone());
    let dry_run = DryRun { before, outcome, stored: answers.stored.map(Ok), ..DryRun::untried(after) };
    let refusals = outside::check_write(intent, &dry_run, rewritten, &mut warnings);
    refusals.into_iter().map(|refusal| anyhow::Error::new(refusal).into()).chain(findings).collect()
}

fn has_sync_option(object: &Object, option: &str) -> bool {
    object.annotation("argocd.argoproj.io/sync-options").is_some_and(|all| all.split(',').any(|it| it.trim() == option))
}

fn has_flux_mark(object: &Object, key: &str, value: &str) -> bool {
    ["annotations", "labels"]
        .iter()
        .any(|it| object.body["metadata"][it][format!("kustomize.toolkit.fluxcd.io/{key}")] == value)
}

/// Whether its controller deletes and creates it where it cannot be changed, or leaves it alone.
fn is_made_anew(object: &Object) -> bool {
    let is_forced = has_sync_option(object, "Force=true") || has_flux_mark(object, "force", "enabled");
    let is_skipped = has_flux_mark(object, "ssa", "IfNotPresent");
    is_skipped || hook(object).is_some() || is_forced && !object.id.holds_data()
}

/// Each controller heeds only its own marks. Argo CD has one for pruning, and others for deleting an Application.
fn is_marked_to_stay(object: &Object, kind: Kind, release_stays: bool) -> bool {
    let (is_kept, by_flux) =
        (object.annotation(KEEP_POLICY) == Some("keep"), has_flux_mark(object, "prune", "disabled"));
    let by_argo = if release_stays {
        has_sync_option(object, "Prune=false")
    } else {
        is_kept || has_sync_option(object, "Delete=false")
    };
    match kind {
        Kind::Application | Kind::ApplicationSet => by_argo,
        Kind::Kustomization => by_flux,
        Kind::HelmRelease | Kind::Release => is_kept,
        Kind::Manifests => by_argo || by_flux,
    }
}
