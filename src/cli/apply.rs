//! `waybill apply`.

use anyhow::Result;
use clap::Args;

use super::connection::Connection;
use super::deploy::Deploying;
use super::guards::Applying;
use super::inputs::{Inputs, Subject};
use super::naming;
use crate::release::run::{Goal, PackageOptions};

#[derive(Args)]
pub(super) struct Apply {
    #[command(flatten)]
    subject: Subject,
    /// Delete objects that left the set
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    implied: super::helm_flags::Implied,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    applying: Applying,
    #[command(flatten)]
    deploying: Deploying,
}

impl Apply {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        let loaded = naming::load(&self.inputs, &self.subject.name, self.subject.package.as_deref())?;
        let goal = Goal::Package(&loaded, PackageOptions::default());
        self.deploying.run(connection, &self.subject.name, goal, self.applying.policy(self.prune))
    }
}
