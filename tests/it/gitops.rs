//! `render` for Argo CD and Flux, into a folder, and `init`.

use std::fs;

use serde_json::{Value, json};
use waybill::internals::yaml;

use crate::support::fixtures::{Edit, claim, cluster_role, config_map, crd, namespace, object, secret};
use crate::support::{Command, Sandbox, repository};

fn job(name: &str, events: &str) -> Value {
    object("batch/v1", "Job", name).annotated("helm.sh/hook", events).with("spec.ttlSecondsAfterFinished", 0)
}

fn package() -> Sandbox {
    let large =
        crd("example.com", "Large").with("spec.versions.0.schema.openAPIV3Schema.description", "x".repeat(300_000));
    let hooks = ["pre-install", "pre-upgrade", "pre-delete", "post-rollback", "test"].map(|events| job(events, events));
    let own = claim("data").annotated("argocd.argoproj.io/sync-options", "Prune=confirm");
    let objects = [crd("example.com", "Small"), large, namespace("extra"), own, config_map("plain", "1")];
    let sandbox = Sandbox::new();
    sandbox.write_objects("templates/a.yaml", &objects.iter().chain(&hooks).collect::<Vec<_>>());
    sandbox
}

/// Each object's name, with the value of one annotation.
fn annotations(command: Command, key: &str) -> Value {
    let objects = yaml::read_json("stdout", &command.succeeds().stdout).unwrap();
    objects.iter().map(|object| (object.name(), object["metadata"]["annotations"][key].clone())).collect()
}

#[test]
fn argo_gets_the_hooks_that_it_maps_and_marks_against_pruning() {
    let (sandbox, key) = (package(), "argocd.argoproj.io/sync-options");
    let expected = json!({
        "extra": "Prune=false,Delete=false",
        "smalls.example.com": "Prune=false,Delete=false",
        "larges.example.com": "Prune=false,Delete=false,ServerSideApply=true",
        "data": "Prune=confirm,Delete=false",
        "plain": null, "pre-install": null, "pre-upgrade": null, "pre-delete": null,
    });
    assert_eq!(annotations(sandbox.waybill("render app --for argocd"), key), expected);
    let allowed = annotations(sandbox.waybill("render app --for argocd --allow-prune"), key);
    assert_eq!([&allowed["extra"], &allowed["larges.example.com"]], [&Value::Null, &json!("ServerSideApply=true")]);
}

#[test]
fn argo_gets_no_hook_that_holds_data_since_it_would_delete_it_at_each_sync() {
    let (sandbox, key) = (Sandbox::new(), "helm.sh/hook");
    let hook = |object: Value, mut annotations: Value| {
        annotations[key] = "pre-install".into();
        object.with("metadata.annotations", annotations)
    };
    let objects = [
        hook(crd("example.com", "Early"), json!({})),
        hook(claim("data"), json!({})),
        claim("twin"),
        hook(claim("twin"), json!({})),
        hook(claim("scratch"), json!({"helm.sh/hook-delete-policy": "hook-succeeded"})),
        hook(claim("own"), json!({"argocd.argoproj.io/hook": "Sync"})),
    ];
    sandbox.write_objects("templates/a.yaml", &objects.each_ref());
    let expected =
        json!({"earlys.example.com": null, "data": null, "twin": null, "scratch": "pre-install", "own": "pre-install"});

    assert_eq!(annotations(sandbox.waybill("render app --for argocd"), key), expected);
    assert_eq!(sandbox.waybill("render app --for argocd").succeeds().stdout.matches("name: twin").count(), 1);
}

#[test]
fn flux_gets_only_install_hooks_as_jobs() {
    let sandbox = package();
    let marks = |key: &str| {
        annotations(sandbox.waybill("render app --for flux"), &format!("kustomize.toolkit.fluxcd.io/{key}"))
    };
    let off = "disabled";
    let expected = json!({"extra": off, "smalls.example.com": off, "larges.example.com": off, "data": off, "plain": null, "pre-install": null});
    assert_eq!(marks("prune"), expected);
    assert_eq!(marks("ssa")["pre-install"], "IfNotPresent");
    sandbox
        .waybill("render app --for flux")
        .succeeds()
        .stderr_has("/pre-delete")
        .stderr_has("/test")
        .never_says("ttlSeconds");
}

fn as_plugin(sandbox: &Sandbox, parameters: Value) -> Command {
    (sandbox.waybill("render --for argocd"))
        .env("ARGOCD_APP_NAME", "team_shop")
        .env("ARGOCD_APP_NAMESPACE", "prod")
        .env("KUBE_VERSION", "1.31+")
        .env("KUBE_API_VERSIONS", "v1,example.com/v1")
        .env("ARGOCD_APP_PARAMETERS", parameters.to_string())
}

#[test]
fn the_plugin_reads_argos_environment() {
    let sandbox = Sandbox::new();
    let shown = r#"{{ list .Release.Name .Release.Namespace .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "example.com/v1") .Values | toJson | quote }}"#;
    sandbox
        .write(
            "templates/a.yaml",
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{key: {shown} }} }}"),
        )
        .write("prod.yaml", "{a: file, b: file, c: file}");
    let parameters = json!([
        {"name": "set", "map": {"c": "{x,y}=z", "d": "1"}},
        {"name": "release-name", "string": ""},
        {"name": "set-string", "map": {"e": "1"}},
        {"name": "values", "string": "b: inline"},
        {"name": "values-files", "array": ["prod.yaml"]},
    ]);
    let output = yaml::read_json("stdout", &as_plugin(&sandbox, parameters).succeeds().stdout).unwrap();
    let seen: Value = serde_json::from_str(output[0]["data"]["key"].as_str().unwrap()).unwrap();
    assert_eq!(
        seen,
        json!(["shop", "prod", "31", true, {"a": "file", "b": "inline", "c": "{x,y}=z", "d": 1, "e": "1"}])
    );
}

#[test]
fn a_plugin_that_fails_prints_nothing() {
    let (sandbox, outside) = (package(), Sandbox::new());
    outside.write("values.yaml", "a: 1");
    for (parameter, cause) in [
        (json!({"name": "values-files", "array": [outside.path("values.yaml")]}), "outside the repository"),
        (json!({"name": "valuesFiles", "array": ["a.yaml"]}), "no parameter \"valuesFiles\""),
        (json!({"name": "values", "string": "a: ["}), "invalid YAML"),
    ] {
        assert_eq!(as_plugin(&sandbox, json!([parameter])).fails().stderr_has(cause).stdout, "");
    }
}

#[test]
fn no_spelling_of_the_applications_path_widens_the_repository() {
    // The sandbox is the Application's folder, at the top of its repository or one level down.
    let (sandbox, sibling) = (Sandbox::new(), Sandbox::new());
    sandbox.write_objects("chart/templates/a.yaml", &[&config_map("plain", "1")]);
    sibling.write("values.yaml", "a: 1");
    std::os::unix::fs::symlink(".", sandbox.path("link")).unwrap();
    let parameters = json!([{"name": "package", "string": "chart"}, {"name": "values-files", "array": [sibling.path("values.yaml")]}]);
    let from = |source: &str| as_plugin(&sandbox, parameters.clone()).env("ARGOCD_APP_SOURCE_PATH", source);

    from(&sandbox.path("").file_name().unwrap().to_string_lossy()).succeeds();
    for source in [".", "chart/..", "link"] {
        from(source).fails().stderr_has("outside the repository");
    }
}

fn files(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(sandbox.path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_folder_loses_only_the_files_of_objects_that_are_gone() {
    let sandbox = Sandbox::new();
    let render = |release: &str| sandbox.waybill(&format!("render {release} set.yaml --output-dir out"));
    sandbox.write_objects("set.yaml", &[&secret("old", "a"), &cluster_role("a:B"), &cluster_role("a-b")]);
    sandbox.write("out/secret_default_mine.yaml", "# by hand");
    assert_eq!(render("app").succeeds().stdout, "");
    assert_eq!(files(&sandbox, "out").len(), 5);

    sandbox.write_objects("set.yaml", &[&config_map("new", "1")]);
    render("app").succeeds();
    assert_eq!(
        files(&sandbox, "out"),
        ["configmap_default_new.yaml", "kustomization.yaml", "secret_default_mine.yaml"]
    );

    render("other").fails().stderr_has("was not written for this release");
    sandbox.write_objects("set.yaml", &[&secret("mine", "a")]);
    render("app").fails().stderr_has("secret_default_mine.yaml");
    assert_eq!((sandbox.read("out/secret_default_mine.yaml").as_str(), files(&sandbox, "out").len()), ("# by hand", 3));
}

#[test]
fn init_writes_the_whole_starter_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.waybill("init shop").succeeds();
    for values in ["default", "dev", "prod"] {
        let objects = |root: &str| {
            let rendered = sandbox.waybill(&format!("render demo {root} -f {root}/values/{values}.yaml")).succeeds();
            yaml::read_json("stdout", &rendered.stdout).unwrap()
        };
        assert_eq!(objects("shop"), objects(&repository("")));
    }
    sandbox.write("shop/values/dev.yaml", "mine");
    sandbox.waybill("init shop").fails().stderr_has("exists already");
    assert_eq!(sandbox.read("shop/values/dev.yaml"), "mine");
}

#[test]
fn argo_names_each_run_of_a_hook_itself() {
    let unnamed = |job: Value| job.with("metadata.name", Value::Null).with("metadata.generateName", "run-");
    let own = unnamed(object("batch/v1", "Job", "").annotated("argocd.argoproj.io/hook", "PreSync"));
    let sandbox = Sandbox::new();
    sandbox
        .write_objects("templates/a.yaml", &[&own, &own.with("spec.suspend", true), &unnamed(job("", "pre-install"))]);
    let printed = sandbox.waybill("render app --for argocd").succeeds().never_says(" name:").stdout;
    assert_eq!(printed.matches("generateName: run-").count(), 3);
}

#[test]
fn a_hook_that_becomes_an_object_loses_its_weight() {
    let sandbox = Sandbox::new();
    let hook =
        claim("data").with("metadata.annotations", json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": "-5"}));
    sandbox.write_objects("templates/a.yaml", &[&hook, &config_map("a", "")]);
    sandbox.waybill("render app --for argocd").succeeds().stdout_has("name: data").never_says("helm.sh/hook");
}

#[test]
fn the_plugin_skips_missing_values_files_on_request_and_takes_patches() {
    let sandbox = Sandbox::new();
    sandbox
        .write_objects("templates/a.yaml", &[&config_map("a", "")])
        .write_objects("p.yaml", &[&config_map("a", "patched")]);
    let plugin = |ignores: &str| {
        let parameters = json!([
            {"name": "values-files", "array": ["missing.yaml"]},
            {"name": "patch-files", "array": ["p.yaml"]},
            {"name": "ignore-missing-value-files", "string": ignores},
        ]);
        sandbox.waybill("render app --for argocd").env("ARGOCD_APP_PARAMETERS", parameters.to_string())
    };
    plugin("false").fails().stderr_has("missing.yaml");
    plugin("true").succeeds().stdout_has("patched");
}

#[test]
fn flux_runs_an_install_job_once_and_hears_of_argos_hooks() {
    let argo = |name: &str| object("batch/v1", "Job", &name.to_lowercase()).annotated("argocd.argoproj.io/hook", name);
    let sandbox = Sandbox::new();
    let jobs =
        [job("once", "post-install"), job("always", "post-install,post-upgrade"), argo("PreSync"), argo("SyncFail")];
    sandbox.write_objects("templates/a.yaml", &jobs.each_ref());
    let render = || sandbox.waybill("render app --for flux");
    let marks = |key: &str| annotations(render(), &format!("kustomize.toolkit.fluxcd.io/{key}"));
    assert_eq!(marks("ssa"), json!({"presync": null, "once": "IfNotPresent", "always": null}));
    assert_eq!(marks("force"), json!({"presync": "enabled", "once": null, "always": "enabled"}));
    render()
        .succeeds()
        .stderr_has("together with the rest\n  Job default/presync")
        .stderr_has("at once\n  Job default/syncfail");
}

#[test]
fn flux_substitutes_the_users_variables_and_no_others() {
    let sandbox = Sandbox::new();
    let keys =
        object("v1", "Secret", "keys").with("stringData", json!({"host": "{{ .Values.host }}", "script": "${HOME}"}));
    let objects = [config_map("script", "${HOME} $$"), config_map("host", "{{ .Values.host }}"), keys];
    sandbox.write_objects("templates/a.yaml", &objects.each_ref()).write("v.yaml", "host: a.${DOMAIN}");
    let render = |flags: &str| sandbox.waybill(&format!("render app --for flux -f v.yaml {flags}"));
    let switches = |flags: &str| annotations(render(flags), "kustomize.toolkit.fluxcd.io/substitute");
    assert_eq!(switches(""), json!({"host": null, "script": "disabled", "keys": null}));
    render("").succeeds().stdout_has("stringData:\n  host: a.${DOMAIN}\n").stdout_has("script: JHtIT01FfQ==");

    sandbox.write_objects("templates/b.yaml", &[&config_map("both", "{{ .Values.host }} ${1} $$ $A")]);
    render("").fails().stderr_has("ConfigMap default/both").stderr_has("--substitute");
    render("--substitute DOMAIN").succeeds().stdout_has("a.${DOMAIN} $${1} $$$$ $A");
    assert_eq!(switches("--substitute=")["both"], "disabled");
}
