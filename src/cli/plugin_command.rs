//! `waybill NAME`, where a plugin has that name.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{environment, output};
use crate::package::plugin::Program;

/// The global flags that a plugin gets as variables, and not as arguments.
const SWITCHES: [&str; 2] = ["--debug", "--kube-insecure-skip-tls-verify"];
const OPTIONS: [&str; 13] = [
    "-n",
    "--namespace",
    "--kubeconfig",
    "--kube-context",
    "--kube-apiserver",
    "--kube-token",
    "--kube-as-user",
    "--kube-as-group",
    "--kube-ca-file",
    "--kube-tls-server-name",
    "--registry-config",
    "--repository-cache",
    "--repository-config",
];

/// Runs the plugin that the command line names, if it names one.
pub(super) fn run() -> Option<Result<ExitCode>> {
    let (flags, mut arguments) = take_global_flags(env::args_os().skip(1));
    let name = (!arguments.is_empty()).then(|| arguments.remove(0))?.into_string().ok()?;
    let is_built_in = name == "help" || name.starts_with('-') || super::command().find_subcommand(&name).is_some();
    if is_built_in || env::var_os("HELM_NO_PLUGINS").is_some_and(|value| value == "1") {
        return None;
    }
    let plugins = environment::plugins_under(flags);
    let program = plugins.command(&name, arguments).transpose();
    if program.is_none() {
        output::warn_of(&plugins.installed().1);
    }
    Some(program?.and_then(|program| hand_over(&program).with_context(|| program.cannot_run())))
}

fn take_global_flags(mut words: impl Iterator<Item = OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let flag = text.split('=').next().unwrap_or_default();
        if OPTIONS.contains(&&*text) {
            flags.extend([word].into_iter().chain(words.next()));
        } else if OPTIONS.contains(&flag) || SWITCHES.contains(&flag) {
            flags.push(word);
        } else {
            others.push(word);
        }
    }
    (flags, others)
}

/// The plugin takes this process's place, so its signals and its exit code are its own.
#[cfg(unix)]
fn hand_over(program: &Program) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut program.process()))
}

#[cfg(not(unix))]
fn hand_over(program: &Program) -> std::io::Result<ExitCode> {
    std::process::exit(program.process().status()?.code().unwrap_or(1))
}
