//! A dry run sees the cluster as it is, so it may fail over something that an earlier stage of this run puts right.

use crate::cluster::{ApiError, Problem};
use crate::object::manifest::{Hook, Object, ObjectId, Stage, items, text};
use crate::release::intent::Intent;
use crate::release::observe::{DryRun, Outcome};

const RBAC: &str = "rbac.authorization.k8s.io";

/// When a deferred object is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    OwnStage,
    /// After webhooks and policies have been applied and pruned.
    Admission,
}

/// What this run creates, changes or prunes.
pub struct Changes<'a> {
    written: Vec<&'a Object>,
    /// The set's webhooks, policies and bindings, changed or not.
    gatekeepers: Vec<&'a Object>,
    /// The names of the release's live webhooks.
    own_webhooks: Vec<&'a str>,
    prunes_admission: bool,
    /// Whether a Job or pod runs first, which may create whatever is missing.
    runs_task: bool,
}

impl<'a> Changes<'a> {
    pub fn new(intent: Intent<'a>, dry_runs: &'a [DryRun<'a>], pruned: &[&ObjectId]) -> Self {
        let written = dry_runs.iter().filter(|dry_run| !matches!(dry_run.outcome, Outcome::Unchanged));
        let objects = dry_runs.iter().map(|dry_run| &*dry_run.object);
        let owned =
            dry_runs.iter().filter(|dry_run| dry_run.live.as_ref().is_some_and(|it| it.is_owned_by(intent.owner)));
        let configurations = owned.filter(|dry_run| dry_run.object.id.is_webhook_configuration());
        let webhooks = configurations
            .flat_map(|it| it.before.iter().chain([&it.object.body]))
            .flat_map(|it| items(&it["webhooks"]));
        Self {
            own_webhooks: webhooks.map(|webhook| text(&webhook["name"])).collect(),
            written: written
                .map(|dry_run| &*dry_run.object)
                .chain(intent.early_hooks().map(|hook| &hook.object))
                .collect(),
            runs_task: intent.early_hooks().any(Hook::is_task),
            gatekeepers: objects
                .filter(|object| object.stage() == Stage::Admission || object.id.group == RBAC)
                .collect(),
            prunes_admission: pruned.iter().any(|id| Stage::of(id) == Stage::Admission),
        }
    }

    /// Whether a CRD is new, or gets a new spec.
    pub fn redefines(&self, crd: &DryRun<'_>) -> bool {
        match (&crd.outcome, &crd.before, &crd.after) {
            (Outcome::Unchanged, ..) => false,
            (_, Some(before), Some(after)) => before["spec"] != after["spec"],
            _ => true,
        }
    }

    pub fn has_mutating_webhook(&self) -> bool {
        self.gatekeepers.iter().any(|object| object.id.kind.starts_with("Mutating"))
    }

    /// When to retry a rejected object, or `None` if nothing in this run could change the server's answer.
    pub fn retry_stage(&self, dry_run: &DryRun<'_>, error: &ApiError, crd_changes: bool) -> Option<Wait> {
        let object = &*dry_run.object;
        let excused = match error.problem() {
            _ if !error.is_from_server() => false,
            Problem::WebhookUnavailable if error.is_about_dry_run() => true,
            // This object could be the webhook's own backend, so the write will bypass the webhook.
            _ if object.stage() < Stage::CustomResources
                && error.unavailable_webhook().is_some_and(|name| self.own_webhooks.contains(&name)) =>
            {
                true
            }
            Problem::WebhookUnavailable | Problem::Denied if self.alters_admission(object, error) => {
                return Some(Wait::Admission);
            }
            Problem::Invalid | Problem::WebhookUnavailable => crd_changes,
            Problem::NotFound | Problem::NotAdmitted if self.runs_task => true,
            Problem::NotFound => self.writes_role_of(object),
            Problem::Unauthorized => self.writes_role_of(object) || self.grants_rights_to_caller(object, error),
            Problem::NotAdmitted => self.written.iter().any(|other| error.may_be_caused_by(&other.id.kind)),
            _ => false,
        };
        excused.then_some(Wait::OwnStage)
    }

    fn alters_admission(&self, object: &Object, error: &ApiError) -> bool {
        let is_named = |gatekeeper: &&Object| {
            let mut webhooks = items(&gatekeeper.body["webhooks"]).iter();
            gatekeeper.stage() == Stage::Admission
                && (error.names_policy(&gatekeeper.id.name)
                    || webhooks.any(|it| error.names_webhook(text(&it["name"]))))
        };
        // The release's own webhook or policy may answer differently once its backend or parameters are updated.
        let something_before =
            self.written.iter().any(|other| other.id != object.id && other.stage() <= Stage::Admission);
        let reconfigured = self.written.iter().any(|other| other.id.is_webhook_configuration());
        self.prunes_admission
            || (something_before && self.gatekeepers.iter().any(is_named))
            || (reconfigured && error.problem() == Problem::WebhookUnavailable)
    }

    fn writes_role_of(&self, binding: &Object) -> bool {
        let role = &binding.body["roleRef"];
        self.written.iter().any(|other| {
            other.id.is(RBAC, text(&role["kind"]))
                && other.id.name == text(&role["name"])
                && (other.id.namespace.is_empty() || other.id.namespace == binding.id.namespace)
        })
    }

    fn grants_rights_to_caller(&self, object: &Object, error: &ApiError) -> bool {
        let names_caller = |subject: &serde_json::Value| {
            let user = match text(&subject["kind"]) {
                "ServiceAccount" => {
                    format!("system:serviceaccount:{}:{}", text(&subject["namespace"]), text(&subject["name"]))
                }
                _ => text(&subject["name"]).to_owned(),
            };
            error.names_user(&user)
        };
        object.stage() > Stage::Wiring
            && self.gatekeepers.iter().any(|binding| {
                items(&binding.body["subjects"]).iter().any(names_caller)
                    && (self.written.iter().any(|other| other.id == binding.id) || self.writes_role_of(binding))
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn a_missing_account_is_excused_only_if_the_run_writes_one() {
        let (pod, account, asked) =
            (object("Pod", "web", json!({})), object("ServiceAccount", "web", json!({})), Asked::plain());
        let (dry_runs, error) =
            ([&pod, &account].map(DryRun::untried), ApiError::answer(403, "serviceaccount not found"));
        let retry_stage = |written| Changes::new(asked.intent(), written, &[]).retry_stage(&dry_runs[0], &error, false);
        assert_eq!((retry_stage(&dry_runs), retry_stage(&dry_runs[..1])), (Some(Wait::OwnStage), None));
    }

    #[test]
    fn a_workload_passes_only_the_releases_own_dead_webhook() {
        let kind = "ValidatingWebhookConfiguration.admissionregistration.k8s.io";
        let (webhook, asked) = (object(kind, "a", json!({"webhooks": [{"name": "ours"}]})), Asked::plain());
        let workload = object("Deployment.apps", "backend", json!({}));
        let dry_runs =
            [DryRun { outcome: Outcome::Unchanged, ..over(&webhook, json!({}), &[OURS]) }, DryRun::untried(&workload)];
        let retry_stage = |name: &str| {
            let error = ApiError::answer(500, &format!("failed calling webhook {name:?}"));
            Changes::new(asked.intent(), &dry_runs, &[]).retry_stage(&dry_runs[1], &error, false)
        };
        assert_eq!((retry_stage("ours"), retry_stage("theirs")), (Some(Wait::OwnStage), None));
    }
}
