//! A release's identity, and the marks that it leaves on its objects.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use super::{Object, ObjectId};

/// The conventional label that names the managing tool.
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// The label that names an object's ApplySet.
pub const APPLYSET_LABEL: &str = "applyset.kubernetes.io/part-of";
/// The annotation in which Helm names an object's release.
pub const HELM_RELEASE_NAME: &str = "meta.helm.sh/release-name";
/// The annotation in which Helm names the namespace of an object's release.
pub const HELM_RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The field manager of writes that must not make a release own anything.
pub const HOUSEKEEPER: &str = "waybill";

const MANAGER_PREFIX: &str = "waybill/";

/// A release: a name in a namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseId {
    name: String,
    namespace: String,
    manager: String,
    applyset: String,
    crd_label: String,
}

impl ReleaseId {
    /// Checks both names, since they end up in object names, labels and URLs.
    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        ensure!(
            name.len() <= 53 && name.split('.').all(is_dns_label),
            "{name:?} is not a valid release name: use at most 53 lowercase letters, digits, '-' and '.', \
             with a letter or digit at each end"
        );
        ensure!(
            namespace.len() <= 63 && is_dns_label(namespace),
            "{namespace:?} is not a valid namespace: use at most 63 lowercase letters, digits and '-', \
             with a letter or digit at each end"
        );
        let hash = Sha256::digest(format!("waybill-{name}.{namespace}.ConfigMap."));
        Ok(Self {
            name: name.into(),
            namespace: namespace.into(),
            manager: format!("{MANAGER_PREFIX}{namespace}/{name}"),
            applyset: format!("applyset-{}-v1", BASE64_URL_SAFE_NO_PAD.encode(hash)),
            crd_label: format!("owner.waybill.dev/{}", hex::encode(&hash[..10])),
        })
    }

    /// The release that uses this field manager, if any does.
    pub fn from_manager(manager: &str) -> Option<Self> {
        let (namespace, name) = manager.strip_prefix(MANAGER_PREFIX)?.split_once('/')?;
        Self::new(name, namespace).ok()
    }

    /// Such as `release shop/a and release shop/b`.
    pub(crate) fn list(owners: &[Self]) -> String {
        Vec::from_iter(owners.iter().map(|owner| format!("release {}/{}", owner.namespace, owner.name))).join(" and ")
    }

    /// The release's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The release's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The field manager. Unlike a label, no operator copies it to another object, so it proves ownership.
    pub fn manager(&self) -> &str {
        &self.manager
    }

    /// The ApplySet ID (KEP-3659).
    pub fn applyset(&self) -> &str {
        &self.applyset
    }

    /// The ConfigMap that lists the release's objects.
    pub fn inventory_id(&self) -> ObjectId {
        ObjectId::new("", "ConfigMap", &self.namespace, &format!("waybill-{}", self.name))
    }

    /// The label that marks an object as a member. Releases may share a CRD, so there each has a key of its own.
    pub fn label(&self, id: &ObjectId) -> (&str, &str) {
        if id.is_crd() { (&self.crd_label, &self.name) } else { (APPLYSET_LABEL, &self.applyset) }
    }

    /// Adds the ownership labels to an object whose `metadata.labels` is a map or absent.
    pub fn mark(&self, object: &mut Object) {
        let (key, value) = self.label(&object.id);
        let labels = &mut object.body["metadata"]["labels"];
        if labels[MANAGED_BY_LABEL].is_null() {
            labels[MANAGED_BY_LABEL] = "waybill".into();
        }
        labels[key] = value.into();
    }
}

/// Whether it is lowercase letters and digits, with any `-` between them. Its length is not checked.
pub fn is_dns_label(label: &str) -> bool {
    !label.is_empty()
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
