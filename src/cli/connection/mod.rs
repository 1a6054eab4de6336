//! The flags that choose a cluster and a namespace.

mod access;
mod missing;

use access::{Access, Program};
use anyhow::Result;
use clap::Args;
pub(super) use missing::Missing;

use crate::cluster::Client;
use crate::object::manifest::ReleaseId;
use crate::release::records::NotFound;

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Connection {
    /// The release's namespace [default: the context's, or "default" without a cluster]
    #[arg(short, long, global = true, env = "HELM_NAMESPACE", hide_env = true)]
    namespace: Option<String>,
    #[command(flatten)]
    access: Access,
}

impl Connection {
    /// Runs `work` with a client. Offline commands never come here, so they pay for no runtime.
    pub fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let target = self.access.target();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async { work(&Client::new(&target).await?).await });
        runtime.shutdown_background();
        outcome
    }

    pub fn target(&self) -> crate::cluster::Target {
        self.access.target()
    }

    /// The same flags for another context, unless that is empty.
    pub fn in_context(&self, context: &str) -> Self {
        let mut other = self.clone();
        other.access.kube_context = Some(context.to_owned()).filter(|it| !it.is_empty()).or(other.access.kube_context);
        other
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

    /// A waybill command to suggest, which reaches the same cluster as the same user.
    pub fn waybill(&self, words: &str) -> String {
        format!("waybill {words}{}", self.access.flags(Program::Waybill))
    }

    /// The same for a command on one release.
    pub fn waybill_on(&self, command: &str, owner: &ReleaseId) -> String {
        self.waybill(&format!("{command} {} -n {}", owner.name(), owner.namespace()))
    }

    /// A kubectl command to suggest, which reaches the same cluster as the same user.
    pub fn kubectl(&self, words: &str) -> String {
        format!("kubectl {words}{}", self.access.flags(Program::Kubectl))
    }

    /// Helm's variables for the namespace and the connection, with the values in effect. They include the token.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let of_context = self.access.target().default_namespace().ok();
        let mut variables = vec![("HELM_NAMESPACE", self.namespace_or(of_context.as_deref()).to_owned())];
        variables.extend(self.access.variables());
        variables
    }
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    #[test]
    fn the_environment_holds_each_setting_and_the_contexts_namespace() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "{contexts: [{name: a, context: {cluster: a, namespace: shop}}]}";
        std::fs::write(&file, config).unwrap();
        let path = file.path().to_str().unwrap();
        let words = "--namespace= --kube-context a --kube-apiserver https://127.0.0.1:1 --kube-ca-file= --kube-token t \
            --kube-tls-server-name api --kube-insecure-skip-tls-verify --kube-as-user ann --kube-as-group b \
            --kube-as-group c";
        let words = ["waybill", "--kubeconfig", path].into_iter().chain(words.split(' '));
        let matches = Connection::augment_args(clap::Command::new("waybill")).get_matches_from(words);

        let environment = Connection::from_arg_matches(&matches).unwrap().environment();

        let expected = [
            ("HELM_NAMESPACE", "shop"),
            ("HELM_KUBECONTEXT", "a"),
            ("HELM_KUBEAPISERVER", "https://127.0.0.1:1"),
            ("HELM_KUBECAFILE", ""),
            ("HELM_KUBETLS_SERVER_NAME", "api"),
            ("HELM_KUBEASUSER", "ann"),
            ("HELM_KUBEASGROUPS", "b,c"),
            ("HELM_KUBETOKEN", "t"),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "true"),
            ("KUBECONFIG", path),
        ];
        assert_eq!(environment, expected.map(|(name, value)| (name, value.to_owned())));
    }
}
