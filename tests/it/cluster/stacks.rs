//! `stack apply`, `diff`, `status` and `uninstall`.

use serde_json::{Value, json};

use super::kills::kill_after;
use crate::support::fixtures::*;
use crate::support::{Cluster, eventually};

const APPLY: &str = "stack apply --prune";

/// Writes a stack whose releases are folders of plain manifests. A name may be followed by those that it needs.
fn write_stack(cluster: &Cluster, releases: &[(&str, &[&Value])]) {
    let entries = releases.iter().map(|(words, objects)| {
        let words = Vec::from_iter(words.split(' '));
        cluster.write_objects(&format!("{}/all.yaml", words[0]), objects);
        json!({"name": words[0], "package": words[0], "needs": words[1..]})
    });
    cluster.write("waybill.yaml", json!({"name": "platform", "releases": Vec::from_iter(entries)}).to_string());
}

fn record() -> Value {
    object("v1", "ConfigMap", "stack.waybill.platform")
}

fn set_lock(cluster: &Cluster, year: u16) {
    let lock = json!({"holder": "another-run", "expires": format!("{year}-01-01T00:00:00Z")}).to_string();
    let maps = cluster.get_path(&format!("/api/v1/namespaces/{}/configmaps", cluster.namespace)).unwrap();
    for map in maps["items"].as_array().unwrap() {
        if map.name() == record().name() || !map["metadata"]["annotations"]["waybill.dev/lock"].is_null() {
            cluster.edit(&config_map(map.name(), ""), json!({"metadata": {"annotations": {"waybill.dev/lock": lock}}}));
        }
    }
}

#[test]
fn a_crd_comes_before_its_resources_and_goes_after_them() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    let widget = resource(&definition, "first");
    write_stack(&cluster, &[("widgets", &[&widget]), ("operator", &[&definition])]);

    cluster
        .waybill("stack diff --exit-code")
        .run()
        .exited(2)
        .stdout_has("size: 1")
        .stdout_has("2 of 2")
        .wrote_nothing();
    cluster.waybill(APPLY).succeeds();
    cluster.assert_present(&[&widget]);
    cluster.waybill(APPLY).succeeds().wrote_nothing();
    cluster.waybill("stack diff --exit-code").succeeds();
    let status = cluster.waybill("stack status -o json").succeeds().json();
    assert_eq!([&status[0]["name"], &status[1]["release"]["status"]], ["widgets", "deployed"]);

    cluster.waybill("stack uninstall --with-crds").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
    cluster.waybill("stack uninstall --with-crds").succeeds().wrote_nothing();
}

#[test]
fn a_resource_may_use_a_field_that_another_release_adds_to_its_crd() {
    let cluster = Cluster::new();
    let old = crd(&cluster.group, "Widget");
    let new =
        crd_with_fields(&cluster.group, "Widget", json!({"size": {"type": "integer"}, "colour": {"type": "string"}}));
    let widget = resource(&old, "first");
    write_stack(&cluster, &[("widgets", &[&widget]), ("operator", &[&old])]);
    cluster.waybill(APPLY).succeeds();

    write_stack(&cluster, &[("widgets", &[&widget.with("spec.colour", 3)]), ("operator", &[&new])]);
    cluster.waybill(APPLY).is_refused().stderr_has("colour");
    write_stack(&cluster, &[("widgets", &[&widget.with("spec.colour", "red")]), ("operator", &[&new])]);
    cluster.waybill(APPLY).succeeds();
    assert_eq!(cluster.get(&widget)["spec"]["colour"], "red");
}

#[test]
fn every_release_is_checked_before_the_first_write() {
    let cluster = Cluster::new();
    let (good, other) = (config_map("good", "1"), config_map("other", "1"));
    write_stack(&cluster, &[("a", &[&good]), ("b", &[&service("web").with("spec.prots", 1)]), ("c b", &[&other])]);
    cluster.waybill(APPLY).is_refused().stderr_has("prots");

    cluster.waybill("stack apply --keep-going").fails().stderr_has("1 release done, 1 failed, 1 did not run");
    cluster.assert_present(&[&good]);
    cluster.assert_absent(&[&other]);

    write_stack(&cluster, &[("a", &[&good]), ("b", &[&other]), ("c", &[&other])]);
    cluster.waybill(APPLY).fails().wrote_nothing().stderr_has("have these objects too");
}

#[test]
fn a_release_waits_until_what_it_needs_is_ready_and_the_others_do_not() {
    let cluster = Cluster::new();
    let (volume, user, free) = (claim("data"), config_map("user", "1"), config_map("free", "1"));
    let slow = deployment("slow", "stuck:1");
    write_stack(&cluster, &[("a", &[&slow, &volume]), ("b a", &[&user]), ("c", &[&free])]);

    cluster.waybill("stack apply --timeout 2s").fails().stderr_has("did not run: it waits for");
    cluster.assert_present(&[&slow, &free]);
    cluster.assert_absent(&[&user]);
}

#[test]
fn only_a_release_that_left_the_file_is_pruned() {
    let cluster = Cluster::new();
    let [a, b] = ["a", "b"].map(|name| config_map(name, "1"));
    write_stack(&cluster, &[("a", &[&a]), ("b", &[&b])]);
    cluster.waybill(APPLY).succeeds();
    cluster.waybill("stack apply --prune -l name=a").succeeds().wrote_nothing();

    write_stack(&cluster, &[]);
    cluster.waybill(APPLY).fails().wrote_nothing().stderr_has("lists no releases");
    write_stack(&cluster, &[("a", &[&a])]);
    cluster.waybill("stack apply").succeeds().stderr_has("pass --prune").wrote_nothing();
    cluster.waybill("stack status").succeeds().stdout_has("left the file");
    cluster.waybill(APPLY).succeeds();
    cluster.assert_present(&[&a]);
    cluster.assert_absent(&[&b, &inventory("b")]);
    cluster.waybill(APPLY).succeeds().wrote_nothing();
}

#[test]
fn a_pruned_release_keeps_its_guards() {
    let cluster = Cluster::new();
    let (definition, a) = (crd(&cluster.group, "Widget"), config_map("a", "1"));
    write_stack(&cluster, &[("a", &[&a]), ("b", &[&definition])]);
    cluster.waybill(APPLY).succeeds();
    cluster.create(&resource(&definition, "theirs"));

    write_stack(&cluster, &[("a", &[&a.with("data.key", "2")])]);
    cluster.waybill("stack apply --prune --with-crds").is_refused().stderr_has("theirs");
}

#[test]
fn a_release_that_another_stack_lists_stays() {
    let cluster = Cluster::new();
    let [a, b] = ["a", "b"].map(|name| config_map(name, "1"));
    write_stack(&cluster, &[("a", &[&a]), ("b", &[&b])]);
    cluster.waybill(APPLY).succeeds();
    cluster.write("other.yaml", "{name: other, releases: [{name: b, package: b}]}");
    cluster.waybill("stack apply other.yaml").succeeds();

    write_stack(&cluster, &[("a", &[&a])]);
    cluster.waybill(APPLY).succeeds().stderr_has("/other lists it");
    cluster.assert_present(&[&b]);
}

#[test]
fn a_template_that_lost_its_values_prunes_nothing() {
    let cluster = Cluster::new();
    cluster.write_objects("a/all.yaml", &[&config_map("a", "1")]).write_objects("b/all.yaml", &[&config_map("b", "1")]);
    let template = "name: platform\nreleases:\n- {name: a, package: a}\n{% if values.b is defined %}\n- {name: b, package: b}\n{% endif %}\n";
    cluster.write("waybill.yaml.j2", template);
    cluster.waybill("stack apply --set b=1").succeeds();
    cluster.waybill(APPLY).fails().wrote_nothing().stderr_has("had values last time");
}

/// Before and after a change in which a CRD and a Secret move, one release leaves and one comes.
fn write_moving(cluster: &Cluster, has_moved: bool) -> [Value; 3] {
    let (definition, login) = (crd(&cluster.group, "Widget"), secret("login", "pw"));
    let (widget, [a, b]) = (resource(&definition, "first"), ["a", "b"].map(|name| config_map(name, "1")));
    match has_moved {
        false => write_stack(cluster, &[("a", &[&a, &login]), ("b", &[&b, &definition]), ("w", &[&widget])]),
        true => write_stack(cluster, &[("a", &[&a, &definition]), ("c", &[&login]), ("w", &[&widget])]),
    }
    [definition, login, widget]
}

fn uids(cluster: &Cluster, objects: &[Value; 3]) -> [Value; 3] {
    objects.each_ref().map(|object| cluster.get(object)["metadata"]["uid"].take())
}

#[test]
fn an_object_that_moves_between_releases_is_handed_over() {
    let cluster = Cluster::new();
    let moving = write_moving(&cluster, false);
    cluster.waybill(APPLY).succeeds();
    let before = uids(&cluster, &moving);

    write_moving(&cluster, true);
    cluster.waybill("stack apply --prune --with-crds -l name=b").fails().stderr_has("was not chosen").wrote_nothing();
    cluster.waybill("stack apply --prune --with-crds -l name=a").succeeds();
    assert_eq!(uids(&cluster, &moving), before);
    cluster.waybill("stack apply --prune --with-crds").succeeds();
    assert_eq!(uids(&cluster, &moving), before);
    cluster.waybill(APPLY).succeeds().wrote_nothing();
    cluster.waybill("uninstall c").succeeds();
    cluster.assert_absent(&[&moving[1], &config_map("b", ""), &inventory("b")]);
}

#[test]
fn a_generated_password_survives_a_move() {
    let cluster = Cluster::new();
    let (login, other) = (secret("login", "{{ randAlphaNum 20 }}"), config_map("other", "1"));
    cluster.write("waybill.yaml", "{name: platform, releases: [{name: a, package: a}, {name: b, package: b}]}");
    let mut passwords = Vec::new();
    for (with, without) in [("a", "b"), ("b", "a")] {
        for (chart, object) in [(with, &login), (without, &other)] {
            cluster.write(format!("{chart}/Chart.yaml"), format!("{{apiVersion: v2, name: {chart}, version: 1.0.0}}"));
            cluster.write_objects(&format!("{chart}/templates/all.yaml"), &[object]);
        }
        for _ in 0..2 {
            cluster.waybill(APPLY).succeeds();
            passwords.push(cluster.shop_password().unwrap());
        }
    }
    assert!(passwords.is_sorted_by(|a, b| a == b), "{passwords:?}");
}

#[test]
fn a_run_waits_for_the_stacks_lock() {
    let cluster = Cluster::new();
    write_stack(&cluster, &[("a", &[&config_map("a", "1")])]);
    cluster.waybill(APPLY).succeeds();
    set_lock(&cluster, 2999);
    write_stack(&cluster, &[("a", &[&config_map("a", "2")])]);
    cluster.waybill("stack apply --timeout 1s").is_refused().stderr_has("another-run");

    let run = cluster.waybill(APPLY).spawn();
    eventually("it waits", || run.stderr().contains("another-run"));
    set_lock(&cluster, 2001);
    run.wait().exited(0);
    assert_eq!(cluster.get(&config_map("a", ""))["data"]["key"], "2");
}

#[test]
fn two_runs_at_once_do_not_mix() {
    let cluster = Cluster::new();
    let names = ["a", "b", "c", "d"];
    for value in ["1", "2"] {
        names.iter().for_each(|name| {
            _ = cluster.write_objects(&format!("{name}{value}/all.yaml"), &[&config_map(name, value)])
        });
        let entries = names.map(|name| json!({"name": name, "package": format!("{name}{value}")}));
        cluster.write(format!("{value}.yaml"), json!({"name": "platform", "releases": entries}).to_string());
    }
    for run in ["1", "2"].map(|value| cluster.waybill(&format!("stack apply {value}.yaml")).spawn()) {
        run.wait().exited(0);
    }
    let values = names.map(|name| cluster.get(&config_map(name, ""))["data"]["key"].take());
    assert!(values.is_sorted_by(|a, b| a == b), "{values:?}");
}

fn survives_each_kill(prepare: impl Fn(&Cluster), words: &str, keeps_objects: bool) {
    let picture = |cluster: &Cluster| {
        let lists =
            ["a", "b", "c", "w"].map(|name| cluster.find(&inventory(name)).map(|it| it["data"]["objects"].to_string()));
        let mut lines =
            Vec::from_iter(cluster.picture().into_iter().filter(|line| !line.starts_with("secrets/waybill.")));
        lines.extend(lists.into_iter().flatten().chain(cluster.find(&record()).map(|it| it["data"].to_string())));
        lines.join("\n").replace(&cluster.group, "GROUP").replace(&cluster.namespace, "NAMESPACE")
    };
    let undisturbed = Cluster::new();
    prepare(&undisturbed);
    undisturbed.waybill(words).succeeds();
    for allowed in 0.. {
        let cluster = Cluster::new();
        prepare(&cluster);
        let kept =
            keeps_objects.then(|| write_moving(&cluster, true)).map(|objects| (uids(&cluster, &objects), objects));
        if !kill_after(&cluster, words, allowed) {
            return assert!(allowed > 5, "only {allowed} kills were tried");
        }
        set_lock(&cluster, 2001);
        let run = cluster.waybill(words).succeeds();
        assert_eq!(picture(&cluster), picture(&undisturbed), "after a kill at write {allowed}:\n{run}");
        kept.iter().for_each(|(before, objects)| assert_eq!(&uids(&cluster, objects), before));
    }
}

fn installed(cluster: &Cluster) {
    write_moving(cluster, false);
    cluster.waybill(APPLY).succeeds();
}

#[test]
fn a_killed_install_is_finished() {
    survives_each_kill(|cluster| drop(write_moving(cluster, false)), APPLY, false);
}

#[test]
fn a_killed_handover_is_finished() {
    let prepare = |cluster: &Cluster| {
        installed(cluster);
        write_moving(cluster, true);
    };
    survives_each_kill(prepare, "stack apply --prune --with-crds", true);
}

#[test]
fn a_killed_uninstall_is_finished() {
    survives_each_kill(installed, "stack uninstall --with-crds", false);
}

#[test]
fn each_wave_waits_for_the_last() {
    let cluster = Cluster::new();
    let wave = |object: Value, wave: &str| object.annotated("argocd.argoproj.io/sync-wave", wave);
    let (early, slow, late) =
        (wave(service("early"), "-1"), deployment("slow", "stuck:1"), wave(config_map("late", "1"), "2"));
    let objects = [&late, &slow, &config_map("middle", "1"), &early];

    cluster.apply(&objects, "--waves --timeout 2s").fails().wrote_in_order("services/early", "configmaps/middle");
    cluster.assert_absent(&[&late]);
    cluster.apply(&objects, "").succeeds();
    cluster.assert_present(&[&late]);
}

#[test]
fn releases_share_their_lists_and_each_keeps_its_own_password() {
    let cluster = Cluster::new();
    cluster.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    cluster.write_objects("c/templates/a.yaml", &[&secret("{{ .Release.Name }}", "{{ randAlphaNum 20 }}")]);
    let entries = Vec::from_iter((0..60).map(|index| json!({"name": format!("r{index}"), "package": "c"})));
    cluster.write("waybill.yaml", json!({"name": "platform", "releases": entries}).to_string());
    cluster.waybill(APPLY).succeeds();
    cluster.waybill(APPLY).succeeds().wrote_nothing();
    cluster.waybill("apply r59 c").succeeds().wrote_nothing();
}
