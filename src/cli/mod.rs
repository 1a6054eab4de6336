//! The command line: flags in, text out.

mod adopt;
mod apply;
mod argocd;
mod arguments;
mod completion;
mod connection;
mod dependency;
mod deploy;
mod diff;
mod eject;
mod environment;
mod examples;
mod exporting;
mod fetching;
mod findings;
mod get;
mod guards;
mod helm_diff;
mod helm_flags;
mod helm_json;
mod history;
mod init;
mod inputs;
mod install;
mod lint;
mod list;
mod migrate;
mod naming;
mod offline;
mod orphans;
mod outcome;
mod output;
mod package;
mod plugin;
mod plugin_command;
mod progress;
mod pull;
mod push;
mod registry;
mod render;
mod repo;
mod review;
mod rollback;
mod search;
mod show;
mod signals;
mod stack;
mod status;
mod template;
mod test;
mod uninstall;
mod verify;
mod version;
mod wording;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Renders a package into an owned set of Kubernetes objects, and makes a cluster match it.
#[derive(Parser)]
#[command(name = "waybill", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connection::Connection,
    #[command(flatten)]
    global: helm_flags::Global,
}

#[derive(Subcommand)]
// Flags are set up last, so a doc comment on an `Args` struct would replace its command's summary.
#[command(defer = true)]
enum Command {
    /// Print the owned set of objects; needs no cluster
    Render(render::Render),
    /// Show what apply would do, against live state
    Diff(diff::Diff),
    /// Make the cluster match the set
    Apply(apply::Apply),
    /// Delete a release's objects
    #[command(aliases = ["delete", "del", "un"])]
    Uninstall(uninstall::Uninstall),
    /// Work on many releases: a stack file, or the resources of Argo CD or Flux
    Stack(stack::Stack),
    /// Show what a change to a repository will do to the cluster
    Review(review::Review),
    /// Move stored resources off the versions that new CRDs drop, for a controller to apply those
    Migrate(migrate::Migrate),
    /// Go back to an earlier revision
    Rollback(rollback::Rollback),
    /// Run a release's test hooks
    Test(test::Test),
    /// Take over a release from Helm, without a restart
    Adopt(adopt::Adopt),
    /// Hand a release to Helm, without a restart
    Eject(eject::Eject),
    /// List releases
    #[command(alias = "ls")]
    List(list::List),
    /// Show a release's health, running images, drift and warnings
    Status(status::Status),
    /// List a release's revisions
    #[command(alias = "hist")]
    History(history::Revisions),
    /// Print the values, patches, manifest, notes, hooks or metadata of a revision
    Get(get::Get),
    /// List CRDs that no release or tool claims, and what uninstalled releases left
    Orphans(orphans::Orphans),
    /// Check packages for mistakes; needs no cluster
    Lint(lint::Lint),
    /// Pack a chart's folder into a reproducible archive
    Package(package::Package),
    /// Check that a chart's archive is signed by a trusted key
    Verify(verify::Verify),
    /// Upload a chart's archive to an OCI registry
    Push(push::Push),
    /// Log in to an OCI registry, or out of it
    Registry(registry::Registry),
    /// Download a chart
    #[command(alias = "fetch")]
    Pull(pull::Pull),
    /// Print a chart's metadata, values, README or CRDs
    #[command(alias = "inspect")]
    Show(show::Show),
    /// Add, update, list, remove and index chart repositories
    Repo(repo::Repo),
    /// Find charts in the added repositories
    Search(search::Search),
    /// Download or list a chart's dependencies
    #[command(aliases = ["dep", "dependencies"])]
    Dependency(dependency::Dependency),
    /// Install, list, update and uninstall Helm's plugins
    Plugin(plugin::Plugin),
    /// Print Helm's variables, as plugins get them
    Env(environment::Env),
    /// Apply a release that does not exist yet, with Helm's flags
    Install(install::Install),
    /// Apply and prune a release, with Helm's flags
    Upgrade(install::Upgrade),
    /// Print what `helm template` prints
    Template(template::Template),
    /// Write the starter package
    Init(init::Init),
    /// Print the Helm version that waybill matches
    Version(version::Version),
    /// Print a shell's completion script
    Completion(completion::Completion),
}

fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| {
        let example = examples::of(command.get_name());
        command.after_help(example)
    })
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    match arguments::parse(command, std::env::args_os().collect())
        .and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches))
    {
        Ok(cli) => run(cli).unwrap_or_else(|error| {
            output::error(&error);
            ExitCode::FAILURE
        }),
        Err(_) if let Some(outcome) = plugin_command::run() => {
            outcome.inspect_err(output::error).unwrap_or(ExitCode::FAILURE)
        }
        Err(usage) if let Some(error) = helm_flags::explain(&usage) => {
            output::error(&error);
            ExitCode::FAILURE
        }
        Err(usage) => {
            let _ = usage.print();
            // clap exits 2 on a usage error, which `diff --exit-code` needs for itself.
            ExitCode::from(u8::from(usage.use_stderr()))
        }
    }
}

fn run(Cli { command, connection, global }: Cli) -> Result<ExitCode> {
    global.choose_color();
    match command {
        Command::Diff(diff) => return diff.run(&connection),
        Command::Stack(stack) => return stack.run(&connection),
        Command::Review(review) => return review.run(&connection),
        Command::Migrate(migrate) => migrate.run(&connection),
        Command::Render(render) => render.run(&connection),
        Command::Apply(apply) => apply.run(&connection),
        Command::Uninstall(uninstall) => uninstall.run(&connection),
        Command::Rollback(rollback) => rollback.run(&connection),
        Command::Test(test) => test.run(&connection),
        Command::Lint(lint) => lint.run(&connection),
        Command::Package(package) => package.run(),
        Command::Verify(verify) => verify.run(),
        Command::Push(push) => push.run(),
        Command::Registry(registry) => registry.run(),
        Command::Adopt(adopt) => adopt.run(&connection),
        Command::Eject(eject) => eject.run(&connection),
        Command::Install(install) => install.run(&connection),
        Command::Upgrade(upgrade) => upgrade.run(&connection),
        Command::Template(template) => template.run(&connection),
        Command::Init(init) => init.run(),
        Command::Version(version) => version.run(),
        Command::Completion(completion) => completion.run(),
        Command::List(list) => list.run(&connection),
        Command::Status(status) => status.run(&connection),
        Command::History(history) => history.run(&connection),
        Command::Get(get) => get.run(&connection),
        Command::Pull(pull) => pull.run(),
        Command::Show(show) => show.run(),
        Command::Repo(repo) => repo.run(),
        Command::Search(search) => search.run(),
        Command::Dependency(dependency) => dependency.run(),
        Command::Plugin(plugin) => plugin.run(),
        Command::Env(env) => env.run(),
        Command::Orphans(orphans) => orphans.run(&connection),
    }?;
    Ok(ExitCode::SUCCESS)
}
