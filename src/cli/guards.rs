//! The flags that lift safety rules.

use std::ops::RangeInclusive;

use clap::Args;

use crate::release::generated::Target;
use crate::release::intent::Policy;

// For every command that may delete.
#[derive(Args)]
#[command(next_help_heading = "Deleting")]
pub(super) struct Deleting {
    /// Delete CRDs, even those with a keep policy
    #[arg(long)]
    with_crds: bool,
    /// Give CRDs up and leave them in place; with --with-crds, only those that still have resources
    #[arg(long, conflicts_with = "delete_foreign")]
    keep_crds: bool,
    /// Delete a CRD along with resources that the release does not own, after backing them up
    #[arg(long)]
    delete_foreign: bool,
    /// Delete a Namespace along with objects that the release does not own, after backing them up
    #[arg(long)]
    with_namespaces: bool,
    /// Delete bound claims and volumes, and so their data; with =all, also the claims that its StatefulSets made
    #[arg(long, value_name = "all", num_args = 0..=1, require_equals = true, value_parser = ["all"], hide_possible_values = true)]
    with_volumes: Option<Option<String>>,
    /// After the timeout, strip the finalizers of objects that are still being deleted
    #[arg(long)]
    remove_finalizers: bool,
}

impl Deleting {
    pub fn policy(&self) -> Policy {
        let Self { with_crds, keep_crds, delete_foreign, with_namespaces, ref with_volumes, remove_finalizers } = *self;
        Policy {
            with_crds,
            keep_crds,
            delete_foreign,
            with_namespaces,
            with_volumes: with_volumes.is_some(),
            with_made_claims: matches!(with_volumes, Some(Some(_))),
            remove_finalizers,
            ..Policy::default()
        }
    }
}

// For every command that may write a set.
#[derive(Args)]
#[command(next_help_heading = "Applying")]
pub(super) struct Writing {
    /// Take over existing objects that belong to another tool or release
    #[arg(long)]
    take_ownership: bool,
    /// Change a CRD although stored resources would become invalid or lose fields, after backing them up
    #[arg(long)]
    allow_data_loss: bool,
    /// Delete and create objects whose immutable fields change; a StatefulSet keeps its pods
    #[arg(long)]
    recreate: bool,
    /// Roll the workloads that read a ConfigMap or Secret that changes
    #[arg(long)]
    restart_on_config: bool,
    /// Write in the order of argocd.argoproj.io/sync-wave, each wave once the last is ready
    #[arg(long)]
    waves: bool,
    /// Check every object with the server, also those that are known to be unchanged
    #[arg(long)]
    refresh: bool,
    /// The node ports that the cluster allows [default: 30000-32767]
    #[arg(long, value_name = "LOW-HIGH", env = "WAYBILL_NODE_PORT_RANGE", value_parser = port_range)]
    node_port_range: Option<RangeInclusive<u16>>,
    #[command(flatten)]
    deleting: Deleting,
}

impl Writing {
    pub fn policy(&self) -> Policy {
        let Self { take_ownership, allow_data_loss, recreate, restart_on_config, refresh, waves, .. } = *self;
        let node_ports = self.node_port_range.clone();
        Policy {
            take_ownership,
            allow_data_loss,
            recreate,
            restart_on_config,
            refresh,
            waves,
            node_ports,
            ..self.deleting.policy()
        }
    }
}

// For every command that applies a package.
#[derive(Args)]
#[command(next_help_heading = "Applying")]
pub(super) struct Applying {
    /// Create the release's namespace if it is missing
    #[arg(long)]
    create_namespace: bool,
    /// Prune although the chart's name differs from the recorded one
    #[arg(long)]
    switch_package: bool,
    /// Use the defaults, and prune, although the release had values and none are given
    #[arg(long)]
    reset_values: bool,
    /// Make generated passwords, keys and certificates anew: all of them, or those in one Secret or key
    #[arg(long, value_name = "SECRET[/KEY]", num_args = 0..=1, require_equals = true, default_missing_value = EVERYTHING,
          value_parser = target)]
    regenerate: Vec<Target>,
    #[command(flatten)]
    writing: Writing,
}

impl Applying {
    pub fn policy(&self, prune: bool) -> Policy {
        let Self { create_namespace, switch_package, reset_values, .. } = *self;
        Policy {
            prune,
            prune_crds: true,
            create_namespace,
            switch_package,
            reset_values,
            regenerate: self.regenerate.clone(),
            ..self.writing.policy()
        }
    }
}

/// No Secret has this name. An empty one is an error, so that an unset variable in a script rotates nothing.
const EVERYTHING: &str = "*";

fn target(text: &str) -> Result<Target, &'static str> {
    if text == EVERYTHING { Ok(Target::All) } else { text.parse() }
}

pub(super) fn port_range(text: &str) -> Result<RangeInclusive<u16>, String> {
    let range = text.split_once('-').and_then(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or_else(|| "expected two ports, such as 20000-40000".into())
}
