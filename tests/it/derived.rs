//! Random text that follows from `--digest-key-file`.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use waybill::internals::yaml;

use crate::support::Sandbox;

fn chart(entries: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let entries = entries.replace('\n', "\n  ");
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("key", "0123456789abcdef");
    sandbox.write(
        "c/templates/a.yaml",
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: keys}}\nstringData:\n  {entries}"),
    );
    sandbox
}

fn data(sandbox: &Sandbox, words: &str) -> Value {
    let printed =
        sandbox.waybill(&format!("render {words} --digest-key-file key")).succeeds().never_says("differ").stdout;
    let data = yaml::read_json("stdout", &printed).unwrap()[0]["data"].take();
    let clear = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
    data.as_object().unwrap().iter().map(|(key, value)| (key.clone(), clear(value))).collect()
}

#[test]
fn each_text_follows_from_the_key_the_release_and_its_place() {
    let calls = [
        "randAlphaNum 16",
        "randAlphaNum 16",
        "uuidv4",
        "randBytes 9",
        "randInt 0 1000000000",
        "randAscii 20 | shuffle",
    ];
    let calls = calls.into_iter().chain(["htpasswd `a` (randAlpha 9)", "encryptAES `a` `b`"]).enumerate();
    let sandbox =
        chart(&String::from_iter(calls.map(|(at, call)| format!("k{at}: {{{{ {call} | toString | quote }}}}\n"))));
    let first = data(&sandbox, "app c");
    assert_eq!(data(sandbox.write("key", "0123456789abcdef\n"), "app c"), first);
    let others = [
        data(&sandbox, "other c"),
        data(&sandbox, "app c -n other"),
        data(sandbox.write("key", "fedcba9876543210"), "app c"),
    ];
    let all = others.iter().chain([&first]).flat_map(|data| data.as_object().unwrap().values()).map(Value::to_string);
    assert_eq!(BTreeSet::from_iter(all).len(), 4 * 8);
    // Every password that was derived so far depends on this staying so.
    assert_eq!(first["k0"], "EYoK0OeuffV9uLHF");
}

#[test]
fn a_password_outlives_changes_to_its_chart() {
    let users = "users: |\n{{- range .Values.users }}\n  {{ . }}={{ randAlpha 12 }}\n{{- end }}";
    let before = data(&chart(&format!("password: {{{{ randAlpha 12 }}}}\n{users}")), "app c --set users={ann,bob}");
    let changed = format!(
        "a: {{{{ randAlpha 12 }}}}\n{{{{ $p := randAlpha 12 }}}}\n{users}\nlink: a:{{{{ $p }}}}@b\npassword: {{{{ $p }}}}"
    );
    let after = data(&chart(&changed), "app c --set users={eve,bob}");
    assert_eq!(after["password"], before["password"]);
    assert_eq!(after["link"], format!("a:{}@b", before["password"].as_str().unwrap()));
    let bob = |data: &Value| data["users"].as_str().unwrap().lines().nth(1).unwrap().to_owned();
    assert_eq!(bob(&after), bob(&before));
}

#[test]
fn a_jobs_name_changes_with_the_values_and_certificates_are_named() {
    let sandbox = chart("a: {{ randAlpha 9 }}");
    sandbox.write(
        "c/templates/b.yaml",
        "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: job-{{ randAlpha 5 | lower }}",
    );
    let render = |flags: &str| sandbox.waybill(&format!("render app c --digest-key-file key {flags}")).succeeds();
    assert_eq!(render("").stdout, render("").stdout);
    assert_ne!(render("").stdout, render("--set a=1").stdout);
    let certificate =
        "{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {a: {{ (genCA `a` 1).Cert | b64enc }}}}";
    sandbox.write("c/templates/c.yaml", certificate);
    assert!(!render("").stderr_has("Secret default/tls").stderr.contains("default/keys"));
}

#[test]
fn the_argo_plugin_takes_a_key_by_its_name() {
    let sandbox = chart("a: {{ randAlpha 9 }}");
    let plugin = |name: &str| {
        let parameters = format!(r#"[{{"name": "digest-key", "string": "{name}"}}]"#);
        sandbox
            .waybill("render app c --for argocd")
            .env("ARGOCD_APP_PARAMETERS", parameters)
            .env("WAYBILL_DIGEST_KEY_DIR", ".")
    };
    assert_eq!(
        plugin("key").succeeds().stdout,
        sandbox.waybill("render app c --digest-key-file key").succeeds().stdout
    );
    plugin("c/../key").fails().stderr_has("not a path");
}
