//! `waybill stack apply`, `diff` and `uninstall`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{ArgAction, Args};
use indicatif::MultiProgress;
use serde::Serialize;
use tokio::sync::Notify;

use super::Input;
use crate::cli::connection::Connection;
use crate::cli::deploy::{Executing, Running};
use crate::cli::diff::{Comparing, Comparison};
use crate::cli::guards::{Applying, Deleting};
use crate::cli::output::{self, BOLD, paint, plain, tell};
use crate::cli::progress::Printer;
use crate::cli::{outcome, signals};
use crate::object::manifest::ReleaseId;
use crate::parallel;
use crate::release::intent::Policy;
use crate::release::observe::Detail;
use crate::release::plan::Plan;
use crate::release::run::Purpose;
use crate::stack::deploy::{Left, Listed, Outcomes, Role, Skipped, StackRun};
use crate::words::count;

#[derive(Args)]
pub(super) struct Apply {
    /// Delete the objects that left a release, and uninstall the releases that left the file
    #[arg(long)]
    prune: bool,
    /// Wait, and undo a release that fails
    #[arg(long, visible_alias = "atomic")]
    rollback_on_failure: bool,
    /// What `history` shows for the new revisions
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    applying: Applying,
    #[command(flatten)]
    executing: Executing,
}

#[derive(Args)]
pub(super) struct Diff {
    /// Show what left as pruned; --prune=false plans an apply without --prune
    #[arg(long, default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true,
          action = ArgAction::Set, value_name = "BOOL", hide_possible_values = true)]
    prune: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    applying: Applying,
}

#[derive(Args)]
pub(super) struct Uninstall {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    deleting: Deleting,
    #[command(flatten)]
    executing: Executing,
}

impl Apply {
    pub fn run(&self, connection: &Connection) -> Result<()> {
        let (rollback_on_failure, description) = (self.rollback_on_failure, self.description.clone());
        let policy =
            Policy { rollback_on_failure, wait: rollback_on_failure, description, ..self.applying.policy(self.prune) };
        self.input.execute(connection, &self.executing, policy)
    }
}

impl Uninstall {
    pub fn run(&self, connection: &Connection) -> Result<()> {
        self.input.execute(
            connection,
            &self.executing,
            Policy { uninstall: true, prune: true, ..self.deleting.policy() },
        )
    }
}

#[derive(Serialize)]
struct Compared<'a> {
    name: &'a str,
    namespace: &'a str,
    context: &'a str,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

impl Diff {
    pub fn run(&self, connection: &Connection) -> Result<ExitCode> {
        let comparing = &self.comparing;
        let policy = Policy { hooks: !comparing.no_hooks, ..self.applying.policy(self.prune) };
        let compare =
            |plan: &Plan<'_>, owner: &ReleaseId, connection: &Connection| comparing.compare(plan, owner, connection);
        let outcomes =
            self.input.run(connection, &comparing.running, &policy, Purpose::Preview(Detail::Show), compare)?;
        let compared =
            outcomes.releases.iter().filter_map(|(it, _, outcome)| Some((it, outcome.as_ref().ok()?.as_ref()?)));
        let (all, changed) =
            (Vec::from_iter(compared.clone()), Vec::from_iter(compared.filter(|(_, it)| it.has_changes())));
        for (listed, comparison) in &all {
            comparison.remarks.iter().for_each(|line| tell(&format!("{} {line}", name_of(listed))));
        }
        let data = all.iter().map(|(it, comparison)| Compared {
            name: &it.name,
            namespace: &it.namespace,
            context: &it.context,
            comparison,
        });
        comparing.output.print(&Vec::from_iter(data), || {
            let each = changed
                .iter()
                .map(|(listed, it)| format!("{}\n{}\n", paint(BOLD, &format!("==> {}", listed.key())), it.to_text()));
            each.chain([paint(BOLD, &format!("{} of {} would change\n", changed.len(), count(all.len(), "release")))])
                .collect()
        })?;
        let has_changes = !changed.is_empty();
        report(outcomes, "compared")?;
        Ok(ExitCode::from(if has_changes && comparing.exit_code { 2 } else { 0 }))
    }
}

impl Input {
    fn execute(&self, connection: &Connection, executing: &Executing, policy: Policy) -> Result<()> {
        let (policy, purpose) = executing.settle(policy)?;
        let is_dry = purpose != Purpose::Execute;
        let describe = |plan: &Plan<'_>, owner: &ReleaseId, connection: &Connection| {
            outcome::describe(plan, owner, connection, is_dry)
        };
        let outcomes = self.run(connection, &executing.running, &policy, purpose, describe)?;
        for (listed, _, outcome) in &outcomes.releases {
            let lines = outcome.iter().flatten().flat_map(|said| said.lines());
            lines.for_each(|line| tell(&format!("{} {line}", name_of(listed))));
        }
        let done = report(outcomes, if is_dry { "checked" } else { "done" })?;
        tell(&paint(BOLD, &done));
        Ok(())
    }

    fn run<T>(
        &self,
        connection: &Connection,
        running: &Running,
        policy: &Policy,
        purpose: Purpose,
        conclude: impl Fn(&Plan<'_>, &ReleaseId, &Connection) -> T,
    ) -> Result<Outcomes<T>> {
        let (stack, selection, sources) = (self.stack(connection)?, self.selection(), self.sources()?);
        let packages = parallel::try_map_on(sources.threads(stack.may_fetch()), &stack.entries, |entry| {
            let is_needed = !policy.uninstall && (policy.prune || selection.has(&entry.release));
            Ok(is_needed.then(|| stack.load(entry, &sources)))
        })?;
        packages.iter().flatten().flatten().for_each(|loaded| output::warn_of(&loaded.package.warnings));
        let outcomes = connection.with_client(async |client| {
            let (printer, interrupt, bars) = (Printer::default(), Notify::new(), MultiProgress::new());
            let run = StackRun {
                stack: &stack,
                packages: &packages,
                selection: &selection,
                session: &running.session(client, &printer, &interrupt),
                target: &connection.target(),
                policy,
                purpose,
                keeps_going: self.keep_going,
                report: &|listed| Box::new(Printer::among(listed.key(), &bars)),
                conclude: &|plan, listed, owner| conclude(plan, owner, &connection.in_context(&listed.context)),
            };
            signals::forward(&interrupt, run.run()).await
        })?;
        ensure!(!outcomes.releases.is_empty() || self.selector.is_empty(), "no release matches the selector");
        Ok(outcomes)
    }
}

fn name_of(listed: &Listed) -> String {
    paint(BOLD, &format!("{}:", listed.key()))
}

/// Names what did not run, and returns the summary. Fails with it if anything did not.
fn report<T>(Outcomes { releases, left }: Outcomes<T>, verb: &str) -> Result<String> {
    for (listed, why) in left {
        let why = match why {
            Left::NotPruning => "it left the stack file; pass --prune to uninstall it".into(),
            Left::InStack(other) => format!("it stays, since stack {other} lists it"),
        };
        tell(&format!("{} {}", name_of(&listed), plain(&why)));
    }
    let (mut done, mut failed, mut skipped) = (0, 0, 0);
    for (listed, role, outcome) in releases {
        match outcome {
            Ok(_) => done += 1,
            Err(error) if role == Role::Bystander => {
                output::warn_of(&[format!(
                    "nothing is pruned, since {} may want it and did not render: {error:#}",
                    listed.key()
                )]);
            }
            Err(error) if error.is::<Skipped>() => {
                tell(&format!("{} {}", name_of(&listed), plain(&format!("did not run: {error}"))));
                skipped += 1;
            }
            Err(error) => {
                output::error(&error.context(listed.key()));
                failed += 1;
            }
        }
    }
    let summary = format!("{} {verb}", count(done, "release"));
    ensure!(failed + skipped == 0, "{summary}, {failed} failed, {skipped} did not run");
    Ok(summary + ".")
}
