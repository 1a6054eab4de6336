//! `waybill registry`.

use anyhow::Result;
use clap::{Args, Subcommand};

use super::fetching::{Paths, Reaching};
use super::output;
use crate::package::remote::{self, oci};

#[derive(Args)]
pub(super) struct Registry {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Subcommand)]
enum Verb {
    /// Check a username and password, and save them for waybill and Helm
    Login(Login),
    /// Erase a saved login
    Logout {
        /// The registry, as HOST or HOST:PORT
        host: String,
    },
}

#[derive(Args)]
#[command(
    mut_arg("username", |flag| flag.short('u')),
    mut_arg("password", |flag| flag.short('p')),
    mut_arg("pass_credentials", |flag| flag.hide(true)),
    mut_arg("insecure_skip_tls_verify", |flag| flag.visible_alias("insecure"))
)]
struct Login {
    /// The registry, as HOST or HOST:PORT
    host: String,
    /// Read the password from standard input
    #[arg(long, conflicts_with = "password")]
    password_stdin: bool,
    #[command(flatten)]
    reaching: Reaching,
}

impl Registry {
    pub(super) fn run(&self) -> Result<()> {
        let settings = self.paths.settings()?;
        match &self.verb {
            Verb::Login(login) => {
                let access = login.reaching.login(login.password_stdin)?;
                remote::block_on(oci::login(&login.host, &access, &settings))?;
                output::tell("Logged in.");
            }
            Verb::Logout { host } => {
                output::tell(if oci::logout(host, &settings)? { "Logged out." } else { "There was no such login." });
            }
        }
        Ok(())
    }
}
