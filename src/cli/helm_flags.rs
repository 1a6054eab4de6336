//! Helm's flags and commands that waybill lacks, each with what to do instead.

use anyhow::anyhow;
use clap::error::{ContextKind, ContextValue, ErrorKind};

const IN_KUBECONFIG: &str = "put the setting in a kubeconfig, and pass that with --kubeconfig";
const SIGNATURES: &str = "check or sign the archive with Helm or cosign, and give waybill the file";

/// Advice names only flags that `command` has.
fn for_flag(command: &str, flag: &str) -> Option<&'static str> {
    let deploys = matches!(command, "apply" | "install" | "upgrade");
    let writes = deploys || matches!(command, "diff" | "rollback" | "adopt");
    Some(match (command, flag) {
        (_, "--force" | "--force-replace") if writes => {
            "pass --recreate, which replaces only objects whose immutable fields change"
        }
        (_, "--recreate-pods") if writes => "pass --restart-on-config, or run `kubectl rollout restart`",
        (_, "--cleanup-on-fail") if deploys => {
            "pass --rollback-on-failure, which also removes what the failed run created"
        }
        (_, "--cleanup-on-fail") => "leave it out: the release keeps track of what a failed run created",
        (_, "--output" | "-o") if deploys => "run `waybill status NAME -o json` afterwards",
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
        ("status", "--revision") => {
            "status is about the live objects; `waybill history` and `waybill get` show earlier revisions"
        }
        ("status", "--show-resources") => "leave it out: the objects are always shown",
        ("status", "--show-desc") | ("list", "--superseded") => "run `waybill history NAME`",
        ("list", "--time-format") => "leave it out: times are in RFC 3339",
        ("list", "--selector" | "-l") => {
            "choose by name with --filter, or by label with `kubectl get configmaps -l waybill.dev/inventory,KEY=VALUE`"
        }
        (_, "--labels" | "-l") if deploys => {
            "label the release's inventory: kubectl label configmap waybill-NAME KEY=VALUE"
        }
        ("uninstall", "--keep-history" | "--description") => {
            "save what you need with `waybill get` first: an uninstall removes the revisions"
        }
        ("uninstall", "--cascade") => {
            "leave it out, pass --wait to wait for pods, or annotate objects helm.sh/resource-policy: keep"
        }
        ("version", "--template") => "pass --short",
        (_, "--post-renderer" | "--post-renderer-args") => {
            "pipe the set through it: waybill render NAME CHART | PROGRAM | waybill apply NAME - --prune"
        }
        (_, "--verify" | "--keyring" | "--prov" | "--sign") => SIGNATURES,
        (_, "--enable-dns") => "pass addresses as values: templates cannot reach DNS",
        (_, "--render-subchart-notes") => "read a subchart's NOTES.txt in the chart: only the parent's notes are kept",
        (_, "--color" | "--colour" | "--no-color") => {
            "set NO_COLOR=1 for no colour, or CLICOLOR_FORCE=1 for colour in a pipe"
        }
        (_, "--burst-limit" | "--qps") => {
            "leave it out: waybill bounds its requests, and slows down when the server asks"
        }
        (_, "--kube-token" | "--kube-apiserver" | "--kube-ca-file" | "--kube-as-user" | "--kube-as-group") => {
            IN_KUBECONFIG
        }
        (_, "--kube-insecure-skip-tls-verify" | "--kube-tls-server-name") => IN_KUBECONFIG,
        _ => return None,
    })
}

fn for_command(words: &str) -> Option<&'static str> {
    Some(match words {
        "create" => "`waybill init FOLDER` writes a starter package",
        "get all" => "get one part at a time: values, manifest, hooks or notes",
        "get metadata" => "run `waybill status NAME`, or `waybill history NAME`",
        "plugin" => "waybill runs no plugins, and has `waybill diff` built in",
        "verify" => SIGNATURES,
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
    if usage.kind() == ErrorKind::InvalidSubcommand {
        let words = format!("{command} {culprit}");
        let words = words.trim_start();
        return for_command(words).map(|advice| anyhow!("waybill has no `{words}`\nhelp: {advice}"));
    }
    let flag = culprit.split(['=', '[', ' ']).next()?;
    let is_lacking = usage.kind() == ErrorKind::UnknownArgument || flag == "--server-side";
    let advice = for_flag(command, flag).filter(|_| is_lacking)?;
    Some(anyhow!("this command has no {flag}\nhelp: {advice}"))
}
