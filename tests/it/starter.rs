//! The starter package at the top of the repository.

use serde_json::{Value, json};

use crate::support::{Cluster, Sandbox, repository};

fn render(values: &str, flags: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let command = sandbox.waybill(&format!("render demo {flags} -f")).arg(repository(&format!("values/{values}.yaml")));
    waybill::internals::yaml::read_json("stdout", &command.arg(repository("")).succeeds().stdout).unwrap()
}

fn names(objects: &[Value]) -> Vec<String> {
    let name = |object: &Value| {
        format!("{} {}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
    };
    let mut names: Vec<_> = objects.iter().map(name).collect();
    names.sort();
    names
}

fn pod(objects: &[Value]) -> &Value {
    &objects.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"]
}

#[test]
fn the_tls_switch_changes_objects_a_volume_and_the_environment() {
    let off = render("dev", "");
    let on = render("dev", "--set tls.enabled=true,tls.certificate=abc,tls.key=def");
    let only_in = |a, b| names(a).into_iter().filter(|name| !names(b).contains(name)).collect::<Vec<_>>();
    assert_eq!(only_in(&off, &on), ["NetworkPolicy demo-operator"]);
    assert_eq!(
        only_in(&on, &off),
        ["ConfigMap", "Role", "RoleBinding", "Secret"].map(|kind| format!("{kind} demo-operator-tls"))
    );
    assert_eq!(pod(&off)["volumes"][1], json!({"name": "tls", "emptyDir": {}}));
    assert_eq!(pod(&on)["volumes"][1], json!({"name": "tls", "secret": {"secretName": "demo-operator-tls"}}));
    assert_eq!(pod(&off)["containers"][0]["env"][1]["name"], "ALLOW_PLAINTEXT");
    assert_eq!(pod(&on)["containers"][0]["env"][1]["name"], "TLS_CERT_FILE");
}

#[test]
fn an_api_server_accepts_every_values_file() {
    let cluster = Cluster::new();
    for values in ["default", "dev", "prod"] {
        let objects = render(values, &format!("-n {}", cluster.namespace));
        let (crds, others): (Vec<_>, Vec<_>) =
            objects.iter().partition(|object| object["kind"] == "CustomResourceDefinition");
        assert_eq!(crds.len(), 2);
        // Other tests install the starter too, so this copy moves to a group of its own.
        let stream =
            |objects| crate::support::fixtures::manifests(objects).replace("cache.example.com", &cluster.group);
        cluster.kubectl("apply --server-side -f -").stdin(stream(&crds)).succeeds();
        cluster.kubectl("wait --for condition=Established -f -").stdin(stream(&crds)).succeeds();
        let applied = cluster.kubectl("apply --server-side --validate=strict -f -").stdin(stream(&others)).succeeds();
        applied.stdout_has(&format!("cache.{}/demo serverside-applied", cluster.group));
    }
}

#[test]
fn init_makes_a_chart_name_of_any_folders() {
    let sandbox = Sandbox::new();
    sandbox.waybill("init").arg("My App (2)").succeeds();
    assert!(sandbox.read("My App (2)/Chart.yaml").contains("name: my-app-2\n"));
    sandbox.write("shop/docs/a.md", "").waybill("init shop/docs/..").succeeds();
    assert!(sandbox.read("shop/Chart.yaml").contains("name: shop\n"));
}
