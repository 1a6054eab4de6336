//! `waybill eject`.

use anyhow::{Result, bail};
use clap::Args;

use super::connection::Connection;
use super::deploy::Running;
use super::helm_flags;
use super::output::{BOLD, paint, tell, warn_of};
use crate::cluster::Mode;
use crate::release::run::{Ejected, eject};
use crate::words::{count, with_lines};

#[derive(Args)]
pub(super) struct Eject {
    /// The release's name
    name: String,
    /// Check that Helm can take the release, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    running: Running,
}

impl Eject {
    pub(super) fn run(&self, connection: &Connection) -> Result<()> {
        if let Some(problem) = helm_flags::other_driver() {
            bail!(problem);
        }
        let mode = if self.dry_run { Mode::DryRun } else { Mode::Commit };
        let Ejected { objects, unlisted, credentials } =
            self.running
                .in_session(connection, &self.name, async |session, owner| eject(session, owner, mode).await)?;
        if !unlisted.is_empty() {
            warn_of(&[with_lines("these objects left the set and were not pruned; Helm will not know them", unlisted)]);
        }
        if !credentials.is_empty() {
            let problem = "Helm's next upgrade generates these anew, unless the chart looks them up or you give them";
            warn_of(&[with_lines(problem, credentials)]);
        }
        let (name, objects) = (&self.name, count(objects, "object"));
        tell(&paint(
            BOLD,
            &match self.dry_run {
                true => {
                    format!("Helm would get release {name:?} with {objects}. This was a dry run: nothing was changed.")
                }
                false => format!("Helm manages release {name:?} now."),
            },
        ));
        Ok(())
    }
}
