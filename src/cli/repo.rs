//! `waybill repo`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use futures::{StreamExt, stream};
use serde_json::json;

use super::deploy::duration;
use super::fetching::{Paths, Reaching};
use super::output::{self, Format};
use crate::package::remote::{self, Repositories, Repository, Settings};
use crate::package::source::write_atomically;
use crate::syntax::yaml;

#[derive(Args)]
pub(super) struct Repo {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Subcommand)]
enum Verb {
    /// Add a repository, and download its index
    Add(Add),
    /// Download the current indexes
    #[command(alias = "up")]
    Update {
        /// The repositories [default: all]
        names: Vec<String>,
        #[command(flatten)]
        waiting: Waiting,
        #[arg(long, hide = true)]
        fail_on_repo_update_fail: bool,
    },
    /// List the repositories
    #[command(alias = "ls")]
    List {
        /// The format
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
        /// Leave out the table's heading
        #[arg(long)]
        no_headers: bool,
    },
    /// Remove repositories
    #[command(alias = "rm")]
    Remove {
        /// The repositories
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Write the index.yaml of a folder of archives
    Index(Index),
}

#[derive(Args)]
#[command(mut_arg("plain_http", |flag| flag.hide(true)))]
struct Add {
    /// What to call it, as in NAME/chart
    name: String,
    /// The folder that holds its index.yaml
    url: String,
    /// Replace a repository of the same name
    #[arg(long)]
    force_update: bool,
    /// Read the password from standard input
    #[arg(long, conflicts_with = "password", requires = "username")]
    password_stdin: bool,
    // Any repository whose index can be read is allowed.
    #[arg(long, hide = true)]
    allow_deprecated_repos: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    reaching: Reaching,
}

#[derive(Args)]
struct Waiting {
    /// How long the download of an index may take; 0 sets no limit [default: 15m, or 60s of silence]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

#[derive(Args)]
struct Index {
    /// The folder
    folder: PathBuf,
    /// Where the folder is served [default: links are relative]
    #[arg(long)]
    url: Option<String>,
    /// Keep the entries of this index too
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
    /// Write JSON, which is faster to read
    #[arg(long)]
    json: bool,
}

impl Repo {
    pub fn run(&self) -> Result<()> {
        match &self.verb {
            Verb::Add(add) => add.run(&self.paths.settings()?),
            Verb::Update { names, waiting, .. } => update(names, waiting.timeout, &self.paths.settings()?),
            Verb::List { output, no_headers } => list(*output, *no_headers, &self.paths.settings()?),
            Verb::Remove { names } => remove(names, &self.paths.settings()?),
            Verb::Index(index) => index.run(),
        }
    }
}

impl Add {
    fn run(&self, settings: &Settings) -> Result<()> {
        let name = &self.name;
        ensure!(!name.is_empty() && !name.contains('/'), "a repository's name cannot be empty or hold a '/'");
        ensure!(!self.url.starts_with("oci://"), "a registry needs no adding: use oci://HOST/PATH/CHART as the chart");
        let mut access = self.reaching.login(self.password_stdin)?;
        ensure!(access.username.is_some() == access.password.is_some(), "give both --username and a password");
        // Later commands run in other folders.
        for path in [&mut access.ca_file, &mut access.cert_file, &mut access.key_file].into_iter().flatten() {
            *path = std::path::absolute(&path)?;
        }
        access.plain_http = false;
        let repository = Repository::new(name, &self.url, access);
        Repositories::edit(&settings.repository_config, |added| {
            ensure!(
                self.force_update || !added.named(name).is_ok_and(|existing| existing != repository),
                "the repository {name:?} already exists, with other settings\nhelp: pass --force-update to replace it"
            );
            added.set(&repository);
            remote::block_on(repository.refresh(self.waiting.timeout, settings))
        })?;
        say(&repository, "added");
        Ok(())
    }
}

impl Index {
    fn run(&self) -> Result<()> {
        let url = self.url.as_deref().filter(|url| !url.is_empty());
        let (index, warnings) = remote::build_index(&self.folder, url, self.merge.as_deref())?;
        output::warn_of(&warnings);
        let text = if self.json { index.to_string() } else { yaml::to_string(&index) };
        write_atomically(&self.folder.join("index.yaml"), text.as_bytes(), 0o644)
    }
}

fn update(names: &[String], timeout: Option<Duration>, settings: &Settings) -> Result<()> {
    let added = Repositories::read(&settings.repository_config)?;
    let chosen = if names.is_empty() { added.all()? } else { named(&added, names)? };
    let refresh = async |repository: &Repository| {
        let outcome = repository.refresh(timeout, settings).await;
        outcome.map(|()| say(repository, "updated")).inspect_err(output::error).is_err()
    };
    let failed = stream::iter(&chosen).map(refresh).buffer_unordered(8).filter(|failed| std::future::ready(*failed));
    let failed = remote::block_on(async { Ok(failed.count().await) })?;
    ensure!(failed == 0, "{failed} of {} repositories could not be updated", chosen.len());
    Ok(())
}

fn list(format: Format, no_headers: bool, settings: &Settings) -> Result<()> {
    let added = Repositories::read(&settings.repository_config)?;
    let row = |repository: Repository| [repository.name.unwrap_or_default(), remote::redact(&repository.url)];
    let data: Vec<_> = added.iter().map(row).map(|[name, url]| json!({"name": name, "url": url})).collect();
    let table = output::table(["NAME", "URL"], added.iter().map(row));
    format.print(&data, || table.split_inclusive('\n').skip(no_headers.into()).collect())
}

fn remove(names: &[String], settings: &Settings) -> Result<()> {
    let mut removed = Vec::new();
    Repositories::edit(&settings.repository_config, |added| {
        removed = named(added, names)?;
        names.iter().for_each(|name| added.remove(name));
        Ok(())
    })?;
    for repository in removed {
        repository.forget(settings);
        say(&repository, "removed");
    }
    Ok(())
}

fn named(added: &Repositories, names: &[String]) -> Result<Vec<Repository>> {
    names.iter().map(|name| added.named(name)).collect()
}

fn say(repository: &Repository, outcome: &str) {
    output::tell(&output::plain(&format!("repository {} {outcome}", repository.name.as_deref().unwrap_or_default())));
}
