//! Helm's plugins, beside the real Helm.

mod commands;
mod downloaders;
mod installing;
mod post_renderers;

use crate::support::{Command, Sandbox};

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
const WASM: &str = "{apiVersion: v1, name: wasm, version: 1.0.0, type: cli/v1, runtime: extism/v1}";

/// Installs a plugin for both programs. Its `run` is the script.
fn plugin(sandbox: &Sandbox, folder: &str, manifest: &str, script: &str) {
    sandbox.write(format!("data/plugins/{folder}/plugin.yaml"), manifest);
    sandbox.write_script(&format!("data/plugins/{folder}/run"), script);
}

fn v1(name: &str, kind: &str, more: &str) -> String {
    format!("{{apiVersion: v1, name: {name}, version: 1.0.0, type: {kind}/v1, runtime: subprocess, {more}}}")
}

fn waybill(sandbox: &Sandbox, words: &str) -> Command {
    sandbox.waybill(words).env("HELM_DATA_HOME", sandbox.path("data"))
}

fn helm(sandbox: &Sandbox, words: &str) -> Command {
    sandbox.helm(words).env("HELM_DATA_HOME", sandbox.path("data"))
}

/// What both programs print.
#[track_caller]
fn agreed(sandbox: &Sandbox, words: &str) -> String {
    let printed = waybill(sandbox, words).succeeds().stdout;
    assert_eq!(printed.trim_end(), helm(sandbox, words).succeeds().stdout.trim_end(), "{words}");
    printed
}
