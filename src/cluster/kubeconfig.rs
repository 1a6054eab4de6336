//! Finds the cluster, the user and the proxy by kubectl's rules, from which kube's own loader departs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use kube::config::{
    AuthInfo, Cluster, Config, Context, Kubeconfig, KubeconfigError, NamedAuthInfo, NamedCluster, NamedContext,
};

use super::user_entry::UserEntry;
use super::{Target, proxy};
use crate::advice::Advice;
use crate::words::nearest;

/// The settings of the chosen context, or of the pod.
#[derive(Default)]
struct Chosen {
    cluster: Cluster,
    user: AuthInfo,
    namespace: String,
    entry: Option<UserEntry>,
}

impl Target {
    /// The namespace that a client for this target would default to. It runs no plugin, and sends nothing.
    pub fn default_namespace(&self) -> Result<String> {
        Ok(self.choose()?.namespace)
    }

    /// The settings of the connection, and where in the kubeconfig its user is written.
    pub(super) fn load(&self) -> Result<(Config, Option<UserEntry>)> {
        self.resolve(self.choose()?)
    }

    fn choose(&self) -> Result<Chosen> {
        let listed = env::var_os("KUBECONFIG").iter().flat_map(env::split_paths).collect();
        let mut pod = Config::incluster().ok();
        if let (Some(pod), Some(name)) = (&mut pod, env::var("POD_NAMESPACE").ok().filter(|name| !name.is_empty())) {
            pod.default_namespace = name;
        }
        self.choose_from(listed, env::home_dir(), pod)
    }

    /// `listed` are the files in `KUBECONFIG`, and `pod` holds the settings of the pod that we run in.
    fn choose_from(&self, listed: Vec<PathBuf>, home: Option<PathBuf>, pod: Option<Config>) -> Result<Chosen> {
        let mut paths = self.kubeconfig.clone().map_or(listed, |path| vec![path]);
        paths.retain(|path| !path.as_os_str().is_empty());
        let is_named = !paths.is_empty();
        if paths.is_empty() {
            paths.extend(home.map(|home| home.join(".kube").join("config")));
        }
        let present = paths.iter().filter(|path| path.try_exists().unwrap_or(true));
        let files = present.map(|path| Ok((path, read(path)?))).collect::<Result<Vec<_>>>()?;
        let merged = (files.iter().try_fold(Kubeconfig::default(), |merged, (_, file)| merged.merge(file.clone())))
            .map_err(|error| anyhow!("cannot load the kubeconfig: {}", cause(&error)))?;
        let namespace = pod.as_ref().map_or("default", |pod| pod.default_namespace.trim()).to_owned();

        if self.context.is_none() && merged.current_context.is_none() {
            // The pod's token is for its own cluster alone.
            if self.server.is_some() && (self.kubeconfig.is_none() || !files.is_empty()) {
                return Ok(Chosen { namespace, ..Default::default() });
            }
            // A kubeconfig that was asked for, or is broken, must not give way to the cluster that we run in.
            if !is_named && let Some(pod) = pod {
                let cluster = Cluster {
                    server: Some(pod.cluster_url.to_string()),
                    certificate_authority: pod.root_cert_file.map(|file| file.display().to_string()),
                    ..Default::default()
                };
                return Ok(Chosen { cluster, user: pod.auth_info, namespace, entry: None });
            }
        }
        let looked_at: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        ensure!(
            !files.is_empty(),
            Advice::NameKubeconfig
                .error(format!("cannot load the kubeconfig: there is no file {}", looked_at.join(" or ")))
        );

        let context = self.context_in(&merged)?.context.clone().unwrap_or_default();
        let cluster = merged.clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
        ensure!(
            cluster.is_some() || self.server.is_some(),
            "cannot load the kubeconfig: the context names cluster {:?}, which it lacks",
            context.cluster
        );
        let user = files.into_iter().find_map(|(path, file)| {
            let named = file.auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref())?;
            Some((UserEntry { file: path.clone(), name: named.name }, named.auth_info))
        });
        let (entry, user) = user.unzip();
        Ok(Chosen {
            cluster: cluster.unwrap_or_default(),
            user: user.flatten().unwrap_or_default(),
            namespace: context.namespace.filter(|name| !name.is_empty()).unwrap_or(namespace),
            entry,
        })
    }

    fn resolve(&self, chosen: Chosen) -> Result<(Config, Option<UserEntry>)> {
        let Chosen { mut cluster, mut user, namespace, entry } = chosen;
        self.apply_to(&mut cluster, &mut user)?;
        let has_own_proxy = cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty());
        let ca_file = cluster.certificate_authority.clone().filter(|_| cluster.certificate_authority_data.is_none());

        // kube takes a cluster and a user only as a kubeconfig, in which all three entries can share the empty name.
        let context = Context { user: Some(String::new()), namespace: Some(namespace), ..Default::default() };
        let alone = Kubeconfig {
            clusters: vec![NamedCluster { cluster: Some(cluster), ..Default::default() }],
            auth_infos: vec![NamedAuthInfo { auth_info: Some(user), ..Default::default() }],
            contexts: vec![NamedContext { context: Some(context), ..Default::default() }],
            current_context: Some(String::new()),
            ..Default::default()
        };
        let mut config =
            Config::try_from(alone).map_err(|error| anyhow!("cannot set up the connection: {}", cause(&error)))?;
        // The file is read again for each connection, which a pipe does not allow.
        config.root_cert_file = ca_file.map(PathBuf::from).filter(|file| file.is_file());
        if !has_own_proxy {
            let exempt = ["NO_PROXY", "no_proxy"].into_iter().flat_map(env::var).find(|list| !list.is_empty());
            config.proxy_url.take_if(|_| proxy::is_bypassed(&config.cluster_url, &exempt.unwrap_or_default()));
        }
        Ok((config, entry))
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

/// Reads one kubeconfig. kubectl writes an unset context as `""`, which must not hide that of a later file.
fn read(path: &Path) -> Result<Kubeconfig> {
    let mut file = Kubeconfig::read_from(path)
        .map_err(|error| anyhow!("cannot load the kubeconfig {}: {}", path.display(), cause(&error)))?;
    file.current_context.take_if(|name| name.is_empty());
    Ok(file)
}

/// A one-line cause. kube repeats each cause in the message above it, and a parse error may quote a credential.
fn cause(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        _ => error.to_string().lines().next().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const POD: &str = "https://127.0.0.1:1/";

    /// The settings of a run in a pod, given the content of `~/.kube/config`.
    fn in_pod(target: Target, config: Option<&str>) -> Result<Config> {
        let home = tempfile::tempdir()?;
        if let Some(config) = config {
            std::fs::create_dir(home.path().join(".kube"))?;
            std::fs::write(home.path().join(".kube/config"), config)?;
        }
        let mut pod = Config::new(POD.parse()?);
        pod.auth_info.token_file = Some("mounted".into());
        pod.default_namespace = "pods-own".into();
        Ok(target.resolve(target.choose_from(Vec::new(), Some(home.path().into()), Some(pod))?)?.0)
    }

    #[test]
    fn only_an_absent_or_unset_kubeconfig_gives_way_to_the_pods_cluster() {
        for unset in [None, Some("current-context: ''")] {
            assert_eq!(in_pod(Target::default(), unset).unwrap().cluster_url, POD);
            assert!(in_pod(Target { context: Some("other".into()), ..Target::default() }, unset).is_err());
            assert!(in_pod(Target { kubeconfig: Some("missing".into()), ..Target::default() }, unset).is_err());
        }
        let without_cluster = "{current-context: a, contexts: [{name: a, context: {cluster: gone}}]}";
        for broken in ["clusters: [", "current-context: gone", without_cluster] {
            assert!(in_pod(Target::default(), Some(broken)).is_err(), "{broken}");
        }
    }

    #[test]
    fn a_pods_token_gives_way_to_another_and_goes_to_no_other_server() {
        let target = Target { token: Some("given".into()), as_user: Some("ann".into()), ..Target::default() };
        let config = in_pod(target, None).unwrap();
        assert_eq!(config.cluster_url, POD);
        assert_eq!(json!(config.auth_info), json!({"token": "given", "as": "ann"}));

        let config = in_pod(Target { server: Some("https://127.0.0.1:2".into()), ..Target::default() }, None).unwrap();
        assert_eq!(config.cluster_url.port_u16(), Some(2));
        assert_eq!(json!(config.auth_info), json!({}));
    }

    #[test]
    fn a_pods_namespace_serves_unless_the_context_has_one() {
        for (own, expected) in [("", "pods-own"), ("default", "default")] {
            let config = json!({
                "current-context": "a",
                "contexts": [{"name": "a", "context": {"cluster": "a", "namespace": own}}],
                "clusters": [{"name": "a", "cluster": {"server": POD}}],
            });
            assert_eq!(in_pod(Target::default(), Some(&config.to_string())).unwrap().default_namespace, expected);
        }
    }
}
