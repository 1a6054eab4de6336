//! The flags that choose a cluster and a namespace.

mod missing;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
pub(super) use missing::Missing;

use crate::cluster::{Client, Target};
use crate::object::manifest::ReleaseId;
use crate::release::records::NotFound;
use crate::words::shell_word;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Connection {
    /// The release's namespace [default: the context's, or "default" without a cluster]
    #[arg(short, long, global = true, env = "HELM_NAMESPACE", hide_env = true)]
    namespace: Option<String>,
    /// The kubeconfig to use, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME", env = "HELM_KUBECONTEXT", hide_env = true)]
    kube_context: Option<String>,
}

impl Connection {
    /// Runs `work` with a client. Offline commands never come here, so they pay for no runtime.
    pub fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let target = Target {
            kubeconfig: self.kubeconfig.clone(),
            context: self.kube_context.clone().filter(|name| !name.is_empty()),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async { work(&Client::new(&target).await?).await });
        runtime.shutdown_background();
        outcome
    }

    /// Runs `work` on one release. If there is no such release, the error is `Missing`.
    pub fn with_release<T>(&self, name: &str, work: impl AsyncFnOnce(&Client, &ReleaseId) -> Result<T>) -> Result<T> {
        self.with_client(async |client| match work(client, &self.owner(name, Some(client))?).await {
            Err(error) => Err(Missing::explain(client, self, error.downcast::<NotFound>()?).await.into()),
            done => done,
        })
    }

    pub fn namespace<'a>(&'a self, client: Option<&'a Client>) -> &'a str {
        self.namespace_or(client.map(Client::default_namespace))
    }

    pub fn namespace_or<'a>(&'a self, fallback: Option<&'a str>) -> &'a str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).or(fallback).unwrap_or("default")
    }

    pub fn owner(&self, name: &str, client: Option<&Client>) -> Result<ReleaseId> {
        ReleaseId::new(name, self.namespace(client))
    }

    /// A waybill command to suggest, which reaches the same cluster.
    pub fn waybill(&self, words: &str) -> String {
        format!("waybill {words}{}", self.flags("--kube-context"))
    }

    /// The same for a command on one release.
    pub fn waybill_on(&self, command: &str, owner: &ReleaseId) -> String {
        self.waybill(&format!("{command} {} -n {}", owner.name(), owner.namespace()))
    }

    /// A kubectl command to suggest, which reaches the same cluster.
    pub fn kubectl(&self, words: &str) -> String {
        format!("kubectl {words}{}", self.flags("--context"))
    }

    fn flags(&self, context_flag: &str) -> String {
        let file = self.kubeconfig.iter().map(|file| format!(" --kubeconfig {}", shell_word(&file.to_string_lossy())));
        file.chain(self.kube_context.iter().map(|name| format!(" {context_flag} {}", shell_word(name)))).collect()
    }
}
