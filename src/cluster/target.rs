//! Which cluster to talk to and as whom, and how that combines with the kubeconfig. The rules are Helm's.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use http::Uri;
use kube::config::{AuthInfo, Cluster};

/// Which cluster to talk to, and as whom. What is not set here comes from the kubeconfig.
#[derive(Clone, Default)]
pub struct Target {
    /// Used in place of `KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// Used in place of the current context.
    pub context: Option<String>,
    /// The API server's URL. With it, no kubeconfig is needed.
    pub server: Option<String>,
    /// The path of a PEM file with the certificates to trust.
    pub ca_file: Option<String>,
    /// The name that the server's certificate must hold, in place of the URL's host.
    pub tls_server_name: Option<String>,
    /// Whether any certificate is accepted from the server.
    pub insecure_skip_tls_verify: bool,
    /// A bearer token.
    pub token: Option<String>,
    /// The user to impersonate.
    pub as_user: Option<String>,
    /// The groups to impersonate.
    pub as_groups: Vec<String>,
}

/// Leaves the token out.
impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Target")
            .field("kubeconfig", &self.kubeconfig)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}

impl Target {
    /// Lays these settings over a kubeconfig's entries, and refuses a result that contradicts itself.
    pub(super) fn apply_to(&self, cluster: &mut Cluster, user: &mut AuthInfo) -> Result<()> {
        self.apply_to_cluster(cluster);
        self.apply_to_user(user)?;
        if is_plain_http(cluster)? {
            ensure!(self.token.is_none(), "a token is never sent without TLS, and the server's URL is not https://");
            drop_credentials(user);
            return Ok(());
        }
        let has_ca = cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
        ensure!(
            !(has_ca && cluster.insecure_skip_tls_verify == Some(true)),
            "the cluster has both a CA and insecure-skip-tls-verify, which exclude each other"
        );
        Ok(())
    }

    fn apply_to_cluster(&self, cluster: &mut Cluster) {
        cluster.certificate_authority_data.take_if(|data| data.is_empty());
        // The kubeconfig's name is that of its own server.
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name = self.tls_server_name.clone();
        }
        cluster.tls_server_name.take_if(|name| name.is_empty());
        cluster.server = self.server.clone().or(cluster.server.take());
        if self.ca_file.is_some() || self.insecure_skip_tls_verify {
            cluster.certificate_authority = self.ca_file.clone();
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
        }
    }

    fn apply_to_user(&self, user: &mut AuthInfo) -> Result<()> {
        if let Some(token) = &self.token {
            (user.token, user.token_file) = (Some(token.as_str().into()), None);
        }
        user.impersonate = self.as_user.clone().or(user.impersonate.take()).filter(|name| !name.is_empty());
        if !self.as_groups.is_empty() {
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        ensure!(
            user.impersonate.is_some() || user.impersonate_groups.as_ref().is_none_or(Vec::is_empty),
            "impersonating a group needs a user to impersonate too"
        );
        Ok(())
    }
}

/// Completes a bare `host:port`, which kubectl takes for plain HTTP. No error quotes a URL, as it may hold a password.
fn is_plain_http(cluster: &mut Cluster) -> Result<bool> {
    let server = cluster.server.get_or_insert_default();
    ensure!(!server.is_empty(), "the kubeconfig's cluster has no server");
    if !server.contains("://") {
        server.insert_str(0, "http://");
    }
    let url = server.parse::<Uri>().unwrap_or_default();
    ensure!(matches!(url.scheme_str(), Some("http" | "https")), "the server's address is not an http or https URL");
    Ok(url.scheme_str() == Some("http"))
}

fn drop_credentials(user: &mut AuthInfo) {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } =
        std::mem::take(user);
    *user = AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..Default::default() };
}
