//! The real tools that call Helm, or that read what waybill renders.

use serde_json::json;
use waybill::internals::yaml;

use crate::support::fixtures::{config_map, crd, inventory, manifests};
use crate::support::{Cluster, Command, repository};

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
