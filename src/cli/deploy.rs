//! What the commands that plan or change a release have in common.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use tokio::sync::Notify;

use super::connection::{Connection, Missing};
use super::output::Format;
use super::progress::Printer;
use super::{helm_flags, helm_json, outcome, output, signals};
use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::execute::Session;
use crate::release::intent::Policy;
use crate::release::observe::Detail;
use crate::release::plan::Plan;
use crate::release::records::is_reserved_label;
use crate::release::run::{Goal, Purpose, Run};

// For every command that may wait.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(super) struct Running {
    /// How long any one wait may take: for the lock, a hook, a webhook, readiness or a deletion; 0 sets no limit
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
    /// How many revisions to keep; 0 keeps all [default: HELM_MAX_HISTORY, or 10]
    #[arg(long, value_name = "COUNT", env = "WAYBILL_HISTORY_MAX")]
    history_max: Option<u32>,
    #[command(flatten)]
    pub running: Running,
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
    /// Labels for the release, as in team=shop,tier=web; the value null removes one
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, Option<String>)>,
    /// Print the release as json or yaml, with Helm's fields
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        value_enum,
        default_value_t,
        hide_possible_values = true,
        hide_default_value = true
    )]
    output: Format,
    #[command(flatten)]
    executing: Executing,
}

impl Deploying {
    pub fn run(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: Policy) -> Result<()> {
        let (rollback_on_failure, description) = (self.rollback_on_failure, self.description.clone());
        let labels = self.labels.iter().cloned().collect();
        let policy = Policy { rollback_on_failure, wait: rollback_on_failure, description, labels, ..policy };
        if self.output != Format::Text {
            let made = self.executing.run_and(connection, name, goal, policy, |plan| plan.revision().cloned())?;
            let read = async |client: &_, owner: &_| helm_json::after_run(client, owner, made).await;
            return self.output.print(&connection.with_release(name, read)?, String::new);
        }
        let notes = self.executing.run_and(connection, name, goal, policy, |plan| plan.notes())?;
        if self.hide_notes || is_on(&self.executing.dry_run) || notes.trim().is_empty() {
            return Ok(());
        }
        output::print(&output::plain(&format!("{}\n", notes.trim_end())))
    }
}

impl Executing {
    /// Carries the run out, and says how it went.
    pub fn run(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: Policy) -> Result<()> {
        self.run_and(connection, name, goal, policy, |_| ())
    }

    /// The policy with these flags, and whether the run writes.
    pub fn settle(&self, policy: Policy) -> Result<(Policy, Purpose)> {
        let policy = Policy {
            wait: policy.wait || is_on(&self.wait),
            hooks: !self.no_hooks,
            history_max: self.history_max.map_or_else(helm_history_max, Ok)?,
            ..policy
        };
        Ok((policy, if is_on(&self.dry_run) { Purpose::Preview(Detail::Decide) } else { Purpose::Execute }))
    }

    /// Also returns what `conclude` makes of the plan.
    fn run_and<T>(
        &self,
        connection: &Connection,
        name: &str,
        goal: Goal<'_>,
        policy: Policy,
        conclude: impl Fn(&Plan<'_>) -> T,
    ) -> Result<T> {
        let (policy, purpose) = self.settle(policy)?;
        let dry_run = purpose != Purpose::Execute;
        let (said, concluded) = self.running.run(connection, name, goal, &policy, purpose, |plan, owner| {
            (outcome::describe(plan, owner, connection, dry_run), conclude(plan))
        })?;
        output::tell(&said);
        Ok(concluded)
    }
}

impl Running {
    /// Plans or carries out a run, with its progress on stderr. `conclude` sees the plan that counted.
    pub fn run<T>(
        &self,
        connection: &Connection,
        name: &str,
        goal: Goal<'_>,
        policy: &Policy,
        purpose: Purpose,
        conclude: impl Fn(&Plan<'_>, &ReleaseId) -> T,
    ) -> Result<T> {
        output::warn_of(helm_flags::other_driver().as_slice());
        let outcome = self.in_session(connection, name, async |session, owner| {
            let run = Run { session, owner, goal, policy, purpose };
            signals::forward(session.interrupt, run.run(|plan| conclude(plan, owner))).await
        });
        outcome.map_err(|error| match goal {
            Goal::Package(..) if error.is::<Missing>() => {
                anyhow!("{error}\nhelp: check the name and -n first; only for a new release, pass --install")
            }
            _ => error,
        })
    }

    /// Runs `work` on one release, with its progress on stderr.
    pub fn in_session<T>(
        &self,
        connection: &Connection,
        name: &str,
        work: impl AsyncFnOnce(&Session<'_>, &ReleaseId) -> Result<T>,
    ) -> Result<T> {
        connection.with_release(name, async |client, owner| {
            work(&self.session(client, &Printer::default(), &Notify::new()), owner).await
        })
    }

    pub fn session<'a>(&self, client: &'a Client, report: &'a Printer, interrupt: &'a Notify) -> Session<'a> {
        Session { client, report, timeout: self.timeout, backup_dir: self.backup_dir(), interrupt }
    }

    fn backup_dir(&self) -> Option<PathBuf> {
        let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        self.backup_dir.clone().or(state.map(|state| state.join("waybill/backups")))
    }
}

fn is_on(flag: &Option<String>) -> bool {
    flag.as_deref().is_some_and(|how| !matches!(how, "none" | "false" | "hookOnly"))
}

fn helm_history_max() -> Result<u32> {
    let Some(given) = std::env::var("HELM_MAX_HISTORY").ok().filter(|text| !text.is_empty()) else { return Ok(10) };
    given.parse().map_err(|_| anyhow!("HELM_MAX_HISTORY is {given:?}, which is not a count"))
}

fn label(text: &str) -> Result<(String, Option<String>), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    if is_reserved_label(key) {
        return Err(format!("the label {key} is reserved"));
    }
    Ok((key.into(), (value != "null").then(|| value.into())))
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = if text == "0" { "0s" } else { text }.parse::<jiff::SignedDuration>().ok();
    let parsed = parsed.and_then(|duration| Duration::try_from(duration).ok());
    let parsed = parsed.ok_or("expected a duration such as 90s, 5m or 1h30m")?;
    Ok(if parsed.is_zero() { YEAR } else { parsed.min(YEAR) })
}
