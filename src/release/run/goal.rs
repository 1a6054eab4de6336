//! Builds the desired set from the user's goal and the release's records.

use std::collections::HashSet;

use anyhow::{Context as _, Result, bail, ensure};

use super::{PackageOptions, Purpose, Run};
use crate::cluster::Catalog;
use crate::object::manifest::ReleaseId;
use crate::package::render::Loaded;
use crate::release::generated::Generated;
use crate::release::intent::{Desired, Operation};
use crate::release::progress::Progress;
use crate::release::records::{Basis, Inventory, NotFound, Records, Revision, RevisionStatus, Status, Summary};

/// Where the desired set comes from.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// A package with its values.
    Package(&'a Loaded, PackageOptions),
    /// The set of an earlier revision.
    Rollback {
        /// The revision to restore. By default, the last deployed one before the newest.
        revision: Option<u32>,
        /// Whether its CRDs go back too.
        with_crds: bool,
    },
    /// What Helm deployed last, with or without the CRDs in the chart's `crds/`.
    Adoption {
        /// Whether those CRDs are adopted too.
        with_crds: bool,
    },
    /// No change, but the test hooks run.
    Test,
    /// The empty set of an uninstall.
    Nothing,
}

/// Helm still manages a release of this name.
#[derive(Debug, thiserror::Error)]
#[error("Helm manages release {:?} in namespace {:?}", .owner.name(), .owner.namespace())]
pub struct ManagedByHelm {
    pub owner: ReleaseId,
    /// Whether the run applies a package, and so could take the release over.
    pub is_deployment: bool,
    pub(super) unfinished: Option<UnfinishedAdoption>,
}

/// An adoption that was interrupted, of a release that Helm has not touched since.
#[derive(Clone, Copy, Debug)]
pub(super) struct UnfinishedAdoption {
    pub with_crds: bool,
}

impl Run<'_> {
    pub(super) async fn desired(&self, catalog: &Catalog, records: &Records) -> Result<Desired> {
        let may_read_helm = self.policy.take_ownership && self.purpose != Purpose::Execute;
        if records.helm.is_live() && !matches!(self.goal, Goal::Adoption { .. }) && !may_read_helm {
            let unfinished = self.unfinished_adoption(catalog, records).await;
            if let (Goal::Nothing, Purpose::Preview(_), Some(unfinished)) = (self.goal, self.purpose, unfinished) {
                return self.uninstalled_once_adopted(catalog, records, unfinished).await;
            }
            bail!(ManagedByHelm {
                owner: self.owner.clone(),
                is_deployment: matches!(self.goal, Goal::Package(..)),
                unfinished,
            });
        }
        let mut desired = match self.goal {
            Goal::Package(loaded, options) => self.rendered(catalog, records, loaded, options).await?,
            Goal::Rollback { revision, with_crds } => self.rolled_back(records, revision, with_crds).await?,
            Goal::Adoption { with_crds } => as_served(self.adopted(catalog, records, with_crds).await?, catalog)?,
            Goal::Test => self.only_hooks(records, Operation::Test).await?,
            Goal::Nothing => self.only_hooks(records, Operation::Uninstall).await?,
        };
        // A chart may render a hook Secret only once, so keep it: after a prune nothing would bring it back.
        let hooks = records.record.iter().flat_map(|record| &record.inventory.hooks);
        desired.finished_hooks.extend(hooks.filter(|id| id.is_secret() && !self.policy.uninstall).cloned());
        super::digest_key::stamp_for_cluster(self.session.client, self.owner, &mut desired.objects).await?;
        Ok(desired)
    }

    async fn rolled_back(&self, records: &Records, wanted: Option<u32>, with_crds: bool) -> Result<Desired> {
        let history = &records.history;
        let (latest, earlier) = history.summaries.split_last().ok_or_else(|| NotFound(self.owner.clone()))?;
        // After a rollback that did not finish, the same command must mean the same revision.
        let last_good =
            || earlier.iter().rfind(|summary| summary.ending == RevisionStatus::Deployed).map(|summary| summary.number);
        let is_open = |it: &Inventory| it.status == Status::Applying && it.revision == latest.number;
        let has_ended =
            latest.ending == RevisionStatus::Deployed && !records.record.iter().any(|it| is_open(&it.inventory));
        let number = wanted.or(latest.restores.filter(|_| !has_ended)).or_else(last_good);
        let number = number
            .with_context(|| format!("release {:?} has no earlier revision that was deployed", self.owner.name()))?;
        let client = self.session.client;
        let (revision, left) = futures::join!(history.load(client, number), history.load(client, latest.number));
        let mut revision = revision?;
        // The objects hold the values of the revision that is left until the rollback has ended.
        left.iter().for_each(|left| revision.decrypted.add(&left.decrypted));
        revision.set.objects.retain(|object| with_crds || !object.id.is_crd());
        let description = format!("Rollback to {number}");
        let revision = Revision { number: history.next_number(), description, ..revision };
        let generated = Generated { is_rollback: true, ..Generated::unchanged(records.generated.store()?) };
        Ok(Desired { generated, restores: Some(number), ..Desired::of(revision, Some(Operation::Rollback)) })
    }

    pub(super) async fn adopted(&self, catalog: &Catalog, records: &Records, with_crds: bool) -> Result<Desired> {
        let (client, owner) = (self.session.client, self.owner);
        if !records.helm.is_live() {
            // Helm's records are retired last, so only the adoption's final write can be missing.
            let adopted = records.history.latest().filter(|latest| latest.is_adoption);
            let adopted = adopted.with_context(|| {
                format!("Helm has no release {:?} in namespace {:?}", owner.name(), owner.namespace())
            })?;
            let revision = records.history.load(client, adopted.number).await?;
            let desired = Desired::of(revision, None);
            return Ok(if adopted.ending == RevisionStatus::Deployed {
                Desired { revision: None, ..desired }
            } else {
                desired
            });
        }
        let mut from_helm = records.helm.import(client, owner, with_crds, &|kind| catalog.scope(kind)).await;
        let newest = from_helm.pop().context("Helm's records are gone")??;
        let skip = |error| self.session.report.progress(Progress::Tolerated(&error));
        let mut imported: Vec<(Revision, Summary)> =
            from_helm.into_iter().filter_map(|record| record.map_err(skip).ok()).collect();
        let number = newest.0.number + 1;
        imported.push(newest);
        let deployed = imported.iter().rposition(|(_, summary)| summary.ending == RevisionStatus::Deployed);
        let since = &imported[deployed.unwrap_or(imported.len() - 1)..];
        let mut running = since[0].0.clone();
        // An upgrade that failed may still have created objects.
        let mut known = HashSet::<_>::from_iter(running.set.objects.iter().map(|object| object.id.clone()));
        let later = since[1..].iter().rev().flat_map(|(revision, _)| &revision.set.objects);
        running.set.objects.extend(later.filter(|object| known.insert(object.id.clone())).cloned());
        running.set.objects.sort_by_cached_key(|object| (object.stage(), !object.id.is_namespace(), object.id.clone()));
        let adopting = records.helm.newest().map(String::from);
        Ok(Desired {
            imported,
            adopting,
            helm_labels: records.helm.labels(),
            ..Desired::of(Revision { number, description: "Adopted from Helm".into(), ..running }, None)
        })
    }

    async fn unfinished_adoption(&self, catalog: &Catalog, records: &Records) -> Option<UnfinishedAdoption> {
        let inventory = &records.record.as_ref()?.inventory;
        if inventory.adopting.as_deref() != records.helm.newest() {
            return None;
        }
        // Adopt no more than the interrupted run set out to.
        let all = as_served(self.adopted(catalog, records, true).await.ok()?, catalog).ok()?.objects;
        Some(UnfinishedAdoption { with_crds: all.iter().all(|object| inventory.objects.contains(&object.id)) })
    }

    /// The desired state for previewing an uninstall after an interrupted adoption. A preview cannot finish the
    /// adoption, so it treats the objects to adopt as owned already.
    async fn uninstalled_once_adopted(
        &self,
        catalog: &Catalog,
        records: &Records,
        adoption: UnfinishedAdoption,
    ) -> Result<Desired> {
        let Desired { objects, hooks, .. } = self.adopted(catalog, records, adoption.with_crds).await?;
        self.session.report.progress(Progress::FinishingAdoption { is_preview: true });
        let taken = objects.iter().chain(hooks.iter().map(|hook| &hook.object));
        let presumed = taken.map(|object| object.id.clone()).collect();
        let generated = Generated { is_unknown: true, ..Generated::default() };
        Ok(Desired { hooks, presumed, generated, operation: Some(Operation::Uninstall), ..Desired::default() })
    }

    async fn only_hooks(&self, records: &Records, operation: Operation) -> Result<Desired> {
        ensure!(records.record.is_some(), NotFound(self.owner.clone()));
        let listed = || records.record.iter().flat_map(|record| record.inventory.all());
        let has_hooks = self.policy.hooks && records.record.iter().any(|record| !record.inventory.hooks.is_empty());
        let store = records.generated.store().cloned().unwrap_or_default();
        let has_data = records.record.iter().any(|record| !record.inventory.claims.is_empty())
            || listed().any(|id| id.is_storage() || id.is("apps", "StatefulSet"));
        let is_in_doubt = store.is_empty() && has_data && listed().any(|id| id.is_secret());
        let latest = match records.history.latest().filter(|_| has_hooks || is_in_doubt) {
            Some(latest) if has_hooks => Some(records.history.load(self.session.client, latest.number).await?),
            Some(latest) => records.history.load(self.session.client, latest.number).await.ok(),
            None => None,
        };
        let is_unknown = store.is_empty() && !latest.as_ref().is_some_and(|latest| latest.basis == Basis::Fixed);
        let given_secrets =
            latest.as_ref().map(|latest| crate::package::values::secrets(&latest.given)).unwrap_or_default();
        let decrypted = latest.as_ref().map(|latest| latest.decrypted.clone()).unwrap_or_default();
        let hooks = latest.filter(|_| has_hooks).map(|latest| latest.set.hooks).unwrap_or_default();
        let generated = Generated { is_unknown, ..Generated::unchanged(&store) };
        Ok(Desired { hooks, operation: Some(operation), generated, given_secrets, decrypted, ..Desired::default() })
    }
}

/// Moves adopted objects to a served version, and drops those whose kind is gone. Helm's record may be older than the
/// cluster's APIs.
fn as_served(mut adoption: Desired, catalog: &Catalog) -> Result<Desired> {
    for mut object in std::mem::take(&mut adoption.objects) {
        let Some(served) = catalog.find(&object.id.group_kind())? else { continue };
        if !served.serves(&object.version) {
            object.version.clone_from(&served.versions[0]);
            let slash = if object.id.group.is_empty() { "" } else { "/" };
            object.body["apiVersion"] = format!("{}{slash}{}", object.id.group, object.version).into();
        }
        adoption.objects.push(object);
    }
    Ok(Desired { is_adoption: true, ..adoption })
}
