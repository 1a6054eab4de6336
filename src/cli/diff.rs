//! `waybill diff`.

use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Context, Result};
use clap::{ArgAction, Args, Subcommand};
use serde::Serialize;

use super::connection::Connection;
use super::deploy::Running;
use super::guards::Applying;
use super::helm_diff::HelmDiff;
use super::inputs::{Inputs, Subject};
use super::output::{BOLD, CYAN, Format, GREEN, RED, YELLOW, paint, tell};
use super::{naming, outcome};
use crate::object::diff::DiffOptions;
use crate::object::manifest::{ObjectId, ReleaseId};
use crate::release::intent::Policy;
use crate::release::observe::Detail;
use crate::release::plan::{CredentialChange, Plan, Refusals};
use crate::release::preview::{self, Change, Effect, HookChange, Summary};
use crate::release::run::{Goal, PackageOptions, Purpose};
use crate::words::count;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub(super) struct Diff {
    #[command(subcommand)]
    plugin: Option<Plugin>,
    #[command(flatten)]
    subject: Option<Subject>,
    /// Show what left the set as pruned; --prune=false plans an apply without --prune
    #[arg(long, default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = ArgAction::Set,
          value_name = "BOOL", hide_possible_values = true)]
    prune: bool,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    applying: Applying,
    // The flags of `apply` that change no plan, so that one command line serves both.
    #[arg(long = "wait", hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "", aliases = [
        "wait-for-jobs", "dry-run", "rollback-on-failure", "atomic", "hide-notes", "cleanup-on-fail",
    ])]
    switches: Vec<String>,
    #[arg(long = "description", hide = true, alias = "history-max")]
    options: Vec<String>,
}

#[derive(Subcommand)]
enum Plugin {
    /// Show what `upgrade` would do, with the flags of the helm-diff plugin
    Upgrade(Box<HelmDiff>),
}

#[derive(Args)]
#[command(next_help_heading = "Comparing")]
pub(super) struct Comparing {
    /// Exit 2 if there are changes
    #[arg(long, alias = "detailed-exitcode")]
    pub exit_code: bool,
    /// Print the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    /// How many unchanged lines to show around each change; a negative number shows all
    #[arg(short = 'C', long, value_name = "LINES", default_value_t = 3, allow_negative_numbers = true)]
    context: i32,
    /// Name the objects of this kind that change, but do not show their lines
    #[arg(long, value_name = "KIND")]
    suppress: Vec<String>,
    /// Do not show the lines that match this regular expression
    #[arg(long, value_name = "REGEX")]
    suppress_output_line_regex: Vec<regex::Regex>,
    /// Plan a run without hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub output: Format,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Serialize)]
pub(super) struct Comparison {
    changes: Vec<Change>,
    hooks: Vec<HookChange>,
    credentials: Vec<Credential>,
    summary: Summary,
    /// Lines for stderr.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

#[derive(Serialize)]
struct Credential {
    namespace: String,
    name: String,
    key: String,
    reason: &'static str,
}

impl Diff {
    pub(super) fn run(&self, connection: &Connection) -> Result<ExitCode> {
        if let Some(Plugin::Upgrade(upgrade)) = &self.plugin {
            return upgrade.run(connection);
        }
        let subject = self.subject.as_ref().context("give the release's NAME")?;
        let loaded = naming::load(&self.inputs, &subject.name, subject.package.as_deref())?;
        let goal = Goal::Package(&loaded, PackageOptions::default());
        self.comparing.run(connection, &subject.name, goal, self.applying.policy(self.prune))
    }
}

impl Comparing {
    pub fn run(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: Policy) -> Result<ExitCode> {
        let policy = Policy { hooks: !self.no_hooks, ..policy };
        let outcome = self.show(connection, name, goal, &policy);
        // The change is still worth seeing where only an immutable field stands in its way.
        if outcome.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(Refusals::need_only_recreate)) {
            self.show(connection, name, goal, &Policy { recreate: true, ..policy })?;
        }
        Ok(ExitCode::from(if outcome? && self.exit_code { 2 } else { 0 }))
    }

    /// Tells whether there are changes.
    fn show(&self, connection: &Connection, name: &str, goal: Goal<'_>, policy: &Policy) -> Result<bool> {
        let compare = |plan: &Plan<'_>, owner: &ReleaseId| self.compare(plan, owner, connection);
        let comparison = self.running.run(connection, name, goal, policy, Purpose::Preview(Detail::Show), compare)?;
        comparison.remarks.iter().for_each(|line| tell(line));
        self.output.print(&comparison, || comparison.to_text())?;
        Ok(comparison.has_changes())
    }

    pub fn compare(&self, plan: &Plan<'_>, owner: &ReleaseId, connection: &Connection) -> Comparison {
        let context = usize::try_from(self.context).unwrap_or(i32::MAX as usize);
        let options = DiffOptions { show_secrets: self.show_secrets, context };
        let credentials = plan.credentials.iter().map(|CredentialChange { key, action }| {
            let ObjectId { namespace, name, .. } = key.secret();
            Credential { namespace, name, key: key.key().into(), reason: outcome::reason(*action) }
        });
        let mut comparison = Comparison {
            changes: plan.changes(options),
            hooks: preview::hooks(plan, options),
            credentials: credentials.collect(),
            summary: Summary::of(plan),
            remarks: outcome::hooks(plan).chain(outcome::kept(plan, owner, connection)).collect(),
        };
        let changes = comparison.changes.iter_mut().map(|change| (&change.id, &mut change.diff));
        for (id, diff) in changes.chain(comparison.hooks.iter_mut().map(|hook| (&hook.id, &mut hook.diff))) {
            let is_suppressed = |line: &str| {
                self.suppress.contains(&id.kind)
                    || self.suppress_output_line_regex.iter().any(|it| it.is_match(line.get(1..).unwrap_or_default()))
            };
            *diff = diff.lines().filter(|line| !is_suppressed(line)).flat_map(|line| [line, "\n"]).collect();
        }
        comparison
    }
}

impl Comparison {
    pub fn has_changes(&self) -> bool {
        self.summary.has_changes() || !self.hooks.is_empty()
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        let mut line = |style, line: &str| text.extend([paint(style, line), "\n".into()]);
        let objects = self.changes.iter().map(|Change { action, id, notes, diff, .. }| {
            let (verb, before, after) = match action {
                Effect::Create => ("create", "/dev/null".into(), format!("rendered {id}")),
                Effect::Change => ("change", format!("live {id}"), format!("rendered {id}")),
                Effect::Prune => ("prune", format!("live {id}"), "/dev/null".into()),
            };
            (format!("{verb} {id}"), &notes[..], before, after, diff)
        });
        let hooks = self.hooks.iter().map(|HookChange { id, runs, diff }| {
            let heading = format!("{} hook {id}", if *runs { "run" } else { "change" });
            (heading, &[][..], format!("previous {id}"), format!("rendered {id}"), diff)
        });
        for (heading, notes, before, after, diff) in objects.chain(hooks) {
            line(BOLD, &heading);
            notes.iter().for_each(|note| line(YELLOW, &format!("# {note}")));
            if !diff.is_empty() {
                line(BOLD, &format!("--- {before}\n+++ {after}"));
            }
            for hunk_line in diff.lines() {
                let styles = [('+', GREEN), ('-', RED), ('@', CYAN)];
                let style = styles.iter().find(|(sign, _)| hunk_line.starts_with(*sign));
                line(style.map_or(Style::new(), |(_, style)| *style), hunk_line);
            }
            line(Style::new(), "");
        }
        for Credential { namespace, name, key, reason } in &self.credentials {
            line(YELLOW, &format!("credential Secret {namespace}/{name}, key {key}: {reason}"));
        }
        let hooks = if self.hooks.is_empty() {
            String::new()
        } else {
            format!(", and {} to run or change", count(self.hooks.len(), "hook"))
        };
        line(BOLD, &format!("{}{hooks}", self.summary));
        text
    }
}
