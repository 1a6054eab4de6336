//! The fields that the API server fixes at creation.

use serde_json::Value;

use crate::object::manifest::Object;

/// For each kind, its fixed fields. One that has a default is followed by it.
const FIXED: [(&str, &str, &str); 14] = [
    ("apps", "Deployment ReplicaSet DaemonSet", "spec.selector"),
    (
        "apps",
        "StatefulSet",
        "spec.selector spec.serviceName spec.podManagementPolicy=OrderedReady spec.volumeClaimTemplates",
    ),
    ("batch", "Job", "spec.selector spec.template spec.completionMode=NonIndexed"),
    ("", "Secret", "type=Opaque"),
    ("", "PersistentVolumeClaim", "spec.accessModes spec.volumeMode=Filesystem spec.selector spec.dataSource"),
    (
        "",
        "PersistentVolume",
        "spec.volumeMode=Filesystem spec.csi.driver spec.csi.volumeHandle spec.hostPath.path spec.nfs spec.local",
    ),
    ("rbac.authorization.k8s.io", "RoleBinding ClusterRoleBinding", "roleRef.kind roleRef.name"),
    ("storage.k8s.io", "StorageClass", "provisioner parameters reclaimPolicy=Delete volumeBindingMode=Immediate"),
    ("storage.k8s.io", "CSIDriver", "spec.volumeLifecycleModes"),
    ("scheduling.k8s.io", "PriorityClass", "value preemptionPolicy=PreemptLowerPriority"),
    ("networking.k8s.io", "IngressClass", "spec.controller"),
    ("node.k8s.io", "RuntimeClass", "handler"),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "spec.scope spec.names.kind"),
    ("", "ResourceQuota", "spec.scopes"),
];

/// The fixed fields in which two rendered forms of an object differ.
pub fn changed_fixed_fields(before: &Object, after: &Object) -> Vec<&'static str> {
    let (id, old, new) = (&after.id, &before.body, &after.body);
    let rows = FIXED.iter().filter(|(group, kinds, _)| kinds.split(' ').any(|kind| id.is(group, kind)));
    let mut fields = Vec::from_iter(rows.flat_map(|(.., fields)| fields.split(' ')));
    if old["immutable"] == true && (id.is_secret() || id.is("", "ConfigMap")) {
        fields.extend(["data", "binaryData", "stringData", "immutable"]);
    }
    // The cluster fills these in, so one that is left out stays as it is.
    for field in ["spec.clusterIP", "spec.storageClassName", "spec.volumeName"] {
        let is_given = |body| !at(body, field).is_null() && at(body, field) != "";
        let is_toggled = (at(old, field) == "None") != (at(new, field) == "None");
        let is_external = [old, new].iter().any(|it| it["spec"]["type"] == "ExternalName");
        let has_it = id.is("", "Service") && !is_external || id.is_claim();
        fields.extend((has_it && (is_toggled || is_given(old) && is_given(new))).then_some(field));
    }
    let changed =
        fields.into_iter().map(|field| field.split_once('=').unwrap_or((field, ""))).filter(|(path, default)| {
            let settled = |body| settled(at(body, path)).unwrap_or_else(|| (*default).into());
            settled(old) != settled(new)
        });
    changed.map(|(path, _)| path).collect()
}

fn at<'a>(body: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(body, |value, key| &value[key])
}

/// A value without what is empty, or what the server would fill in alike.
fn settled(value: &Value) -> Option<Value> {
    let is_default = |key: &str, value: &Value| {
        matches!(
            (key, value.as_str()),
            ("volumeMode", Some("Filesystem")) | ("apiVersion", Some("v1")) | ("kind", Some("PersistentVolumeClaim"))
        )
    };
    match value {
        Value::Null => None,
        Value::Array(items) => {
            (!items.is_empty()).then(|| items.iter().map(|it| settled(it).unwrap_or_default()).collect())
        }
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(key, it)| !is_default(key, it))
                .filter_map(|(key, it)| Some((key.clone(), settled(it)?)));
            Some(serde_json::Map::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::from)
        }
        other => Some(other.clone()),
    }
}
