//! SOPS without a cluster: reading values, and writing Secrets.

use std::fs;

use crate::support::Sandbox;
use crate::support::fixtures::*;

const FILE: &str = "out/secret_default_keys.yaml";
const RENDER: &str = "render app c --output-dir out";
const ONLY_DATA: &str = "encrypted_regex: '^(data|stringData)$'";

fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    let keys = object("v1", "Secret", "keys").with("stringData.password", "{{ .Values.motto }}");
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/values.yaml", "motto: hunter2");
    sandbox.write_objects("c/templates/a.yaml", &[&keys, &config_map("plain", "1")]);
    sandbox
}

fn repository() -> Sandbox {
    let sandbox = chart();
    sandbox.command("git").args(["init", "-q"]).succeeds();
    sandbox
}

#[test]
fn a_missing_program_or_key_is_an_error_that_names_the_file() {
    let sandbox = chart();
    sandbox.use_sops("").write_encrypted("v.yaml", "motto: planted-one");
    sandbox.waybill("template app c -f v.yaml").succeeds().stdout_has("planted-one");
    sandbox.waybill("template app c -f -").stdin(sandbox.read("v.yaml")).succeeds().stdout_has("planted-one");
    sandbox
        .waybill("template app c -f v.yaml")
        .env("PATH", "")
        .fails()
        .stderr_has("v.yaml: cannot run the program sops");
    fs::remove_file(sandbox.age_key()).unwrap();
    sandbox.waybill("template app c -f v.yaml").fails().stderr_has("cannot decrypt v.yaml").never_says("kind:");
}

#[test]
fn no_error_shows_a_decrypted_value() {
    let sandbox = chart();
    sandbox.use_sops("").write_encrypted("v.yaml", "motto: planted-one");
    for template in [
        "{{ fail .Values.motto }}",
        "kind: ConfigMap\nmotto: {{ .Values.motto }}: [",
        "{apiVersion: {{ .Values.motto }}/a/b, kind: A, metadata: {name: a}}",
    ] {
        sandbox.write("c/templates/b.yaml", template);
        for command in ["render app c", "lint --strict c", "lint --strict c -o json"] {
            sandbox.waybill(&format!("{command} -f v.yaml")).fails().never_says("planted");
        }
    }
    sandbox.write("c/values.schema.json", r#"{"properties": {"motto": {"enum": ["a"]}}}"#);
    sandbox.waybill("template app c -f v.yaml").fails().stderr_has("motto").never_says("planted");
}

#[test]
fn in_git_a_clear_secret_is_refused_unless_it_is_ignored_or_allowed() {
    let sandbox = repository();
    let template = "template app c --output-dir out";
    for command in [RENDER, template] {
        sandbox.waybill(command).fails().stderr_has("--plain-secrets");
        assert!(!sandbox.path("out").exists());
    }
    sandbox.use_sops("path_regex: elsewhere").waybill(RENDER).fails().stderr_has("no matching creation rules");
    sandbox.use_sops("encrypted_regex: '^name$'").waybill(RENDER).fails().stderr_has("leaves secret values out");
    sandbox.waybill(&format!("{RENDER} --plain-secrets")).succeeds();
    sandbox.write(".gitignore", "out").waybill(template).succeeds();
    sandbox.waybill(RENDER).succeeds();
    assert!(sandbox.read(FILE).contains("aHVudGVyMg=="));
}

#[test]
fn secrets_are_encrypted_by_the_rules_and_keep_their_bytes() {
    let sandbox = repository();
    let after = |flags: &str| {
        sandbox.waybill(&format!("{RENDER} {flags}")).succeeds();
        sandbox.read(FILE)
    };
    for rule in ["", ONLY_DATA] {
        let _ = fs::remove_dir_all(sandbox.use_sops(rule).path("out"));
        let first = after("");
        assert!(first.contains("ENC[") && !first.contains("aHVudGVyMg=="), "{first}");
        sandbox.tool("sops", &format!("--decrypt {FILE}")).succeeds().stdout_has("password: aHVudGVyMg==");
        assert_eq!(after(""), first);
        assert_ne!(after("--set motto=other"), first);
    }
    sandbox.tool("kustomize", "build out").succeeds().stdout_has("ENC[");

    // A job that has only the public key compares by the digest key.
    fs::remove_file(sandbox.write("key", "0123456789abcdef").age_key()).unwrap();
    let first = after("--digest-key-file key");
    assert_eq!(after("--digest-key-file key"), first);
    assert_ne!(after("--digest-key-file key --set motto=other"), first);
}

#[test]
fn an_encrypted_file_never_turns_clear_unasked() {
    let sandbox = chart();
    sandbox.use_sops(ONLY_DATA).waybill(RENDER).succeeds();
    sandbox.tool("sops", &format!("--encrypt --in-place {FILE}")).succeeds();
    let encrypted = sandbox.read(FILE);
    sandbox.waybill(RENDER).succeeds();
    assert_eq!(sandbox.read(FILE), encrypted);
    fs::remove_file(sandbox.path(".sops.yaml")).unwrap();
    sandbox.waybill(&format!("{RENDER} --set motto=other")).fails().stderr_has("no .sops.yaml");
    assert_eq!(sandbox.read(FILE), encrypted);
}

#[test]
fn a_decrypted_value_makes_any_object_secret() {
    let sandbox = repository();
    sandbox.use_sops("").write_encrypted("v.yaml", "motto: planted-one").use_sops(ONLY_DATA);
    sandbox.write_objects("c/templates/b.yaml", &[&config_map("copy", "{{ .Values.motto }}")]);
    sandbox.waybill(&format!("{RENDER} -f v.yaml")).succeeds();
    assert!(!sandbox.read("out/configmap_default_copy.yaml").contains("planted"));
    sandbox.write_objects("c/templates/b.yaml", &[&deployment("web", "{{ .Values.motto }}")]);
    sandbox.waybill(&format!("{RENDER} -f v.yaml")).fails().stderr_has("deployment.apps_default_web.yaml");
}
