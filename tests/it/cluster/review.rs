//! `review --live` and `migrate`.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Command};

const LIVE: &str = "review rendered --base HEAD --live";

/// Applies the objects as a controller would.
fn sync(cluster: &Cluster, objects: &[&Value]) -> Command {
    cluster.kubectl("apply --server-side --field-manager kustomize-controller -f -").stdin(manifests(objects))
}

/// Commits and applies `before`, and leaves `after` in the work tree.
fn propose(cluster: &Cluster, before: &[&Value], after: &[&Value]) {
    cluster.write_objects("rendered/all.yaml", before).commit();
    sync(cluster, before).succeeds();
    cluster.write_objects("rendered/all.yaml", after);
}

#[test]
fn a_warning_about_a_crd_is_cleared_or_becomes_an_error_with_names() {
    let cluster = Cluster::new();
    let with = |kind| {
        crd_with_fields(
            &cluster.group,
            "Widget",
            json!({"size": {"type": "integer"}, "tags": {"type": kind, "x-kubernetes-preserve-unknown-fields": true}}),
        )
    };
    let old = with("object");
    let new = with("array")
        .with("spec.versions.0.schema.openAPIV3Schema.properties.spec.properties.tags.items.type", "string");
    propose(&cluster, &[&old], &[&new]);
    cluster.create_reconciled(&resource(&old, "fits"));
    cluster.waybill("review rendered --base HEAD").succeeds().stdout_has("1 warning");
    cluster.waybill(LIVE).succeeds().never_says("warning").wrote_nothing();

    cluster.create(&resource(&old, "tagged").with("spec.tags.a", "b"));
    cluster.waybill(LIVE).fails().stdout_has("/tagged: spec.tags").never_says("/fits").wrote_nothing();
    cluster.waybill(&format!("{LIVE} --allow-data-loss")).succeeds();
}

#[test]
fn the_resources_of_a_crd_that_leaves_are_counted() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    propose(&cluster, &[&definition], &[]);
    cluster.waybill(LIVE).succeeds();
    cluster.create_reconciled(&resource(&definition, "theirs"));
    cluster.waybill(&format!("{LIVE} --with-crds")).fails().stdout_has("1 stored resource").stdout_has("/theirs");
}

#[test]
fn a_reader_is_told_what_was_not_checked() {
    let cluster = Cluster::new();
    let web = service("web").in_namespace(&cluster.namespace);
    propose(&cluster, &[&web], &[&web.with("spec.externalTrafficPolicy", "Local").with("spec.loadBalancerClass", "a")]);
    cluster.waybill(LIVE).fails().stdout_has("the cluster would reject").wrote_nothing();

    let reader = cluster.user("reader", json!([rule("", &["services"], &["get", "list"])]));
    cluster
        .waybill_as(&reader, LIVE)
        .stdin("")
        .run()
        .stdout_has("1 object not checked by a dry run: the right is missing");
}

#[test]
fn a_field_is_called_immutable_just_where_the_server_does() {
    let cluster = Cluster::new();
    let template = json!([{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]);
    let set = deployment("", "db:1")
        .with("kind", "StatefulSet")
        .with("spec.selector.matchLabels.app", "a")
        .with("spec.template.metadata.labels.app", "a");
    let set = set.with("spec.replicas", 0).with("spec.volumeClaimTemplates", template);
    let fixed = config_map("", "1").with("immutable", true);
    let cases = [
        (&set, "spec.serviceName", json!("other")),
        (&set, "spec.podManagementPolicy", json!("Parallel")),
        (&set, "spec.podManagementPolicy", json!("OrderedReady")),
        (&set, "spec.volumeClaimTemplates.0.spec.resources.requests.storage", json!("9Gi")),
        (&set, "spec.volumeClaimTemplates.0.spec.volumeMode", json!("Filesystem")),
        (&set, "spec.template.spec.containers.0.image", json!("db:2")),
        (&secret("", "a"), "type", json!("example.test/a")),
        (&secret("", "a"), "type", json!("Opaque")),
        (&fixed, "data.key", json!("2")),
        (&fixed, "metadata.labels.a", json!("b")),
        (&service("a"), "spec.clusterIP", json!("None")),
        (&claim(""), "spec.accessModes", json!(["ReadWriteMany"])),
        (&role_binding("", "a", "a"), "roleRef.name", json!("b")),
        (&role_binding("", "a", "a"), "subjects.0.name", json!("b")),
    ];
    for (index, (object, path, value)) in cases.into_iter().enumerate() {
        let before = object.with("metadata.name", format!("case-{index}")).in_namespace(&cluster.namespace);
        let after = before.with(path, value);
        propose(&cluster, &[&before], &[&after]);
        let said = cluster.waybill("review rendered --base HEAD").run();
        assert_eq!(
            said.stdout.contains("fixed at creation"),
            !sync(&cluster, &[&after]).run().stderr.is_empty(),
            "{path}\n{said}"
        );
    }
}

#[test]
fn after_migrate_a_controller_can_apply_the_new_crd() {
    let cluster = Cluster::new();
    let new = crd(&cluster.group, "Widget");
    let old = versioned(
        &crd_with_fields(&cluster.group, "Widget", json!({"size": {"type": "integer"}, "legacy": {"type": "string"}})),
        &["v1beta1"],
    );
    propose(&cluster, &[&old], &[&new]);
    cluster.create_reconciled(&resource(&old, "one").with("spec.legacy", "yes"));
    sync(&cluster, &[&new]).fails();
    cluster.waybill(LIVE).fails().stdout_has(".test v1beta1").stdout_has("waybill migrate").stdout_has("spec.legacy");

    cluster.waybill("migrate rendered").is_refused().stderr_has("spec.legacy");
    cluster
        .waybill("migrate rendered --allow-data-loss --dry-run")
        .succeeds()
        .stderr_has("would be migrated")
        .wrote_nothing();
    cluster.waybill("migrate rendered --allow-data-loss --backup-dir saved").succeeds();
    assert!(cluster.read(cluster.backup_in("saved")).contains("legacy"));
    cluster.waybill("migrate rendered").succeeds().wrote_nothing();
    cluster.waybill(LIVE).succeeds();

    sync(&cluster, &[&new]).succeeds();
    cluster.assert_only_version(&new, "v1");
    assert_eq!(cluster.get_when_served(&resource(&new, "one"))["spec"]["size"], 1);
    assert_eq!(cluster.waybill("list -o json").succeeds().json(), json!([]));
}

#[test]
fn a_killed_migrate_is_finished() {
    for allowed in 0.. {
        let cluster = Cluster::new();
        let new = crd(&cluster.group, "Widget");
        propose(&cluster, &[&versioned(&new, &["v1beta1"])], &[&new]);
        cluster.create_reconciled(&resource(&versioned(&new, &["v1beta1"]), "one"));
        if !super::kills::kill_after(&cluster, "migrate rendered", allowed) {
            return assert!(allowed >= 4);
        }
        cluster.waybill("migrate rendered").succeeds();
        sync(&cluster, &[&new]).succeeds();
        cluster.get_when_served(&resource(&new, "one"));
    }
}
