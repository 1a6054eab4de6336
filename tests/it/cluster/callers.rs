//! The real tools that call Helm, or that read what waybill renders.

use serde_json::json;
use waybill::internals::yaml;

use crate::support::fixtures::*;
use crate::support::registry::{PASSWORD, Registry};
use crate::support::{Cluster, Command, FileServer, Sandbox, Serving, repository};

const WAYBILL: &str = env!("CARGO_BIN_EXE_waybill");

fn shop() -> Cluster {
    let cluster = Cluster::new();
    cluster
        .write("charts/shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("charts/shop/values.yaml", "word: default")
        .write_objects("charts/shop/crds/widget.yaml", &[&crd(&cluster.group, "Widget")])
        .write(
            "charts/shop/templates/a.yaml",
            manifests(&[&config_map("main", "{{ .Values.word }} {{ .Release.Name }}")]),
        );
    cluster
}

#[test]
fn kustomize_builds_the_same_with_waybill_as_with_helm() {
    let cluster = shop();
    let chart = json!({"name": "shop", "namespace": "a", "includeCRDs": true, "skipTests": true, "skipHooks": true, "debug": true,
                       "kubeVersion": "1.31", "apiVersions": ["a/v1"], "valuesInline": {"word": "given"}});
    for (key, name) in [("releaseName", "named"), ("nameTemplate", "templated"), ("version", "1.0.0")] {
        let mut chart = chart.clone();
        chart[key] = name.into();
        cluster.write("kustomization.yaml", json!({"helmCharts": [chart]}).to_string());
        let build =
            |helm: &str| cluster.tool("kustomize", &format!("build --enable-helm --helm-command {helm}")).succeeds();
        assert_eq!(build(WAYBILL).stdout_has("key: given").stdout, build("helm").stdout);
    }
}

#[test]
fn helmfile_templates_syncs_diffs_and_destroys() {
    let cluster = shop();
    let state = |word: &str| {
        let release = json!({"name": "app", "namespace": cluster.namespace, "chart": "./charts/shop", "values": [{"word": word}]});
        cluster.write("helmfile.yaml", yaml::to_string(&json!({"releases": [release]})));
    };
    let helmfile = |helm: &str, words: &str| cluster.tool("helmfile", &format!("--helm-binary {helm} {words}"));
    state("first");
    let documents = |helm| helmfile(helm, "template").succeeds().stdout.replace("\n\n", "\n").trim().to_owned();
    assert_eq!(documents(WAYBILL), documents("helm"));

    helmfile(WAYBILL, "diff --detailed-exitcode").run().exited(2).stdout_has("key: first app");
    helmfile(WAYBILL, "sync").succeeds();
    helmfile(WAYBILL, "diff --detailed-exitcode").succeeds();
    state("second");
    helmfile(WAYBILL, "apply").succeeds();
    assert_eq!(cluster.get(&config_map("main", ""))["data"]["key"], "second app");

    helmfile(WAYBILL, "destroy").succeeds();
    cluster.assert_absent(&[&config_map("main", "")]);
    assert_eq!(cluster.get(&inventory("app"))["data"]["status"], "uninstalled");
    helmfile(WAYBILL, "destroy").succeeds();
}

fn accepted(cluster: &Cluster, rendering: Command) {
    cluster.kubectl("apply --server-side -f -").stdin(rendering.succeeds().stdout).succeeds();
    assert_eq!(cluster.get(&config_map("main", ""))["data"]["key"], "given app");
}

#[test]
fn the_plugins_command_gives_objects_that_the_server_accepts() {
    let cluster = shop();
    let plugin = std::fs::read_to_string(repository("deploy/argocd/plugin.yaml")).unwrap();
    let plugin = &yaml::read_json("plugin.yaml", &plugin).unwrap()[0]["spec"];
    let words: Vec<_> =
        plugin["generate"]["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let parameters = json!([{"name": "package", "string": "charts/shop"}, {"name": "set", "map": {"word": "given"}}]);
    let command = (cluster.command(WAYBILL).args(&words[1..]))
        .env("ARGOCD_APP_NAME", "app")
        .env("ARGOCD_APP_NAMESPACE", &cluster.namespace)
        .env("ARGOCD_APP_PARAMETERS", parameters.to_string());
    accepted(&cluster, command);
}

#[test]
fn kustomize_builds_the_flux_folder_into_objects_that_the_server_accepts() {
    let cluster = shop();
    cluster
        .waybill("render app charts/shop --set word=given --for flux --create-namespace --output-dir out")
        .succeeds();
    accepted(&cluster, cluster.tool("kustomize", "build out"));
}

fn helmfile_with(cluster: &Cluster, release: serde_json::Value) -> impl Fn(&str, &str) -> Command {
    let mut release = release;
    (release["name"], release["namespace"]) = ("app".into(), cluster.namespace.as_str().into());
    cluster.write("helmfile.yaml", yaml::to_string(&json!({"releases": [release]})));
    |helm, words| cluster.tool("helmfile", &format!("--helm-binary {helm} {words}"))
}

#[test]
fn helmfile_patches_charts_and_plain_folders_as_under_helm() {
    let cluster = shop();
    cluster.write_objects("plain/a.yaml", &[&config_map("main", "plain")]);
    let operations =
        json!({"target": {"kind": "ConfigMap"}, "patch": [{"op": "add", "path": "/data/added", "value": "yes"}]});
    let labels = json!({"apiVersion": "builtin", "kind": "LabelTransformer", "metadata": {"name": "a"}, "labels": {"a": "b"},
                        "fieldSpecs": [{"path": "metadata/labels", "create": true}]});
    // chartify gives the objects of a plain folder the release's namespace.
    for (chart, namespace) in [("./charts/shop", ""), ("./plain", &cluster.namespace)] {
        let merge = object("v1", "ConfigMap", "main").in_namespace(namespace).with("data.merged", "yes");
        let release = json!({"chart": chart, "strategicMergePatches": [merge], "jsonPatches": [operations], "transformers": [labels]});
        let helmfile = helmfile_with(&cluster, release);
        let documents = |helm| {
            yaml::read_json("stdout", &helmfile(helm, "template").succeeds().stdout_has("added").stdout).unwrap()
        };
        assert_eq!(documents(WAYBILL), documents("helm"));
        helmfile(WAYBILL, "sync").succeeds();
        assert_eq!(cluster.get(&config_map("main", ""))["data"]["merged"], "yes");
        helmfile(WAYBILL, "diff --detailed-exitcode").succeeds();
        helmfile(WAYBILL, "destroy").succeeds();
    }
}

#[test]
fn helmfile_destroys_no_release_of_helms_and_takes_it_over_on_request() {
    let cluster = shop();
    cluster.helm("install app charts/shop").succeeds();
    let release = json!({"chart": "./charts/shop", "takeOwnership": true, "cleanupOnFail": true, "atomic": true,
                         "suppressOutputLineRegex": ["key: default"], "values": [{"word": "given"}]});
    let helmfile = helmfile_with(&cluster, release);
    let helmfile = |words| helmfile(WAYBILL, words).env("HELM_PLUGINS", repository("deploy/helmfile"));

    helmfile("destroy").fails().stderr_has("waybill adopt");
    let diff =
        helmfile("diff --context 1 --output simple --strip-trailing-cr --suppress CustomResourceDefinition --no-color");
    diff.succeeds().stdout_has("+  key: given").never_says("key: default").never_says("apiVersion");
    helmfile("apply").succeeds();
    helmfile("destroy").succeeds();

    cluster.assert_absent(&[&config_map("main", "")]);
}

/// Runs each call with both programs, in folders of their own, and compares what they print.
fn calls_match(prepare: impl Fn(&Sandbox), calls: &[(String, bool)]) {
    let sandboxes = [Sandbox::new(), Sandbox::new()];
    sandboxes.iter().for_each(prepare);
    for (call, is_read) in calls {
        let [ours, helms] = [(&sandboxes[0], sandboxes[0].waybill("")), (&sandboxes[1], sandboxes[1].helm(""))].map(
            |(sandbox, command)| {
                let folders = [
                    ("XDG_CACHE_HOME", "cache"),
                    ("XDG_CONFIG_HOME", "config"),
                    ("XDG_DATA_HOME", "data"),
                    ("HELM_CONFIG_HOME", "config"),
                ];
                let command =
                    folders.iter().fold(command, |command, (name, folder)| command.env(name, sandbox.path(folder)));
                command
                    .args(call.split(' ').map(|word| word.replace("PASSWORD", PASSWORD)))
                    .stdin("word: piped")
                    .succeeds()
                    .stdout
            },
        );
        let read = |text: &str| yaml::read_json("stdout", text).unwrap();
        assert!(!is_read || read(&ours) == read(&helms), "{call}\n{ours}\n{helms}");
    }
}

#[test]
fn argo_cd_and_tanka_get_what_helm_gives_for_each_call() {
    let site = shop();
    site.helm("package charts/shop -d site").succeeds();
    site.helm("repo index site").succeeds();
    let login = Serving { login: Some("me:hunter2"), ..Serving::default() };
    let (server, registry) = (FileServer::start(site.path("site"), login), Registry::start(&site));
    let (url, host, me) = (&server.url, &registry.host, "--username me --password hunter2");
    let push = format!("push site/shop-1.0.0.tgz oci://{host}/a --plain-http --username alice");
    site.helm(&push).args(["--password", PASSWORD]).succeeds();
    let prepare = |sandbox: &Sandbox| {
        let dependency = json!({"name": "shop", "version": "1.0.0", "repository": url});
        let chart = json!({"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": [dependency]});
        sandbox.write("all/Chart.yaml", chart.to_string()).write("all/values.yaml", "a: 1").write("word", "read");
        let repositories =
            json!({"repositories": [{"name": "t", "url": url, "username": "me", "password": "hunter2"}]});
        sandbox.write("tanka.json", repositories.to_string()).write("out/.keep", "");
        sandbox
            .waybill("template all --name-template app")
            .fails()
            .stderr_has("found in Chart.yaml, but missing in charts/ directory");
    };
    let template = "template all --name-template app --namespace a --kube-version 1.31 --set shop.a=1\\,2 --set-string shop.b=1 \
        --set-file shop.word=word --values all/values.yaml --api-versions a/v1 --include-crds --skip-schema-validation --skip-tests";
    calls_match(
        prepare,
        &[
            ("version --short".into(), false),
            (format!("repo add {me} --insecure-skip-tls-verify --pass-credentials site {url}"), false),
            ("dependency build all".into(), false),
            (template.into(), true),
            ("show values all".into(), true),
            ("show chart all".into(), true),
            (format!("pull --destination out --version 1.0.0 {me} --repo {url} shop --pass-credentials"), false),
            ("show chart out/shop-1.0.0.tgz".into(), true),
            (format!("registry login {host} --username alice --password PASSWORD --insecure --plain-http"), false),
            (format!("pull oci://{host}/a/shop --version 1.0.0 --destination all --plain-http"), false),
            ("show values all/shop-1.0.0.tgz".into(), true),
            (format!("registry logout {host}"), false),
            // Tanka's.
            ("repo update --repository-config tanka.json".into(), false),
            ("search repo --repository-config tanka.json --regexp \\vt/shop\\v --version >=1.0.0 -o json".into(), true),
            ("pull t/shop --version 1.0.0 --repository-config tanka.json --destination out --untar".into(), false),
            (
                "template app out/shop --values - --api-versions=a/v1 --include-crds --no-hooks --namespace=a".into(),
                true,
            ),
        ],
    );
}

#[test]
fn the_patch_for_argo_cds_repo_server_gives_a_valid_deployment() {
    let cluster = Cluster::new();
    let server =
        deployment("argocd-repo-server", "argocd").with("spec.template.spec.containers.0.name", "argocd-repo-server");
    cluster.create(&server.with("spec.replicas", 0));
    cluster
        .kubectl("patch deployment argocd-repo-server")
        .arg(format!("--patch-file={}", repository("deploy/argocd/helm.yaml")))
        .succeeds();
    let mounts = cluster.get(&server)["spec"]["template"]["spec"]["containers"][0]["volumeMounts"].take();
    assert_eq!(mounts[0]["mountPath"], "/usr/local/bin/helm");
}

#[test]
fn the_calls_of_chart_testing_work() {
    let cluster = shop();
    assert_eq!(Sandbox::new().waybill("version --template").arg("{{ .Version }}").succeeds().stdout, "v4.2.0");
    cluster.write("ci.yaml", "word: ci");
    for call in [
        "dependency build charts/shop",
        "lint charts/shop --values ci.yaml",
        "install app charts/shop --wait --values ci.yaml --timeout 600s",
        "upgrade app charts/shop --wait --values ci.yaml --timeout 600s",
        "test app --timeout 600s",
        "uninstall app --wait --timeout 600s",
    ] {
        cluster.waybill(call).succeeds();
    }
    cluster.assert_absent(&[&config_map("main", "")]);
}
