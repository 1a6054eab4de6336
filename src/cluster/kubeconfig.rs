//! Finds the cluster, the user and the proxy by kubectl's rules, from which kube's own loader departs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError, NamedContext};

use super::proxy;
use crate::advice::Advice;
use crate::words::nearest;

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
        let listed = env::var_os("KUBECONFIG").iter().flat_map(env::split_paths).collect();
        self.load_from(listed, env::home_dir(), || Config::incluster().ok()).await
    }

    /// `listed` are the files in `KUBECONFIG`, and `in_cluster` gives the settings of the pod that we run in.
    async fn load_from(
        &self,
        listed: Vec<PathBuf>,
        home: Option<PathBuf>,
        in_cluster: impl FnOnce() -> Option<Config>,
    ) -> Result<Config> {
        let mut paths = self.kubeconfig.clone().map_or(listed, |path| vec![path]);
        paths.retain(|path| !path.as_os_str().is_empty());
        let is_named = !paths.is_empty() || self.context.is_some();
        if paths.is_empty() {
            paths.extend(home.map(|home| home.join(".kube").join("config")));
        }
        let present: Vec<_> = paths.iter().filter(|path| path.try_exists().unwrap_or(true)).collect();
        let merged = (present.iter())
            .try_fold(Kubeconfig::default(), |merged, path| merged.merge(read(path)?).map_err(unusable))?;

        // A kubeconfig that was asked for, or is broken, must not give way to the cluster that we run in.
        if !is_named
            && merged.current_context.is_none()
            && let Some(config) = in_cluster()
        {
            return Ok(config);
        }
        let looked_at: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        ensure!(
            !present.is_empty(),
            Advice::NameKubeconfig
                .error(format!("cannot load the kubeconfig: there is no file {}", looked_at.join(" or ")))
        );

        let has_own_proxy = has_own_proxy(&merged, self.context_in(&merged)?);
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

    fn context_in<'a>(&self, file: &'a Kubeconfig) -> Result<&'a NamedContext> {
        let names = || file.contexts.iter().map(|named| named.name.as_str());
        let chosen = self.context.as_ref().or(file.current_context.as_ref());
        file.contexts.iter().find(|named| Some(&named.name) == chosen).ok_or_else(|| {
            let cause = chosen.map_or("no current context".into(), |name| format!("no context {name:?}"));
            let message = format!("the kubeconfig has {cause}");
            match chosen.and_then(|name| nearest(name, names())) {
                Some(name) => anyhow!("{message}\nhelp: did you mean {name:?}?"),
                None if file.contexts.is_empty() => Advice::NameKubeconfigWithContexts.error(message),
                None => Advice::ChooseContext(names().map(String::from).collect()).error(message),
            }
        })
    }
}

fn has_own_proxy(file: &Kubeconfig, context: &NamedContext) -> bool {
    let name = context.context.as_ref().map(|context| &context.cluster);
    let cluster = file.clusters.iter().find(|named| Some(&named.name) == name).and_then(|named| named.cluster.as_ref());
    cluster.is_some_and(|cluster| cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty()))
}

/// Reads one kubeconfig. kubectl writes an unset context as `""`, which must not hide that of a later file.
fn read(path: &Path) -> Result<Kubeconfig> {
    let mut file = Kubeconfig::read_from(path)
        .map_err(|error| anyhow!("cannot load the kubeconfig {}: {}", path.display(), cause(&error)))?;
    file.current_context.take_if(|name| name.is_empty());
    Ok(file)
}

fn unusable(error: KubeconfigError) -> anyhow::Error {
    anyhow!("cannot load the kubeconfig: {}", cause(&error))
}

/// A one-line cause. kube repeats each cause in the message above it, and a parse error may quote a credential.
fn cause(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        KubeconfigError::LoadClusterOfContext(name) => format!("the context names cluster {name:?}, which it lacks"),
        _ => error.to_string().lines().next().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "https://127.0.0.1:1/";

    /// The server that a run in a pod would talk to, given the content of `~/.kube/config`.
    async fn server(target: Target, config: Option<&str>) -> Result<String> {
        let home = tempfile::tempdir()?;
        if let Some(config) = config {
            std::fs::create_dir(home.path().join(".kube"))?;
            std::fs::write(home.path().join(".kube/config"), config)?;
        }
        let in_cluster = || POD.parse().ok().map(Config::new);
        Ok(target.load_from(Vec::new(), Some(home.path().into()), in_cluster).await?.cluster_url.to_string())
    }

    #[tokio::test]
    async fn only_an_absent_or_unset_kubeconfig_gives_way_to_the_pods_cluster() {
        for unset in [None, Some("current-context: ''")] {
            assert_eq!(server(Target::default(), unset).await.unwrap(), POD);
            let (kubeconfig, context) = (Some("missing".into()), Some("other".into()));
            assert!(server(Target { context, kubeconfig: None }, unset).await.is_err());
            assert!(server(Target { kubeconfig, context: None }, unset).await.is_err());
        }
        let without_cluster = "{current-context: a, contexts: [{name: a, context: {cluster: gone}}]}";
        for broken in ["clusters: [", "current-context: gone", without_cluster] {
            assert!(server(Target::default(), Some(broken)).await.is_err(), "{broken}");
        }
    }
}
