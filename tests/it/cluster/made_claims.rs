//! The claims that a release's StatefulSets made.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

fn database(name: &str) -> Value {
    let spec = deployment(name, "db")["spec"].with("volumeClaimTemplates", [claim("data")]).with("serviceName", name);
    object("apps/v1", "StatefulSet", name).with("spec", spec)
}

fn await_bound(cluster: &Cluster, names: &[&str]) {
    let is_bound = |name: &&str| cluster.find(&claim(name)).is_some_and(|it| it["status"]["phase"] == "Bound");
    eventually("the claims are bound", || names.iter().all(is_bound));
}

fn left_by(cluster: &Cluster) -> Value {
    let report = cluster.waybill("orphans -o json").succeeds().json();
    let mut releases = report["releases"].as_array().unwrap().iter();
    releases.find(|release| release["namespace"] == *cluster.namespace).cloned().unwrap_or_default()
}

#[test]
fn they_go_only_with_all_volumes_and_are_listed_until_then() {
    let cluster = Cluster::new();
    cluster.install(&[&database("db"), &database("cache")]);
    await_bound(&cluster, &["data-db-0", "data-cache-0"]);

    cluster.apply(&[&database("db")], "--prune --with-volumes").succeeds().stderr_has("--with-volumes=all");
    assert_eq!(left_by(&cluster)["objects"][0]["name"], "data-cache-0");
    cluster.apply(&[&database("db")], "--prune --with-volumes=all").succeeds();
    cluster.assert_absent(&[&claim("data-cache-0")]);
    assert_eq!(left_by(&cluster), Value::Null);

    cluster.uninstall("--with-volumes").succeeds();
    cluster.assert_present(&[&claim("data-db-0")]);
    let advice = left_by(&cluster)["remove"].take();
    cluster.waybill(advice.as_str().unwrap().strip_prefix("waybill ").unwrap()).succeeds();
    cluster.assert_absent(&[&claim("data-db-0"), &inventory("app")]);
}

#[test]
fn one_uninstall_deletes_them_but_none_that_someone_else_made_uses_or_keeps() {
    let cluster = Cluster::new();
    cluster.create(&claim("data-db-1").with("metadata.labels.app", "db"));
    cluster.install(&[&database("db").with("spec.replicas", 4)]);
    await_bound(&cluster, &["data-db-0", "data-db-1", "data-db-2", "data-db-3"]);
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data-db-2"}});
    cluster.create(&deployment("reader", "a").with("spec.replicas", 0).with("spec.template.spec.volumes", [volume]));
    cluster.kubectl("annotate pvc data-db-3 helm.sh/resource-policy=keep").succeeds();

    cluster.uninstall("--with-volumes=all").succeeds().stderr_has("/reader uses it");

    cluster.assert_absent(&[&claim("data-db-0")]);
    cluster.assert_present(&[&claim("data-db-1"), &claim("data-db-2"), &claim("data-db-3")]);
}

#[test]
fn a_claim_that_passed_to_another_release_or_was_made_anew_stays() {
    let cluster = Cluster::new();
    cluster.install(&[&database("db"), &database("cache")]);
    await_bound(&cluster, &["data-db-0", "data-cache-0"]);
    cluster.uninstall("--wait").succeeds();
    cluster.waybill("apply heir -").stdin(manifests(&[&database("db").with("spec.replicas", 0)])).succeeds();
    cluster.kubectl("delete pvc data-cache-0").succeeds();
    cluster.create(&claim("data-cache-0").with("metadata.labels.app", "cache"));

    cluster.uninstall("--with-volumes=all").succeeds();

    cluster.assert_present(&[&claim("data-db-0"), &claim("data-cache-0")]);
}

#[test]
fn a_resized_template_names_the_claims_that_keep_their_size() {
    let cluster = Cluster::new();
    cluster.install(&[&database("db")]);
    let larger = database("db").with("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "2Gi");

    cluster.apply(&[&larger], "").is_refused().stderr_has("/data-db-0");
    cluster.apply(&[&larger], "--recreate").succeeds().stderr_has("keep their size").stderr_has("/data-db-0");
}
