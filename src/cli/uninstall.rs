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
    #[command(flatten)]
    deleting: Deleting,
    #[command(flatten)]
    executing: Executing,
}

impl Uninstall {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        self.names.iter().try_for_each(|name| {
            let policy = Policy { uninstall: true, prune: true, ..self.deleting.policy() };
            match self.executing.run(connection, name, Goal::Nothing, policy) {
                Err(error) if self.ignore_not_found && error.is::<Missing>() => Ok(()),
                outcome => outcome.map(drop),
            }
        })
    }
}
