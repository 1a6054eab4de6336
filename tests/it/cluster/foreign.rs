//! Deleting a CRD destroys its resources everywhere, so those of other people stop it.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Command, eventually};

/// A release with a CRD, of which two teams have a resource each.
struct Scene {
    cluster: Cluster,
    operator: Value,
    mirrors: Value,
    foreign: [Value; 2],
}

/// The two commands that delete the CRD.
const REMOVALS: [fn(&Scene, &str) -> Command; 2] = [
    |scene, flags| scene.cluster.apply(&[&scene.operator], &format!("--prune {flags}")),
    |scene, flags| scene.cluster.uninstall(&format!("--with-crds {flags}")),
];

impl Scene {
    fn new() -> Self {
        let cluster = Cluster::new();
        let (operator, mirrors) = (deployment("operator", "operator:1"), crd(&cluster.group, "Mirror"));
        cluster.install(&[&operator, &mirrors, &resource(&mirrors, "ours")]);
        let foreign = [("orders", cluster.another_namespace("team")), ("audit", cluster.namespace.clone())]
            .map(|(name, team)| cluster.create(&resource(&mirrors, name).with("spec.size", 7).in_namespace(&team)));
        Self { cluster, operator, mirrors, foreign }
    }
}

#[test]
fn foreign_resources_are_named_and_nothing_changes() {
    let scene = Scene::new();

    for remove in REMOVALS {
        remove(&scene, "")
            .is_refused()
            .stderr_has(scene.mirrors.name())
            .stderr_has(&format!("{}/orders", scene.cluster.unique("team")))
            .stderr_has("/audit")
            .stderr_has("--keep-crds")
            .stderr_has("--delete-foreign")
            .never_says("/ours");
    }
}

#[test]
fn keep_crds_goes_on_and_gives_the_crd_up() {
    for remove in REMOVALS {
        let scene = Scene::new();
        let Scene { cluster, mirrors, foreign: [orders, audit], .. } = &scene;

        remove(&scene, "--keep-crds").succeeds().stderr_has(mirrors.name());

        cluster.assert_present(&[mirrors, orders, audit]);
        cluster.assert_absent(&[&resource(mirrors, "ours")]);
        let record = cluster.find(&inventory("app")).unwrap_or_default();
        assert!(!record["data"].to_string().contains(mirrors.name()), "the CRD is still listed: {record}");
    }
}

#[test]
fn delete_foreign_goes_on_and_its_backup_restores() {
    for remove in REMOVALS {
        let scene = Scene::new();
        let Scene { cluster, mirrors, foreign, .. } = &scene;

        let run = remove(&scene, "--delete-foreign --backup-dir saved").succeeds();

        cluster.assert_absent(&[mirrors]);
        let backup = cluster.backup_in("saved");
        run.stderr_has(backup.file_name().unwrap().to_str().unwrap());
        cluster.create(mirrors);
        cluster.create(&resource(mirrors, "proof-that-the-kind-is-served"));
        // Without -n, which would have to match the namespace of every object in the file.
        (**cluster).kubectl("apply -f").arg(backup).succeeds();
        for resource in foreign {
            assert_eq!(cluster.get(resource)["spec"], resource["spec"]);
        }
    }
}

#[test]
fn nothing_is_deleted_when_the_backup_cannot_be_written() {
    let scene = Scene::new();
    scene.cluster.write("a-file", "");

    for remove in REMOVALS {
        remove(&scene, "--delete-foreign --backup-dir a-file/saved").fails().stderr_has("a-file");
        scene.cluster.assert_present(&[&scene.mirrors, &scene.foreign[0], &scene.foreign[1]]);
    }
}

#[test]
fn descendants_of_the_release_do_not_count() {
    let cluster = Cluster::new();
    let (widgets, parts) = (crd(&cluster.group, "Widget"), crd(&cluster.group, "Part"));
    let widget = resource(&widgets, "ours");
    cluster.install(&[&widgets, &parts, &widget]);
    let child = cluster.create(&resource(&parts, "child").owned_by(&cluster.get(&widget)));
    let grandchild = cluster.create(&config_map("grandchild", "1").owned_by(&child));
    cluster.create(&resource(&parts, "great-grandchild").owned_by(&grandchild));

    cluster.uninstall("--with-crds").succeeds();

    cluster.assert_absent(&[&widgets, &parts]);
}

#[test]
fn neither_copied_labels_nor_a_foreign_owner_make_a_descendant() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    let widget = resource(&widgets, "ours");
    cluster.install(&[&widgets, &widget]);
    let labels = cluster.get(&widget)["metadata"]["labels"].take();
    cluster.create(&resource(&widgets, "labelled").with("metadata.labels", labels));
    cluster.create(&resource(&widgets, "adopted").owned_by(&cluster.create(&config_map("theirs", "1"))));

    cluster.uninstall("--with-crds").is_refused().stderr_has("/labelled").stderr_has("/adopted");
}

#[test]
fn a_user_who_cannot_look_for_foreign_resources_cannot_delete_the_crd() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    cluster.install(&[&widgets]);
    let user = cluster.user("local", json!([rule("*", &["*"], &["*"])]));
    let name = cluster.unique("crds");
    let all_of_crds = rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["*"]);
    cluster.create(&cluster_role(&name).with("rules", [all_of_crds]));
    let account = format!("--serviceaccount={}:local", cluster.namespace);
    cluster.kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} {account}")).succeeds();
    eventually("the user may delete CRDs", || {
        cluster.kubectl("auth can-i delete crds -A").env("KUBECONFIG", &user.kubeconfig).run().code == Some(0)
    });

    cluster.waybill_as(&user, "uninstall app --with-crds").is_refused().stderr_has("widgets");
}

#[test]
fn a_resource_whose_owner_the_garbage_collector_cannot_resolve_is_foreign() {
    let cluster = Cluster::new();
    let mirrors = crd(&cluster.group, "Mirror").with("spec.scope", "Cluster");
    cluster.install(&[&mirrors]);
    let namespaced = cluster.create(&config_map("theirs", "1"));
    let unserved = object("rbac.authorization.k8s.io/v1beta1", "ClusterRole", "gone").with("metadata.uid", "1");
    cluster.create(&resource(&mirrors, "first").owned_by(&namespaced));
    cluster.create(&resource(&mirrors, "second").owned_by(&unserved));

    cluster.uninstall("--with-crds").is_refused().stderr_has("Mirror first").stderr_has("Mirror second");
}
