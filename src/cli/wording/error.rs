//! An error with its causes, and with what the user can do about it.

use std::error::Error;

use super::refusal;
use crate::advice::{Advice, Advised};
use crate::package::values::{InvalidAssignment, Syntax};
use crate::release::execute::{FailedMidRun, Failures, Interrupted};
use crate::release::generated::UnknownTarget;
use crate::release::plan::Refusals;
use crate::release::run::{Aftermath, ManagedByHelm, RunFailure, Undone};
use crate::words::{count, some_of, with_lines};

const NOTHING_CHANGED: &str = "Nothing was changed.";

pub fn describe(error: &anyhow::Error) -> String {
    error.chain().map(cause).collect::<Vec<_>>().join(": ")
}

fn cause(error: &(dyn Error + 'static)) -> String {
    if let Some(Advised { message, advice }) = error.downcast_ref() {
        format!("{message}\nhelp: {}", help(advice))
    } else if let Some(refusals) = error.downcast_ref() {
        format!("{}\n{NOTHING_CHANGED}", refusal::all(refusals))
    } else if let Some(refusal) = error.downcast_ref() {
        refusal::one(refusal)
    } else if let Some(FailedMidRun(cause)) = error.downcast_ref() {
        // The run has written something, so a refusal must not say otherwise.
        cause.downcast_ref::<Refusals>().map_or_else(|| describe(cause), refusal::all)
    } else if let Some(Interrupted(cause)) = error.downcast_ref() {
        describe(cause)
    } else if let Some(Failures(all)) = error.downcast_ref() {
        with_lines(format!("{} objects failed", all.len()), all.iter().map(describe))
    } else if let Some(RunFailure { cause, aftermath }) = error.downcast_ref() {
        format!("{}\n{}", describe(cause), state_left(aftermath))
    } else if let Some(ManagedByHelm { owner, is_deployment, .. }) = error.downcast_ref() {
        let alternative = if *is_deployment { ", or pass --take-ownership" } else { "" };
        let (name, namespace) = (owner.name(), owner.namespace());
        format!("{error}\nhelp: run `waybill adopt {name} -n {namespace}` first{alternative}\n{NOTHING_CHANGED}")
    } else if let Some(UnknownTarget { known, .. }) = error.downcast_ref() {
        let known = if known.is_empty() { "none".into() } else { some_of(known.iter()) };
        format!("--regenerate={error}\nhelp: the release has {known}\n{NOTHING_CHANGED}")
    } else if let Some(InvalidAssignment { syntax, .. }) = error.downcast_ref() {
        format!("invalid {}", flag(*syntax))
    } else {
        error.to_string()
    }
}

fn state_left(aftermath: &Aftermath) -> String {
    match aftermath {
        Aftermath::SafeToRepeat => {
            "The run stopped here. The inventory lists every object, so it is safe to run again.".into()
        }
        Aftermath::NotUndone => "The run was not undone. Run it again, or use `waybill rollback`.".into(),
        Aftermath::UndoFailed(error) => format!("error: undoing the run failed too: {}", describe(error)),
        Aftermath::Undone(Undone { revision, kept_crds, kept, given_back }) => {
            let undone = revision.map_or("uninstalled".into(), |number| format!("rolled back to revision {number}"));
            let crds = if *kept_crds { ", but for its CRDs" } else { "" };
            let given_back = match given_back {
                0 => String::new(),
                _ => format!(" It gave back {} that it had taken over.", count(*given_back, "object")),
            };
            format!("The release was {undone}{crds}, with {} kept.{given_back}", count(*kept, "object"))
        }
    }
}

fn flag(syntax: Syntax) -> &'static str {
    match syntax {
        Syntax::Json => "--set-json",
        Syntax::Typed => "--set",
        Syntax::String => "--set-string",
        Syntax::File => "--set-file",
        Syntax::Literal => "--set-literal",
    }
}

fn help(advice: &Advice) -> String {
    let help = match advice {
        Advice::BuildDependencies => "run `waybill dependency build`",
        Advice::UpdateDependencies => "run `waybill dependency update`",
        Advice::RunKustomize => "use `kustomize build FOLDER | waybill apply NAME -`",
        Advice::GiveValues => "no object was checked; give values with -f or --set",
        Advice::GiveGeneratedValues => "give those values yourself, with -f or --set",
        Advice::InstallPlugin => "`waybill plugin install` adds one",
        Advice::ProtectSecrets => "add a rule for it to .sops.yaml, have git ignore it, or pass --plain-secrets",
        Advice::IgnoreSecrets => {
            "have git ignore them, use `waybill render`, which encrypts them, or pass --plain-secrets"
        }
        Advice::NameVariables => {
            "name those that postBuild replaces with --substitute A,B, or none with --substitute ''"
        }
        Advice::Migrate => "run `waybill migrate` on the new package before the sync",
        Advice::AskCluster => "--live holds the cluster's resources against it",
        Advice::LintStack => "`waybill stack lint` says why",
        Advice::GiveSource => "--source URL=PATH reads it from a local folder",
        Advice::GiveStackValues => "give them with -f or --set, or pass --reset-values",
        Advice::CreateNamespace => "create it, or pass --create-namespace",
        Advice::AllowNodePorts => refusal::NODE_PORT_RANGE,
        Advice::AddRepository => "`waybill repo add NAME URL` adds one",
        Advice::UpdateRepositories => "`waybill repo update` fetches the current index",
        Advice::AllowPrereleases => "pass --devel to count prereleases",
        Advice::CheckLogin => "check --username and --password",
        Advice::GiveLogin => "pass --username, and the password with --password-stdin",
        Advice::PassCredentials => {
            "credentials go to other hosts only with --pass-credentials, and never after a redirect"
        }
        Advice::SaveLogin => "use `waybill registry login`",
        Advice::LogInTo(host) => return format!("run `waybill registry login {host}` as a user who has access"),
        Advice::ConfigureTls => "a private CA needs --ca-file, and a registry without TLS needs --plain-http",
        Advice::ExportKeys => {
            "write one with `gpg --export > FILE`, or `--export-secret-keys` to sign, and pass --keyring FILE"
        }
        Advice::ExportSecretKey => "run `gpg --export-secret-keys NAME > FILE`, and pass --keyring FILE",
        Advice::GiveCertificateAndKey => "pass both --cert-file and --key-file",
        Advice::NameKubeconfig => "name one with --kubeconfig or KUBECONFIG",
        Advice::NameKubeconfigWithContexts => "it has no contexts; name another with --kubeconfig",
        Advice::ChooseContext(names) => {
            return format!("choose one with --kube-context; it has {}", some_of(names.iter()));
        }
        Advice::NameBackupFolder => "pass --backup-dir",
        Advice::RemoveFinalizers => {
            "see what their controller is waiting for, or pass --remove-finalizers to skip its cleanup"
        }
        Advice::DeployFirst => "apply it or roll it back first",
        Advice::Upgrade => "use `waybill upgrade`",
    };
    help.into()
}
