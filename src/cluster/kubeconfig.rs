//! Finds the cluster, the user and the proxy by kubectl's rules, from which kube's own loader departs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::proxy;

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Used in place of `KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// Used in place of the current context.
    pub context: Option<String>,
}

impl Target {
    pub(super) async fn load(&self) -> Result<Config> {
        let mut paths: Vec<PathBuf> = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => env::var_os("KUBECONFIG").iter().flat_map(env::split_paths).collect(),
        };
        paths.retain(|path| !path.as_os_str().is_empty());
        let is_named = !paths.is_empty() || self.context.is_some();
        if paths.is_empty() {
            paths.extend(env::home_dir().map(|home| home.join(".kube").join("config")));
        }
        let present: Vec<_> = paths.iter().filter(|path| path.try_exists().unwrap_or(true)).collect();
        let merged = present.iter().try_fold(Kubeconfig::default(), |merged, path| merged.merge(read(path)?));
        let merged = merged.map_err(unusable)?;

        // A kubeconfig that was asked for, or is broken, must not give way to the cluster that we run in.
        if !is_named
            && merged.current_context.is_none()
            && let Ok(config) = Config::incluster()
        {
            return Ok(config);
        }
        let looked_at: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        ensure!(!present.is_empty(), "cannot load the kubeconfig: there is no file {}", looked_at.join(" or "));

        let has_own_proxy = self.has_own_proxy(&merged);
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = Config::from_custom_kubeconfig(merged, &options).await.map_err(unusable)?;
        if !has_own_proxy {
            let exempt = ["NO_PROXY", "no_proxy"].into_iter().flat_map(env::var).find(|list| !list.is_empty());
            config.proxy_url.take_if(|_| proxy::is_bypassed(&config.cluster_url, &exempt.unwrap_or_default()));
        }
        if config.default_namespace.is_empty() {
            config.default_namespace = "default".into();
        }
        Ok(config)
    }

    fn has_own_proxy(&self, file: &Kubeconfig) -> bool {
        let chosen = self.context.as_ref().or(file.current_context.as_ref());
        let context = file.contexts.iter().find(|named| Some(&named.name) == chosen);
        let cluster = context.and_then(|named| named.context.as_ref()).and_then(|context| {
            file.clusters.iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster.as_ref())
        });
        cluster.is_some_and(|cluster| cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty()))
    }
}

/// kubectl writes an unset context as `""`, which must not hide that of a later file.
fn read(path: &Path) -> Result<Kubeconfig, KubeconfigError> {
    let mut file = Kubeconfig::read_from(path)?;
    file.current_context.take_if(|name| name.is_empty());
    Ok(file)
}

/// kube repeats each cause in the message above it, and a parse error may quote a credential.
fn unusable(error: KubeconfigError) -> anyhow::Error {
    anyhow!("cannot load the kubeconfig: {}", error.to_string().lines().next().unwrap_or_default())
}
