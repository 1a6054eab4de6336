//! `waybill lint`.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Sandbox, repository};

fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    sandbox.write_objects("templates/config.yaml", &[&config_map("settings", "1")]);
    sandbox
}

#[test]
fn copies_of_a_crd_get_a_warning_if_they_differ() {
    let sandbox = chart();
    let crd = |kind: &str| crd_with_fields("shop.test", "Till", json!({"size": {"type": kind}}));
    sandbox.write_objects("crds/a.yaml", &[&crd("integer")]).write_objects("crds/b.yaml", &[&crd("integer")]);
    sandbox.waybill("lint --strict").succeeds();

    sandbox.write_objects("crds/b.yaml", &[&crd("string")]);
    sandbox.waybill("lint").succeeds().stdout_has("in shop/crds/a.yaml gives way to the one in shop/crds/b.yaml");
    sandbox.waybill("lint crds").fails().stdout_has("is defined twice");
}

#[test]
fn the_starter_is_clean() {
    let outcome = Sandbox::new().waybill("lint --strict --quiet").arg(repository("")).succeeds();
    assert_eq!(outcome.stdout + &outcome.stderr, "");
}

#[test]
fn all_problems_are_reported_together() {
    let sandbox = chart();
    let crd = crd_with_fields("shop.test", "Till", json!({"size": {"type": "integer"}}));
    let (mut till, mut future) = (resource(&crd, "front"), resource(&crd, "back"));
    till["spec"] = json!({"size": "large"});
    future["apiVersion"] = "shop.test/v9".into();
    let (twin, old) = (config_map("settings", "2"), object("batch/v1beta1", "CronJob", "old"));
    sandbox
        .write_objects("crds/till.yaml", &[&crd])
        .write_objects("templates/more.yaml", &[&twin, &old, &till, &future, &node_port_service("web", 80)])
        .write("templates/NOTES.txt", "{{ .Values.replicas }}")
        .write("values.yaml", "replicas: one")
        .write("values.schema.json", r#"{"properties": {"replicas": {"type": "integer"}}}"#);

    (sandbox.waybill("lint --set replicsa=2").fails())
        .stdout_has("error: the values do not match shop/values.schema.json")
        .stdout_has("ConfigMap default/settings is defined twice")
        .stdout_has("batch/v1beta1 was removed in Kubernetes 1.25; use batch/v1")
        .stdout_has("error: Till default/front (shop/templates/more.yaml): spec.size")
        .stdout_has("its CRD does not serve v9")
        .stdout_has("node ports must lie in 30000-32767")
        .stdout_has("did you mean replicas?")
        .stderr_has("1 package linted, 1 failed");
}

#[test]
fn the_patterns_of_a_crd_are_read_as_the_server_reads_them() {
    let sandbox = chart();
    let crd = crd_with_fields("shop.test", "Till", json!({"code": {"type": "string", "pattern": r"^[\w-.]+\d$"}}));
    sandbox.write_objects("crds/till.yaml", &[&crd]);
    let lint = |code: &str| {
        let mut till = resource(&crd, "front");
        till["spec"] = json!({"code": code});
        sandbox.write_objects("templates/till.yaml", &[&till]).waybill("lint")
    };
    lint("a-.1").succeeds();
    lint("a-.٣").fails().stdout_has("spec.code");
}

#[test]
fn an_api_version_is_judged_at_the_given_kubernetes_version() {
    let sandbox = chart();
    sandbox.write_objects("templates/old.yaml", &[&object("policy/v1beta1", "PodDisruptionBudget", "old")]);

    sandbox.waybill("lint --kube-version 1.20 --strict").succeeds();
    sandbox.waybill("lint --kube-version 1.21").succeeds().stdout_has("deprecated since Kubernetes 1.21");
    sandbox.waybill("lint --kube-version 1.24 --strict").fails();
    sandbox.waybill("lint --kube-version v1.25.0-eks.1").fails().stdout_has("removed in Kubernetes 1.25");
}

#[test]
fn the_advice_names_a_version_that_the_cluster_serves() {
    let sandbox = chart();
    let flow = object("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", "old");
    let review = object("authorization.k8s.io/v1beta1", "SubjectAccessReview", "old");
    sandbox.write_objects("templates/old.yaml", &[&flow, &review]);

    for (minor, heir) in [(25, "v1beta2"), (26, "v1beta3"), (29, "v1")] {
        (sandbox.waybill(&format!("lint --kube-version 1.{minor}")).fails())
            .stdout_has(&format!("use flowcontrol.apiserver.k8s.io/{heir}\n"))
            .stdout_has("authorization.k8s.io/v1beta1 was removed in Kubernetes 1.22");
    }
}

#[test]
fn a_chart_that_asks_for_an_api_takes_its_current_branch() {
    let template = r#"apiVersion: apiregistration.k8s.io/v1{{ if not (.Capabilities.APIVersions.Has "apiregistration.k8s.io/v1") }}beta1{{ end }}
kind: APIService
metadata: {name: v1.shop.test}
spec: {group: shop.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1}"#;
    chart().write("templates/api.yaml", template).waybill("lint --strict").succeeds();
}

#[test]
fn a_required_value_warns_and_a_broken_template_fails() {
    let sandbox = chart();
    sandbox.write("templates/NOTES.txt", r#"{{ required "name a host" .Values.host }}"#);
    sandbox.waybill("lint").succeeds().stdout_has("name a host").stdout_has("no object was checked");
    sandbox.waybill("lint --strict").fails();
    sandbox.waybill("lint --strict --set host=a").succeeds();
    sandbox.write("templates/NOTES.txt", "{{ .Values.a.b }}").waybill("lint").fails();
}

#[test]
fn every_path_and_subchart_is_checked_and_a_library_only_parsed() {
    let sandbox = chart();
    sandbox.write("charts/lib/Chart.yaml", "apiVersion: v2\nname: lib\nversion: 1.0.0\ntype: library\n");
    sandbox.write("charts/lib/templates/_a.tpl", r#"{{ fail "never run" }}"#);
    sandbox.waybill("lint --with-subcharts --strict").succeeds().stdout_has("2 packages linted, 0 failed");

    sandbox.write("charts/lib/templates/_a.tpl", "{{ if }}");
    sandbox.waybill("lint absent charts/lib").fails().stdout_has("_a.tpl:1").stderr_has("2 packages linted, 2 failed");
}

const WEB: &str = r#"{{- define "port" }}containerPort: {{ . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- dict "a" "b" "c" "d" | toYaml | nindent 4 }}
spec:
  {{- if true }}
  replica: 2
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web
          ports:
            - {{ include "port" 70000 }}
"#;

#[test]
fn findings_point_at_the_template_and_its_line() {
    let sandbox = chart();
    sandbox.write("templates/web.yaml", WEB);
    sandbox.write("templates/j.yaml.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ 'j' }}\ndate: {}\n");
    sandbox.write("crds/a.yaml", "# One.\napiVersion: v1\nkind: Deploymnet\nmetadata: {name: a}\n");
    sandbox
        .waybill("lint")
        .fails()
        .stdout_has("spec.replica: unknown field; did you mean replicas?")
        .stdout_has("9 |   replica: 2");
    let report = sandbox.waybill("lint -o json").fails().json();
    let mut places = Vec::from_iter(
        report[0]["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {} {}", it["file"], it["line"], it["field"])),
    );
    places.sort();
    let expected = [
        r#""shop/crds/a.yaml" 3 "kind""#,
        r#""shop/templates/j.yaml.j2" 5 "date""#,
        r#""shop/templates/web.yaml" 19 "spec.template.spec.containers[0].ports[0].containerPort""#,
        r#""shop/templates/web.yaml" 9 "spec.replica""#,
    ];
    assert_eq!(places, expected);
}

#[test]
fn unknown_kinds_and_versions_get_a_suggestion() {
    let sandbox = chart();
    for (api_version, kind, advice) in [
        ("apps/v1", "Deploymnet", "did you mean Deployment?"),
        ("v1", "Deployment", "did you mean apps/v1?"),
        ("apps/v2", "Deployment", "did you mean apps/v1?"),
        ("networking.k8s.oi/v1", "Ingress", "did you mean networking.k8s.io/v1?"),
    ] {
        sandbox
            .write_objects("templates/a.yaml", &[&object(api_version, kind, "a")])
            .waybill("lint")
            .fails()
            .stdout_has(advice);
    }
    sandbox
        .write_objects("templates/a.yaml", &[&object("serving.knative.dev/v1", "Service", "a")])
        .waybill("lint --strict")
        .succeeds();
}

#[test]
fn a_newer_kubernetes_may_have_more_fields_but_no_misspelled_ones() {
    let (sandbox, web) = (chart(), deployment("web", "web"));
    sandbox.write_objects("templates/a.yaml", &[&web.with("spec.template.spec.workloadRef.name", "a")]);
    sandbox.waybill("lint").fails();
    sandbox.waybill("lint --strict --kube-version 1.40").succeeds().stdout_has("note: ");
    sandbox
        .write_objects("templates/a.yaml", &[&web.with("spec.replica", 1)])
        .waybill("lint --kube-version 1.40")
        .fails();
}

#[test]
fn crds_can_come_from_outside_and_a_service_must_find_its_pods() {
    let (sandbox, crd) = (chart(), crd_with_fields("shop.test", "Till", json!({"size": {"type": "integer"}})));
    sandbox
        .write_objects("outside/a.yaml", &[&crd])
        .write_objects("templates/a.yaml", &[&resource(&crd, "a").with("spec", json!({"sise": 1}))]);
    sandbox.waybill("lint --strict").succeeds();
    sandbox.waybill("lint --crds outside").fails().stdout_has("spec.sise").stdout_has("did you mean size?");

    let web = deployment("web", "web");
    let key = web["spec"]["selector"]["matchLabels"].as_object().unwrap().keys().next().unwrap();
    sandbox.write_objects("templates/a.yaml", &[&web, &service("web").with("spec.selector", json!({key: "wbe"}))]);
    sandbox
        .waybill("lint --strict")
        .fails()
        .stdout_has("matches no pod of the package; Deployment default/web differs");
}
