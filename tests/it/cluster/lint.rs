//! `lint` beside the API server's dry run.

use fastrand::Rng;
use serde_json::{Value, json};
use waybill::internals::yaml;

use crate::support::Cluster;
use crate::support::fixtures::*;

const POD: &str = "
metadata: {labels: {app: web}, annotations: {a/b: c}}
spec:
  serviceAccountName: web
  securityContext: {runAsUser: 1, seccompProfile: {type: RuntimeDefault}}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoSchedule}]
  volumes: [{name: data, emptyDir: {sizeLimit: 1Gi}}, {name: config, configMap: {name: a, items: [{key: a, path: a}]}}]
  containers:
    - name: web
      image: web
      imagePullPolicy: Always
      ports: [{name: http, containerPort: 80, protocol: TCP}]
      env: [{name: A, value: b}, {name: B, valueFrom: {secretKeyRef: {name: a, key: b}}}]
      resources: {requests: {cpu: 100m}, limits: {cpu: 1}}
      livenessProbe: {httpGet: {port: http, scheme: HTTP}, periodSeconds: 5}
      volumeMounts: [{name: data, mountPath: /data}]
";

fn sound() -> Vec<Value> {
    let read = |text: &str| yaml::read_json("", text).unwrap().remove(0);
    let job = json!({"template": read(POD).with("spec.restartPolicy", "Never")});
    let specs = [
        (
            "apps/v1 Deployment",
            json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": read(POD)}),
        ),
        (
            "batch/v1 CronJob",
            json!({"schedule": "0 3 * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}}),
        ),
        ("v1 Service", read("{type: ClusterIP, ports: [{name: a, port: 80, targetPort: http}, {name: b, port: 81}]}")),
        ("policy/v1 PodDisruptionBudget", read("{minAvailable: 50%, selector: {matchLabels: {a: b}}}")),
        (
            "networking.k8s.io/v1 Ingress",
            read(
                "rules: [{host: a.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]",
            ),
        ),
    ];
    let with_spec = specs
        .map(|(kind, spec)| kind.split_once(' ').map(|(api, kind)| object(api, kind, "a").with("spec", spec)).unwrap());
    [
        &with_spec[..],
        &[claim("a"), secret("a", "b"), role("a", json!([rule("", &["pods"], &["get"])])), role_binding("a", "a", "a")],
    ]
    .concat()
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    let keys = value.as_object().into_iter().flatten().map(|(key, child)| (key.replace('/', "~1"), child));
    let indexes = value.as_array().into_iter().flatten().enumerate().map(|(index, child)| (index.to_string(), child));
    for (step, child) in keys.chain(indexes) {
        found.push(format!("{at}/{step}"));
        pointers(child, format!("{at}/{step}"), found);
    }
}

fn spoiled(rng: &mut Rng, object: &Value) -> Value {
    let (mut object, mut all) = (object.clone(), Vec::new());
    pointers(&object, String::new(), &mut all);
    all.retain(|at| !["/apiVersion", "/kind", "/metadata", "/metadata/name"].contains(&at.as_str()));
    let at = &all[rng.usize(..all.len())];
    let (parent, key) = at.rsplit_once('/').unwrap();
    match (rng.u8(..6), object.pointer_mut(parent).unwrap()) {
        (0, Value::Object(map)) => drop(map.shift_remove(key)),
        (1, Value::Object(map)) => drop(map.shift_remove(key).map(|value| map.insert(format!("{key}x"), value))),
        (0 | 1, Value::Array(items)) => items.push(items[0].clone()),
        _ => {
            let values = [
                json!("Not valid!"),
                json!("other"),
                json!(-1),
                json!(70000),
                json!(true),
                json!(["a"]),
                json!("x".repeat(64)),
            ];
            *object.pointer_mut(at).unwrap() = values[rng.usize(..values.len())].clone();
        }
    }
    object
}

#[test]
fn it_raises_no_false_error_and_catches_nearly_all_that_the_server_rejects() {
    let (cluster, sound, rng) = (Cluster::new(), sound(), &mut Rng::with_seed(17));
    let spoil = |index: usize| {
        spoiled(rng, &sound[if index.is_multiple_of(2) { index / 2 % 2 } else { index / 2 % sound.len() }])
    };
    let objects =
        Vec::from_iter(sound.iter().cloned().chain((0..600).map(spoil)).enumerate().map(|(index, object)| {
            let object = object.with("metadata.name", format!("n{index}"));
            cluster.write(format!("all/{index}.json"), object.to_string());
            object
        }));
    let created = cluster.kubectl("create --dry-run=server --validate=strict -o name -f all").fails().stdout;
    let paths = (0..objects.len()).map(|index| format!("all/{index}.json"));
    let reports = cluster.waybill("lint -o json").args(paths).fails().json();

    let (mut rejected, mut missed) = (0, Vec::new());
    for (index, (object, report)) in objects.iter().zip(reports.as_array().unwrap()).enumerate() {
        let is_taken = created.contains(&format!("/n{index}\n"));
        assert!(!is_taken || report["failed"] == false, "a false error for {object}: {report}");
        assert!(is_taken || index >= sound.len(), "the server rejects {object}");
        rejected += usize::from(!is_taken);
        missed.extend((!is_taken && report["failed"] == false).then(|| object.to_string()));
    }
    assert!(rejected > 300 && missed.len() * 50 < rejected, "of {rejected}, it missed\n{}", missed.join("\n"));
}

#[test]
fn a_cron_jobs_name_has_at_most_52_characters() {
    let cluster = Cluster::new();
    for (length, code) in [(52, 0), (53, 1)] {
        cluster.write_objects("a.yaml", &[&sound()[1].with("metadata.name", "a".repeat(length))]);
        cluster.kubectl("create --dry-run=server -f a.yaml").run().exited(code);
        cluster.waybill("lint a.yaml").run().exited(code);
    }
}
