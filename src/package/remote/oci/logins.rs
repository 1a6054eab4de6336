//! Saved logins: a file in Docker's format, and the credential helpers that it names.

use std::env;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use data_encoding::BASE64;
use serde_json::{Map, Value, json};

use super::reference::Host;
use crate::object::manifest::text;
use crate::package::source::{File, write_atomically};

/// A saved login. It has no `Debug`, so that no message can show it.
#[derive(Clone)]
pub(super) enum Credential {
    Password {
        username: String,
        password: String,
    },
    /// An OAuth refresh token.
    Identity(String),
}

impl Credential {
    /// The saved login for `host`, from Helm's file or else from Docker's.
    pub fn find(helm_config: &Path, host: &Host) -> Result<Option<Self>> {
        let docker = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let docker = docker.or_else(|| Some(env::home_dir()?.join(".docker"))).map(|folder| folder.join("config.json"));
        let paths = [helm_config].into_iter().chain(docker.as_deref());
        paths.filter_map(|path| Logins::read(path).and_then(|logins| logins.get(host)).transpose()).next().transpose()
    }

    pub fn new(username: &str, secret: &str) -> Option<Self> {
        (!secret.is_empty()).then(|| match username {
            "<token>" | "" => Self::Identity(secret.into()),
            _ => Self::Password { username: username.into(), password: secret.into() },
        })
    }
}

/// One configuration file. What it holds besides logins is kept as it is.
pub(super) struct Logins<'a> {
    path: &'a Path,
    config: Value,
}

impl<'a> Logins<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let file = if path.exists() { File::read(path)? } else { File::new("", Vec::new()) };
        let content = file.text()?;
        let config: Value = serde_json::from_str(if content.trim().is_empty() { "{}" } else { &content })
            .with_context(|| format!("{} is not valid JSON", path.display()))?;
        ensure!(
            config.is_object() && (config["auths"].is_object() || config["auths"].is_null()),
            "{} is not a registry configuration: it must be an object, and so must its \"auths\"",
            path.display()
        );
        Ok(Self { path, config })
    }

    fn get(&self, host: &Host) -> Result<Option<Credential>> {
        if let Some(helper) = self.helper(host) {
            let Some(answer) = run_helper(helper, "get", host.key())? else { return Ok(None) };
            let answer: Value = serde_json::from_slice(&answer)
                .with_context(|| format!("docker-credential-{helper} did not answer in JSON"))?;
            return Ok(Credential::new(text(&answer["Username"]), text(&answer["Secret"])));
        }
        let auths = &self.config["auths"];
        let by_url = || Some(auths.as_object()?.iter().find(|(key, _)| names(key, host))?.1);
        let Some(entry) = auths.get(host.key()).or_else(by_url) else { return Ok(None) };
        let damaged = || format!("the login for {} in {} is damaged", host.0, self.path.display());
        let pair = BASE64.decode(text(&entry["auth"]).as_bytes()).with_context(damaged)?;
        let pair = String::from_utf8_lossy(&pair);
        let (username, password) = pair.split_once(':').unwrap_or((text(&entry["username"]), text(&entry["password"])));
        Ok(Credential::new("", text(&entry["identitytoken"])).or_else(|| Credential::new(username, password)))
    }

    pub fn store(mut self, host: &Host, username: &str, password: &str) -> Result<()> {
        if let Some(helper) = self.helper(host) {
            let login = json!({"ServerURL": host.key(), "Username": username, "Secret": password});
            return run_helper(helper, "store", &login.to_string()).map(drop);
        }
        self.config["auths"][host.key()] = json!({"auth": BASE64.encode(format!("{username}:{password}").as_bytes())});
        self.save()
    }

    /// Erases the login for `host`, and returns whether there was one.
    pub fn erase(mut self, host: &Host) -> Result<bool> {
        let in_helper = self.helper(host).map(|helper| run_helper(helper, "erase", host.key())).transpose()?;
        let mut none = Map::new();
        let auths = self.config.get_mut("auths").and_then(Value::as_object_mut).unwrap_or(&mut none);
        let in_file = auths.keys().any(|key| names(key, host));
        if in_file {
            auths.retain(|key, _| !names(key, host));
            self.save()?;
        }
        Ok(in_file || in_helper.flatten().is_some())
    }

    fn helper(&self, host: &Host) -> Option<&str> {
        let named = [&self.config["credHelpers"][host.key()], &self.config["credsStore"]];
        named.into_iter().map(text).find(|helper| !helper.is_empty())
    }

    fn save(&self) -> Result<()> {
        // Write through a symlink, since people link this file to Docker's.
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.into());
        write_atomically(&path, format!("{:#}\n", self.config).as_bytes(), 0o600)
    }
}

fn names(key: &str, host: &Host) -> bool {
    Host::parse(key).is_ok_and(|named| named.key() == host.key())
}

/// A helper's answer, or `None` if it knows no such login. What it prints may hold a secret, and is never shown.
fn run_helper(helper: &str, verb: &str, input: &str) -> Result<Option<Vec<u8>>> {
    let program = format!("docker-credential-{helper}");
    let mut command = Command::new(&program);
    command.arg(verb).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("cannot run the credential helper {program}"))?;
    if let Some(Err(error)) = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())) {
        ensure!(error.kind() == ErrorKind::BrokenPipe, "cannot write to {program}: {error}");
    }
    let output = child.wait_with_output()?;
    if output.status.success() {
        Ok(Some(output.stdout))
    } else if verb != "store" && String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        Ok(None)
    } else {
        bail!("`{program} {verb}` failed with {}\nhelp: run it yourself to see why", output.status)
    }
}
