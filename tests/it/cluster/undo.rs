//! An adoption changes ownership and nothing else. An undo reverses its own run and nothing else.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

const UNDONE: &str = "--rollback-on-failure --timeout 3s";

fn chart(cluster: &Cluster, objects: &[&Value]) {
    cluster
        .write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write_objects("templates/a.yaml", objects);
}

fn failing_hook(events: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "{{ .Values.image }}"}]});
    object("batch/v1", "Job", "migrate")
        .with("spec.template.spec", pod)
        .with("spec.backoffLimit", 0)
        .annotated("helm.sh/hook", events)
}

#[test]
fn an_adoption_leaves_what_is_live_as_it_is() {
    let cluster = Cluster::new();
    let (web, edited, gone) =
        (deployment("web", "web:{{ .Values.tag }}"), config_map("edited", "1"), config_map("gone", "1"));
    let added = config_map("added-{{ .Values.tag }}", "1");
    chart(&cluster, &[&web, &edited, &gone, &added, &failing_hook("post-upgrade")]);
    cluster.helm("install app . --set tag=1,image=fine --server-side=false").succeeds();
    cluster.helm("upgrade app . --set tag=2,image=crash --server-side=false").fails();
    cluster.edit(&edited, json!({"data": {"key": "by hand"}}));
    cluster.delete(&gone);
    let content = || [cluster.get(&web)["spec"].take(), cluster.get(&edited)["data"].take()];
    let before = content();

    cluster.waybill("adopt app").succeeds();

    assert_eq!(content(), before);
    cluster.assert_absent(&[&gone]);
    cluster.uninstall("").succeeds();
    cluster.assert_absent(&[&web, &edited, &config_map("added-2", "")]);
}

#[test]
fn an_undo_gives_back_what_the_run_took_over() {
    let cluster = Cluster::new();
    cluster.kubectl("create secret generic login --from-literal=key=precious").succeeds();
    cluster.kubectl("create deployment web --image=web").succeeds();
    let (login, web) = (secret("login", "new"), deployment("web", "stuck"));
    let content = || [cluster.get(&login)["data"].take(), cluster.get(&web)["spec"].take()];
    let before = content();

    cluster.apply(&[&login, &web], &format!("--take-ownership {UNDONE}")).fails().stderr_has("gave back 2 objects");

    assert_eq!(content(), before);
    assert!(!cluster.get(&login).to_string().contains("waybill"));
}

#[test]
fn an_undo_prunes_nothing_that_was_there_before() {
    let cluster = Cluster::new();
    let (stays, dropped, new) = (config_map("stays", "1"), config_map("dropped", "1"), deployment("new", "stuck"));
    cluster.install(&[&stays, &dropped]);
    cluster.install(&[&stays]);

    cluster.apply(&[&stays, &new], UNDONE).fails().stderr_has("rolled back");

    cluster.assert_present(&[&dropped]);
    cluster.assert_absent(&[&new]);
}

#[test]
fn workloads_go_back_where_a_crd_cannot() {
    let cluster = Cluster::new();
    let (old, size) = (crd(&cluster.group, "Widget"), json!({"type": "integer"}));
    let new = crd_with_fields(&cluster.group, "Widget", json!({"size": size, "depth": size}));
    let image = || cluster.get(&deployment("web", ""))["spec"]["template"]["spec"]["containers"][0]["image"].take();
    cluster.install(&[&old, &deployment("web", "one")]);
    let run = cluster.apply(&[&new, &deployment("web", "stuck")], "--rollback-on-failure --timeout 10s").spawn();
    eventually("the upgrade is under way", || image() == "stuck");
    cluster.create(&resource(&new, "theirs").with("spec.depth", 1));

    run.wait().exited(1).stderr_has("but for its CRDs");
    assert_eq!(image(), "one");

    cluster.install(&[&new, &deployment("web", "two")]);
    cluster.waybill("rollback app 1").is_refused();
    cluster.waybill("rollback app 1 --skip-crds").succeeds();
    assert_eq!(image(), "one");
}

#[test]
fn an_upgrade_reuses_the_values_that_were_deployed() {
    let cluster = Cluster::new();
    chart(&cluster, &[&config_map("settings", "{{ .Values.image }}"), &failing_hook("pre-upgrade")]);
    cluster.waybill("install app . --set image=fine").succeeds();
    cluster.waybill("upgrade app . --set image=crash").fails();

    cluster.waybill("upgrade app .").succeeds();

    assert_eq!(cluster.get(&config_map("settings", ""))["data"]["key"], "fine");
}

#[test]
fn a_description_does_not_choose_the_revision_to_go_back_to() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("settings", "1")]);
    cluster.install(&[&config_map("settings", "2")]);
    let failing = [&config_map("settings", "3"), &deployment("web", "stuck")];
    cluster.apply(&failing, "--wait --timeout 1s").arg("--description=Rollback to 1").fails().stderr_has("timed out");

    cluster.waybill("rollback app").succeeds();

    assert_eq!(cluster.get(&config_map("settings", ""))["data"]["key"], "2");
}

#[test]
fn a_diff_counts_a_hook_that_changed() {
    let cluster = Cluster::new();
    chart(&cluster, &[&config_map("settings", "1"), &failing_hook("pre-upgrade")]);
    cluster.waybill("apply app --set image=one").succeeds();
    cluster.waybill("diff app --exit-code --set image=one").succeeds();

    let run = cluster.waybill("diff app --exit-code --set image=two").run().exited(2);

    run.stdout_has("run hook Job").stdout_has("+      - image: two");
    assert_eq!(cluster.waybill("diff app -o json --set image=two").succeeds().json()["hooks"][0]["runs"], true);
}
