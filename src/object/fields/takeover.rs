//! Taking an object over from the tool that deployed it.
//!
//! An apply removes only fields that its own manager once set. So the old tool's fields are first handed to our
//! manager, by a patch that changes nothing else, and the apply that follows removes those that the render lacks.

use serde_json::{Value, json};

use super::{applied_by, entries, replacing_entries, set};
use crate::object::manifest::{ReleaseId, text};

/// Where kubectl keeps what it applied last.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const DEPLOYERS: [&str; 13] = [
    "helm",
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kubectl-replace",
    "before-first-apply",
    "argocd-controller",
    "argocd-application-controller",
    "kustomize-controller",
    "kapp",
    "Terraform",
];

/// The fields that pass to a release, and the entries that stay with others.
pub struct Takeover<'a> {
    live: &'a Value,
    owner: &'a ReleaseId,
    inherited: Value,
    others: Vec<Value>,
}

impl<'a> Takeover<'a> {
    /// Works out which fields of `live` pass to `owner`. With `shared`, other releases stay owners.
    pub fn new(live: &'a Value, owner: &'a ReleaseId, shared: bool) -> Self {
        let is_release = |entry: &Value| ReleaseId::from_manager(text(&entry["manager"])).is_some();
        let is_deployer = |entry: &Value| DEPLOYERS.contains(&text(&entry["manager"])) || is_release(entry);
        let main = || entries(live).iter().filter(|entry| entry.get("subresource").is_none());
        // If no known tool deployed the object, take the manager that owns the most fields as its author.
        let author =
            main().max_by_key(|entry| entry["fieldsV1"].to_string().len()).filter(|_| !main().any(is_deployer));

        let is_taken = |entry: &Value| {
            let stays = shared && is_release(entry) && entry["manager"] != owner.manager();
            !stays && (is_deployer(entry) || author == Some(entry))
        };
        let applied: Option<Value> = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED])).ok();
        let mut inherited = json!({});
        let mut others = Vec::new();
        for entry in entries(live) {
            if entry.get("subresource").is_some() || !is_taken(entry) {
                others.push(entry.clone());
                continue;
            }
            // Client-side apply also owns what the server defaulted. Dropping those fields could change a pod template.
            match applied.as_ref().filter(|_| entry["manager"] == "kubectl-client-side-apply") {
                Some(applied) => set::add(&mut inherited, &set::present_in(&entry["fieldsV1"], applied)),
                None => set::add(&mut inherited, &entry["fieldsV1"]),
            }
        }
        if applied.is_some() {
            set::add(&mut inherited, &json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}}));
        }
        if let Some(metadata) = inherited.get_mut("f:metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| key != "f:finalizers" && key != "f:ownerReferences");
        }
        Self { live, owner, inherited, others }
    }

    /// The merge patch that hands the fields over.
    pub fn patch(mut self) -> Value {
        self.others.push(super::applied_entry(self.live, self.owner, self.inherited));
        replacing_entries(self.live, self.others)
    }

    /// Corrects the result of a dry run, which still holds the old tool's fields, to what the real apply gives.
    /// `replaced` is the object as it would be with only the render's fields and their defaults.
    pub fn predict(&self, dry_run: &mut Value, replaced: Option<&Value>) {
        let mut staying = json!({});
        set::add(&mut staying, applied_by(dry_run, self.owner.manager()));
        self.others.iter().for_each(|entry| set::add(&mut staying, &entry["fieldsV1"]));
        if let Some(replaced) = replaced {
            set::add(&mut staying, &set::present_in(&self.inherited, replaced));
        }
        set::remove(dry_run, &self.inherited, &staying);
    }
}
