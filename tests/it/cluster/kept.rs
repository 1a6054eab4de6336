//! What a prune or an uninstall keeps, it reports.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

const POLICY: &str = "helm.sh/resource-policy";

#[test]
fn the_keep_policy_outlasts_a_prune_and_an_uninstall() {
    let cluster = Cluster::new();
    let [first, second] = ["first", "second"].map(|name| config_map(name, "1").annotated(POLICY, "keep"));
    cluster.install(&[&first, &second]);

    cluster.apply(&[&second], "--prune").succeeds().stderr_has("/first");
    cluster.uninstall("").succeeds().stderr_has("/second");

    cluster.assert_present(&[&first, &second]);
}

#[test]
fn a_keep_policy_that_was_added_by_hand_counts() {
    let cluster = Cluster::new();
    let precious = config_map("precious", "1");
    cluster.install(&[&precious]);
    cluster.kubectl(&format!("annotate configmap precious {POLICY}=keep")).succeeds();

    cluster.uninstall("").succeeds().stderr_has("/precious");

    cluster.assert_present(&[&precious]);
}

#[test]
fn on_a_crd_only_with_crds_outranks_the_keep_policy() {
    let cluster = Cluster::new();
    let (stays, widgets) = (config_map("stays", "1"), crd(&cluster.group, "Widget").annotated(POLICY, "keep"));
    cluster.install(&[&stays, &widgets]);

    cluster.apply(&[&stays], "--prune").succeeds().stderr_has(widgets.name());
    cluster.assert_present(&[&widgets]);

    cluster.uninstall("--with-crds").succeeds();
    cluster.assert_absent(&[&widgets]);
}

#[test]
fn a_kept_resource_does_not_go_down_with_its_crd() {
    let cluster = Cluster::new();
    let (stays, widgets) = (config_map("stays", "1"), crd(&cluster.group, "Widget"));
    let precious = resource(&widgets, "precious").annotated(POLICY, "keep");
    cluster.install(&[&stays, &widgets, &precious]);

    cluster.apply(&[&stays], "--prune").run().stderr_has("/precious");

    cluster.assert_present(&[&widgets, &precious]);
}

#[test]
fn a_bound_claim_goes_only_with_volumes() {
    let cluster = Cluster::new();
    let data = claim("data");
    cluster.install(&[&data]);
    eventually("the claim is bound", || cluster.get(&data)["status"]["phase"] == "Bound");

    cluster.uninstall("").succeeds().stderr_has("/data").stderr_has("--with-volumes");
    cluster.assert_present(&[&data]);

    cluster.uninstall("--with-volumes").succeeds();
    cluster.assert_absent(&[&data, &inventory("app")]);
}

#[test]
fn a_namespace_that_holds_other_objects_goes_only_with_namespaces() {
    let cluster = Cluster::new();
    let team = namespace(&cluster.unique("team"));
    cluster.install(&[&team]);
    let theirs = cluster.create(&config_map("theirs", "1").in_namespace(team.name()));

    cluster.uninstall("").succeeds().stderr_has(team.name()).stderr_has("--with-namespaces");
    cluster.assert_present(&[&team, &theirs]);

    cluster.uninstall("--with-namespaces --backup-dir saved").succeeds();
    cluster.assert_absent(&[&team, &inventory("app")]);
    assert!(cluster.read(cluster.backup_in("saved")).contains("theirs"));
}

#[test]
fn a_deletion_cascades_to_no_claim_or_namespace_whatever_owns_it() {
    let cluster = Cluster::new();
    let (settings, role) = (config_map("settings", "1"), cluster_role(&cluster.unique("tenant")));
    cluster.install(&[&settings, &role]);
    let owned_by = |object: Value, owner: &Value| {
        let uid = cluster.get(owner)["metadata"]["uid"].take();
        let reference =
            json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": uid});
        cluster.create(&object.with("metadata.ownerReferences", [reference]))
    };
    let tenant = owned_by(namespace(&cluster.unique("tenant")), &role);
    let claims = [owned_by(claim("near"), &settings), cluster.create(&claim("far").in_namespace(tenant.name()))];
    eventually("the claims are bound", || claims.iter().all(|it| cluster.get(it)["status"]["phase"] == "Bound"));

    let unknown = json!([{"apiVersion": "gone.waybill.test/v1", "kind": "Gone", "name": "a", "uid": "1"}]);
    let unrelated = cluster.create(&claim("unrelated").with("metadata.ownerReferences", unknown));
    eventually("that is bound too", || cluster.get(&unrelated)["status"]["phase"] == "Bound");

    cluster.uninstall("--with-namespaces").is_refused().stderr_has("/near").stderr_has("/far").never_says("/unrelated");
    cluster.uninstall("--with-volumes").is_refused().stderr_has(tenant.name());
}

#[test]
fn a_scale_down_that_deletes_claims_needs_with_volumes() {
    let cluster = Cluster::new();
    let spec = deployment("db", "db")["spec"].with("volumeClaimTemplates", [claim("data")]).with("serviceName", "db");
    let set = object("apps/v1", "StatefulSet", "db")
        .with("spec", spec.with("persistentVolumeClaimRetentionPolicy.whenScaled", "Delete"));
    cluster.install(&[&set.with("spec.replicas", 2)]);

    cluster.apply(&[&set], "").is_refused().stderr_has("/data-db-1").never_says("/data-db-0");
    cluster
        .apply(&[&set.with("spec.serviceName", "other")], "--with-volumes")
        .is_refused()
        .stderr_has("spec.serviceName: field");
    cluster.apply(&[&set], "--with-volumes").succeeds();
}
