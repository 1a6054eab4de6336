//! Helm's variables, as plugins get them and as `waybill env` prints them.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, FromArgMatches};

use super::fetching::Paths;
use super::{Cli, Command, output};
use crate::package::plugin::{Environment, Plugins};
use crate::package::remote::{Home, variable};

#[derive(Args)]
pub(super) struct Env {
    /// Print only the value of this variable
    name: Option<String>,
    #[command(flatten)]
    paths: Paths,
}

impl Env {
    pub fn run(&self) -> Result<()> {
        let all = variables(&parse(env::args_os())?, &self.paths)?;
        match &self.name {
            Some(name) => {
                output::print(&format!("{}\n", all.get(name.as_str()).cloned().unwrap_or_default().display()))
            }
            None => output::print_all(all.iter().map(|(name, value)| format!("{name}=\"{}\"\n", value.display()))),
        }
    }
}

/// A plugin that calls `$HELM_BIN` with these reaches the same cluster and repositories as this run.
fn variables(cli: &Cli, paths: &Paths) -> Result<Environment> {
    let settings = paths.settings()?;
    let given = |name, default: &str| (name, variable(name).map_or(default.into(), OsString::from));
    let is_debug = cli.global.debug
        || matches!(&*env::var("HELM_DEBUG").unwrap_or_default(), "1" | "t" | "T" | "true" | "True" | "TRUE");
    let places = [
        ("HELM_BIN", env::current_exe()?),
        ("HELM_CACHE_HOME", Home::Cache.path().unwrap_or_default()),
        ("HELM_CONFIG_HOME", Home::Config.path().unwrap_or_default()),
        ("HELM_DATA_HOME", Home::Data.path().unwrap_or_default()),
        ("HELM_PLUGINS", plugin_folders()),
        ("HELM_CONTENT_CACHE", settings.cache.folder().into()),
        ("HELM_REGISTRY_CONFIG", settings.registry_config),
        ("HELM_REPOSITORY_CACHE", settings.repository_cache),
        ("HELM_REPOSITORY_CONFIG", settings.repository_config),
    ];
    let mut all = Environment::from_iter(places.map(|(name, path)| (name, path.into())));
    all.extend([given("HELM_MAX_HISTORY", "10"), given("HELM_BURST_LIMIT", "100"), given("HELM_QPS", "0.00")]);
    all.insert("HELM_DEBUG", is_debug.to_string().into());
    all.extend(cli.connection.environment().into_iter().map(|(name, value)| (name, value.into())));
    Ok(all)
}

/// The installed plugins. Few runs start one, so the global flags are read again only then.
pub(super) fn plugins(paths: &Paths) -> Plugins {
    let paths = paths.clone();
    with_variables(move || variables(&parse(env::args_os())?, &paths))
}

/// The same for a plugin's command, with the global flags that were taken out of it.
pub(super) fn plugins_under(flags: Vec<OsString>) -> Plugins {
    with_variables(move || {
        let cli = parse(["waybill", "env"].map(OsString::from).into_iter().chain(flags.clone()))?;
        let paths = if let Command::Env(env) = &cli.command { &env.paths } else { &Paths::default() };
        variables(&cli, paths)
    })
}

fn with_variables(variables: impl Fn() -> Result<Environment> + Send + Sync + 'static) -> Plugins {
    let list = plugin_folders();
    Plugins::new(env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect(), variables)
}

/// A list like `PATH`.
fn plugin_folders() -> PathBuf {
    variable("HELM_PLUGINS").or_else(|| Some(Home::Data.path()?.join("plugins"))).unwrap_or_default()
}

fn parse(words: impl Iterator<Item = OsString>) -> Result<Cli> {
    Ok(Cli::from_arg_matches(&super::arguments::parse(super::command, words.collect())?)?)
}
