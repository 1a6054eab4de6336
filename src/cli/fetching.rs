//! The flags that say where a chart comes from, and how to reach it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::output;
use super::verify::{self, Verifying};
use crate::package::provenance::Verified;
use crate::package::remote::{self, Access, Archive, Provenance, Reference, Settings};
use crate::package::source::File;

#[derive(Args)]
pub(super) struct Fetching {
    /// Look the chart up in the repository at this URL
    #[arg(long, value_name = "URL", help_heading = "Fetching")]
    repo: Option<String>,
    /// The chart's version, or a range such as ^2.1 [default: the latest stable one]
    #[arg(long, value_name = "RANGE", help_heading = "Fetching")]
    version: Option<String>,
    /// Count prereleases too, unless --version is given
    #[arg(long, help_heading = "Fetching")]
    devel: bool,
    #[command(flatten)]
    verifying: Verifying,
    #[command(flatten)]
    pub reaching: Reaching,
    #[command(flatten)]
    pub paths: Paths,
}

#[derive(Args)]
pub(super) struct Reaching {
    /// The user of the repository or registry
    #[arg(long, value_name = "NAME", help_heading = "Fetching")]
    username: Option<String>,
    /// That user's password or token
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Fetching")]
    password: Option<String>,
    /// Trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "Fetching")]
    ca_file: Option<PathBuf>,
    /// Present this PEM client certificate
    #[arg(long, value_name = "FILE", help_heading = "Fetching")]
    cert_file: Option<PathBuf>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE", help_heading = "Fetching")]
    key_file: Option<PathBuf>,
    /// Accept any certificate from the repository or registry
    #[arg(long, help_heading = "Fetching")]
    insecure_skip_tls_verify: bool,
    /// Reach a registry without TLS
    #[arg(long, help_heading = "Fetching")]
    plain_http: bool,
    /// Send the credentials to other hosts that the repository's index names
    #[arg(long, help_heading = "Fetching")]
    pass_credentials: bool,
}

// Every command takes these, as in Helm. docs/repositories.md describes them.
#[derive(Args, Clone, Default)]
pub(super) struct PathFlags {
    #[arg(long, global = true, hide = true)]
    repository_config: Option<PathBuf>,
    #[arg(long, global = true, hide = true)]
    repository_cache: Option<PathBuf>,
    #[arg(long, global = true, hide = true)]
    registry_config: Option<PathBuf>,
    #[arg(long, global = true, hide = true)]
    content_cache: Option<PathBuf>,
}

/// Reads those flags for a command that needs them, without declaring them again.
#[derive(Clone, Default)]
pub(super) struct Paths(PathFlags);

impl FromArgMatches for Paths {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        PathFlags::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Args for Paths {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// A remote chart.
pub(super) struct Fetched {
    pub archive: Archive,
    pub provenance: Option<Provenance>,
    pub verified: Option<Verified>,
}

impl Fetching {
    pub fn reference<'a>(&'a self, chart: &'a str) -> Option<Reference<'a>> {
        Reference::parse(chart, self.repo.as_deref())
    }

    /// With `--verify` the provenance file is required. With only `wants_provenance`, a missing one is a warning.
    pub fn fetch(&self, reference: &Reference, wants_provenance: bool) -> Result<Fetched> {
        let range = self.version.as_deref().filter(|range| !range.is_empty());
        let (keyring, settings) = (self.verifying.keyring()?, self.paths.settings()?);
        remote::block_on(async {
            let archive = reference.fetch(range, self.devel, &self.reaching.access(), &settings).await?;
            let warn = |error: anyhow::Error| output::warn_of(&[format!("{error:#}")]);
            let (provenance, verified) = match &keyring {
                Some(keyring) => Some(archive.verify(keyring, &settings).await?).unzip(),
                None if wants_provenance => (archive.provenance(&settings).await.map_err(warn).ok(), None),
                None => (None, None),
            };
            Ok(Fetched { archive, provenance, verified })
        })
    }

    /// The archive of a remote chart, or of a local one that had to be verified. Nothing for any other local path.
    pub fn fetch_unless_local(&self, chart: &Path) -> Result<Option<Archive>> {
        let reference = chart.to_str().and_then(|chart| self.reference(chart));
        if let Some(reference) = reference.filter(|reference| !reference.is_shadowed()) {
            return Ok(Some(self.fetch(&reference, false)?.archive));
        }
        self.verifying.keyring()?.map(|keyring| Archive::open(verify::read_verified(chart, &keyring)?.0)).transpose()
    }
}

impl Reaching {
    /// For the commands that save a login, and so have `--password-stdin`.
    pub fn login(&self, password_stdin: bool) -> Result<Access> {
        let mut access = self.access();
        if password_stdin {
            let password = File::read(Path::new("-"))?.text()?.trim_end_matches(['\r', '\n']).to_owned();
            access.password = Some(password).filter(|password| !password.is_empty());
        }
        Ok(access)
    }

    pub fn access(&self) -> Access {
        let text = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
        Access {
            username: text(&self.username),
            password: text(&self.password),
            ca_file: self.ca_file.clone(),
            cert_file: self.cert_file.clone(),
            key_file: self.key_file.clone(),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            plain_http: self.plain_http,
            pass_credentials: self.pass_credentials,
            timeout: None,
        }
    }
}

impl Paths {
    pub fn settings(&self) -> Result<Settings> {
        let PathFlags { repository_config, repository_cache, registry_config, content_cache } = self.0.clone();
        let settings = Settings::new(repository_config, repository_cache, registry_config, content_cache)?;
        Ok(Settings { plugins: super::environment::plugins(self), ..settings })
    }
}
