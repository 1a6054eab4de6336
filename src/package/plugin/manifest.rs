//! `plugin.yaml`, in its old form and as `apiVersion: v1`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::Value;

use super::command::Command;
use crate::package::source::File;
use crate::syntax::semver::Version;
use crate::syntax::yaml::{self, Builder, Json, Opened, Resolved, Scalar};

const COMMAND: &str = "cli/v1";
const DOWNLOADER: &str = "getter/v1";
pub(super) const POST_RENDERER: &str = "postrenderer/v1";

/// What either form says.
pub struct Manifest {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// A semantic version, or nothing.
    pub version: String,
    /// `legacy` or `v1`.
    pub api_version: &'static str,
    /// Such as `cli/v1`.
    pub kind: String,
    /// Where it says that it comes from.
    pub source_url: String,
    pub(super) is_wasm: bool,
    pub(super) is_command: bool,
    pub(super) ignores_flags: bool,
    pub(super) commands: Vec<Command>,
    pub(super) protocols: Vec<String>,
    pub(super) downloaders: Vec<Downloader>,
    /// By event.
    pub(super) hooks: BTreeMap<String, Vec<Command>>,
    pub(super) expands_hook_arguments: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Downloader {
    pub protocols: Vec<String>,
    pub platform_command: Vec<Command>,
    command: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: String,
    name: String,
    version: String,
    r#type: String,
    runtime: String,
    #[serde(rename = "sourceURL")]
    source_url: String,
}

/// The old form has these at its top, and v1 under `config` and `runtimeConfig`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    ignore_flags: String,
    protocols: Vec<String>,
    command: String,
    platform_command: Vec<Command>,
    #[serde(alias = "protocolCommands")]
    downloaders: Vec<Downloader>,
    hooks: BTreeMap<String, String>,
    platform_hooks: BTreeMap<String, Vec<Command>>,
}

impl Manifest {
    pub(super) fn read(file: &File) -> Result<Self> {
        let document = yaml::read_first(&file.path, &file.text()?, &mut Spelled)?.filter(Value::is_object);
        let document = document.context("it is not a map")?;
        let Head { api_version, name, version, r#type, runtime, source_url } = Head::deserialize(&document)?;
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        ensure!(is_name, "its name must be letters, digits, `_` and `-`");
        ensure!(version.is_empty() || Version::parse(&version).is_ok(), "its version is not like 1.2.3");

        let is_old = api_version.is_empty();
        let mut config = if is_old {
            Config::deserialize(&document)?
        } else {
            ensure!(api_version == "v1", "apiVersion {api_version:?} is unknown");
            ensure!([COMMAND, DOWNLOADER, POST_RENDERER].contains(&&*r#type), "type {type:?} is unknown");
            ensure!(["subprocess", "extism/v1"].contains(&&*runtime), "runtime {runtime:?} is unknown");
            let parts = ["config", "runtimeConfig"].into_iter().filter_map(|key| document[key].as_object().cloned());
            Config::deserialize(Value::from_iter(parts.flatten()))?
        };
        if !config.command.is_empty() && !config.platform_command.is_empty() {
            bail!("it has both command and platformCommand");
        }
        ensure!(config.hooks.is_empty() || config.platform_hooks.is_empty(), "it has both hooks and platformHooks");

        config.platform_command.extend(Command::everywhere(&config.command, &[]));
        for downloader in &mut config.downloaders {
            downloader.platform_command.extend(Command::everywhere(&downloader.command, &[]));
            config.protocols.extend(downloader.protocols.iter().filter(|_| is_old).cloned());
        }
        let expands_hook_arguments = is_old && config.hooks.is_empty();
        let in_shell =
            |(event, script): (_, String)| (event, Vec::from_iter(Command::everywhere("sh", &["-c", &script])));
        config.platform_hooks.extend(config.hooks.into_iter().map(in_shell));
        let old_kind = if config.protocols.is_empty() { COMMAND } else { DOWNLOADER };
        let kind = if is_old { old_kind.into() } else { r#type };
        Ok(Self {
            name,
            version,
            api_version: if is_old { "legacy" } else { "v1" },
            source_url,
            is_wasm: !is_old && runtime != "subprocess",
            // Helm 4 drops the command of an old plugin that also downloads. Such plugins were written to do both.
            is_command: kind == COMMAND || is_old && !config.platform_command.is_empty(),
            ignores_flags: matches!(yaml::resolve_plain(&config.ignore_flags), Resolved::Bool(true)),
            commands: config.platform_command,
            protocols: if kind == DOWNLOADER { config.protocols } else { Vec::new() },
            downloaders: config.downloaders,
            hooks: config.platform_hooks,
            expands_hook_arguments,
            kind,
        })
    }
}

/// Keeps each scalar as it is spelled, so that the arguments `n` and `010` stay those. A null field is absent.
struct Spelled;

impl Builder for Spelled {
    type Node = Value;

    fn scalar(&mut self, mut scalar: Scalar) -> Result<Value, String> {
        Ok(if matches!(scalar.resolve()?, Resolved::Null) { Value::Null } else { scalar.text.into() })
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        Json.list(items)
    }

    fn map(&mut self, mut entries: Vec<(CompactString, Value)>) -> Value {
        entries.retain(|(_, value)| !value.is_null());
        Json.map(entries)
    }

    fn open(&mut self, node: Value) -> Opened<Value> {
        Json.open(node)
    }
}
