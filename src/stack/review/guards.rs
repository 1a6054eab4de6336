//! Puts each change before the planner's guards.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Noted;
use super::changes::{Change, Side, hook};
use super::live::Answers;
use super::removals::{self, has_flux_mark, has_sync_option};
use crate::advice::Advice;
use crate::cluster::ApiError;
use crate::object::crd::{self, Definition};
use crate::object::manifest::{Object, ObjectId};
use crate::object::validate;
use crate::package::lint::{Finding, Severity};
use crate::release::intent::Intent;
use crate::release::observe::{DryRun, Outcome};
use crate::release::plan::outside;
use crate::words::{count, some_of, with_lines};

/// `answers` has an entry for each change, or none without a cluster.
pub fn check(
    intent: Intent<'_>,
    changes: &[Change<'_>],
    base: &Side<'_>,
    head: &Side<'_>,
    mut answers: Vec<Answers>,
) -> Vec<Noted> {
    answers.resize_with(changes.len(), Answers::default);
    let in_cluster = |cluster: &str, is_wanted: fn(&Change<'_>) -> bool| {
        HashSet::<_>::from_iter(
            changes.iter().filter(|it| it.release.cluster == cluster && is_wanted(it)).map(|it| it.id),
        )
    };
    let (mut noted, mut unchecked) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
    let mut to_migrate = IndexMap::<_, Vec<_>>::new();
    for (change, mut answers) in changes.iter().zip(answers) {
        answers.unchecked.drain(..).for_each(|why| unchecked.entry(why).or_default().push(change.id));
        if !answers.dropped_stored.is_empty() || answers.stored.as_ref().is_some_and(|it| it.needs_migration) {
            let line = format!("{} {}", change.id, answers.dropped_stored.join(", "));
            to_migrate.entry(change.release.to_string()).or_default().push(line.trim_end().to_owned());
        }
        let cluster = &*change.release.cluster;
        let deleted = answers.resources.as_ref().map(|all| (all, in_cluster(cluster, |it| it.after.is_none())));
        let resources =
            deleted.map(|(all, deleted)| all.iter().map(|it| &it.id).filter(|id| !deleted.contains(id)).collect());
        let mut findings = removals::check(intent.policy, change, base, head, resources);
        if let Some(after) = change.after {
            // `lint` holds the resources that change too against their new CRD.
            let rewritten = if answers.stored.is_some() { in_cluster(cluster, |_| true) } else { HashSet::new() };
            let is_forced = head.kustomization(change.release)["force"] == true;
            findings.extend(check_write(intent, change, after, is_forced, answers, &rewritten));
        }
        noted.extend(findings.into_iter().map(|finding| Noted::new(change.release, finding)));
    }
    for (release, crds) in to_migrate {
        let problem = with_lines("these drop a version at which resources are stored or were applied", crds);
        noted.push(Noted { release: Some(release), finding: Advice::Migrate.error(problem).into() });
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
    is_forced: bool,
    answers: Answers,
    rewritten: &HashSet<&ObjectId>,
) -> Vec<Finding> {
    let (id, mut findings, mut warnings) = (change.id, Vec::new(), Vec::new());
    let fixed = change.before.map(|before| validate::changed_fixed_fields(before, after)).filter(|it| !it.is_empty());
    let verdict = answers.dry_run.or(fixed.map(|fields| Err(ApiError::immutable(&fields.join(", ")))));
    let is_replaced =
        |error: &ApiError| error.problem() == crate::cluster::Problem::Immutable && is_made_anew(after, is_forced);
    let outcome =
        verdict.and_then(Result::err).filter(|it| !is_replaced(it)).map_or(Outcome::Accepted, Outcome::Rejected);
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

/// Whether its controller deletes and creates it where it cannot be changed, or leaves it alone.
fn is_made_anew(object: &Object, is_forced: bool) -> bool {
    let is_forced = is_forced || has_sync_option(object, "Force=true") || has_flux_mark(object, "force", "enabled");
    let is_skipped = has_flux_mark(object, "ssa", "IfNotPresent");
    is_skipped || hook(object).is_some() || is_forced && !outside::takes_data(object)
}
