//! Taking releases over from Helm.

use serde_json::Value;

use crate::support::Cluster;
use crate::support::fixtures::{Edit, config_map, crd, deployment, manifests, secret};

struct Shop {
    cluster: Cluster,
    definition: Value,
    hook: Value,
}

fn installed_by_helm(flags: &str) -> Shop {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    let hook = config_map("prepare", "1").annotated("helm.sh/hook", "pre-install,pre-upgrade");
    let optional = format!("{{{{ if .Values.extra }}}}{}{{{{ end }}}}", manifests(&[&config_map("extra", "1")]));
    cluster
        .write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write_objects("shop/crds/widget.yaml", &[&definition])
        .write_objects(
            "shop/templates/a.yaml",
            &[&deployment("web", "web:{{ .Values.tag }}"), &secret("login", "{{ randAlphaNum 20 }}"), &hook],
        )
        .write(
            "shop/templates/text.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\ndata:\n  key: |+\n    a\n\n",
        )
        .write("shop/templates/extra.yaml", optional);
    cluster.helm(&format!("install app shop --set tag=1 {flags}")).succeeds();
    cluster.helm(&format!("upgrade app shop --set tag=2,extra=true {flags}")).succeeds();
    Shop { cluster, definition, hook }
}

fn state(cluster: &Cluster) -> [Value; 3] {
    [
        cluster.get(&deployment("web", ""))["spec"].take(),
        cluster.get(&secret("login", ""))["data"].take(),
        cluster.get(&config_map("text", ""))["data"].take(),
    ]
}

#[test]
fn an_adopted_release_is_unchanged_and_out_of_helms_reach() {
    for flags in ["--server-side=true", "--server-side=false"] {
        let Shop { cluster, definition, hook } = installed_by_helm(flags);
        let before = state(&cluster);
        cluster.waybill("apply app shop --set tag=2").is_refused().stderr_has("waybill adopt app");
        cluster.waybill("adopt app --dry-run").succeeds().wrote_nothing();

        cluster.waybill("adopt app").succeeds().never_says("ran as a hook");

        assert_eq!(state(&cluster), before);
        cluster.helm("uninstall app").fails();
        cluster.waybill("adopt app").succeeds().wrote_nothing();
        cluster.waybill("upgrade app shop").succeeds();
        assert_eq!(state(&cluster), before);

        cluster.waybill("rollback app 1").succeeds();
        assert_eq!(state(&cluster)[0]["template"]["spec"]["containers"][0]["image"], "web:1");

        cluster.uninstall("--with-crds").succeeds();
        cluster.assert_absent(&[&definition, &hook, &deployment("web", "")]);
        cluster.helm("install app shop --set tag=1").succeeds();
    }
}

#[test]
fn take_ownership_adopts_and_upgrades_in_one_command() {
    let Shop { cluster, .. } = installed_by_helm("");
    let [_, password, _] = state(&cluster);

    cluster
        .waybill("apply app shop --set tag=3 --take-ownership --prune")
        .succeeds()
        .stderr_has("/prepare ran as a hook");

    let [spec, kept, _] = state(&cluster);
    assert_eq!((&spec["template"]["spec"]["containers"][0]["image"], kept), (&"web:3".into(), password));
    cluster.assert_absent(&[&config_map("extra", "")]);
}

#[test]
fn a_refused_upgrade_leaves_the_release_with_helm() {
    let Shop { cluster, .. } = installed_by_helm("");
    cluster.write_objects("shop/templates/bad.yaml", &[&config_map("bad", "1").with("bogus", 1)]);
    cluster.waybill("apply app shop --set tag=3 --take-ownership").is_refused();
    cluster.helm("status app").succeeds();
}

#[test]
fn the_documented_way_back_to_helm_works() {
    let Shop { cluster, .. } = installed_by_helm("");
    cluster.waybill("adopt app").succeeds();

    cluster.kubectl("label secrets -l owner=helm-retired,name=app owner=helm --overwrite").succeeds();
    cluster.kubectl("delete configmap waybill-app").succeeds();
    cluster.kubectl("delete secrets -l waybill.dev/revision-of=app").succeeds();
    cluster.helm("upgrade app shop --set tag=4 --take-ownership --force-conflicts").succeeds();

    assert_eq!(state(&cluster)[0]["template"]["spec"]["containers"][0]["image"], "web:4");
}

#[test]
fn blank_lines_on_which_helms_versions_disagree_are_no_change() {
    let Shop { cluster, .. } = installed_by_helm("");
    cluster.waybill("adopt app").succeeds();
    cluster.write("shop/templates/text.yaml", cluster.read("shop/templates/text.yaml") + "\n\n");
    cluster.waybill("upgrade app shop").succeeds().stderr_has("is up to date");
    cluster.waybill("upgrade app shop").succeeds().wrote_nothing();
}

#[test]
fn of_several_copies_of_a_crd_the_one_counts_that_helm_leaves() {
    let cluster = Cluster::new();
    let copy = |mark: &str| crd(&cluster.group, "Widget").annotated("copy", mark);
    cluster
        .write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("shop/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}")
        .write_objects("shop/crds/a.yaml", &[&copy("first")])
        .write_objects("shop/crds/b.yaml", &[&copy("second")])
        .write_objects("shop/charts/sub/crds/a.yaml", &[&copy("subchart")])
        .write_objects("shop/templates/a.yaml", &[&config_map("settings", "1")]);
    let live = || cluster.get(&copy(""))["metadata"]["annotations"]["copy"].take();
    cluster.helm("install app shop").succeeds();
    assert_eq!(live(), "subchart");

    cluster.waybill("apply app shop --take-ownership").succeeds();

    assert_eq!(live(), "subchart");
    cluster.waybill("apply app shop").succeeds().wrote_nothing();
}
