//! Rendered fields that are left to someone else.

use serde_json::Value;

use super::{entries, managers_of, set};
use crate::object::manifest::{Meta, Object, ReleaseId, items, text};

/// JSON pointers to fields that keep their live value, with commas or line breaks between them.
const IGNORED_FIELDS: &str = "waybill.dev/ignore-fields";

/// `object` without the fields that others rightly manage on `live`, or `None` if there are none.
pub fn without_ignored_fields(object: &Object, live: &Value, owner: &ReleaseId) -> Option<Object> {
    let mut dropped = injected_bundles(object, live, owner);
    if object.id.is_crd() && !Meta::of(live).other_owners(owner).is_empty() {
        // Charts put their release's name in labels. Co-owners would overwrite each other's on every apply.
        for map in ["labels", "annotations"] {
            for (key, value) in object.body["metadata"][map].as_object().into_iter().flatten() {
                let theirs = managers_of(live, &["metadata", map, key]).iter().any(|name| *name != owner.manager());
                if theirs && live["metadata"][map][key] != *value {
                    dropped.push(format!("/metadata/{map}/{}", key.replace('~', "~0").replace('/', "~1")));
                }
            }
        }
    }
    // A controller fills in an aggregated role's rules, and the usual `rules: []` would empty them.
    if object.id.is("rbac.authorization.k8s.io", "ClusterRole")
        && object.body["aggregationRule"].is_object()
        && object.body.get("rules").is_some()
    {
        dropped.push("/rules".into());
    }
    let mut kept = platform_additions(object, live);
    let listed =
        object.annotation(IGNORED_FIELDS).into_iter().flat_map(|paths| paths.split([',', '\n'])).map(str::trim);
    kept.extend(
        listed
            .filter(|path| path.starts_with('/'))
            .filter_map(|path| Some((path.to_owned(), live.pointer(path)?.clone()))),
    );
    kept.retain(|(path, value)| object.body.pointer(path).is_some_and(|rendered| rendered != value));
    (!dropped.is_empty() || !kept.is_empty()).then(|| {
        let mut object = object.clone();
        for (path, value) in kept {
            let is_theirs =
                |entry: &Value| entry["manager"] != owner.manager() && set::covers(&entry["fieldsV1"], live, &path);
            // A field that only the release owns would go if the release dropped it.
            let may_drop = live.pointer(&path) == Some(&value) && entries(live).iter().any(is_theirs);
            if !(may_drop && remove_field(&mut object.body, &path))
                && let Some(field) = object.body.pointer_mut(&path)
            {
                *field = value;
            }
        }
        for path in dropped {
            remove_field(&mut object.body, &path);
        }
        object
    })
}

/// Removes a map's field, and each map that this empties: applying an empty map would claim it.
fn remove_field(body: &mut Value, path: &str) -> bool {
    let (parent, key) = path.rsplit_once('/').unwrap_or_default();
    let Some(fields) = body.pointer_mut(parent).and_then(Value::as_object_mut) else { return false };
    fields.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
    if fields.is_empty() && !parent.is_empty() {
        remove_field(body, parent);
    }
    true
}

/// Rendered lists that the platform adds to, each with those additions. One manager owns such a list whole.
fn platform_additions(object: &Object, live: &Value) -> Vec<(String, Value)> {
    let with = |rendered: &Value, live: &Value, is_added: &dyn Fn(&Value) -> bool| {
        let added = items(live).iter().filter(|it| is_added(it) && !items(rendered).contains(it));
        Value::from_iter(items(rendered).iter().chain(added).cloned())
    };
    let mut lists = Vec::new();
    if object.id.is("", "ServiceAccount") {
        // OpenShift's pull secret for its own registry. It cuts a long account name short.
        let is_added = |secret: &Value| text(&secret["name"]).contains("-dockercfg-");
        lists.push((
            "/imagePullSecrets".into(),
            with(&object.body["imagePullSecrets"], &live["imagePullSecrets"], &is_added),
        ));
    }
    let is_enforced = entries(live).iter().any(|entry| entry["manager"] == "admissionsenforcer");
    for (index, webhook) in items(&object.body["webhooks"]).iter().enumerate().filter(|_| is_enforced) {
        // AKS keeps webhooks away from its own namespaces.
        let is_added = |it: &Value| {
            it["operator"] != "In" && matches!(text(&it["key"]), "control-plane" | "kubernetes.azure.com/managedby")
        };
        let twin = items(&live["webhooks"]).iter().find(|other| other["name"] == webhook["name"]);
        let mut selector = webhook["namespaceSelector"].clone();
        let expressions = twin
            .map(|twin| with(&selector["matchExpressions"], &twin["namespaceSelector"]["matchExpressions"], &is_added));
        if let Some(expressions) = expressions.filter(|all| selector.is_object() && !items(all).is_empty()) {
            selector["matchExpressions"] = expressions;
            lists.push((format!("/webhooks/{index}/namespaceSelector"), selector));
        }
    }
    lists.retain(|(_, list)| *list != Value::Array(Vec::new()));
    lists
}

/// JSON pointers to the rendered CA bundles that a controller has replaced. A hand edit does not count.
fn injected_bundles(object: &Object, live: &Value, owner: &ReleaseId) -> Vec<String> {
    let mut places = Vec::new();
    if object.id.is_crd() {
        let place = "/spec/conversion/webhook/clientConfig";
        places.push((place.to_owned(), place.to_owned()));
    } else if object.id.is("apiregistration.k8s.io", "APIService") {
        places.push(("/spec".into(), "/spec".into()));
    } else if object.id.group == "admissionregistration.k8s.io" {
        for (index, webhook) in items(&object.body["webhooks"]).iter().enumerate() {
            let twin = items(&live["webhooks"]).iter().position(|other| other["name"] == webhook["name"]);
            places.extend(twin.map(|twin| [index, twin].map(|at| format!("/webhooks/{at}/clientConfig")).into()));
        }
    }
    let bundle =
        |object: &'_ Value, place: &str| object.pointer(place).and_then(|config| config.get("caBundle")).cloned();
    let is_injector = |entry: &&Value| {
        let manager = text(&entry["manager"]);
        manager != owner.manager() && !manager.starts_with("kubectl") && manager != "helm"
    };
    places.retain(|(rendered_at, live_at)| {
        let (Some(rendered), Some(current)) = (bundle(&object.body, rendered_at), bundle(live, live_at)) else {
            return false;
        };
        // A chart's placeholder is an empty string, or a line break in base64.
        let is_placeholder = text(&rendered).len() <= 4;
        let holds_it = |entry: &Value| set::covers(&entry["fieldsV1"], live, &format!("{live_at}/caBundle"));
        rendered != current
            && entries(live).iter().any(|entry| {
                holds_it(entry) && (is_injector(&entry) || (is_placeholder && entry["manager"] != owner.manager()))
            })
    });
    places.into_iter().map(|(rendered_at, _)| format!("{rendered_at}/caBundle")).collect()
}
