//! `waybill rollback`.

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::deploy::Executing;
use super::guards::Writing;
use crate::release::intent::Policy;
use crate::release::run::Goal;

#[derive(Args)]
pub(super) struct Rollback {
    /// The release's name
    name: String,
    /// The revision to go back to [default: the last deployed one before the newest]
    revision: Option<u32>,
    /// Leave the CRDs as they are
    #[arg(long, conflicts_with = "with_crds")]
    skip_crds: bool,
    #[command(flatten)]
    implied: super::helm_flags::Implied,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    executing: Executing,
}

impl Rollback {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let goal = Goal::Rollback { revision: self.revision.filter(|number| *number != 0), with_crds: !self.skip_crds };
        let policy = Policy { skip_crds: self.skip_crds, ..self.writing.policy().for_rollback() };
        self.executing.run(connection, &self.name, goal, policy)
    }
}
