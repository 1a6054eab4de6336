//! `--patch`, beside the real kustomize.

use fastrand::Rng;
use serde_json::{Value, json};
use waybill::internals::yaml;

use crate::support::Sandbox;
use crate::support::fixtures::*;

fn chart(objects: &[&Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .write_objects("c/templates/a.yaml", objects);
    sandbox
}

fn sorted(text: &str) -> Vec<Value> {
    let mut objects = yaml::read_json("stdout", text).unwrap();
    objects.iter_mut().for_each(Value::sort_all_objects);
    objects.sort_by_key(Value::to_string);
    objects
}

fn pick<'a>(rng: &mut Rng, from: &[&'a str]) -> &'a str {
    from[rng.usize(..from.len())]
}

/// Some of these names, in any order.
fn some(rng: &mut Rng, names: &[&str], mut item: impl FnMut(&mut Rng, &str) -> Value) -> Value {
    let mut names = names.to_vec();
    rng.shuffle(&mut names);
    names.truncate(rng.usize(1..=names.len()));
    names.into_iter().map(|name| item(rng, name)).collect()
}

fn pod(rng: &mut Rng) -> Value {
    let container = |rng: &mut Rng, name: &str| {
        json!({
            "name": name,
            "image": pick(rng, &["web", "web:1", "host:5000/web:2", "db@sha256:ab", "db:3@sha256:ab"]),
            "args": some(rng, &["x", "y", "z"], |_, word| word.into()),
            "env": some(rng, &["A", "B", "C"], |rng, name| json!({"name": name, "value": pick(rng, &["one", "two"])})),
            "ports": some(rng, &["80", "81", "82"], |rng, port| {
                json!({"containerPort": port.parse::<u16>().unwrap(), "protocol": "TCP", "hostPort": rng.u8(1..)})
            }),
            "volumeMounts": some(rng, &["/a", "/b"], |rng, path| json!({"mountPath": path, "name": pick(rng, &["a", "b"])})),
        })
    };
    json!({
        "containers": some(rng, &["a", "b", "c"], container),
        "tolerations": some(rng, &["a", "b"], |_, key| json!({"key": key})),
        "schedulingGates": some(rng, &["a", "b"], |_, name| json!({"name": name})),
        "nodeSelector": {pick(rng, &["disk", "zone"]): pick(rng, &["one", "two"])},
    })
}

fn workload(rng: &mut Rng, (api_version, kind): (&str, &str), name: &str) -> Value {
    object(api_version, kind, name)
        .with("metadata.labels.tier", pick(rng, &["web", "db"]))
        .with("metadata.finalizers", some(rng, &["a/a", "a/b"], |_, name| name.into()))
        .with("spec.template.spec", pod(rng))
}

fn entry(rng: &mut Rng, existing: &Value) -> Value {
    let target = match rng.u8(..4) {
        0 => json!({"kind": existing["kind"]}),
        1 => json!({"name": "we.|db", "labelSelector": pick(rng, &["tier=web", "tier notin (web)", "tier", "!tier"])}),
        2 => json!({"group": "apps", "version": "v1", "name": existing.name()}),
        _ => json!({"name": existing.name()}),
    };
    if rng.u8(..3) == 0 {
        let operation = match rng.u8(..6) {
            0 => json!({"op": "add", "path": "/metadata/annotations/a~1b", "value": "added"}),
            1 => json!({"op": "replace", "path": "/spec/replicas", "value": 3}),
            2 => json!({"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "last"}}),
            3 => json!({"op": "replace", "path": "/spec/template/spec/containers/-1/image", "value": "db"}),
            4 => json!({"op": "copy", "from": "/metadata/labels", "path": "/spec/copied"}),
            _ => json!({"op": "replace", "path": "/metadata/name", "value": format!("renamed-{}", rng.u32(..))}),
        };
        return json!({"target": {"name": existing.name(), "kind": existing["kind"]}, "patch": json!([operation]).to_string()});
    }
    let kind = (existing["apiVersion"].as_str().unwrap(), existing["kind"].as_str().unwrap());
    let mut patch = workload(rng, kind, existing.name());
    let is_merged = kind.0 == "apps/v1" && target["kind"] != "Rollout" && target["labelSelector"].is_null();
    let spec = &mut patch["spec"]["template"]["spec"];
    match rng.u8(..8) {
        0 => spec["nodeSelector"] = Value::Null,
        1 => spec["nodeSelector"]["$patch"] = pick(rng, &["replace", "delete", "merge"]).into(),
        2 if is_merged => spec["containers"][0]["env"][0]["$patch"] = "delete".into(),
        3 if is_merged => spec["containers"].as_array_mut().unwrap().push(json!({"$patch": "replace"})),
        4 => drop(spec.as_object_mut().unwrap().shift_remove("containers")),
        5 => patch["metadata"]["annotations"] = json!({"port": 80}),
        _ => {}
    }
    json!({"patch": yaml::to_string(&patch), "target": rng.bool().then_some(target)})
}

#[test]
fn seeded_patches_give_what_kustomize_gives() {
    let mut compared = 0;
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let kinds =
            [("apps/v1", "Deployment", "web"), ("apps/v1", "StatefulSet", "db"), ("a.example/v1", "Rollout", "wet")];
        let objects = kinds.map(|(api_version, kind, name)| workload(rng, (api_version, kind), name));
        let mut patches =
            Vec::from_iter((0..rng.u8(1..4)).map(|index| entry(rng, &objects[(seed + u64::from(index)) as usize % 3])));
        let mut images = [json!({"name": pick(rng, &["web", "db", "host:5000/web", ".*web"])})];
        for (key, value) in [("newName", "mirror/other"), ("newTag", "v9"), ("digest", "sha256:cd")] {
            images[0][key] = rng.bool().then_some(value).into();
        }
        let sandbox = chart(&objects.each_ref());
        let kustomization = json!({"resources": ["c/templates/a.yaml"], "patches": patches, "images": images});
        let theirs = sandbox.write("kustomization.yaml", kustomization.to_string()).tool("kustomize", "build").run();
        patches.iter_mut().chain(&mut images).for_each(|entry| entry["optional"] = true.into());
        sandbox.write("patch.yaml", json!({"patches": patches, "images": images}).to_string());
        if theirs.code == Some(0) {
            let ours = sandbox.waybill("template app c --patch patch.yaml").succeeds();
            assert_eq!(sorted(&ours.stdout), sorted(&theirs.stdout), "seed {seed}: {kustomization}");
            compared += 1;
        }
    }
    assert!(compared > 70, "kustomize took only {compared}");
}

#[test]
fn patches_reach_hooks_and_crds_and_leave_other_text_as_it_is() {
    let (hook, widget) = (config_map("hook", "1").annotated("helm.sh/hook", "pre-install"), crd("a.example", "Widget"));
    let sandbox = chart(&[&hook, &config_map("gone", "1")]);
    sandbox.write_objects("c/crds/a.yaml", &[&widget]);
    sandbox.write("c/templates/b.yaml", "# A comment.\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let label = |object: &Value| object.with("metadata.labels.team", "blue");
    sandbox.write_objects("p/merges.yaml", &[&label(&hook), &config_map("gone", "").with("$patch", "delete")]);
    sandbox.write_objects("p/crd.yaml", &[&label(&widget)]).write("p/all.yaml", "patches: [{path: crd.yaml}]");
    let flags = "app c --patch p/merges.yaml --patch p/all.yaml";
    for command in ["template --include-crds", "render"] {
        let printed = sandbox.waybill(&format!("{command} {flags}")).succeeds().never_says("gone").stdout;
        assert_eq!(printed.matches("team: blue").count(), 2, "{printed}");
    }
    sandbox.waybill(&format!("template {flags}")).succeeds().stdout_has("# A comment.\n{apiVersion");
}

#[test]
fn what_matches_nothing_is_an_error_that_names_near_misses() {
    let sandbox =
        chart(&[&deployment("shop-web", "docker.io/library/nginx:1"), &service("shop-web"), &config_map("other", "")]);
    let run = |patch: Value| sandbox.write("p.yaml", patch.to_string()).waybill("render app c --patch p.yaml");
    run(deployment("web", "a"))
        .fails()
        .stderr_has("p.yaml: patch 1: no object matches")
        .stderr_has("\n  Deployment default/shop-web");
    let entry = json!({"target": {"kind": "StatefulSet"}, "patch": "[{op: remove, path: /spec}]"});
    run(json!({"patches": [entry]})).fails().stderr_has("kind: StatefulSet").stderr_has("optional: true");
    run(json!({"patches": [entry.with("optional", true)]})).succeeds();
    run(json!({"images": [{"name": "nginx", "newTag": "2"}]})).fails().stderr_has("\n  docker.io/library/nginx");
    run(deployment("shop-web", "a").in_namespace("default")).succeeds().stdout_has("image: a");
}

#[test]
fn a_bad_file_is_explained_at_its_line() {
    let sandbox = chart(&[&deployment("web", "web")]);
    for (text, message) in [
        ("images: []\npatchs: []", "did you mean patches?"),
        ("patches:\n  - patch: a\n    targets: {}", "p.yaml:3:5"),
        ("images:\n  - name: web\n    newTag: 1.10", "expected a string"),
        ("patches:\n  - patch: '[{op: remove, path: /a}]'", "needs a target"),
        ("- {op: remove, path: /a}", "with a target"),
        (
            "patches: [{target: {name: web}, patch: '[{op: remove, path: /a}]'}]",
            "Deployment default/web: operation 1 fails at /a",
        ),
        (
            "patches: [{target: {name: web}, patch: 'spec: [1]'}]",
            "spec: the patch has a list where the object has a map",
        ),
        (
            "patches: [{target: {name: web}, patch: 'spec: {template: {spec: {containers: [{image: a}]}}}'}]",
            "needs its name",
        ),
    ] {
        sandbox.write("p.yaml", text).waybill("render app c --patch p.yaml").fails().stderr_has(message);
    }
    let copies =
        Value::from_iter((0..40).map(|at| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{at}")})));
    sandbox.write("p.yaml", json!({"patches": [{"target": {}, "patch": copies.to_string()}]}).to_string());
    sandbox.waybill("render app c --patch p.yaml").fails().stderr_has("over the limit");
}
