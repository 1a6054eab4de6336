//! CRDs that releases share, and those that other tools made.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

#[test]
fn a_shared_crd_goes_with_its_last_owner() {
    let cluster = Cluster::new();
    let widgets = crd(&cluster.group, "Widget");
    cluster.install(&[&widgets]);
    cluster.waybill("apply second -").stdin(manifests(&[&widgets])).succeeds();
    cluster.apply(&[&widgets], "").succeeds().wrote_nothing();

    cluster.uninstall("--with-crds").succeeds();
    cluster.assert_present(&[&widgets]);
    cluster.waybill("uninstall second --with-crds").succeeds();
    cluster.assert_absent(&[&widgets]);
}

#[test]
fn a_shared_crd_changes_only_with_take_ownership_and_then_stays_shared() {
    let cluster = Cluster::new();
    let new = crd(&cluster.group, "Widget");
    let old = versioned(&new, &["v1beta1"]);
    cluster.install(&[&old]);
    cluster.waybill("apply second -").stdin(manifests(&[&old, &resource(&old, "theirs")])).succeeds();
    let lossy = crd_with_fields(&cluster.group, "Widget", json!({"colour": {"type": "string"}}));

    cluster.apply(&[&new], "").is_refused().stderr_has("second").stderr_has("--take-ownership");
    cluster.apply(&[&lossy], "--take-ownership").is_refused().stderr_has("/theirs").stderr_has("spec.size");
    cluster.apply(&[&new], "--take-ownership").succeeds();

    cluster.assert_only_version(&new, "v1");
    cluster.uninstall("--with-crds").succeeds();
    cluster.assert_present(&[&new, &resource(&new, "theirs")]);
}

#[test]
fn a_crd_that_helm_left_behind_is_adopted_and_migrated() {
    let cluster = Cluster::new();
    let new = crd(&cluster.group, "Topic");
    let old = versioned(&new, &["v1beta2", "v1beta1"]).with("spec.names.shortNames", ["old"]);
    cluster.write_chart_with_crd("old", "crds", &old);
    cluster.write_chart_with_crd("new", "crds", &new);
    cluster.helm("install app old").succeeds();
    cluster.create_reconciled(&resource(&old, "orders"));
    cluster.helm("uninstall app").succeeds();

    cluster.waybill("apply app new").succeeds().stderr_has("adopted");

    cluster.assert_only_version(&new, "v1");
    assert_eq!(cluster.get(&new)["spec"]["names"]["shortNames"], json!(null));
    assert_eq!(cluster.get_when_served(&resource(&new, "orders"))["spec"]["size"], 1);
    cluster.waybill("apply app new").succeeds().wrote_nothing();
}

#[test]
fn a_crd_of_a_live_helm_release_is_not_adopted() {
    for driver in ["secret", "configmap"] {
        let cluster = Cluster::new();
        let widgets = crd(&cluster.group, "Widget");
        cluster.write_chart_with_crd("chart", "templates", &widgets.annotated("helm.sh/resource-policy", "keep"));
        cluster.helm("install rival chart").env("HELM_DRIVER", driver).succeeds();

        cluster.apply(&[&widgets], "").is_refused().stderr_has("rival").stderr_has("--take-ownership");

        cluster.helm("uninstall rival").env("HELM_DRIVER", driver).succeeds();
        cluster.apply(&[&widgets], "").succeeds();
    }
}

#[test]
fn a_crd_that_a_controller_reconciles_is_adopted_only_with_take_ownership() {
    let cluster = Cluster::new();
    let marks =
        [("Argo", "argocd.argoproj.io/instance"), ("Flux", "kustomize.toolkit.fluxcd.io/name"), ("OLM", "olm.managed")];
    for (tool, mark) in marks {
        let theirs = crd(&cluster.group, &format!("{tool}Widget"));
        cluster.create(&theirs.with("metadata.labels", json!({mark: "true"})));

        let run = cluster.apply(&[&theirs], "").is_refused();
        run.stderr_has(&format!("by {tool}")).stderr_has("--take-ownership");
        cluster.apply(&[&theirs], "--take-ownership").succeeds();
    }
}

#[test]
fn two_owners_of_a_crd_install_and_uninstall_at_once() {
    for _ in 0..5 {
        let cluster = Cluster::new();
        let definition = crd(&cluster.group, "Topic");
        for name in ["a", "b"] {
            cluster.write_objects(&format!("{name}.yaml"), &[&definition, &resource(&definition, name)]);
        }
        let at_once = |commands: [&str; 2]| {
            for run in commands.map(|words| cluster.waybill(words).spawn()) {
                run.wait().exited(0);
            }
        };

        at_once(["apply a a.yaml", "apply b b.yaml"]);
        cluster.assert_present(&[&resource(&definition, "a"), &resource(&definition, "b")]);

        at_once(["uninstall a --with-crds", "uninstall b --with-crds"]);
        assert_eq!(cluster.find(&definition), None);
    }
}

#[test]
fn nobody_is_told_to_delete_a_crd_that_has_moved_or_was_skipped() {
    let cluster = Cluster::new();
    let (widgets, settings) = (crd(&cluster.group, "Widget"), config_map("settings", "1"));
    cluster.write_chart_with_crd("chart", "crds", &widgets);
    cluster.waybill("install app chart").succeeds();

    cluster.waybill("upgrade app chart --skip-crds").succeeds().stderr_has("--keep-crds").never_says("To delete");
    cluster.waybill("upgrade app chart --skip-crds --keep-crds").succeeds().never_says("To delete");

    cluster.apply(&[&widgets, &settings], "--prune --switch-package").succeeds();
    cluster.apply(&[&settings], "").succeeds().stderr_has("--keep-crds");
    cluster.waybill("apply crds -").stdin(manifests(&[&widgets])).succeeds();
    cluster.apply(&[&settings], "").succeeds().never_says("To delete");
    cluster.apply(&[&settings], "--prune --keep-crds").succeeds().never_says("To delete");

    cluster.write_chart_with_crd("theirs", "templates", &widgets);
    cluster.helm("install heir theirs --take-ownership --force-conflicts").succeeds();
    cluster.waybill("uninstall crds --with-crds").succeeds().stderr_has("Helm release").never_says("To delete");
    cluster.assert_present(&[&widgets]);
}
