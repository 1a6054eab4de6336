//! The connection as Helm's variables.

use kube::config::Kubeconfig;

use super::Connection;

impl Connection {
    /// What makes a plugin's own calls reach the same cluster and namespace.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let context = self.kube_context.clone().filter(|name| !name.is_empty());
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).unwrap_or_default();
        let chosen = context.as_ref().or(file.current_context.as_ref());
        let own = file.contexts.iter().find(|it| Some(&it.name) == chosen).and_then(|it| it.context.clone()?.namespace);
        let namespace = self.namespace_or(own.as_deref().filter(|name| !name.is_empty())).into();
        let path = self.kubeconfig.as_ref().map(|path| path.display().to_string()).or(std::env::var("KUBECONFIG").ok());
        let always = [("HELM_NAMESPACE", namespace), ("HELM_KUBECONTEXT", context.unwrap_or_default())];
        always.into_iter().chain(path.map(|path| ("KUBECONFIG", path))).collect()
    }
}
