//! Prepares the cluster's CRDs for new ones that a controller is to apply. No release is involved.

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::time::Instant;

use crate::cluster::concurrently;
use crate::object::crd::{Change, Definition};
use crate::object::fields;
use crate::object::manifest::{HOUSEKEEPER, Object, ObjectId, ReleaseId};
use crate::release::execute::{Migration, Session, back_up};
use crate::release::intent::{Desired, Intent, Policy};
use crate::release::observe::{self, DryRun};
use crate::release::plan::{Refusals, Warning, outside};
use crate::release::progress::BackupReason;
use crate::syntax::redact::Redactor;

/// Checks the stored resources of every CRD, and unless `is_dry` moves them off the versions that are dropped.
/// Returns the CRDs for which that is needed. `owner` only names the backup.
pub async fn migrate(
    session: &Session<'_>,
    owner: &ReleaseId,
    crds: &[Object],
    policy: &Policy,
    is_dry: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<ObjectId>> {
    let (client, desired) = (session.client, &Desired::default());
    let intent = Intent { owner, desired, policy, is_replan: false };
    let surveys =
        concurrently(crds, async |crd| observe::survey_crd(client, intent, crd).await.with_context(|| crd.id.clone()));
    let surveys: Vec<DryRun<'_>> = surveys.await.into_iter().collect::<Result<_>>()?;
    let (mut damaged, mut refusals) = (Vec::new(), Vec::new());
    for survey in &surveys {
        outside::check_crd(intent, survey, warnings).map_or_else(|it| refusals.push(it), |it| damaged.extend(it));
    }
    if !refusals.is_empty() {
        return Err(Refusals::new(refusals, &Redactor::default()).into());
    }
    let due =
        Vec::from_iter(surveys.iter().filter(|it| matches!(&it.stored, Some(Ok(stored)) if stored.needs_migration)));
    if !is_dry {
        back_up(session, owner, damaged, BackupReason::NewSchema).await?;
        let deadline = Instant::now() + session.timeout;
        let ran = concurrently(&due, async |survey| {
            migrate_one(session, deadline, survey).await.with_context(|| survey.object.id.clone())
        });
        ran.await.into_iter().collect::<Result<()>>()?;
    }
    Ok(due.iter().map(|survey| survey.object.id.clone()).collect())
}

async fn migrate_one(session: &Session<'_>, deadline: Instant, survey: &DryRun<'_>) -> Result<()> {
    let (client, crd) = (session.client, &*survey.object);
    let at = &observe::locate_crd(&crd.id);
    let live: Option<Value> = client.get(at).await?;
    let live = live.filter(|live| survey.before.as_ref().is_some_and(|seen| seen["spec"] == live["spec"]));
    let live = live.context("it changed after it was checked, so run this again")?;
    let migration = Migration { session, deadline, id: &crd.id, at };
    migration.add_versions(Change { old: Definition(&live), new: Definition(&crd.body) }).await?;
    // That write made waybill the manager of `spec.versions`, over which the controller's apply would conflict.
    let letting_go = |live: &Value| {
        let others =
            fields::entries(live).iter().filter(|it| it["manager"] != HOUSEKEEPER || it["subresource"].is_string());
        Some(fields::replacing_entries(live, others.cloned().collect()))
    };
    client.amend(at, letting_go).await?;
    migration.rewrite_all(Change { old: Definition(&live), new: Definition(&crd.body) }).await
}
