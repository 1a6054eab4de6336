//! The desired set for a package with its values.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::Run;
use crate::advice::Advice;
use crate::cluster::Catalog;
use crate::package::render::Digests;
use crate::package::render::{Context, Loaded};
use crate::package::values;
use crate::release::generated::{self, Inputs, Previous, Settled};
use crate::release::intent::{Desired, Operation};
use crate::release::lookups;
use crate::release::progress::Progress;
use crate::release::records::Status;
use crate::release::records::{Basis, NotFound, Origin, Records, Revision, RevisionStatus};

/// How a package relates to the release so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct PackageOptions {
    /// Whether the release has to exist, or must not.
    pub must_exist: Option<bool>,
    /// What becomes of the previous values.
    pub reuse: Reuse,
    /// Whether the files under `crds/` are left out.
    pub skip_crds: bool,
}

/// What becomes of the previous revision's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    /// The previous values are ignored.
    #[default]
    Never,
    /// The previous values are used if none are given.
    IfNoneGiven,
    /// The given values are merged over the previous ones.
    Given,
    /// The given values are merged over the previous ones, and the previous chart's defaults stay too.
    GivenAndDefaults,
}

impl Run<'_> {
    pub(super) async fn rendered(
        &self,
        catalog: &Catalog,
        records: &Records,
        loaded: &Loaded,
        options: PackageOptions,
    ) -> Result<Desired> {
        let (client, history, release) = (self.session.client, &records.history, self.owner.name());
        // The history that an uninstall kept is only for a rollback.
        let is_uninstalled = records.record.iter().any(|record| record.inventory.status == Status::Uninstalled);
        let (previous, succeeded, exists) = match history.latest().filter(|_| !is_uninstalled) {
            _ if records.helm.is_live() => {
                (self.adopted(catalog, records, !options.skip_crds).await?.revision, true, true)
            }
            Some(latest) => {
                let revision = history.load(client, latest.number).await?;
                (Some(revision), latest.ending == RevisionStatus::Deployed, history.last_deployed().is_some())
            }
            None => (None, false, false),
        };
        ensure!(options.must_exist != Some(true) || previous.is_some(), NotFound(self.owner.clone()));
        ensure!(
            options.must_exist != Some(false) || !exists,
            Advice::Upgrade.error(format!("release {release:?} exists already"))
        );

        // Reuse the last deployed values, since those of a failed run may be why it failed.
        let deployed =
            match history.last_deployed().filter(|_| !is_uninstalled && !succeeded && options.reuse != Reuse::Never) {
                Some(deployed) => Some(history.load(client, deployed.number).await?),
                None => None,
            };
        let loaded = options.applied_to(loaded, deployed.as_ref().or(previous.as_ref()));
        let number = previous.as_ref().map_or(history.next_number(), |previous| previous.number + 1);
        let context = Context {
            is_upgrade: exists,
            revision: number,
            digests: Digests::Deferred,
            ..lookups::context(self.owner, catalog)
        };
        let chart = &loaded.package.metadata;
        let [chart, version, app_version] =
            [&chart.name, &chart.version, &chart.app_version].map(|text| text.clone().unwrap_or_default());
        let origin = Origin { chart, version, app_version, has_values: !loaded.given.is_empty() };
        let store = records.generated.store()?;
        let earlier = previous.as_ref().map(|previous| Previous {
            set: &previous.set,
            given: &previous.given,
            is_upgrade: previous.is_upgrade,
            revision: previous.rendered_as,
            is_recorded: succeeded
                && (store.revision == previous.name() || previous.basis == Basis::Fixed && store.is_empty()),
            is_fixed: previous.basis == Basis::Fixed,
            is_from_helm: previous.basis == Basis::Helm,
            is_same_chart: (&previous.origin.chart, &previous.origin.version) == (&origin.chart, &origin.version),
        });
        let inputs = Inputs {
            loaded: &loaded,
            context,
            store,
            previous: earlier,
            targets: &self.policy.regenerate,
            takes_ownership: self.policy.take_ownership,
        };
        let Settled { set, mut generated, finished_hooks, notes, computed, warnings, unchanged } =
            generated::settle(client, catalog, &inputs).await?;
        warnings.iter().for_each(|warning| self.session.report.progress(Progress::Warning(warning)));

        let operation = if exists { Operation::Upgrade } else { Operation::Install };
        let description = self.policy.description.clone().unwrap_or_else(|| format!("{operation:?}"));
        let seal_key = previous.as_ref().map(|previous| previous.seal_key.clone()).unwrap_or_default();
        let (previous_name, is_fixed) = (previous.as_ref().map(Revision::name), generated.after.is_empty());
        let previous_secrets =
            previous.as_ref().map(|previous| crate::package::values::secrets(&previous.given)).unwrap_or_default();
        let previous_hooks = previous.iter().flat_map(|previous| previous.set.hooks.clone()).collect();
        let mut all_decrypted = previous.as_ref().map(|previous| previous.decrypted.clone()).unwrap_or_default();
        all_decrypted.add(&loaded.decrypted);
        // After a failure, or until they are pruned, objects hold the values of earlier revisions.
        let ids = HashSet::<_>::from_iter(set.all().map(|object| &object.id));
        let has_leftovers = records.record.iter().flat_map(|record| record.inventory.all()).any(|id| !ids.contains(id));
        let decrypted = if has_leftovers || !succeeded { &all_decrypted } else { &loaded.decrypted }.clone();
        let patches = loaded.patches.clone();
        let has_same_inputs = |previous: &Revision| {
            previous.origin == origin && previous.patches == patches && previous.decrypted.includes(&decrypted)
        };
        let desired = match previous {
            Some(previous) if unchanged && has_same_inputs(&previous) && succeeded => {
                Desired { objects: set.objects, hooks: set.hooks, origin, seal_key, ..Desired::default() }
            }
            Some(previous) if unchanged => {
                let revision = Revision { number, description, origin, patches, decrypted, ..previous };
                Desired::of(revision, (!succeeded).then_some(operation))
            }
            previous => {
                let is_same = succeeded && previous.is_some_and(|previous| previous.set.is_same_as(&set));
                let revision = Revision {
                    number,
                    description,
                    origin,
                    set,
                    given: loaded.given.clone(),
                    patches,
                    decrypted,
                    computed: computed.to_json(),
                    notes,
                    is_upgrade: exists,
                    rendered_as: number,
                    basis: if is_fixed { Basis::Fixed } else { Basis::Generated },
                    seal_key,
                };
                Desired::of(revision, (!is_same).then_some(operation))
            }
        };
        let was_recovered = generated.after.values != store.values || generated.after.credentials != store.credentials;
        let stores_generated = was_recovered || desired.revision.is_some() && (!is_fixed || records.generated.exists());
        if stores_generated {
            let name = desired.revision.as_ref().map(Revision::name).or(previous_name);
            Rc::make_mut(&mut generated.after).revision = name.unwrap_or_default();
        }
        Ok(Desired {
            generated,
            stores_generated,
            finished_hooks,
            previous_secrets,
            previous_hooks,
            decrypted: all_decrypted,
            ..desired
        })
    }
}

impl PackageOptions {
    fn applied_to<'a>(self, loaded: &'a Loaded, previous: Option<&Revision>) -> Cow<'a, Loaded> {
        let mut loaded = Cow::Borrowed(loaded);
        if self.skip_crds {
            loaded.to_mut().package.skip_crds();
        }
        let reuses = self.reuse != Reuse::Never && (self.reuse != Reuse::IfNoneGiven || loaded.given.is_empty());
        if let Some(previous) = previous.filter(|it| reuses && (!loaded.package.is_plain || !it.patches.is_empty())) {
            let loaded = loaded.to_mut();
            let given = std::mem::replace(&mut loaded.given, previous.given.clone());
            values::overlay(&mut loaded.given, given);
            loaded.patches = loaded.patches.over(&previous.patches);
            let patches = serde_json::to_string(&loaded.patches).unwrap_or_default();
            loaded.decrypted.add(&previous.decrypted.still_in(&loaded.given, &patches));
            if let (Reuse::GivenAndDefaults, values::Value::Map(all)) = (self.reuse, previous.computed.clone().into()) {
                loaded.package.defaults = *all;
            }
        }
        loaded
    }
}
