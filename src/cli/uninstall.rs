//! `waybill uninstall`.

use anyhow::Result;
use clap::Args;

use super::connection::{Connection, Missing};
use super::deploy::Executing;
use super::guards::Deleting;
use crate::release::intent::Policy;
use crate::release::run::Goal;

#[derive(Args)]
pub(super) struct Uninstall {
    /// The releases' names
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// Succeed if there is no such release
    #[arg(long)]
    ignore_not_found: bool,
    /// Keep the revisions, so that `rollback` can bring the release back
    #[arg(long)]
    keep_history: bool,
    /// With foreground, wait until the pods are gone too
    #[arg(long, value_name = "HOW", value_parser = cascade, default_value = "background", hide_default_value = true)]
    cascade: String,
    #[command(flatten)]
    deleting: Deleting,
    #[command(flatten)]
    executing: Executing,
}

impl Uninstall {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        self.names.iter().try_for_each(|name| {
            let (keep_history, wait) = (self.keep_history, self.cascade == "foreground");
            let policy = Policy { uninstall: true, prune: true, keep_history, wait, ..self.deleting.policy() };
            match self.executing.run(connection, name, Goal::Nothing, policy) {
                Err(error) if self.ignore_not_found && error.is::<Missing>() => Ok(()),
                outcome => outcome,
            }
        })
    }
}

fn cascade(how: &str) -> Result<String, &'static str> {
    match how {
        "background" | "foreground" => Ok(how.into()),
        "orphan" => {
            Err("waybill leaves no pods without an owner\nhelp: annotate the workload helm.sh/resource-policy: keep")
        }
        _ => Err("expected background or foreground"),
    }
}
