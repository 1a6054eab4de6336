//! `stack render` and `stack lint`, for each of the three readers.

mod argo;
mod file;
mod flux;
mod review;

use serde_json::Value;
use waybill::internals::yaml;

use crate::support::fixtures::Edit;
use crate::support::{Command, Outcome, Sandbox, installed};

const REPOSITORY: &str = "https://git.test/team/platform";

/// A checkout of [`REPOSITORY`] with the chart `charts/web`, whose ConfigMap shows its release and values.
fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.command("git").args(["init", "-q"]).succeeds();
    sandbox.command("git").args(["remote", "add", "origin", "git@git.test:team/platform.git"]).succeeds();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, \
                    data: {namespace: {{ .Release.Namespace }}, values: {{ toJson .Values | quote }} }}";
    sandbox
        .write("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.10.0}")
        .write("charts/web/values.yaml", "size: 1")
        .write("charts/web/templates/map.yaml", template);
    sandbox
}

fn stack(sandbox: &Sandbox, words: &str) -> Command {
    with_kustomize(sandbox.waybill(&format!("stack {words} --offline")))
}

fn with_kustomize(command: Command) -> Command {
    let tools = installed("kustomize").parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&path))).unwrap();
    command.env("PATH", path)
}

fn objects(text: &str) -> Vec<Value> {
    yaml::read_json("stdout", text).unwrap()
}

#[track_caller]
fn named(outcome: &Outcome, kind: &str, name: &str) -> Value {
    let found = objects(&outcome.stdout).into_iter().find(|it| it["kind"] == kind && it.name() == name);
    found.unwrap_or_else(|| panic!("no {kind} {name} in\n{outcome}"))
}

/// The values that a release of `charts/web` saw.
#[track_caller]
fn values_of(outcome: &Outcome, release: &str) -> Value {
    serde_json::from_str(named(outcome, "ConfigMap", release)["data"]["values"].as_str().unwrap()).unwrap()
}

fn releases(outcome: &Outcome) -> Vec<&str> {
    outcome.stdout.lines().filter_map(|line| line.strip_prefix("# Release: ")).collect()
}
