//! Going from one set to another ends as a first install of the second does.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::*;

const POD: &str = "spec.template.spec";

fn web(field: &str, value: Value) -> Value {
    deployment("web", "web:1").with(&format!("{POD}.{field}"), value)
}

/// Without what the server assigns.
fn spec(mut live: Value) -> Value {
    live["spec"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("clusterIP"));
    live["spec"].take()
}

#[test]
fn any_order_of_variants_ends_as_a_plain_create_does() {
    let variable = |value: &str| json!({"name": "MODE", "value": value});
    let variants = [
        deployment("web", "web:1"),
        deployment("web", "web:latest"),
        deployment("web", "web:1").with("spec.strategy", json!({"type": "Recreate", "rollingUpdate": null})),
        deployment("web", "web:1").with("spec.strategy", json!({"type": "Recreate"})),
        web("serviceAccountName", json!("runner")),
        web("containers.0.env", json!([variable("a"), variable("b")])),
        web("containers.0.env", json!([variable("c")])),
        web("containers.0.ports", json!([{"containerPort": 80}, {"containerPort": 80}])),
        web("serviceAccountName", json!("")),
        web("serviceAccountName", Value::Null),
    ];
    let created = variants.each_ref().map(|variant| {
        let oracle = Cluster::new();
        oracle.kubectl("create -f -").stdin(manifests(&[variant])).succeeds();
        spec(oracle.get(variant))
    });
    let (cluster, mut random) = (Cluster::new(), fastrand::Rng::with_seed(14));
    for index in [5, 0, 4, 0, 2, 4, 8, 4, 9]
        .into_iter()
        .chain(std::iter::repeat_with(|| random.usize(..variants.len())).take(20))
    {
        let run = cluster.apply(&[&variants[index]], "").succeeds();
        assert_eq!(spec(cluster.get(&variants[index])), created[index], "{run}");
        cluster.apply(&[&variants[index]], "").succeeds().wrote_nothing();
    }
}

#[test]
fn writing_an_object_whole_keeps_what_others_own() {
    let cluster = Cluster::new();
    cluster.install(&[&web("serviceAccountName", json!("runner"))]);
    let sidecar = json!({"containers": [{"name": "injected", "image": "proxy"}]});
    cluster.create(&object("apps/v1", "Deployment", "web").with(POD, sidecar).annotated("theirs", "1"));

    cluster.install(&[&deployment("web", "web:1")]);

    let live = cluster.get(&deployment("web", ""));
    let pod = &live["spec"]["template"]["spec"];
    assert!(pod["serviceAccountName"].is_null() && live["metadata"]["annotations"]["theirs"] == "1", "{live:#}");
    assert_eq!(pod["containers"].as_array().unwrap().len(), 2);
}

#[test]
fn a_port_that_was_edited_by_hand_is_repaired() {
    let cluster = Cluster::new();
    let named = service("web").with("spec.ports.0.name", "web");
    cluster.install(&[&named]);
    cluster.edit(&named, json!({"spec": {"ports": [{"name": "web", "port": 8080}]}}));

    cluster.install(&[&named]);

    assert_eq!(
        cluster.get(&named)["spec"]["ports"],
        json!([{"name": "web", "port": 80, "protocol": "TCP", "targetPort": 80}])
    );
}

#[test]
fn a_headless_service_gets_an_address_only_by_being_recreated() {
    let cluster = Cluster::new();
    cluster.install(&[&service("web").with("spec.clusterIP", "None")]);

    cluster.apply(&[&service("web")], "").is_refused().stderr_has("spec.clusterIP").stderr_has("--recreate");
    cluster.diff(&[&service("web")], "").fails().stdout_has("change Service");
    cluster.apply(&[&service("web")], "--recreate").succeeds();

    assert_ne!(cluster.get(&service("web"))["spec"]["clusterIP"], "None");
}

#[test]
fn a_resource_may_hold_a_null_or_an_emptied_map() {
    let cluster = Cluster::new();
    let options = json!({"type": "object", "properties": {"mode": {"type": "string"}}});
    let things = crd_with_fields(&cluster.group, "Thing", json!({"size": {"type": "integer"}, "options": options}));
    for options in [Value::Null, json!({"mode": "a"}), json!({}), Value::Null] {
        let thing = resource(&things, "one").with("spec.options", options.clone());
        cluster.install(&[&things, &thing]);
        assert_eq!(cluster.get(&thing)["spec"].get("options"), Some(&options).filter(|it| !it.is_null()));
    }
    cluster.apply(&[&things, &resource(&things, "one").with("spec.sise", 1)], "").is_refused().stderr_has("sise");
}

#[test]
fn control_characters_are_stored_byte_for_byte() {
    let cluster = Cluster::new();
    let manifest =
        r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {key: "a\x85b\x7f\u2028 \ufeff"}}"#;
    cluster.waybill("apply app -").stdin(manifest).succeeds();
    assert_eq!(cluster.get(&config_map("text", ""))["data"]["key"], "a\u{85}b\u{7f}\u{2028} \u{feff}");
}

#[test]
fn a_renamed_service_takes_over_its_node_port_on_request() {
    let cluster = Cluster::new();
    let port = cluster.create(&service("probe").with("spec.type", "NodePort"))["spec"]["ports"][0]["nodePort"].take();
    cluster.delete(&service("probe"));
    let [old, new] = ["old", "new"].map(|name| node_port_service(name, port.as_u64().unwrap() as u16));
    cluster.install(&[&old]);

    cluster.apply(&[&new], "--prune").is_refused().stderr_has("/old has to go first");
    cluster.apply(&[&new], "--prune --recreate").succeeds().wrote_in_order("delete services/old", "services/new");
}

#[test]
fn a_job_that_its_ttl_removed_does_not_run_again() {
    let cluster = Cluster::new();
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let job = object("batch/v1", "Job", "once").with(POD, pod).with("spec.ttlSecondsAfterFinished", 0);
    cluster.install(&[&job]);
    crate::support::eventually("the Job is gone", || cluster.find(&job).is_none());

    cluster.apply(&[&job], "--wait").succeeds().wrote_nothing();
}

#[test]
fn an_empty_set_installs_and_prunes_nothing() {
    let cluster = Cluster::new();
    cluster.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    cluster.write(
        "templates/a.yaml",
        format!("{{{{ if .Values.enabled }}}}\n{}{{{{ end }}}}", manifests(&[&config_map("a", "1")])),
    );
    cluster.waybill("render app --allow-empty").succeeds();
    cluster.waybill("install app .").succeeds();
    cluster.waybill("upgrade app . --set enabled=true").succeeds();

    cluster.waybill("upgrade app . --set enabled=false").is_refused().stderr_has("yields no objects");
}

#[test]
fn only_the_package_starts_or_stops_an_autoscaled_workload() {
    let cluster = Cluster::new();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("spec", json!({"maxReplicas": 9, "scaleTargetRef": target}));
    for (rendered, expected) in [(0, 0), (3, 3), (2, 3), (0, 0)] {
        let workload = deployment("web", "web").with("spec.replicas", rendered);
        cluster.install(&[&workload, &autoscaler]);
        assert_eq!(cluster.get(&workload)["spec"]["replicas"], expected);
    }
}

#[test]
fn what_a_platform_adds_or_an_annotation_lists_is_no_drift() {
    let cluster = Cluster::new();
    let account = service_account("runner").with("imagePullSecrets", json!([{"name": "mine"}]));
    let settings = config_map("settings", "first").annotated("waybill.dev/ignore-fields", "/data/key");
    cluster.install(&[&account, &settings]);
    cluster.edit(&account, json!({"imagePullSecrets": [{"name": "mine"}, {"name": "runner-dockercfg-x7k2p"}]}));
    cluster.edit(&settings, json!({"data": {"key": "theirs"}}));

    cluster.diff(&[&account, &settings], "--exit-code").succeeds();
}

#[test]
fn what_aks_adds_to_a_webhooks_selector_is_no_drift() {
    let cluster = Cluster::new();
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}});
    let webhook = json!({"name": "check.waybill.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": "none", "namespace": cluster.namespace}}, "namespaceSelector": selector});
    let checks = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &cluster.unique("checks"));
    let checks = checks.with("webhooks", [webhook]);
    cluster.install(&[&checks]);
    let added = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions",
        "value": [{"key": "control-plane", "operator": "DoesNotExist"}]}]);
    let patch = format!(
        "patch validatingwebhookconfiguration {} --type=json --field-manager=admissionsenforcer",
        checks.name()
    );
    cluster.kubectl(&patch).arg(format!("--patch={added}")).succeeds();

    cluster.diff(&[&checks], "--exit-code").succeeds();
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_not_waited_for() {
    let cluster = Cluster::new();
    let class =
        object("storage.k8s.io/v1", "StorageClass", &cluster.unique("late")).with("provisioner", "waybill.test/none");
    cluster.create(&class.with("volumeBindingMode", "WaitForFirstConsumer"));
    let data = claim("data").with("spec.storageClassName", class.name());

    cluster.apply(&[&data], "--wait --timeout 20s").succeeds();

    assert_eq!(cluster.get(&data)["status"]["phase"], "Pending");
}
