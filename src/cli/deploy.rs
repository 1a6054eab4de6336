//! What the commands that plan or change a release have in common.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use tokio::sync::Notify;

use super::connection::{Connection, Missing};
use super::progress::Printer;
use super::{outcome, output, signals};
use crate::object::manifest::ReleaseId;
use crate::release::execute::Session;
use crate::release::intent::Policy;
use crate::release::observe::Detail;
use crate::release::plan::Plan;
use crate::release::run::{Goal, Purpose, Run};

// For every command that may wait.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(super) struct Running {
    /// How long any one wait may take: for the lock, a hook, a webhook, readiness or a deletion
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    /// Where backups go [default: ~/.local/state/waybill/backups]
    #[arg(long, value_name = "FOLDER", env = "WAYBILL_BACKUP_DIR")]
    backup_dir: Option<PathBuf>,
}

// For every command that changes a release.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(super) struct Executing {
    /// Run every check and list the steps, but write nothing
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "server",
          value_parser = ["server", "client", "true", "none", "false"], hide_possible_values = true)]
    dry_run: Option<String>,
    /// Wait until every object is ready, or when deleting, until pods are gone too
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "true",
          value_parser = ["true", "watcher", "legacy", "hookOnly", "false"], hide_possible_values = true)]
    wait: Option<String>,
    /// --wait always waits for Jobs
    #[arg(long, hide = true)]
    wait_for_jobs: bool,
    /// Run no hooks
    #[arg(long)]
    no_hooks: bool,
    /// How many revisions to keep; 0 keeps all
    #[arg(long, value_name = "COUNT", default_value_t = 10, env = "WAYBILL_HISTORY_MAX")]
    history_max: u32,
    #[command(flatten)]
    running: Running,
}

// For every command that deploys a package.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(super) struct Deploying {
    /// Wait, and on failure go back to the last deployed revision, or uninstall if there is none
    #[arg(long, visible_alias = "atomic")]
    rollback_on_failure: bool,
    /// Do not print the chart's notes
    #[arg(long)]
    hide_notes: bool,
    /// What `history` shows for this revision
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    executing: Executing,
}

impl Deploying {
    pub fn run(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: Policy) -> Result<()> {
        let (rollback_on_failure, description) = (self.rollback_on_failure, self.description.clone());
        let policy = Policy { rollback_on_failure, wait: rollback_on_failure, description, ..policy };
        let notes = self.executing.run(connection, name, goal, policy)?;
        if self.hide_notes || notes.trim().is_empty() {
            return Ok(());
        }
        output::print(&output::plain(&format!("{}\n", notes.trim_end())))
    }
}

impl Executing {
    /// Runs the job and says how it went. Returns the notes of the revision that it made, if it made one.
    pub fn run(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: Policy) -> Result<String> {
        let is_on =
            |flag: &Option<String>| flag.as_deref().is_some_and(|how| !matches!(how, "none" | "false" | "hookOnly"));
        let dry_run = is_on(&self.dry_run);
        let policy = Policy {
            wait: policy.wait || is_on(&self.wait),
            hooks: !self.no_hooks,
            history_max: self.history_max,
            ..policy
        };
        let purpose = if dry_run { Purpose::Preview(Detail::Decide) } else { Purpose::Execute };
        let (said, notes) = self.running.run(connection, name, goal, &policy, purpose, |plan, owner| {
            (outcome::describe(plan, owner, connection, dry_run), plan.notes())
        })?;
        output::tell(&said);
        Ok(if dry_run { String::new() } else { notes })
    }
}

impl Running {
    /// Runs the job with its progress on stderr. `conclude` sees the plan that counted.
    pub fn run<T>(
        &self,
        connection: &Connection,
        name: &str,
        goal: Goal<'_>,
        policy: &Policy,
        purpose: Purpose,
        conclude: impl Fn(&Plan<'_>, &ReleaseId) -> T,
    ) -> Result<T> {
        let outcome = connection.with_release(name, async |client, owner| {
            let (report, interrupt) = (&Printer::default(), &Notify::new());
            let session = &Session { client, report, timeout: self.timeout, backup_dir: self.backup_dir(), interrupt };
            let run = Run { session, owner, goal, policy, purpose };
            signals::forward(interrupt, run.run(|plan| conclude(plan, owner))).await
        });
        outcome.map_err(|error| match goal {
            Goal::Package(..) if error.is::<Missing>() => {
                anyhow!("{error}\nhelp: check the name and -n first; only for a new release, pass --install")
            }
            _ => error,
        })
    }

    fn backup_dir(&self) -> Option<PathBuf> {
        let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        self.backup_dir.clone().or(state.map(|state| state.join("waybill/backups")))
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    let year = Duration::from_secs(365 * 24 * 3600);
    parsed.map(|duration| duration.min(year)).ok_or_else(|| "expected a duration such as 90s, 5m or 1h30m".into())
}
