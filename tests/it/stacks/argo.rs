//! Argo CD's Applications and ApplicationSets.

use serde_json::{Value, json};

use super::*;
use crate::support::fixtures::*;

pub fn application(name: &str, source: Value) -> Value {
    object("argoproj.io/v1alpha1", "Application", name)
        .in_namespace("argocd")
        .with("spec.destination", json!({"server": "https://kubernetes.default.svc", "namespace": "apps"}))
        .with("spec.source", source.with("repoURL", REPOSITORY))
}

fn render(sandbox: &Sandbox, resources: &[&Value]) -> Command {
    stack(sandbox.write_objects("root.yaml", resources), "render root.yaml")
}

#[test]
fn a_helm_source_gives_helms_objects_with_no_marks() {
    let sandbox = checkout();
    sandbox.write("charts/web/prod.yaml", "{a: file, b: file, c: file}").write("inline.yaml", "{b: inline, c: inline}");
    let helm = json!({
        "releaseName": "shop",
        "valueFiles": ["prod.yaml", "missing.yaml"],
        "ignoreMissingValueFiles": true,
        "valuesObject": {"b": "inline", "c": "inline"},
        "parameters": [{"name": "c", "value": "x,y"}, {"name": "d", "value": "1", "forceString": true}],
    });
    let rendered = render(&sandbox, &[&application("app", json!({"path": "charts/web", "helm": helm}))]).succeeds();

    let words =
        r"template shop charts/web -n apps -f charts/web/prod.yaml -f inline.yaml --set c=x\,y --set-string d=1";
    let by_helm = named(&sandbox.helm(words).succeeds(), "ConfigMap", "shop");
    assert_eq!(objects(&rendered.stdout), [by_helm.in_namespace("apps")]);
}

#[test]
fn values_come_from_another_source_by_its_ref() {
    let sandbox = checkout();
    sandbox.write("elsewhere/envs/prod.yaml", "size: 7");
    let sources = json!([
        {"repoURL": REPOSITORY, "path": "charts/web", "helm": {"valueFiles": ["$settings/envs/prod.yaml"]}},
        {"repoURL": "https://git.test/team/settings", "ref": "settings"},
    ]);
    let app = application("app", json!({})).with("spec.source", Value::Null).with("spec.sources", sources);
    render(&sandbox, &[&app]).fails().stderr_has("git.test/team/settings").stderr_has("--source");
    let rendered = render(&sandbox, &[&app]).arg("--source=https://git.test/team/settings.git=elsewhere").succeeds();
    assert_eq!(values_of(&rendered, "app")["size"], 7);
}

#[test]
fn apps_of_apps_lead_to_folders_and_kustomize_and_may_list_themselves() {
    let sandbox = checkout();
    let root = application("root", json!({"path": "apps"}));
    let plain = application("plain", json!({"path": "plain", "directory": {"recurse": true, "exclude": "skip/*"}}));
    let built = application("built", json!({"path": "built", "kustomize": {"namePrefix": "x-", "images": ["web:2"]}}));
    sandbox
        .write_objects("apps/all.yaml", &[&root, &application("middle", json!({"path": "middle"}))])
        .write_objects("middle/all.yaml", &[&plain, &built, &application("empty", json!({"path": "empty"}))])
        .write("empty/README.md", "")
        .write_objects("plain/deep/a.yaml", &[&config_map("deep", "1")])
        .write_objects("plain/skip/a.yaml", &[&config_map("skipped", "1")])
        .write_objects("built/web.yaml", &[&deployment("web", "web:1")])
        .write("built/kustomization.yaml", "resources: [web.yaml]");

    let rendered = render(&sandbox, &[&root]).succeeds().never_says("skipped");
    assert_eq!(releases(&rendered).len(), 5);
    named(&rendered, "ConfigMap", "deep");
    assert_eq!(named(&rendered, "Deployment", "x-web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:2");
    assert_eq!(sandbox.read("built/kustomization.yaml"), "resources: [web.yaml]");
}

#[test]
fn the_waybill_plugin_is_run_in_place() {
    let source = json!({"path": "charts/web", "plugin": {"name": "waybill"}});
    assert_eq!(values_of(&render(&checkout(), &[&application("app", source)]).succeeds(), "app"), json!({"size": 1}));
}

fn set(generators: Value, name: &str, is_go: bool) -> Value {
    let template = application(name, json!({"path": "charts/web"}));
    object("argoproj.io/v1alpha1", "ApplicationSet", "set")
        .in_namespace("argocd")
        .with("spec", json!({"goTemplate": is_go, "generators": generators, "template": {"metadata": {"name": name}, "spec": template["spec"]}}))
}

#[test]
fn generators_make_applications() {
    let sandbox = checkout();
    sandbox
        .write("envs/dev/config.json", r#"{"team": {"name": "a"}}"#)
        .write("envs/prod/config.json", r#"{"team": {"name": "b"}}"#);
    let list = |elements: Value| json!({"list": {"elements": elements}});
    let regions = list(json!([{"region": "eu", "size": "s"}, {"region": "us", "size": "s"}]));
    let folders = json!({"git": {"repoURL": REPOSITORY, "directories": [{"path": "envs/*"}]}});
    let but_dev = folders.with("git.directories", json!([{"path": "envs/*"}, {"path": "envs/dev", "exclude": true}]));
    let files = json!({"git": {"repoURL": REPOSITORY, "files": [{"path": "envs/**/config.json"}]}});
    let merge = json!({"merge": {"mergeKeys": ["region"], "generators": [regions, list(json!([{"region": "us", "size": "l"}, {"region": "no"}]))]}});
    for (generator, name, is_go, expected) in [
        (regions.clone(), "{{region}}", false, "eu us"),
        (but_dev, "{{ path.basename }}", false, "prod"),
        (files.clone(), "{{team.name}}-{{path[1]}}", false, "a-dev b-prod"),
        (files, "{{ .team.name | repeat 2 }}-{{ .path.basename }}", true, "aa-dev bb-prod"),
        (
            json!({"matrix": {"generators": [folders, regions]}}),
            "{{.path.basename}}-{{.region}}",
            true,
            "dev-eu dev-us prod-eu prod-us",
        ),
        (merge, "{{region}}-{{size}}", false, "eu-s us-l"),
    ] {
        let rendered = render(&sandbox, &[&set(json!([generator]), name, is_go)]).succeeds();
        let maps = objects(&rendered.stdout).into_iter().filter(|it| it["kind"] == "ConfigMap");
        assert_eq!(Vec::from_iter(maps.map(|it| it.name().to_owned())).join(" "), expected);
    }
}

#[test]
fn what_only_argo_cd_knows_is_named() {
    let sandbox = checkout();
    render(&sandbox, &[&set(json!([{"clusters": {}}]), "{{name}}", false)]).fails().stderr_has("clusters");
    render(&sandbox, &[&application("app", json!({"path": "charts", "plugin": {"name": "nix"}}))])
        .fails()
        .stderr_has("nix");
}

#[test]
fn no_path_leaves_its_repository() {
    let (sandbox, outside) = (checkout(), Sandbox::new());
    outside.write_objects("private.yaml", &[&config_map("private", "hunter2")]);
    let far = format!("{}{}", "../".repeat(12), outside.path("").display());
    std::fs::create_dir(sandbox.path("linked")).unwrap();
    std::os::unix::fs::symlink(outside.path("private.yaml"), sandbox.path("linked/a.yaml")).unwrap();
    sandbox.write("built/kustomization.yaml", format!("resources: [{far}/private.yaml]"));
    sandbox.write("needy/Chart.yaml", format!("{{apiVersion: v2, name: n, version: 1.0.0, dependencies: [{{name: x, version: 1.0.0, repository: 'file://{far}'}}]}}"));
    outside.write("Chart.yaml", "{apiVersion: v2, name: x, version: 1.0.0}");
    for source in [
        json!({"path": far}),
        json!({"path": "linked"}),
        json!({"path": "built"}),
        json!({"path": "needy"}),
        json!({"path": "charts/web", "helm": {"valueFiles": [format!("{far}/private.yaml")]}}),
        json!({"path": "charts/web", "helm": {"valueFiles": ["../../linked/a.yaml"]}}),
        json!({"path": "charts/web", "helm": {"fileParameters": [{"name": "a", "path": "../../linked/a.yaml"}]}}),
    ] {
        render(&sandbox, &[&application("app", source)]).fails().stderr_has("outside").never_says("hunter2");
    }
}
