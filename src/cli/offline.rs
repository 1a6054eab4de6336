//! The flags that describe a cluster to commands that do not use one.

use anyhow::Result;
use clap::Args;

use crate::package::render::Capabilities;

#[derive(Args)]
pub(super) struct Offline {
    /// The Kubernetes version that templates see
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// APIs that templates see besides the built-in ones, such as monitoring.coreos.com/v1
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
}

impl Offline {
    pub fn names_version(&self) -> bool {
        self.kube_version.is_some()
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        self.capabilities_over(None, &[])
    }

    /// The flags win over what a calling tool says of its cluster.
    pub fn capabilities_over(&self, kube_version: Option<&str>, api_versions: &[String]) -> Result<Capabilities> {
        Capabilities::offline(
            self.kube_version.as_deref().or(kube_version),
            &[api_versions, &self.api_versions].concat(),
        )
    }
}
