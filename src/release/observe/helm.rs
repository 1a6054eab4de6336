//! Whether Helm still claims an object.

use crate::cluster::{Client, Collection, Partial};
use crate::object::manifest::{HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, Meta};

/// `NAMESPACE/NAME` of the Helm release that an object is annotated with, unless that release is surely gone.
pub async fn live_release(client: &Client, object: &Meta) -> Option<String> {
    let name = object.annotation(HELM_RELEASE_NAME)?;
    let namespace = object.annotation(HELM_RELEASE_NAMESPACE)?;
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
