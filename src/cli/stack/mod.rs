//! `waybill stack`, and the flags that its commands share.

mod deploy;
mod render;
mod status;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};

use super::connection::Connection;
use super::fetching::Paths;
use super::inputs::Values;
use crate::object::selector::Selector;
use crate::package::remote::Access;
use crate::package::source::{self, File};
use crate::stack::file;
use crate::stack::release::Selection;
use crate::stack::sources::Sources;
use crate::syntax::yaml;

const FILE_NAMES: [&str; 2] = ["waybill.yaml", "waybill.yaml.j2"];

#[derive(Args)]
pub(super) struct Stack {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Print the objects of all releases; needs no cluster
    Render(Box<render::Render>),
    /// Check all releases, also against each other; needs no cluster
    Lint(Box<render::Lint>),
    /// Show what apply would do to the releases of a stack file
    Diff(Box<deploy::Diff>),
    /// Make the clusters match a stack file
    Apply(Box<deploy::Apply>),
    /// Show the health of a stack file's releases
    Status(Box<status::Status>),
    /// Delete the releases of a stack file, in reverse order
    Uninstall(Box<deploy::Uninstall>),
    /// Print the stack file's JSON Schema, for editors
    Schema,
}

impl Stack {
    pub(super) fn run(&self, connection: &Connection) -> Result<ExitCode> {
        match &self.verb {
            Verb::Diff(diff) => return diff.run(connection),
            Verb::Render(render) => render.run(connection),
            Verb::Lint(lint) => lint.run(connection),
            Verb::Apply(apply) => apply.run(connection),
            Verb::Status(status) => status.run(connection),
            Verb::Uninstall(uninstall) => uninstall.run(connection),
            Verb::Schema => super::output::print(include_str!("../../../docs/stack.schema.json")),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub(super) struct Input {
    /// A stack file, or for render, lint and review a file or folder of Argo CD's or Flux's resources [default: waybill.yaml[.j2]]
    path: Option<PathBuf>,
    /// Choose releases by their labels, name and namespace, as in tier=db,name!=x; repeat it for more
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector)]
    selector: Vec<Selector>,
    /// Do what can be done, list the rest, and exit 1
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    values: Values,
    /// Read a git repository or a chart from a local folder
    #[arg(long, value_name = "URL=PATH", value_parser = stand_in, help_heading = "Fetching")]
    source: Vec<(String, PathBuf)>,
    /// Fetch nothing: what is not local or cached fails
    #[arg(long, help_heading = "Fetching")]
    offline: bool,
    /// Trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "Fetching")]
    ca_file: Option<PathBuf>,
    /// Reach registries without TLS
    #[arg(long, help_heading = "Fetching")]
    plain_http: bool,
    #[command(flatten)]
    paths: Paths,
}

enum Found {
    Stack(file::Stack),
    Manifests(PathBuf),
}

impl Input {
    pub fn selection(&self) -> Selection {
        Selection(self.selector.clone())
    }

    pub fn sources(&self) -> Result<Sources> {
        let access = Access { ca_file: self.ca_file.clone(), plain_http: self.plain_http, ..Access::default() };
        Ok(Sources::new(&self.source, self.offline, access, self.paths.settings()?))
    }

    fn read(&self, connection: &Connection, sources: &Sources) -> Result<Found> {
        let (path, overrides) = (self.path.as_deref().unwrap_or(Path::new("")), self.values.overrides());
        ensure!(!source::is_stdin(path), "a stack is read from a file, since its paths start there");
        let locate = |path: &Path| sources.locate(Path::new(""), path).map(|(path, _)| path);
        let open = |path: &Path| File::read(&if source::is_stdin(path) { path.into() } else { locate(path)? });
        let path = &locate(path)?;
        let file = match &Vec::from_iter(FILE_NAMES.iter().map(|name| path.join(name)).filter(|it| it.is_file()))[..] {
            [file] => Some(File::read(&locate(file)?)?),
            [one, other] => {
                bail!("there are both {} and {}\nhelp: name the one to use", one.display(), other.display())
            }
            _ if self.path.is_none() => {
                bail!("there is no {} here\nhelp: name a stack file, or a file or folder of resources", FILE_NAMES[0])
            }
            _ if path.is_dir() => None,
            _ => Some(File::read(path)?).filter(|file| !holds_manifests(file)),
        };
        match file {
            Some(file) => {
                file::Stack::read(&file, overrides.load_into(sources.given(), false, open)?, connection.namespace(None))
                    .map(Found::Stack)
            }
            None if overrides.has_values() => bail!("only the template of a stack file takes values"),
            None => Ok(Found::Manifests(path.clone())),
        }
    }

    /// For the commands that use a cluster.
    fn stack(&self, connection: &Connection) -> Result<file::Stack> {
        let Found::Stack(stack) = self.read(connection, &self.sources()?)? else {
            bail!(
                "this is no stack file, and the resources of Argo CD and Flux are theirs to apply\nhelp: `waybill stack render` takes them"
            );
        };
        Ok(stack)
    }
}

fn holds_manifests(file: &File) -> bool {
    let documents = || yaml::read_json("", &file.text().ok()?).ok();
    !file.path.ends_with(".j2") && documents().is_some_and(|all| all.iter().any(|it| it["kind"].is_string()))
}

fn selector(text: &str) -> Result<Selector> {
    ensure!(!text.trim().is_empty(), "an empty selector would choose every release");
    Selector::parse(text)
}

fn stand_in(text: &str) -> Result<(String, PathBuf)> {
    let (url, path) = text.rsplit_once('=').context("expected URL=PATH")?;
    ensure!(Path::new(path).exists(), "{path} does not exist");
    Ok((url.into(), path.into()))
}
