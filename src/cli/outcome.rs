//! What is said at the end of a run: what was done or would be, what was kept, and how to remove that.

use std::collections::BTreeMap;

use super::connection::Connection;
use super::output::{BOLD, paint, plain};
use super::wording::notice;
use crate::object::manifest::ReleaseId;
use crate::release::generated::Cause;
use crate::release::plan::{CredentialAction, CredentialChange, Kept, Plan, Remedy};
use crate::release::preview::{self, Effect, Summary};
use crate::words::{count, shell_word};

const GIVE_UP: &str = "To leave CRDs to another release: prune with --keep-crds";

/// Painted lines for stderr.
pub(super) fn describe(plan: &Plan<'_>, owner: &ReleaseId, connection: &Connection, dry_run: bool) -> String {
    let mut lines = Vec::new();
    if dry_run {
        for step in plan.steps() {
            let notes: String = preview::notes(step).iter().map(|note| format!(" ({note})")).collect();
            let effect = match preview::effect(step) {
                Effect::Create => "create",
                Effect::Change => "change",
                Effect::Prune if plan.is_uninstall() => "delete",
                Effect::Prune => "prune",
            };
            lines.push(plain(&format!("would {effect} {}{notes}", step.id())));
        }
        lines.extend(hooks(plan));
        lines.extend(plan.credentials.iter().map(credential));
    }
    lines.extend(kept(plan, owner, connection));

    let summary @ Summary { create, change, prune, unchanged } = Summary::of(plan);
    let release = format!("Release {:?} in namespace {:?}", owner.name(), owner.namespace());
    let last = if dry_run {
        let counts = if plan.is_uninstall() {
            format!("{prune} to delete, {} to keep", plan.kept.len())
        } else {
            summary.to_string()
        };
        format!("{counts}. This was a dry run: nothing was changed.")
    } else if plan.is_uninstall() {
        format!("{release} is uninstalled: {prune} deleted, {} kept.", plan.kept.len())
    } else if summary.has_changes() {
        format!("{release} is applied: {create} created, {change} configured, {prune} deleted, {unchanged} unchanged.")
    } else {
        format!("{release} is up to date: {unchanged} unchanged.")
    };
    lines.push(paint(BOLD, &last));
    lines.join("\n")
}

/// A line for a live credential that changes.
pub(super) fn credential(CredentialChange { key, action }: &CredentialChange) -> String {
    plain(&format!("credential {key}: {}", reason(*action)))
}

pub(super) fn reason(action: CredentialAction) -> &'static str {
    match action {
        CredentialAction::Rotated(Cause::Requested) => "regenerated on request",
        CredentialAction::Rotated(Cause::Due) => "renewed, since a certificate is due",
        CredentialAction::Rotated(Cause::Reissued) => "renewed, since a certificate's names or issuer changed",
        CredentialAction::RolledBack => "set back to the restored revision's",
        CredentialAction::Given => "set from the values",
        CredentialAction::Overwritten => "a generated value replaces one that was given or edited",
        CredentialAction::Removed => "removed",
    }
}

/// The hooks that would run.
pub(super) fn hooks<'a>(plan: &'a Plan<'_>) -> impl Iterator<Item = String> + 'a {
    plan.hooks
        .before
        .iter()
        .chain(&plan.hooks.after)
        .map(|step| plain(&format!("would run hook {}", step.hook.object.id)))
}

/// Kept objects, grouped by the command that removes them.
pub(super) fn kept(plan: &Plan<'_>, owner: &ReleaseId, connection: &Connection) -> Vec<String> {
    let mut groups: BTreeMap<Remedy, Vec<&Kept>> = BTreeMap::new();
    plan.kept.iter().for_each(|kept| groups.entry(kept.removal).or_default().push(kept));
    let mut lines = Vec::new();
    for (remedy, group) in groups {
        lines.push(format!("Kept {}:", count(group.len(), "object")));
        lines.extend(group.iter().map(|kept| format!("  {}: {}", kept.id, notice::kept(&kept.reason))));
        match remedy {
            Remedy::Allow(permission) if plan.is_uninstall() => {
                lines.push(format!(
                    "To delete: {} {}",
                    connection.waybill_on("uninstall", owner),
                    notice::flag(permission)
                ));
            }
            Remedy::Allow(permission) => {
                lines.push(format!("To delete: apply again with {}", notice::flag(permission)));
                lines.extend(group.iter().any(|kept| kept.id.is_crd()).then(|| GIVE_UP.into()));
            }
            Remedy::GiveUp => lines.push(GIVE_UP.into()),
            Remedy::Kubectl => lines.extend(group.iter().map(|Kept { id, .. }| {
                let namespace =
                    if id.namespace.is_empty() { String::new() } else { format!(" -n {}", shell_word(&id.namespace)) };
                let kind = shell_word(&id.group_kind().to_string().to_lowercase());
                let words = format!("delete {kind} {}{namespace}", shell_word(&id.name));
                format!("To delete: {}", connection.kubectl(&words))
            })),
            Remedy::None => {}
        }
    }
    lines.iter().map(|line| plain(line)).collect()
}
