//! From a package's files to the owned set.

use serde_json::{Value, json};
use waybill::internals::manifest::{Document, ReleaseId, Scope, assemble};
use waybill::internals::render::Capabilities;
use waybill::internals::yaml;

use crate::support::fixtures::{self, Edit, config_map, manifests};
use crate::support::{Command, Sandbox};

fn objects(command: Command) -> Vec<Value> {
    yaml::read_json("stdout", &command.succeeds().stdout).unwrap()
}

fn titles(command: Command) -> Vec<String> {
    objects(command).iter().map(Edit::title).collect()
}

fn rendered(given: &[&Value]) -> Vec<Value> {
    objects(Sandbox::new().waybill("render demo - -n team").stdin(manifests(given)))
}

#[test]
fn prints_an_ordered_set_that_renders_to_itself() {
    let (sandbox, crd) = (Sandbox::new(), fixtures::crd("example.com", "Widget"));
    let (resource, deployment) = (fixtures::resource(&crd, "w"), fixtures::deployment("d", "nginx"));
    let given = [&resource, &deployment, &config_map("b", "1"), &config_map("a", "1"), &crd, &fixtures::namespace("n")];
    let render = |input: &str| sandbox.waybill("render demo -").stdin(input);
    assert_eq!(
        titles(render(&manifests(&given))),
        ["Namespace n", &crd.title(), "ConfigMap a", "ConfigMap b", "Deployment d", "Widget w"]
    );
    let first = render(&manifests(&given)).succeeds().stdout_has("---\n# Source: <stdin>\n").stdout;
    assert_eq!(render(&first).succeeds().stdout, first);
}

#[test]
fn scope_decides_the_namespace() {
    let crd = fixtures::crd("example.com", "Region").with("spec.scope", "Cluster");
    for (object, namespace) in [
        (config_map("a", "1"), json!("team")),
        (config_map("a", "1").in_namespace("other"), json!("other")),
        (fixtures::cluster_role("a").in_namespace("other"), Value::Null),
        (fixtures::resource(&crd, "a"), Value::Null),
        (fixtures::object("unknown.example/v1", "Thing", "a"), json!("team")),
    ] {
        assert_eq!(rendered(&[&crd, &object])[1]["metadata"]["namespace"], namespace, "{object}");
    }
    let document = Document { source: "a".into(), body: fixtures::object("unknown.example/v1", "Thing", "a") };
    let set = assemble(vec![document], &ReleaseId::new("demo", "team").unwrap(), &|_| Some(Scope::Cluster)).set;
    assert_eq!(set.objects[0].id.namespace, "");
}

#[test]
fn exported_objects_lose_what_the_server_set() {
    let metadata = json!({"name": "a", "uid": "1", "resourceVersion": "2", "managedFields": [], "annotations": {}});
    let service = fixtures::service("a").with("metadata", metadata).with("status.loadBalancer", json!({}));
    let set = rendered(&[&service, &fixtures::object("example.com/v1", "Widget", "w").with("status.ready", true)]);
    assert_eq!(Vec::from_iter(set[0]["metadata"].as_object().unwrap().keys()), ["name", "namespace", "labels"]);
    assert_eq!(set[0]["metadata"]["labels"]["app.kubernetes.io/managed-by"], "waybill");
    assert_eq!((set[0].get("status"), &set[1]["status"]), (None, &json!({"ready": true})));
}

#[test]
fn string_data_becomes_data() {
    let set = rendered(&[&fixtures::secret("a", "new").with("data", json!({"password": "b2xk", "user": "bW\nU="}))]);
    assert_eq!((set[0].get("stringData"), &set[0]["data"]), (None, &json!({"password": "bmV3", "user": "bWU="})));
}

#[test]
fn lists_are_flattened() {
    let typed = json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b"}}]});
    let custom = fixtures::object("example.com/v1", "AllowList", "c").with("items", ["x"]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("a", "1"), typed, custom]});
    assert_eq!(
        Vec::from_iter(rendered(&[&list]).iter().map(Edit::title)),
        ["ConfigMap a", "ConfigMap b", "AllowList c"]
    );
}

#[test]
fn copies_collapse_unless_they_differ() {
    let sandbox = Sandbox::new();
    sandbox.write_objects("a.yaml", &[&config_map("a", "1")]);
    sandbox.write_objects("deep/b.yml", &[&config_map("a", "1").in_namespace("default")]);
    assert_eq!(titles(sandbox.waybill("render demo")), ["ConfigMap a"]);
    sandbox.write("deep/c.json", config_map("a", "2").to_string());
    sandbox.waybill("render demo").fails().stderr_has("ConfigMap default/a").stderr_has("in a.yaml and in deep/c.json");
}

#[test]
fn only_manifests_are_read_as_manifests() {
    let sandbox = Sandbox::new();
    for path in [".hidden.yaml", ".git/a.yaml", "README.md"] {
        sandbox.write(format!("plain/{path}"), "[");
    }
    for path in ["templates/_macros.tpl", "templates/NOTES.txt", "templates/.a.swp", "crds/README.md", "other.yaml"] {
        sandbox.write(format!("chart/{path}"), "[");
    }
    let crd = fixtures::crd("example.com", "Widget").annotated("note", "{{ verbatim }}");
    for path in ["plain/a.yaml", "chart/templates/deep/a.yaml"] {
        sandbox.write(path, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a} }");
    }
    sandbox.write_objects("chart/crds/a.yaml", &[&crd]);
    assert_eq!(titles(sandbox.waybill("render demo plain")), ["ConfigMap a"]);
    assert_eq!(titles(sandbox.waybill("render demo chart")), [&crd.title(), "ConfigMap a"]);
}

#[test]
fn nothing_under_crds_is_a_hook() {
    for event in ["crd-install", "pre-install", "post-delete", "test"] {
        let (sandbox, crd) = (Sandbox::new(), fixtures::crd("example.com", "Widget").annotated("helm.sh/hook", event));
        sandbox.write_objects("crds/a.yaml", &[&crd]).write_objects("templates/a.yaml", &[&config_map("a", "1")]);

        let set = objects(sandbox.waybill("render demo --no-hooks"));

        assert_eq!(Vec::from_iter(set.iter().map(Edit::title)), [&crd.title(), "ConfigMap a"]);
        assert!(set[0]["metadata"]["annotations"]["helm.sh/hook"].is_null());
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: |\n    é\n    b\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.trim_end().into()];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(objects(Sandbox::new().waybill("render demo -").stdin(bytes))[0]["data"]["key"], "é\nb\n");
    }
}

#[test]
fn all_problems_are_reported_together() {
    let cases = [
        (json!("text"), "object 1: expected a map"),
        (json!({"kind": "ConfigMap"}), "object 2: apiVersion is missing"),
        (config_map("../a", "1"), "metadata.name \"../a\""),
        (config_map("a", "1").in_namespace("a%2f"), "metadata.namespace \"a%2f\""),
        (config_map("a", "1").with("apiVersion", "a/v1?b"), "apiVersion \"a/v1?b\""),
        (config_map("b", "1").with("metadata.labels.tier", 1), "default/b: metadata.labels[\"tier\"] must be a string"),
        (config_map("c", "1").with("metadata.labels", ["a"]), "metadata.labels must be a map"),
        (config_map("d", "1").with("metadata", json!({"generateName": "d"})), "generateName"),
        (fixtures::secret("a", "a").with("data.token", "hunter2!"), "data[\"token\"] is not base64"),
        (fixtures::inventory("demo"), "the release's inventory"),
    ];
    let input = manifests(&Vec::from_iter(cases.iter().map(|(object, _)| object)));
    let outcome = Sandbox::new().waybill("render demo -").stdin(input).fails().never_says("hunter2");
    assert_eq!(outcome.stdout, "");
    cases.iter().fold(outcome, |outcome, (_, cause)| outcome.stderr_has(cause));
}

#[test]
fn broken_yaml_is_shown_unless_it_is_a_secret() {
    let render =
        |kind| Sandbox::new().waybill("render demo -").stdin(format!("data:\n  a: hunter2: x\nkind: {kind}")).fails();
    render("ConfigMap").stderr_has("error: invalid YAML").stderr_has("<stdin>:2:13").stderr_has("a: hunter2: x");
    render("Secret").stderr_has("<stdin>:2:13").never_says("hunter2");
}

#[test]
fn unusable_packages_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.yaml", "---\n# nothing\n").write("latin1.yaml", b"a: \xe9");
    std::fs::File::create(sandbox.path("huge.yaml")).unwrap().set_len(101 << 20).unwrap();
    for (arguments, cause) in [
        ("missing", "cannot read missing"),
        ("empty.yaml", "yields no objects"),
        ("empty.yaml --set a=1", "take no values"),
        ("latin1.yaml", "latin1.yaml is not valid UTF-8"),
        ("huge.yaml", "limit of 100 MiB"),
        ("empty.yaml --kube-version new", "not a Kubernetes version"),
    ] {
        sandbox.waybill(&format!("render demo {arguments}")).fails().stderr_has(cause);
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let sandbox = Sandbox::new();
    sandbox.write_objects("common/a.yaml", &[&config_map("a", "1")]).write("app/README.md", "");
    std::os::unix::fs::symlink("../common", sandbox.path("app/common")).unwrap();
    assert_eq!(titles(sandbox.waybill("render demo app")), ["ConfigMap a"]);
    std::os::unix::fs::symlink(".", sandbox.path("app/again")).unwrap();
    sandbox.waybill("render demo app").fails().stderr_has("loop");
}

#[test]
fn offline_capabilities_can_be_extended() {
    let capabilities = Capabilities::offline(Some("1.31"), &["example.com/v1".into()]).unwrap();
    assert_eq!(capabilities.kube_version, "v1.31");
    for api in ["apps/v1", "apps/v1/Deployment", "example.com/v1"] {
        assert!(capabilities.served().iter().any(|known| known == api), "{api}");
    }
}

#[test]
fn a_folder_for_kustomize_is_refused() {
    for name in ["kustomization.yaml", "overlay/kustomization.yml", "Kustomization"] {
        let sandbox = Sandbox::new();
        sandbox.write_objects("app/a.yaml", &[&config_map("a", "1")]);
        sandbox.write(format!("app/{name}"), "resources: [a.yaml]\nnamePrefix: prod-\n");
        sandbox.waybill("render demo app").fails().stderr_has(&format!("{name} is for kustomize"));
    }
}

#[test]
fn a_package_in_place_of_the_name_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write_objects("prod/a.yaml", &[&config_map("a", "1")]);
    sandbox.write_objects("staging/b.yaml", &[&config_map("b", "1")]);
    for words in ["render .", "diff ./prod", "apply acme/shop"] {
        sandbox.waybill(words).fails().stderr_has("the release's name comes first");
    }
    for words in ["render prod", "diff prod", "apply prod"] {
        sandbox.waybill(words).fails().stderr_has("give NAME before prod");
    }
    assert_eq!(objects(sandbox.waybill("render prod prod")).len(), 1);
    sandbox.waybill("render prod .").succeeds().stdout_has("staging/b.yaml");
}
