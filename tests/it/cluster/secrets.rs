//! Secret values appear in no diff, log, error or inventory.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::fixtures::*;
use crate::support::{Cluster, Outcome};

const OLD: &str = "planted-old-password";
const NEW: &str = "planted-new-password";

/// Each planted value as it is and as a Secret stores it, and the start of the digest of both.
fn traces() -> impl Iterator<Item = String> {
    let forms = [OLD, NEW].into_iter().flat_map(|value| [value.to_owned(), BASE64_STANDARD.encode(value)]);
    forms.flat_map(|form| [hex::encode(&Sha256::digest(&form)[..6]), form])
}

#[track_caller]
fn discreet(run: Outcome) -> Outcome {
    traces().fold(run, |run, trace| run.never_says(&trace))
}

#[test]
fn no_command_in_the_life_of_a_secret_shows_it() {
    let cluster = Cluster::new();
    let stays = config_map("stays", "1");
    let [old, new] = [OLD, NEW].map(|value| secret("login", value).with("data.token", BASE64_STANDARD.encode(value)));

    for set in [&[&stays, &old][..], &[&stays, &new], &[&stays]] {
        discreet(cluster.diff(set, "").succeeds()).stdout_has("login");
        discreet(cluster.diff(set, "-o json").succeeds()).stdout_has("login");
        discreet(cluster.apply(set, "--prune --dry-run").succeeds());
        discreet(cluster.apply(set, "--prune").succeeds());
        discreet(cluster.waybill("list -o json").succeeds());
        discreet(cluster.kubectl("get configmap waybill-app -o yaml --show-managed-fields").succeeds());
    }
    cluster.install(&[&new]);
    discreet(cluster.uninstall("").succeeds());
}

#[test]
fn a_diff_names_the_key_that_changes_and_shows_values_on_request() {
    let cluster = Cluster::new();
    cluster.install(&[&secret("login", OLD)]);
    let next = [&secret("login", NEW)];

    let hidden = discreet(cluster.diff(&next, "--exit-code").run().exited(2));
    assert!(hidden.stdout.lines().any(|line| line.starts_with('+') && line.contains("password")), "{hidden}");

    let shown = cluster.diff(&next, "--show-secrets").succeeds();
    assert!(shown.stdout.contains(NEW) || shown.stdout.contains(&BASE64_STANDARD.encode(NEW)), "{shown}");
}

#[test]
fn the_copy_that_kubectl_keeps_in_an_annotation_is_hidden_too() {
    let cluster = Cluster::new();
    let (stays, login) = (config_map("stays", "1"), secret("login", OLD));
    cluster.install(&[&stays, &login]);
    cluster.kubectl("apply -f -").stdin(manifests(&[&secret("login", NEW)])).succeeds();
    assert!(cluster.get(&login)["metadata"]["annotations"].to_string().contains(NEW));

    discreet(cluster.diff(&[&stays, &login], "").succeeds()).stdout_has("drift");
    discreet(cluster.diff(&[&stays], "").succeeds()).stdout_has("login");
}

#[test]
fn errors_about_a_secret_do_not_quote_it() {
    let cluster = Cluster::new();
    let frozen = secret("login", OLD).with("immutable", true);
    cluster.install(&[&frozen]);

    let other = object("v1", "Secret", "other");
    for faulty in [
        frozen.with("stringData.password", NEW),
        other.with("data.password", NEW),
        other.with("data.password", [NEW]),
        other.with("data", NEW),
        other.with("stringData.password", json!({"nested": NEW})),
        other.with("stringDatum.password", NEW),
        other.with("type", "kubernetes.io/dockerconfigjson").with("stringData", json!({".dockerconfigjson": NEW})),
    ] {
        discreet(cluster.apply(&[&faulty], "").fails()).wrote_nothing().stderr_has(faulty.name());
        discreet(cluster.diff(&[&faulty], "").fails());
    }
}

#[test]
fn a_syntax_error_beside_a_secret_value_does_not_quote_it() {
    let cluster = Cluster::new();
    let text = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData:\n  password: {NEW}: x\n");
    cluster.write("login.yaml", text);

    discreet(cluster.waybill("apply app login.yaml").fails()).stderr_has("login.yaml");
}

#[test]
fn a_password_from_the_values_is_hidden_wherever_it_is_copied() {
    let cluster = Cluster::new();
    let copies = json!({
        "escaped": "{{ .Values.token | urlquery }}",
        "header": "{{ print `me:` .Values.token | b64enc }}",
        "generated": "{{ $generated }}",
    });
    let variable = json!([{"name": "DB", "value": "{{ .Values.db.password }}"}]);
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "{{ .Values.image }}", "env": variable}]});
    let objects = [
        &secret("login", "db://app:{{ .Values.db.password }}@db/{{ $generated }}")
            .with("stringData.token", "{{ .Values.token }}"),
        &config_map("copies", "1").with("data", copies),
        &object("batch/v1", "Job", "job").with("spec.template.spec", pod),
    ];
    cluster
        .write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("templates/all.yaml", "{{ $generated := shuffle `xxxxxxxxxx` }}\n".to_owned() + &manifests(&objects))
        .write("templates/NOTES.txt", "The password is {{ .Values.db.password }}");
    let run = |words: &str, password: &str| {
        let run = cluster.waybill(&format!("{words} --set db.password={password},token=planted/token+1")).run();
        let header = BASE64_STANDARD.encode("me:planted/token+1");
        run.never_says("planted").never_says("xxxxxx").never_says(&header[4..])
    };

    run("diff app --set image=a", OLD).exited(0).stdout_has("escaped: (hidden)");
    run("apply app --set image=a", OLD).exited(0).stdout_has("The password is (hidden)");
    run("apply app --set image=b", NEW).exited(1).stderr_has("Job");
    run("diff app --set image=b --recreate", NEW).exited(0).stdout_has("key password: set from the values");
}
