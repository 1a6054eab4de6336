//! The stack file.

use serde_json::{Value, json};

use super::*;
use crate::support::fixtures::*;

const TWO: &str = "\
name: platform
namespace: base
releases:
  - name: shop
    package: charts/web
    values: [shop.yaml, {b: inline}]
    patches: [patch.yaml]
    labels: {tier: front}
  - name: db
    namespace: data
    package: ./charts/web
    needs: [shop]
";

fn with_two() -> Sandbox {
    let sandbox = checkout();
    sandbox.write("waybill.yaml", TWO).write("shop.yaml", "{a: file, b: file}");
    sandbox.write("patch.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {patched: it}}");
    sandbox
}

#[test]
fn each_release_is_what_render_gives() {
    let sandbox = with_two();
    let single = [
        "render shop charts/web -n base -f shop.yaml --set b=inline --patch patch.yaml",
        "render db charts/web -n data",
    ];
    let expected = Vec::from_iter(single.iter().flat_map(|words| objects(&sandbox.waybill(words).succeeds().stdout)));

    let all = stack(&sandbox, "render").succeeds();
    assert_eq!(objects(&all.stdout), expected);
    assert_eq!(values_of(&all, "shop"), json!({"a": "file", "b": "inline", "size": 1}));
}

#[test]
fn selectors_choose_as_in_helmfile() {
    let sandbox = with_two();
    let chosen = |flags: &str| releases(&stack(&sandbox, &format!("render {flags}")).succeeds()).join(" ");
    assert_eq!(chosen("-l tier=front"), "base/shop");
    assert_eq!(chosen("-l tier!=front,namespace=data"), "data/db");
    assert_eq!(chosen("-l name=db -l name=shop"), "base/shop data/db");
    stack(&sandbox, "render -l name=db,tier=front").fails().stderr_has("no release matches");
}

#[test]
fn mistakes_are_shown_in_place() {
    let sandbox = with_two();
    for (old, new, message, line) in [
        ("labels:", "lables:", "lables", 8),
        ("needs: [shop]", "needs: [shpo]", "did you mean base/shop", 12),
        ("    labels: {tier: front}", "    needs: [data/db]", "base/shop needs data/db needs base/shop", 8),
        ("name: db\n    namespace: data", "name: shop\n    namespace: base", "listed twice", 9),
        ("{b: inline}", "3", "a file's path, or a map", 6),
    ] {
        sandbox.write("waybill.yaml", TWO.replace(old, new));
        stack(&sandbox, "render").fails().stderr_has(message).stderr_has(&format!("waybill.yaml:{line}:"));
    }
}

#[test]
fn a_template_sees_the_values() {
    let sandbox = checkout();
    let template = "name: platform\nreleases:\n{% for name in values.names %}\n- {name: {{ name }}, package: charts/web}\n{% endfor %}\n";
    sandbox.write("waybill.yaml.j2", template);
    assert_eq!(releases(&stack(&sandbox, "render --set names={a,b}").succeeds()), ["default/a", "default/b"]);
    stack(&sandbox, "render").fails().stderr_has("names");
}

#[test]
fn a_failure_prints_nothing_unless_told_to_keep_going() {
    let sandbox = with_two();
    sandbox.write("shop.yaml", "a: [");
    assert_eq!(stack(&sandbox, "render").fails().stderr_has("base/shop").stdout, "");
    stack(&sandbox, "render --output-dir out").fails();
    assert!(!sandbox.path("out").exists());
    assert_eq!(releases(&stack(&sandbox, "render --keep-going").fails()), ["data/db"]);
}

#[test]
fn a_release_that_left_loses_its_folder_but_one_that_was_not_chosen_does_not() {
    let sandbox = with_two();
    stack(&sandbox, "render --output-dir out").succeeds();
    sandbox.write("out/data/db/NOTES.md", "ours");
    let files = || std::fs::read_dir(sandbox.path("out/data/db")).unwrap().count();
    let before = files();
    stack(&sandbox, "render --output-dir out -l name=shop").succeeds();
    assert_eq!(files(), before);
    sandbox.write("waybill.yaml", TWO.split("  - name: db").next().unwrap());
    stack(&sandbox, "render --output-dir out").succeeds();
    assert!(before > 1 && files() == 1);
}

#[test]
fn many_releases_come_in_the_same_order_each_time() {
    let sandbox = checkout();
    let entries = (0..60).map(
        |index| json!({"name": format!("r{}", index * 37 % 60), "package": "charts/web", "values": [{"size": index}]}),
    );
    sandbox.write("waybill.yaml", json!({"name": "many", "releases": Vec::from_iter(entries)}).to_string());
    let first = stack(&sandbox, "render").succeeds();
    (0..60).for_each(|index| assert_eq!(values_of(&first, &format!("r{}", index * 37 % 60))["size"], index));
    assert_eq!(first.stdout, stack(&sandbox, "render").succeeds().stdout);
}

#[test]
fn lint_holds_releases_against_each_other() {
    let (sandbox, definition) = (checkout(), crd("example.test", "Widget"));
    sandbox.write("waybill.yaml", "{name: s, releases: [{name: a, package: a}, {name: b, package: b}]}");
    sandbox.write_objects("a/all.yaml", &[&definition, &config_map("shared", "1")]);
    sandbox.write_objects("b/all.yaml", &[&resource(&definition, "one")]);
    stack(&sandbox, "lint --strict").succeeds();
    sandbox.write_objects(
        "b/all.yaml",
        &[&resource(&definition, "one").with("spec.size", "big"), &config_map("shared", "2")],
    );
    stack(&sandbox, "lint").fails().stdout_has("spec.size").stdout_has("ConfigMap default/shared");
}

#[test]
fn the_schema_has_the_keys_that_the_file_takes() {
    let sandbox = checkout();
    let schema = sandbox.waybill("stack schema").succeeds().json();
    let keys = |schema: &Value| Vec::from_iter(schema["properties"].as_object().unwrap().keys().cloned());
    for (file, schema) in
        [("{x: 1}", &schema), ("{name: s, releases: [{x: 1}]}", &schema["properties"]["releases"]["items"])]
    {
        sandbox.write("waybill.yaml", file);
        let error = stack(&sandbox, "render").fails().stderr;
        let (mut expected, mut listed) =
            (keys(schema), Vec::from_iter(error.split("the keys here are ").nth(1).unwrap().trim().split(", ")));
        expected.sort();
        listed.sort_unstable();
        assert_eq!(listed, expected, "{error}");
    }
}

#[test]
fn a_large_crd_means_the_same_as_under_helm() {
    let sandbox = with_two();
    let field =
        |index| format!("            f{index}: {{type: string, default: 'no', description: \"a: b\\n\"}} # note\n");
    let text = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: widgets.example.test\nspec:\n  \
         group: example.test\n  scope: Cluster\n  names: {{kind: Widget, plural: widgets}}\n  versions:\n  - name: v1\n    \
         served: true\n    storage: true\n    schema:\n      openAPIV3Schema:\n          type: object\n          properties:\n{}",
        String::from_iter((0..3000).map(field))
    );
    sandbox.write("charts/web/crds/widget.yaml", text);
    let spec = |outcome| named(&outcome, "CustomResourceDefinition", "widgets.example.test")["spec"].take();
    let by_helm = spec(sandbox.helm("template db charts/web --include-crds").succeeds());
    assert_eq!(spec(sandbox.waybill("render db charts/web").succeeds()), by_helm);
    assert_eq!(spec(stack(&sandbox, "render -l name=db").succeeds()), by_helm);
}
