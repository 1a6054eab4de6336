//! From the commands in a manifest to a program that can start.

use std::env::{self, consts};
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::{self, ExitStatus};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::Deserialize;

use super::Environment;

/// `${NAME}`, a shell's special parameter, or `$NAME`.
static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\$(\{[^}]*\}|[-*#$@!?0-9]|\w+)").ok());

/// One entry of `platformCommand`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Command {
    os: String,
    arch: String,
    command: String,
    args: Vec<String>,
}

/// A program with its arguments and variables.
#[derive(Clone)]
pub struct Program {
    /// What messages call it.
    pub title: String,
    /// Its file, or a name on `PATH`.
    pub path: PathBuf,
    /// No shell reads them.
    pub arguments: Vec<OsString>,
    /// What it gets on top of this process's variables.
    pub environment: Environment,
}

/// The first entry for this system and architecture, else for this system, else for all.
pub(super) fn choose(commands: &[Command]) -> Option<&Command> {
    // Manifests use Go's names.
    let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let arch = match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "powerpc64" => "ppc64le",
        same => same,
    };
    let first_for = |(os, arch): (&str, &str)| {
        commands.iter().find(|it| it.os.eq_ignore_ascii_case(os) && it.arch.eq_ignore_ascii_case(arch))
    };
    [(os, arch), (os, ""), ("", "")].into_iter().find_map(first_for).filter(|it| !it.command.is_empty())
}

impl Command {
    pub fn everywhere(command: &str, args: &[&str]) -> Option<Self> {
        let args = args.iter().map(|argument| (*argument).into()).collect();
        (!command.is_empty()).then(|| Self { command: command.into(), args, ..Self::default() })
    }

    /// The command is cut at its spaces first, so a variable's value stays one word.
    pub fn program(&self, title: String, environment: Environment, expands_arguments: bool) -> Program {
        let mut words = self.command.split(' ').chain(self.args.iter().map(String::as_str));
        let path = expand(words.next().unwrap_or_default(), &environment).into();
        let argument = |word: &str| if expands_arguments { expand(word, &environment) } else { word.into() };
        Program { title, path, arguments: words.map(argument).collect(), environment }
    }
}

fn expand(word: &str, environment: &Environment) -> OsString {
    let (mut expanded, mut end) = (OsString::new(), 0);
    for variable in VARIABLE.iter().flat_map(|pattern| pattern.find_iter(word)) {
        let name = variable.as_str()[1..].trim_matches(['{', '}']);
        expanded.push(&word[end..variable.start()]);
        expanded.push(environment.get(name).cloned().or_else(|| env::var_os(name)).unwrap_or_default());
        end = variable.end();
    }
    expanded.push(&word[end..]);
    expanded
}

impl Program {
    /// A program that is no plugin.
    pub fn new(path: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let (path, arguments) = (path.into(), arguments.into_iter().map(Into::into).collect());
        Self { title: path.display().to_string(), path, arguments, environment: Environment::new() }
    }

    /// The process, not yet started.
    pub fn process(&self) -> process::Command {
        let mut process = process::Command::new(&self.path);
        process.args(&self.arguments).envs(&self.environment);
        process
    }

    /// The message for a process that does not start.
    pub fn cannot_run(&self) -> String {
        let (title, path) = (&self.title, self.path.display().to_string());
        if *title == path { format!("cannot run {path}") } else { format!("{title} cannot run {path}") }
    }

    /// Fails unless the process succeeded.
    pub fn check(&self, status: ExitStatus) -> Result<()> {
        ensure!(status.success(), "{} failed with {status}", self.title);
        Ok(())
    }

    /// Runs it to its end, on this process's streams.
    pub(super) fn run(&self) -> Result<()> {
        self.check(self.process().status().with_context(|| self.cannot_run())?)
    }

    /// What it prints. Its messages go to this process's standard error.
    pub fn output(&self) -> Result<Vec<u8>> {
        let output = self.process().stderr(process::Stdio::inherit()).output().with_context(|| self.cannot_run())?;
        self.check(output.status).map(|()| output.stdout)
    }
}

/// The arguments and the variables may hold credentials.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)
    }
}
