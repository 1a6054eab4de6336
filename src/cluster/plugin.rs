//! Runs a kubeconfig's credential plugin. Its output is a credential, so no error quotes it.

use std::io::{IsTerminal, stdin};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use crate::object::manifest::text;
use crate::syntax::yaml;

/// The `status` of the plugin's ExecCredential.
pub(super) fn run(plugin: &ExecConfig) -> Result<Value> {
    let program = plugin.command.as_deref().context("the kubeconfig's exec entry has no command")?;
    // Without a terminal, stdin may hold the manifests.
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && stdin().is_terminal();
    ensure!(
        is_interactive || plugin.interactive_mode != Some(ExecInteractiveMode::Always),
        "the plugin {program} needs a terminal"
    );
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(|error| {
        let help = plugin.install_hint.as_ref().map(|hint| format!("\nhelp: {}", hint.trim()));
        anyhow::anyhow!("cannot run the plugin {program}: {error}{}", help.unwrap_or_default())
    })?;
    ensure!(output.status.success(), "the plugin {program} failed ({})", output.status);

    let documents = yaml::read_json(program, &String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    let status = documents.first().map(|credential| credential["status"].clone());
    let has_credential = |status: &Value| ["token", "clientKeyData"].iter().any(|key| !text(&status[key]).is_empty());
    status.filter(has_credential).with_context(|| format!("the plugin {program} printed no credential"))
}
