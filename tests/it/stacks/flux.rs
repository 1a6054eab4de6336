//! Flux's Kustomizations and HelmReleases.

use serde_json::{Value, json};

use super::*;
use crate::support::fixtures::*;

pub fn kustomization(name: &str, path: &str) -> Value {
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name)
        .in_namespace("flux-system")
        .with("spec", json!({"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}))
}

pub fn helm_release(name: &str) -> Value {
    let source = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name)
        .in_namespace("apps")
        .with("spec.chart.spec", json!({"chart": "./charts/web", "sourceRef": source}))
}

fn render(sandbox: &Sandbox, resources: &[&Value]) -> Command {
    stack(sandbox.write_objects("cluster/all.yaml", resources), "render cluster")
}

#[test]
fn a_kustomization_is_what_kustomize_builds_with_its_settings() {
    let sandbox = checkout();
    let patch = json!({"target": {"kind": "Deployment"}, "patch": "- {op: replace, path: /spec/replicas, value: 3}"});
    let images = json!([{"name": "web", "newTag": "2"}]);
    sandbox
        .write_objects("app/web.yaml", &[&deployment("web", "web:1")])
        .write_objects("app/deep/map.yaml", &[&config_map("a", "1")]);
    let resource = kustomization("app", "./app")
        .with("spec.targetNamespace", "shop")
        .with("spec.patches", [patch.clone()])
        .with("spec.images", images.clone());
    let rendered = render(&sandbox, &[&resource]).succeeds();
    assert!(!sandbox.path("app/kustomization.yaml").exists());

    let file =
        json!({"resources": ["deep/map.yaml", "web.yaml"], "namespace": "shop", "patches": [patch], "images": images});
    let expected = sandbox.write("app/kustomization.yaml", file.to_string()).tool("kustomize", "build app").succeeds();
    assert_eq!(objects(&rendered.stdout), objects(&expected.stdout));
}

#[test]
fn variables_come_from_the_resource_and_from_other_kustomizations() {
    let sandbox = checkout();
    let fixed = config_map("fixed", "${own}").annotated("kustomize.toolkit.fluxcd.io/substitute", "disabled");
    sandbox
        .write_objects(
            "settings/map.yaml",
            &[&config_map("settings", "far").with("data.own", "lost").in_namespace("flux-system")],
        )
        .write_objects("app/all.yaml", &[&config_map("a", "${own} ${key} ${unset:=else} $${own} $own"), &fixed]);
    let post_build =
        json!({"substitute": {"own": "near"}, "substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    let app = kustomization("app", "app").with("spec.postBuild", post_build);

    render(&sandbox, &[&app]).fails().stderr_has("ConfigMap flux-system/settings");
    let rendered = render(&sandbox, &[&app, &kustomization("settings", "settings")]).succeeds();
    assert_eq!(named(&rendered, "ConfigMap", "a")["data"]["key"], "near far else ${own} $own");
    assert_eq!(named(&rendered, "ConfigMap", "fixed")["data"]["key"], "${own}");
}

#[test]
fn a_helm_release_takes_its_values_and_post_renderers() {
    let sandbox = checkout();
    let from = json!([
        {"kind": "ConfigMap", "name": "shared", "valuesKey": "key"},
        {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "db.password"},
        {"kind": "Secret", "name": "absent", "optional": true},
    ]);
    let patch = json!({"target": {"kind": "ConfigMap"}, "patch": "- {op: add, path: /data/patched, value: it}"});
    let release = helm_release("shop")
        .with("spec.targetNamespace", "front")
        .with("spec.values.b", "own")
        .with("spec.valuesFrom", from)
        .with("spec.postRenderers", [json!({"kustomize": {"patches": [patch]}})]);
    let (shared, login) = (
        config_map("shared", "{a: shared, b: shared}").in_namespace("apps"),
        secret("login", "pw").in_namespace("apps"),
    );

    let rendered =
        render(sandbox.write_objects("app/all.yaml", &[&release, &shared, &login]), &[&kustomization("app", "app")])
            .succeeds();
    assert_eq!(
        values_of(&rendered, "front-shop"),
        json!({"a": "shared", "b": "own", "db": {"password": "pw"}, "size": 1})
    );
    let map = named(&rendered, "ConfigMap", "front-shop");
    assert_eq!(
        (&map["data"]["patched"], &map["metadata"]),
        (&json!("it"), &json!({"name": "front-shop", "namespace": "front"}))
    );

    sandbox.write_objects("app/all.yaml", &[&release, &shared]);
    stack(&sandbox, "render cluster").fails().stderr_has("Secret apps/login");
}

#[test]
fn a_chart_comes_from_the_source_that_the_release_names() {
    let sandbox = checkout();
    let source = object("source.toolkit.fluxcd.io/v1", "OCIRepository", "web")
        .in_namespace("apps")
        .with("spec.url", "oci://registry.test/web");
    let release = helm_release("shop").with("spec", json!({"chartRef": {"kind": "OCIRepository", "name": "web"}}));
    render(&sandbox, &[&release]).fails().stderr_has("OCIRepository apps/web");
    render(&sandbox, &[&release, &source]).fails().stderr_has("oci://registry.test/web");
    let rendered = render(&sandbox, &[&release, &source]).arg("--source=oci://registry.test/web=charts/web").succeeds();
    assert_eq!(values_of(&rendered, "shop"), json!({"size": 1}));
}

#[test]
fn no_path_leaves_its_repository() {
    let (sandbox, outside) = (checkout(), Sandbox::new());
    outside.write_objects("private.yaml", &[&config_map("private", "hunter2")]);
    let far = format!("{}{}", "../".repeat(12), outside.path("").display());
    sandbox.write("a/kustomization.yaml", format!("resources: [{far}/private.yaml]"));
    sandbox
        .write("b/kustomization.yaml", format!("configMapGenerator: [{{name: a, files: [key={far}/private.yaml]}}]"));
    sandbox.write("c/kustomization.yaml", "resources: [../b]");
    for path in ["a", "b", "c", &far] {
        render(&sandbox, &[&kustomization("app", path)]).fails().never_says("hunter2");
    }
}
