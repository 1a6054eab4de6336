//! Post-renderers, without a cluster.

use serde_json::Value;
use waybill::internals::yaml;

use super::*;

const MAPS: &str = r#"# Kept for sed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: one # The first.
  labels: {a: b}
data:
  port: "PORT"
---
# Only a comment.
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    helm.sh/hook: pre-install
  name: hook
data:
  port: 'PORT'
"#;
const SERVICE: &str =
    "apiVersion: v1\nkind: Service\nmetadata:\n  annotations: {}\n  name: web\nspec:\n  ports:\n  - port: 80\n";

/// `pass` saves its input, and pipes it through its arguments.
fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    let manifest = v1("pass", "postrenderer", "runtimeConfig: {platformCommand: [{command: $HELM_PLUGIN_DIR/run}]}");
    plugin(&sandbox, "pass", &manifest, r#"cat > input.yaml; "$@" < input.yaml"#);
    sandbox
        .write("web/Chart.yaml", CHART)
        .write("web/crds/a.yaml", "kind: PORT\n")
        .write("web/templates/NOTES.txt", "Hi");
    sandbox.write("web/templates/maps.yaml", MAPS).write("web/templates/a-service.yaml", SERVICE);
    sandbox
}

fn through(words: &str) -> String {
    let arguments = String::from_iter(words.split(' ').map(|word| format!(" --post-renderer-args {word}")));
    format!("template a web --post-renderer pass{arguments}")
}

fn objects(stream: &str) -> Vec<Value> {
    yaml::read_json("stream", stream).unwrap()
}

#[test]
fn the_stream_and_the_output_are_helms() {
    let sandbox = chart();
    helm(&sandbox, &through("cat")).succeeds();
    let stream = sandbox.read("input.yaml");
    waybill(&sandbox, &through("cat")).succeeds();
    assert_eq!(sandbox.read("input.yaml"), stream);

    sandbox.write_script("add", "cat; printf -- '---\\napiVersion: v1\\nkind: Secret\\nmetadata:\\n  name: new\\n'");
    sandbox.write_script("kustomized", &format!("{} build .", crate::support::installed("kustomize").display()));
    sandbox.write("kustomization.yaml", "{resources: [input.yaml], namePrefix: x-, labels: [{pairs: {team: a}}]}");
    for (words, flags, sign) in [
        ("sed -e s/PORT/80/", "--include-crds", "kind: PORT"),
        ("./add", "", "# Source: generated-by-postrender-3.yaml"),
        ("./kustomized", "", "name: x-hook"),
        ("./kustomized", "--no-hooks -s templates/maps.yaml", "name: x-one"),
    ] {
        assert!(agreed(&sandbox, &format!("{} {flags}", through(words))).contains(sign));
    }
}

#[test]
fn any_style_gives_helms_objects() {
    let sandbox = chart();
    let map = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: 'on'}}}}");
    let shared = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n    name: d\n\n    annotations:\n        a: |\n          b:\ndata: {}";
    let documents =
        [map("a"), format!("apiVersion: v1\nkind: List\nitems: [{}, {}]", map("b"), map("c")), shared.into()];
    sandbox.write("web/templates/it's.yaml", documents.join("\n---\n"));
    let [own, helms] = [waybill, helm].map(|program| program(&sandbox, &through("cat")).succeeds().stdout);
    assert_eq!(objects(&own), objects(&helms));
    assert_eq!(own.matches("# Source: web/templates/it's.yaml").count(), 4);
}

#[test]
fn a_program_gets_jinja_objects_and_plain_manifests_too() {
    let sandbox = chart();
    let sed = "--post-renderer sed --post-renderer-args s/PORT/80/";
    sandbox.write("plain.yaml", MAPS).write("jinja/templates/a.yaml.j2", MAPS.replace("# Only a comment.\n---\n", ""));
    for package in ["web", "plain.yaml", "jinja"] {
        let printed = sandbox.waybill(&format!("template a {package} {sed}")).succeeds().never_says("postrender");
        assert_eq!(printed.never_says("PORT").stdout.matches("kind: ConfigMap").count(), 2);
    }
    let own = |flags: &str| {
        sandbox.waybill(&format!("render a {flags}")).arg(crate::support::repository("")).succeeds().stdout
    };
    assert_eq!(own("--post-renderer cat"), own(""));
    sandbox.waybill(&format!("render a plain.yaml {sed}")).succeeds().stdout_has("port: \"80\"");
}

#[test]
fn a_large_stream_does_not_stall() {
    let sandbox = chart();
    sandbox.write("web/templates/big.yaml", format!("{SERVICE}big: {{{{ repeat 1000000 `a` }}}}\n"));
    assert!(sandbox.waybill("template a web --post-renderer cat").succeeds().stdout.len() > 1_000_000);
}

#[test]
fn a_post_renderer_that_fails_prints_nothing_and_no_secret() {
    let sandbox = chart();
    sandbox.write("web/templates/secret.yaml", "kind: Secret\nstringData: {a: {{ .Values.password }}}\n");
    plugin(&sandbox, "wasm", &WASM.replace("cli/", "postrenderer/"), "");
    for (script, cause) in [
        ("echo no good >&2; cat >&2; exit 3", "no good"),
        ("echo", "printed nothing"),
        ("echo text", "is not a map"),
        ("cat; echo '  : ['", "invalid YAML"),
    ] {
        sandbox.write_script("broken", script);
        let outcome = sandbox.waybill("template a web --post-renderer ./broken --set password=planted-word").fails();
        assert_eq!(outcome.stderr_has(cause).never_says("planted-word").stdout, "");
    }
    waybill(&sandbox, "template a web --post-renderer no-such").fails().stderr_has("cannot run no-such");
    waybill(&sandbox, "template a web --post-renderer wasm").fails().stderr_has("is a Wasm module");
    waybill(&sandbox, "template a web --post-renderer cat --post-renderer cat").fails().stderr_has("twice");
}
