//! `waybill adopt`.

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::deploy::Executing;
use super::guards::Writing;
use crate::release::intent::Policy;
use crate::release::run::Goal;

#[derive(Args)]
pub(super) struct Adopt {
    /// The Helm release's name
    name: String,
    /// Leave the CRDs from the chart's crds/ alone
    #[arg(long)]
    skip_crds: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    executing: Executing,
}

impl Adopt {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        if let Some(problem) = super::helm_flags::other_driver() {
            anyhow::bail!(problem);
        }
        let goal = Goal::Adoption { with_crds: !self.skip_crds };
        let policy = Policy { skip_crds: self.skip_crds, ..self.writing.policy().for_adoption() };
        self.executing.run(connection, &self.name, goal, policy)
    }
}
