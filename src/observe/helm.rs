//! Whether Helm still claims an object.

use crate::cluster::{Client, Collection, Meta, Partial};

/// `NAMESPACE/NAME` of the Helm release that an object is annotated with, unless that release is surely gone.
pub async fn live_release(client: &Client, object: &Meta) -> Option<String> {
    let name = object.annotation("meta.helm.sh/release-name")?;
    let namespace = object.annotation("meta.helm.sh/release-namespace")?;
    let selector = format!("owner=helm,name={name},status notin (superseded,uninstalled)");
    // With HELM_DRIVER=configmap, the records are ConfigMaps.
    for plural in ["secrets", "configmaps"] {
        let records = client.scan(&Collection::core(plural, namespace), &selector, |_: Partial| Some(())).await;
        if !records.is_ok_and(|records| records.is_empty()) {
            return Some(format!("{namespace}/{name}"));
        }
    }
    None
}
