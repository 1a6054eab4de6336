//! Helm's flags that waybill needs no code for, and those that it lacks, each with what to do instead.

use anyhow::anyhow;
use clap::error::{ContextKind, ContextValue, ErrorKind};

// For the commands that write a set. waybill applies on the server and falls back by itself, rendered values always
// win, and what a failed run created stays in the inventory until a prune or an undo removes it.
#[derive(clap::Args)]
pub(super) struct Implied {
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, value_parser = ["true", "false", "auto"])]
    server_side: Option<Option<String>>,
    #[arg(long, hide = true)]
    force_conflicts: bool,
    #[arg(long, hide = true)]
    cleanup_on_fail: bool,
}

// For every command.
#[derive(clap::Args)]
pub(super) struct Global {
    /// When to use colour: auto, always or never
    #[arg(long, global = true, value_name = "WHEN", alias = "colour", env = "HELM_COLOR", hide_env = true, num_args = 0..=1,
          require_equals = true, default_missing_value = "always", hide_possible_values = true, value_parser = ["auto", "always", "never", ""])]
    color: Option<String>,
    #[arg(long, global = true, hide = true)]
    no_color: bool,
    #[arg(long, global = true, hide = true)]
    pub debug: bool,
    // waybill bounds its requests itself, and slows down when the server asks.
    #[arg(long, global = true, hide = true, allow_negative_numbers = true)]
    burst_limit: Option<i64>,
    #[arg(long, global = true, hide = true, allow_negative_numbers = true)]
    qps: Option<f32>,
    #[command(flatten)]
    paths: super::fetching::PathFlags,
}

impl Global {
    pub fn choose_color(&self) {
        // helmfile passes its choice for diffs in this variable.
        let for_diffs = std::env::var("HELM_DIFF_COLOR").ok();
        let is_off = self.no_color || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        match self.color.as_deref().or(for_diffs.as_deref()) {
            _ if is_off => anstream::ColorChoice::Never.write_global(),
            Some("always" | "true") => anstream::ColorChoice::Always.write_global(),
            Some("never" | "false") => anstream::ColorChoice::Never.write_global(),
            _ => {}
        }
    }
}

/// The storage of Helm's that `HELM_DRIVER` names, if waybill cannot read it.
pub(super) fn other_driver() -> Option<String> {
    let driver =
        std::env::var("HELM_DRIVER").ok().filter(|name| !matches!(name.as_str(), "" | "secret" | "secrets"))?;
    Some(format!("HELM_DRIVER is {driver:?}, but waybill knows only the Helm releases that are stored in Secrets"))
}

/// Advice names only flags that `command` has.
fn for_flag(command: &str, flag: &str) -> Option<&'static str> {
    let deploys = matches!(command, "apply" | "install" | "upgrade");
    let writes = deploys || matches!(command, "diff" | "rollback" | "adopt");
    Some(match (command, flag) {
        (_, "--force" | "--force-replace") if writes => {
            "pass --recreate, which replaces only objects whose immutable fields change"
        }
        (_, "--recreate-pods") if writes => "pass --restart-on-config, or run `kubectl rollout restart`",
        (_, "--server-side") => "leave it out: waybill always applies on the server",
        (_, "--force-conflicts") => "leave it out: rendered values always win",
        ("apply" | "diff", "--install" | "-i") => "leave it out: a release that does not exist is installed",
        ("apply", "--reuse-values" | "--reset-then-reuse-values" | "--skip-crds") => "`waybill upgrade` has it",
        ("diff", "--reuse-values" | "--reset-then-reuse-values" | "--skip-crds") => "`waybill diff upgrade` has it",
        ("render", "--include-crds") => "leave it out: the set always holds the CRDs",
        ("render", "--show-only" | "-s" | "--skip-crds" | "--skip-tests" | "--is-upgrade" | "--validate") => {
            "`waybill template` has it"
        }
        ("apply" | "diff", "--kustomize" | "-k") => {
            "pipe the objects in, as in: kustomize build FOLDER | waybill diff NAME -"
        }
        ("status", "--show-resources") => "leave it out: the objects are always shown",
        ("status", "--show-desc") | ("list", "--superseded") => "run `waybill history NAME`",
        ("list", "--time-format") => "leave it out: times are in RFC 3339",
        ("uninstall", "--description") => "leave it out: an uninstall makes no revision",
        ("get", "--template") => "pass -o json to one part, and pick from that",
        (_, "--enable-dns") => "pass addresses as values: templates cannot reach DNS",
        (_, "--render-subchart-notes") => "read a subchart's NOTES.txt in the chart: only the parent's notes are kept",
        _ => return None,
    })
}

fn for_command(words: &str) -> Option<&'static str> {
    Some(match words {
        "search hub" => "search Artifact Hub in a browser, add the chart's repository, and use `waybill search repo`",
        "plugin package" | "plugin verify" => "use Helm for that: waybill neither signs plugins nor checks them",
        "create" => "`waybill init FOLDER` writes a starter package",
        _ => return None,
    })
}

/// A better message for a usage error, if it is about one of these.
pub(super) fn explain(usage: &clap::Error) -> Option<anyhow::Error> {
    let culprit = usage.get(ContextKind::InvalidArg).or(usage.get(ContextKind::InvalidSubcommand));
    let Some(ContextValue::String(culprit)) = culprit else { return None };
    // The error does not say which command it is about.
    let matches = super::command().ignore_errors(true).try_get_matches().ok()?;
    let command = matches.subcommand_name().unwrap_or_default();
    if command == "search" && usage.get(ContextKind::InvalidValue).is_some_and(|value| value.to_string() == "hub") {
        return for_command("search hub").map(|advice| anyhow!("waybill has no `search hub`\nhelp: {advice}"));
    }
    if usage.kind() == ErrorKind::InvalidSubcommand {
        let words = format!("{command} {culprit}");
        let words = words.trim_start();
        return for_command(words).map(|advice| anyhow!("waybill has no `{words}`\nhelp: {advice}"));
    }
    let flag = culprit.split(['=', '[', ' ']).next()?;
    let is_lacking = usage.kind() == ErrorKind::UnknownArgument;
    let advice = for_flag(command, flag).filter(|_| is_lacking)?;
    Some(anyhow!("this command has no {flag}\nhelp: {advice}"))
}
