//! Charts as wholes, held against the real Helm: subcharts, values, files and what `template` prints.

use std::io::Write;

use flate2::write::GzEncoder;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::fixtures::{Edit, config_map};
use crate::yaml::seeded;

const SHOW_VALUES: &str = "chart: {{ .Chart.Name }}\nvalues: {{ toJson .Values }}\n";

fn chart(sandbox: &Sandbox, folder: &str, name: &str, dependencies: Value, defaults: Value) {
    let metadata = json!({"apiVersion": "v2", "name": name, "version": "1.2.0", "dependencies": dependencies});
    sandbox
        .write(format!("{folder}/Chart.yaml"), metadata.to_string())
        .write(format!("{folder}/values.yaml"), defaults.to_string())
        .write(format!("{folder}/templates/show.yaml"), SHOW_VALUES);
}

fn plain_chart() -> Sandbox {
    let sandbox = Sandbox::new();
    chart(&sandbox, "top", "top", json!([]), json!({}));
    sandbox
}

/// Both succeed with the same documents, or both fail.
#[track_caller]
fn same_as_helm(sandbox: &Sandbox, words: &str) -> Option<String> {
    let (ours, theirs) = (sandbox.waybill(words).run(), sandbox.helm(words).run());
    assert_eq!(ours.code, theirs.code, "{words}\nwaybill: {}\nhelm: {}", ours.stderr, theirs.stderr);
    let documents = |text: &str| {
        text.split("\n---\n")
            .map(|one| one.trim().to_owned())
            .filter(|one| !one.is_empty())
            .collect::<Vec<_>>()
            .join("\n---\n")
    };
    let [ours, expected] = [&ours.stdout, &theirs.stdout].map(|text| documents(&format!("\n{text}")));
    assert_eq!(ours, expected, "{words}");
    theirs.stderr.lines().all(|line| !line.starts_with("Error")).then_some(ours)
}

fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in entries {
        let mut header = tar::Header::new_old();
        // `set_path` would refuse the hostile ones.
        header.as_old_mut().name.as_mut_slice().write_all(path.as_bytes()).unwrap();
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, *content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn aliases_conditions_tags_and_imports_select_what_helm_selects() {
    let sandbox = Sandbox::new();
    let dependencies = json!([
        {"name": "db", "version": "^1", "alias": "main", "condition": "main.on,useMain", "import-values": ["shared"]},
        {"name": "db", "version": "1.x", "alias": "spare", "tags": ["extra", "more"],
         "import-values": [{"child": "port", "parent": "from.spare"}]},
        {"name": "old", "version": "9.x", "condition": "old.wanted"},
    ]);
    chart(&sandbox, "top", "top", dependencies, json!({"useMain": true, "kept": 1, "global": {"zone": "a"}}));
    let defaults = json!({"port": {"number": 1}, "exports": {"shared": {"kept": 2, "new": 3}}, "global": {"own": 1}});
    chart(
        &sandbox,
        "top/charts/db",
        "db",
        json!([{"name": "leaf", "version": "*", "condition": "leaf.wanted"}]),
        defaults,
    );
    chart(&sandbox, "top/charts/db/charts/leaf", "leaf", json!([]), json!({"wanted": false}));
    chart(&sandbox, "top/charts/old", "old", json!([]), json!({}));
    chart(&sandbox, "top/charts/unlisted", "unlisted", json!([]), json!({"a": 1}));
    chart(&sandbox, "top/charts/_ignored", "ignored", json!([]), json!({}));
    for values in [
        "a=1",
        "useMain=false",
        "useMain=false,main.on=true",
        "main.on=text,useMain=false",
        "tags.extra=false",
        "tags.extra=false,tags.more=true",
        "spare.leaf.wanted=true,global.zone=b,spare.global.zone=c",
        "old.wanted=false,unlisted.a=null,main.port=null",
    ] {
        assert!(same_as_helm(&sandbox, &format!("template r top --set {values}")).is_some());
    }
    assert!(same_as_helm(&sandbox, "template r top --set main=text").is_none());
}

fn tree(depth: u32) -> BoxedStrategy<Value> {
    let leaf = prop_oneof![Just(Value::Null), (0..9).prop_map(Value::from)].boxed();
    let child = if depth == 0 { leaf } else { prop_oneof![1 => leaf, 3 => tree(depth - 1)].boxed() };
    prop::collection::btree_map("[ab]", child, 0..3).prop_map(|map| map.into_iter().collect()).boxed()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 60, ..seeded(40) })]

    #[test]
    fn nulls_and_globals_pass_through_subcharts_as_in_helm(trees in prop::array::uniform8(tree(2)), listed: bool) {
        let [top, top_sub, top_global, sub, sub_global, user, user_sub, user_global] = trees;
        let with = |mut map: Value, key: &str, value: Value| { map[key] = value; map };
        let sandbox = Sandbox::new();
        let dependencies = if listed { json!([{"name": "sub", "version": "*"}]) } else { Value::Null };
        chart(&sandbox, "top", "top", dependencies, with(with(top, "sub", top_sub), "global", top_global));
        chart(&sandbox, "top/charts/sub", "sub", Value::Null, with(sub, "global", sub_global));
        let mut given = with(with(user, "sub", user_sub), "global", user_global);
        given.as_object_mut().unwrap().retain(|_, value| *value != json!({}));
        sandbox.write("given.json", given.to_string());
        same_as_helm(&sandbox, "template r top -f given.json");
    }
}

#[test]
fn documents_are_cut_sorted_and_selected_as_by_helm() {
    let sandbox = plain_chart();
    let hook =
        |kind: &str, events: &str| format!("kind: {kind}\nmetadata:\n  annotations:\n    helm.sh/hook: {events}\n");
    sandbox
        .write(
            "top/templates/z.yaml",
            "---\nkind: Zebra\n--- # note\nkind: Secret\n---kind: Apple\n---\n# only words\n---\n",
        )
        .write("top/templates/a/b.yaml", "\n\n  kind: Deployment\r\n---\r\nkind: Secret\r\ntext: |+\n  a\n\n")
        .write(
            "top/templates/hooks.yaml",
            [hook("Pod", "test"), hook("Job", "Pre-Install, post-delete"), hook("Pod", "crd-install")].join("---\n"),
        )
        .write("top/templates/NOTES.txt", "not: [yaml")
        .write("top/templates/_partial.yaml", "kind: Hidden")
        .write("top/crds/b/one.yaml", "kind: {{ verbatim }}\n")
        .write("top/crds/b-two.json", "{}")
        .write("top/crds/README.md", "words");
    for flags in
        ["", "--include-crds", "--no-hooks", "--skip-tests", "-s templates/z.yaml -s templates/a/*", "--wait --atomic"]
    {
        assert!(same_as_helm(&sandbox, &format!("template r top {flags}")).is_some());
    }
    assert!(same_as_helm(&sandbox, "template r top -s templates/none.yaml").is_none());

    sandbox.waybill("template r top --output-dir ours").succeeds();
    sandbox.helm("template r top --output-dir theirs").succeeds();
    assert_eq!(sandbox.read("ours/top/templates/z.yaml"), sandbox.read("theirs/top/templates/z.yaml"));
}

/// With enough templates for a second thread to parse them.
fn wide_chart() -> Sandbox {
    let sandbox = plain_chart();
    for index in 0..40 {
        sandbox.write(format!("top/templates/m{index}.yaml"), format!("kind: K\nplace: {{{{ add {index} 1 }}}}\n"));
    }
    sandbox
}

#[test]
fn any_file_can_define_or_be_included_whenever_it_is_parsed() {
    let sandbox = wide_chart();
    let names = ["late", "blocked", "top/templates/b.txt", "top/templates/_blank.tpl", "top/templates/_full.tpl"];
    let calls = names.map(|name| format!("# {{{{ include {name:?} . }}}}\n")).concat();
    let hidden =
        r#"{{ define "top/templates/_blank.tpl" }}kept{{ end }}{{ define "top/templates/_full.tpl" }}lost{{ end }}"#;
    sandbox.write("top/templates/z.yaml", format!("kind: Z\n{calls}{hidden}"));
    sandbox.write("top/templates/a.yaml", "{{ define `late` }}defined{{ end }}# {{ block `blocked` . }}inner{{ end }}");
    sandbox.write("top/templates/b.txt", "word: plain");
    sandbox.write("top/templates/_blank.tpl", " ");
    sandbox.write("top/templates/_full.tpl", "own");
    let output = same_as_helm(&sandbox, "template r top").unwrap();
    assert!(output.contains("# defined\n# inner\n# word: plain\n# kept\n# own"), "{output}");
}

#[test]
fn the_first_broken_template_is_reported_whether_it_ran_or_not() {
    let sandbox = wide_chart();
    sandbox.write("top/templates/_unused.tpl", "{{ nosuch }}");
    assert_eq!(same_as_helm(&sandbox, "template r top"), None);
    sandbox.write("top/templates/z.yaml", "{{ fail `ran first` }}");
    sandbox.waybill("template r top").fails().stderr_has("_unused.tpl:1");
    sandbox.write("top/templates/m7.yaml", "{{ if }}");
    sandbox.waybill("template r top").fails().stderr_has("m7.yaml:1");
}

#[test]
fn a_release_is_named_as_by_helm() {
    let sandbox = plain_chart();
    sandbox.write(
        "top/templates/show.yaml",
        "name: {{ .Release.Name }} {{ .Release.IsUpgrade }} {{ .Release.Namespace }}",
    );
    for words in ["top", "top -g", "top --name-template {{`AB`|lower}}-c", "x top --is-upgrade -n shop"] {
        assert!(same_as_helm(&sandbox, &format!("template {words}")).is_some());
    }
}

#[test]
fn helmignore_hides_what_it_hides_from_helm() {
    let sandbox = plain_chart();
    sandbox.write("top/templates/show.yaml", "files: {{ range $path, $_ := .Files }}{{ $path }} {{ end }}");
    for path in ["a.txt", "b.md", "docs/a.txt", "docs/deep/c.txt", "x/docs", ".hidden/a"] {
        sandbox.write(format!("top/{path}"), "text");
    }
    for rules in ["# none", "*.txt", "docs/", "/a.txt\r\ndocs/*/", "[a-b].??", "\u{feff}docs"] {
        sandbox.write("top/.helmignore", rules);
        assert!(same_as_helm(&sandbox, "template r top").is_some());
    }
    sandbox.write("top/.helmignore", "docs/**");
    assert!(same_as_helm(&sandbox, "template r top").is_none());
}

#[test]
fn charts_that_helm_refuses_are_refused() {
    let sandbox = plain_chart();
    for (metadata, cause) in [
        (json!({"version": "1.0.0"}), "name is missing"),
        (json!({"name": "../a", "version": "1.0.0"}), "is a path"),
        (json!({"name": "a", "version": "one"}), "not like 1.2.3"),
        (json!({"name": "a", "version": "1.0.0", "type": "library"}), "library chart"),
        (json!({"name": "a", "version": "1.0.0", "kubeVersion": "<1.20"}), "kubeVersion"),
        (
            json!({"name": "a", "version": "1.0.0", "dependencies": [{"name": "b"}]}),
            "found in Chart.yaml, but missing in charts/ directory: b",
        ),
    ] {
        sandbox.write("top/Chart.yaml", metadata.to_string());
        sandbox.helm("template r top").fails();
        sandbox.waybill("template r top").fails().stderr_has(cause);
    }
}

#[test]
fn a_vendor_suffix_does_not_make_kubernetes_a_prerelease() {
    let sandbox = plain_chart();
    sandbox.write("top/Chart.yaml", "{name: a, version: 1.0.0, kubeVersion: '>=1.30'}");
    assert!(same_as_helm(&sandbox, "template r top --kube-version v1.31.2-eks.1").is_some());
}

#[test]
fn metadata_is_understood_as_by_helm() {
    let sandbox = plain_chart();
    chart(&sandbox, "top/charts/db", "db", json!([]), json!({}));
    sandbox.write("top/templates/chart.yaml", "chart: {{ toJson .Chart }}").write("top/values.yaml", "wanted: false");
    for fields in [
        "apiversion: v2\nName: top\nVERSION: 1.0.0\nappversion: 2\nMaintainers: [{Name: a, URL: b}]",
        "name: top\nversion: 1.0.0\nappversion: first\nappVersion: second\nhome: first\nHome: second",
        "name: top\nversion: 1.0.0\nDependencies: [{Name: db, Version: 1.2.0, Alias: store}]",
        "name: top\nversion: 1.0.0\ndependencies: [{name: db, version: 1.2.0, Condition: wanted}]",
        "name: top\nversion: 1.0.0\napiVersion: ''\nappVersion: 20240101.1234\nkeywords: [1, ~, \"a\\u200bb\"]",
    ] {
        sandbox.write("top/Chart.yaml", fields);
        assert!(same_as_helm(&sandbox, "template r top").is_some(), "{fields}");
    }
    sandbox.write("top/Chart.yaml", "{name: top, version: 1.0.0, appversion: old}");
    sandbox.waybill("package top --app-version new").succeeds();
    assert!(same_as_helm(&sandbox, "template r top-1.0.0.tgz").unwrap().contains(r#""AppVersion":"new""#));
}

#[test]
fn archives_and_version_1_charts_render_like_folders() {
    let sandbox = Sandbox::new();
    let inner =
        archive(&[("db/Chart.yaml", b"{name: db, version: 1.0.0}"), ("db/templates/a.yaml", SHOW_VALUES.as_bytes())]);
    let outer = archive(&[
        ("top/Chart.yaml", b"{name: top, version: 1.0.0, appVersion: 1.10}"),
        ("top/requirements.yaml", b"dependencies: [{name: db, version: 1.0.0, alias: store}]"),
        ("top/templates/a.yaml", b"app: v{{ .Chart.AppVersion }} {{ .Chart.APIVersion }}"),
        ("top/charts/db-1.0.0.tgz", &inner),
    ]);
    sandbox.write("top.tgz", outer);
    assert!(same_as_helm(&sandbox, "template r top.tgz").unwrap().contains("chart: store"));
}

#[test]
fn a_hostile_or_damaged_archive_is_refused() {
    let sandbox = Sandbox::new();
    let whole = archive(&[("a/Chart.yaml", b"{name: a, version: 1.0.0}")]);
    sandbox.write("cut.tgz", &whole[..whole.len() - 6]).write("up.tgz", archive(&[("a/../../x", b"")]));
    sandbox.waybill("template r cut.tgz").fails().stderr_has("cannot unpack cut.tgz");
    sandbox.waybill("template r up.tgz").fails().stderr_has("leads outside");
}

#[test]
fn a_link_out_of_the_chart_is_reported() {
    let sandbox = plain_chart();
    sandbox.write("private", "text");
    std::os::unix::fs::symlink(sandbox.path("private"), sandbox.path("top/file")).unwrap();
    sandbox.waybill("template r top").succeeds().stderr_has("file links to");
}

#[test]
fn jinja_and_go_templates_share_a_chart_and_its_subcharts() {
    let sandbox = Sandbox::new();
    for (folder, name) in [("top", "top"), ("top/charts/sub", "sub")] {
        chart(&sandbox, folder, name, json!([]), json!({"word": name, "global": {"zone": name}}));
        let object = |name: &str, value: &str| {
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: {value}\n")
        };
        sandbox
            .write(
                format!("{folder}/templates/show.yaml"),
                object(&format!("{name}-go"), "go {{ .Values.word }} {{ .Values.global.zone }}"),
            )
            .write(
                format!("{folder}/templates/j.yaml.j2"),
                object(&format!("{name}-j2"), "j2 {{ values.word }} {{ values.global.zone }}"),
            );
    }
    for command in ["render", "template"] {
        let outcome = sandbox.waybill(&format!("{command} r top")).succeeds();
        outcome.stdout_has("go top top").stdout_has("j2 top top").stdout_has("go sub top").stdout_has("j2 sub top");
    }
}

#[test]
fn render_names_just_the_objects_that_differ_from_run_to_run() {
    let sandbox = Sandbox::new();
    let object = |api: &str, kind: &str, name: &str, word: &str| {
        format!("---\napiVersion: {api}\nkind: {kind}\nmetadata:\n  name: {name}\ndata:\n  word: {word}\n")
    };
    let map = |name: &str, word: &str| object("v1", "ConfigMap", name, word);
    let names = json!({"kind": "Region", "plural": "regions"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "regions.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names},
    });
    let mixed = [
        map("drawn", "{{ randAlpha 20 }}"),
        map("beside", "same"),
        object("example.com/v1", "Region", "wide", "same"),
        map("renamed-{{ randAlpha 20 | lower }}", "same"),
    ];
    sandbox
        .write("top/crds/region.json", crd.to_string())
        .write("top/templates/mixed.yaml", mixed.concat())
        .write("top/templates/dated.yaml", map("dated", "{{ now | date `2006` | quote }}"))
        .write("top/templates/fixed.yaml", map("fixed", "same"));

    let warning = sandbox.waybill("render r top").succeeds().stderr;

    let named: Vec<_> = warning.lines().filter_map(|line| line.strip_prefix("  ")?.split('-').next()).collect();
    assert_eq!(named, ["ConfigMap default/dated", "ConfigMap default/drawn", "ConfigMap default/renamed"], "{warning}");
}

#[test]
fn render_prints_only_the_hooks_of_an_install_or_upgrade() {
    let sandbox = plain_chart();
    let hook = |events: &str| config_map(events, "1").annotated("helm.sh/hook", events);
    let hooks = ["pre-install", "post-upgrade", "test", "pre-delete", "post-rollback"].map(hook);
    sandbox
        .write_objects("top/templates/show.yaml", &hooks.iter().chain([&config_map("main", "1")]).collect::<Vec<_>>());
    let rendered =
        sandbox.waybill("render r top").succeeds().stdout_has("name: pre-install").stdout_has("name: post-upgrade");
    rendered.never_says("name: test").never_says("pre-delete").never_says("post-rollback");
    sandbox.waybill("render r top --no-hooks").succeeds().never_says("helm.sh/hook");
}

#[test]
fn packing_under_a_new_version_keeps_the_spelling_of_numbers() {
    let sandbox = Sandbox::new();
    sandbox
        .write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0, appVersion: 1.10, annotations: {api: 2.0}}");
    sandbox.waybill("package c --version 2.0.0").succeeds();
    sandbox.helm("show chart c-2.0.0.tgz").succeeds().stdout_has("appVersion: \"1.10\"").stdout_has("api: \"2.0\"");
}
