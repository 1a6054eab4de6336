//! Which desired objects are written, and in which stage.

use std::collections::{HashMap, HashSet};

use super::guard::dependency::{Changes, Wait};
use super::guard::{collision, compatibility, immutable, made_claims, ownership, rejection, schema, size, volume};
use super::{Action, Reason, Refusal, Removal, Warning, Write};
use crate::cluster::Problem;
use crate::object::crd::{Definition, Rules};
use crate::object::manifest::{ObjectId, Stage};
use crate::object::node_ports;
use crate::release::intent::Intent;
use crate::release::observe::{DryRun, Observed, Outcome};
use crate::release::records::{Inventory, Status};

#[derive(Default)]
pub(super) struct Writes<'a> {
    pub steps: Vec<(Stage, Write<'a>)>,
    pub unchanged: usize,
    pub warnings: Vec<Warning>,
    pub create_namespace: bool,
    /// Whether some write is refused by a webhook or policy that this run changes or prunes.
    pub waits_for_admission: bool,
    /// The pruned objects that have to go before the writes.
    pub rivals: HashSet<&'a ObjectId>,
    /// Jobs that have run, and that their TTL has removed.
    pub expired: HashSet<&'a ObjectId>,
}

pub(super) fn plan<'a>(
    intent: Intent<'a>,
    before: Option<&Inventory>,
    observed: &'a Observed<'a>,
    doomed: &[&Removal<'a>],
    refusals: &mut Vec<Refusal>,
) -> Writes<'a> {
    let mut writes = Writes::default();
    let dry_runs: HashMap<&ObjectId, &DryRun> =
        observed.dry_runs.iter().map(|dry_run| (&dry_run.object.id, dry_run)).collect();
    for name in observed.missing_namespaces.iter().filter(|name| !dry_runs.contains_key(&ObjectId::of_namespace(name)))
    {
        let by_hook = intent.early_hooks().any(|hook| hook.object.id == ObjectId::of_namespace(name));
        if by_hook && name != intent.owner.namespace() || intent.desired.neighbours.namespaces.contains(name) {
            continue;
        }
        let is_home = name == intent.owner.namespace();
        if is_home && intent.policy.create_namespace {
            writes.create_namespace = true;
        } else {
            let objects = intent.desired.objects.iter().map(|object| &object.id);
            let inside = objects.filter(|id| !is_home && id.namespace == *name);
            refusals.push(Refusal::new(Reason::MissingNamespace { name: name.clone(), is_home }).naming(inside));
        }
    }
    let ports = node_ports::check(&intent.desired.objects, intent.policy.node_ports.as_ref());
    refusals.extend(ports.into_iter().map(|(problem, place)| Refusal::new(Reason::NodePort(problem)).naming([place])));

    let pruned = Vec::from_iter(doomed.iter().map(|removal| removal.id));
    let changes = Changes::new(intent, &observed.dry_runs, &pruned);
    let pruned: HashSet<&ObjectId> = pruned.iter().copied().collect();
    let mut compiled = HashMap::new();
    for dry_run in &observed.dry_runs {
        let object = &*dry_run.object;
        let mut action = match ownership::check(intent, dry_run) {
            Ok(action) => action,
            Err(refusal) => {
                refusals.push(refusal);
                continue;
            }
        };
        let deployed = before.filter(|before| before.status == Status::Deployed);
        let vanished = action == Action::Create && deployed.is_some_and(|before| before.objects.contains(&object.id));
        let has_ttl = object.id.is("batch", "Job") && object.body["spec"]["ttlSecondsAfterFinished"].is_number();
        if vanished && has_ttl && intent.desired.operation.is_none() {
            writes.expired.insert(&object.id);
            writes.unchanged += 1;
            continue;
        }
        refusals.extend(volume::scale_down(intent, dry_run));
        let new_crd = observed
            .kinds
            .crd_of(&object.id)
            .filter(|crd| dry_runs.get(&crd.id).is_none_or(|crd| changes.redefines(crd)));
        if let Some((crd, schema)) = new_crd.and_then(|crd| Some((crd, Definition(&crd.body).schema(&object.version)?)))
        {
            let rules = compiled.entry((&crd.id, &object.version)).or_insert_with(|| Rules::new(schema));
            refusals.extend(schema::check(rules, dry_run, changes.has_mutating_webhook()));
        }
        let at_stake = compatibility::check(intent, dry_run, &pruned, &mut writes.warnings).unwrap_or_else(|refusal| {
            refusals.push(refusal);
            Vec::new()
        });

        let wait = match &dry_run.outcome {
            Outcome::Unchanged => {
                writes.unchanged += 1;
                continue;
            }
            Outcome::Accepted => new_crd.map(|_| Wait::OwnStage),
            Outcome::Untried => Some(Wait::OwnStage),
            Outcome::Rejected(error) if error.problem() == Problem::Immutable && dry_run.live.is_some() => {
                match immutable::check(intent, dry_run, error) {
                    Ok(recreate) => action = recreate,
                    Err(refusal) => refusals.push(refusal),
                }
                None
            }
            Outcome::Rejected(error) if !collision::rivals(object, error, doomed).is_empty() => {
                let rivals = collision::rivals(object, error, doomed);
                refusals.extend((!intent.policy.recreate).then(|| collision::refusal(object, &rivals)));
                writes.rivals.extend(rivals);
                Some(Wait::OwnStage)
            }
            Outcome::Rejected(error) => changes.retry_stage(dry_run, error, new_crd.is_some()).or_else(|| {
                refusals.push(rejection::of_write(object, error));
                None
            }),
        };
        let at = match observed.kinds.destination(object) {
            Ok(at) => at,
            Err(_) => continue,
        };
        let resized = Some(made_claims::resized(dry_run)).filter(|claims| !claims.is_empty());
        let resized = resized.map(|claims| Warning::ClaimsNotResized(object.id.clone(), claims));
        writes.warnings.extend(size::warning(object).into_iter().chain(resized));
        writes.waits_for_admission |= wait == Some(Wait::Admission);
        let stage = if wait == Some(Wait::Admission) { Stage::CustomResources } else { object.stage() };
        let drift = vanished || !dry_run.overridden.is_empty();
        let migrates = matches!(&dry_run.stored, Some(Ok(stored)) if stored.needs_migration);
        let deferred = wait.is_some();
        let unchecked = deferred && (new_crd.is_some() || !dry_run.passed_elsewhere);
        writes.steps.push((stage, Write { dry_run, at, action, deferred, unchecked, drift, migrates, at_stake }));
    }
    writes
}
