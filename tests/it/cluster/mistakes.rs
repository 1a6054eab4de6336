//! What a newcomer, or a user of Helm, is told after a slip.

use serde_json::json;

use crate::support::Cluster;
use crate::support::fixtures::*;

#[test]
fn a_missing_release_is_traced_to_its_namespace_or_its_spelling() {
    let cluster = Cluster::new();
    let (name, other) = (&cluster.namespace, cluster.another_namespace("other"));
    cluster.waybill(&format!("apply {name} - -n {other}")).stdin(manifests(&[&config_map("a", "1")])).succeeds();
    cluster.install(&[&config_map("a", "1")]);

    for command in ["status", "history", "get values", "rollback", "test", "uninstall"] {
        cluster.waybill(&format!("{command} {name}")).fails().stderr_has(&format!("of this name in {other}"));
    }
    cluster.write_objects("set.yaml", &[&config_map("a", "1")]);
    let upgrade = cluster.waybill(&format!("upgrade {name} set.yaml")).fails();
    upgrade.stderr_has(&format!("of this name in {other}")).stderr_has("-n first");
    cluster.waybill(&format!("uninstall {name} --ignore-not-found")).succeeds().wrote_nothing();

    let local = cluster.user("local", json!([rule("", &["configmaps", "secrets"], &["get", "list"])]));
    cluster.waybill_as(&local, "status apq").fails().stderr_has("did you mean \"app\"?");
    cluster.waybill("status unheard-of").fails().stderr_has("not found").never_says("help:");
}

#[test]
fn a_missing_release_is_traced_to_helm_an_uninstall_or_a_lost_inventory() {
    let cluster = Cluster::new();
    cluster.write_chart_with_crd("shop", "crds", &crd(&cluster.group, "Widget"));
    cluster.helm("install app shop").succeeds();
    cluster.waybill("status app").fails().stderr_has(&format!("`waybill adopt app -n {}`", cluster.namespace));
    for command in ["uninstall app", "uninstall app --dry-run", "test app"] {
        cluster.waybill(command).is_refused().stderr_has("waybill adopt app").never_says("--take-ownership");
    }

    cluster.waybill("adopt app").succeeds();
    cluster.delete(&inventory("app"));
    cluster.waybill("status app").fails().stderr_has("the next apply recovers it");

    cluster.uninstall("").succeeds();
    cluster.waybill("history app").fails().stderr_has("it was uninstalled");
}

#[test]
fn diff_takes_the_command_line_of_apply() {
    let cluster = Cluster::new();
    let hook = config_map("early", "1").with("metadata.annotations", json!({"helm.sh/hook": "pre-install"}));
    cluster.write_objects("set.yaml", &[&config_map("a", "1"), &hook]);

    let flags = "--prune --wait --atomic --dry-run=server --hide-notes --description why --history-max 3";
    cluster.waybill(&format!("diff app set.yaml {flags}")).succeeds().stderr_has("would run hook").wrote_nothing();
    for diff in ["diff", "diff upgrade --install"] {
        cluster.waybill(&format!("{diff} app set.yaml --no-hooks")).succeeds().never_says("would run hook");
    }
}

#[test]
fn an_uninstall_is_not_called_a_prune() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1"), &crd(&cluster.group, "Widget")]);

    cluster.uninstall("--dry-run").succeeds().stderr_has("would delete ConfigMap").stderr_has("1 to delete, 1 to keep");
    cluster.uninstall("").succeeds();
    cluster.waybill("status app").succeeds().stdout_has("Kept by the uninstall");
}

#[test]
fn a_run_of_no_tests_is_not_called_a_pass() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1")]);

    cluster.waybill("test app").succeeds().stderr_has("has no test").never_says("passed");
    cluster.waybill("test app --filter name=typo").succeeds().stderr_has("no test matches");
}

#[test]
fn a_hook_whose_name_is_taken_gets_advice_that_the_command_can_follow() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1"), &config_map("late", "1").annotated("helm.sh/hook", "test,pre-delete")]);
    cluster.create(&config_map("late", "theirs"));

    cluster.waybill("test app").is_refused().stderr_has("--filter").never_says("--take-ownership");
    cluster.uninstall("").is_refused().stderr_has("--no-hooks").never_says("--take-ownership");
    cluster.uninstall("--no-hooks").succeeds();
}
