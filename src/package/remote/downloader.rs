//! Downloads through a plugin, for addresses such as `s3://` and `secrets://`.

use std::ffi::OsString;

use anyhow::Result;

use super::{Access, redact};
use crate::advice::Advice;
use crate::package::plugin::{Plugins, Program};

/// What stands before `://`, if that is a scheme.
pub fn scheme(address: &str) -> Option<&str> {
    let is_scheme = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    address.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme)
}

/// The program of the installed plugin that serves an address.
pub(super) fn find(address: &str, plugins: &Plugins) -> Result<Program> {
    let problem = format!("{} does not start with https:// or http://", redact(address));
    let Some(scheme) = scheme(address) else { anyhow::bail!(problem) };
    let missing = || plugins.missing(format!("{problem}, and no plugin downloads {scheme}://"));
    plugins.downloader(scheme)?.ok_or_else(|| Advice::InstallPlugin.error(missing()))
}

/// The plugin gets the address as it is, since only it knows what the parts mean.
pub(super) async fn download(mut program: Program, address: &str, access: &Access) -> Result<Vec<u8>> {
    let files = [&access.cert_file, &access.key_file, &access.ca_file].map(|path| path.clone().unwrap_or_default());
    program.arguments.extend(files.map(OsString::from).into_iter().chain([address.into()]));
    program.environment.extend([
        ("HELM_PLUGIN_USERNAME", access.username.clone().unwrap_or_default().into()),
        ("HELM_PLUGIN_PASSWORD", access.password.clone().unwrap_or_default().into()),
        ("HELM_PLUGIN_PASS_CREDENTIALS_ALL", access.pass_credentials.to_string().into()),
    ]);
    tokio::task::spawn_blocking(move || program.output()).await?
}
