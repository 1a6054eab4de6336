//! `review`, without a cluster.

use serde_json::{Value, json};

use super::argo::application;
use super::flux::{helm_release, kustomization};
use super::*;
use crate::support::fixtures::*;

fn review(sandbox: &Sandbox, words: &str) -> Command {
    with_kustomize(sandbox.waybill(&format!("review --base HEAD --offline {words}")))
}

/// Each change as `ACTION KIND NAME`.
fn changes(sandbox: &Sandbox, path: &str) -> Vec<String> {
    let report = review(sandbox, &format!("{path} -o json")).succeeds().json();
    let words = |change: &Value| ["action", "kind", "name"].map(|key| change[key].as_str().unwrap()).join(" ");
    report["changes"].as_array().unwrap().iter().map(words).collect()
}

/// A committed repository whose Applications `a` and `b` are these plain objects.
fn with_apps(a: &[&Value], b: &[&Value]) -> Sandbox {
    let sandbox = checkout();
    let apps = ["a", "b"].map(|name| application(name, json!({"path": name})));
    sandbox
        .write_objects("root.yaml", &apps.each_ref())
        .write_objects("a/all.yaml", a)
        .write_objects("b/all.yaml", b)
        .commit();
    sandbox
}

#[test]
fn a_change_is_found_by_whichever_way_it_reaches_a_release() {
    let sandbox = checkout();
    let helm = json!({"valueFiles": ["../../prod.yaml"], "valuesObject": {"own": 1}});
    let apps = [
        application("web", json!({"path": "charts/web", "helm": helm})),
        application("built", json!({"path": "overlay"})),
    ];
    let dependency = "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}";
    sandbox
        .write_objects("root.yaml", &[&application("root", json!({"path": "apps"}))])
        .write_objects("apps/all.yaml", &apps.each_ref())
        .write("prod.yaml", "a: 1")
        .write("charts/web/Chart.yaml", dependency)
        .write(
            "charts/web/templates/file.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: file}, data: {a: x{{ .Files.Get `linked` }} }}",
        )
        .write("target", "1")
        .write("charts/lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0}")
        .write_objects("charts/lib/templates/a.yaml", &[&config_map("lib", "1")])
        .write("overlay/kustomization.yaml", "resources: [../common]")
        .write(
            "common/kustomization.yaml",
            "configMapGenerator: [{name: made, envs: [vars], options: {disableNameSuffixHash: true}}]",
        )
        .write("common/vars", "A=1");
    std::os::unix::fs::symlink("../../target", sandbox.path("charts/web/linked")).unwrap();
    sandbox.commit();
    review(&sandbox, "root.yaml --exit-code").succeeds().stdout_has("No changes");

    for (file, old, new, expected) in [
        ("prod.yaml", "1", "2", "changed ConfigMap web"),
        ("charts/web/values.yaml", "1", "2", "changed ConfigMap web"),
        ("target", "1", "2", "changed ConfigMap file"),
        ("charts/lib/templates/a.yaml", "\"1\"", "\"2\"", "changed ConfigMap lib"),
        ("common/vars", "1", "2", "changed ConfigMap made"),
        ("apps/all.yaml", "\"own\": 1", "\"own\": 2", "changed Application web, changed ConfigMap web"),
    ] {
        let before = sandbox.read(file);
        assert_eq!(changes(sandbox.write(file, before.replace(old, new)), "root.yaml").join(", "), expected, "{file}");
        review(&sandbox, "root.yaml --exit-code").run().exited(2);
        sandbox.write(file, before);
    }
    assert_eq!(sandbox.command("git").args(["status", "--porcelain", "--ignored"]).succeeds().stdout, "");
}

#[test]
fn a_stack_file_flux_and_a_folder_of_manifests_are_reviewed_too() {
    let sandbox = checkout();
    sandbox
        .write("waybill.yaml.j2", "{name: s, releases: [{name: {{ values.name }}, package: charts/web}]}")
        .write("env.yaml", "name: shop")
        .write_objects("cluster/all.yaml", &[&kustomization("app", "app")])
        .write_objects("app/all.yaml", &[&helm_release("flux")])
        .write_objects("rendered/all.yaml", &[&config_map("old", "1")])
        .commit();
    sandbox.write("charts/web/values.yaml", "size: 2").write_objects("rendered/all.yaml", &[&config_map("new", "1")]);
    assert_eq!(changes(&sandbox, "-f env.yaml"), ["changed ConfigMap shop"]);
    assert_eq!(changes(&sandbox, "cluster"), ["changed ConfigMap flux"]);
    assert_eq!(changes(&sandbox, "rendered"), ["created ConfigMap new", "deleted ConfigMap old"]);
    assert_eq!(
        changes(sandbox.write("env.yaml", "name: mall"), "-f env.yaml"),
        ["created ConfigMap mall", "deleted ConfigMap shop"]
    );
    assert_eq!(changes(sandbox.write_objects("fresh/a.yaml", &[&service("a")]), "fresh"), ["created Service a"]);
    review(&sandbox, "missing").fails().stderr_has("neither side");
    sandbox.waybill("review rendered --base nowhere").fails().stderr_has("no revision \"nowhere\"");
}

#[test]
fn random_and_time_values_are_no_change() {
    let sandbox = checkout();
    let calls = "{{ randAlphaNum 9 }} {{ uuidv4 }} {{ now | date `15:04:05.000` }} {{ (genCA `a` 1).Cert | sha1sum }} {{ htpasswd `a` `b` }}";
    let template = manifests(&[&config_map("random", calls)]);
    sandbox
        .write_objects("root.yaml", &[&application("web", json!({"path": "charts/web"}))])
        .write("charts/web/templates/r.yaml", &template)
        .commit();
    sandbox
        .write("charts/web/templates/r.yaml", format!("# {{{{ randAlphaNum 9 }}}}\n{template}"))
        .write("charts/web/values.yaml", "size: 2");
    assert_eq!(changes(&sandbox, "root.yaml"), ["changed ConfigMap web"]);
}

#[test]
fn the_summary_leads_and_equal_changes_show_once() {
    let reads = deployment("reader", "r:1")
        .with("spec.template.spec.containers.0.envFrom", [json!({"configMapRef": {"name": "settings"}})]);
    let labelled = |version: &str| service("web").with("metadata.labels", json!({"helm.sh/chart": version}));
    let sandbox = with_apps(
        &[&deployment("one", "web:1"), &reads, &config_map("settings", "1")],
        &[&deployment("two", "web:1"), &labelled("web-1")],
    );
    let new = |name: &str| {
        deployment(name, "web:2").with("spec.template.spec.containers.0.env", [json!({"name": "ME", "value": name})])
    };
    sandbox
        .write_objects("a/all.yaml", &[&new("one"), &reads, &config_map("settings", "2")])
        .write_objects("b/all.yaml", &[&new("two"), &labelled("web-2")]);
    insta::assert_snapshot!(review(&sandbox, "root.yaml").succeeds().stdout);
}

#[test]
fn data_that_leaves_is_an_error_unless_it_is_accepted_marked_or_moved() {
    for (object, flag) in [
        (crd("example.test", "Widget"), "--with-crds"),
        (namespace("shop"), "--with-namespaces"),
        (claim("data"), "--with-volumes"),
    ] {
        let sandbox = with_apps(&[&object], &[]);
        sandbox.write("a/all.yaml", "");
        review(&sandbox, "root.yaml").fails().stdout_has(object.name()).stdout_has(flag);
        review(&sandbox, &format!("root.yaml {flag}")).succeeds();
        sandbox.write_objects("b/all.yaml", &[&object]);
        assert_eq!(changes(&sandbox, "root.yaml"), [format!("moved {}", object.title())]);

        // Flux's mark means nothing to Argo CD.
        for (key, value, code) in [
            ("argocd.argoproj.io/sync-options", "Prune=false", 0),
            ("kustomize.toolkit.fluxcd.io/prune", "disabled", 1),
        ] {
            let sandbox = with_apps(&[&object.annotated(key, value)], &[]);
            review(sandbox.write("a/all.yaml", ""), "root.yaml")
                .run()
                .exited(code)
                .stdout_has(["1 warning", "1 error"][code as usize]);
        }
    }
}

#[test]
fn only_new_problems_count() {
    let (broken, web) = (service("old").with("spec.prots", 1), deployment("web", "web:1"));
    let sandbox = with_apps(&[&broken, &web], &[&config_map("theirs", "1")]);
    let with = |objects: &[&Value], flags: &str| {
        review(sandbox.write_objects("a/all.yaml", objects), &format!("root.yaml {flags}"))
    };
    with(&[&broken.with("spec.ports.0.port", 81), &web], "").succeeds();
    with(&[&broken, &web.with("spec.replica", 2)], "").fails().stdout_has("spec.replica").never_says("prots");

    let selecting = web.with("spec.selector.matchLabels.app", "x").with("spec.template.metadata.labels.app", "x");
    with(&[&broken, &selecting], "").fails().stdout_has("spec.selector: field is immutable");
    with(&[&broken, &selecting], "--recreate").succeeds();
    with(&[&broken, &web, &config_map("theirs", "2")], "").fails().stdout_has("has this object too");
    with(&[&broken, &web, &config_map("theirs", "2")], "--take-ownership").succeeds();
}

#[test]
fn a_release_that_breaks_is_an_error_and_deletes_nothing() {
    let sandbox = checkout();
    let apps = [application("data", json!({"path": "data"})), application("far", json!({"path": "absent"}))];
    sandbox
        .write_objects("root.yaml", &[&application("root", json!({"path": "apps"}))])
        .write_objects("apps/all.yaml", &apps.each_ref());
    sandbox.write_objects("data/all.yaml", &[&claim("data")]).commit();
    review(&sandbox, "root.yaml").succeeds().stdout_has("1 release not reviewed");
    review(sandbox.write("apps/all.yaml", "apiVersion: v1\nkind: a\nmetadata: ["), "root.yaml")
        .fails()
        .stdout_has("apps/all.yaml")
        .never_says("deleted");
}

#[test]
fn a_crd_is_summed_up_and_held_against_the_repositorys_resources() {
    let with = |fields: Value| crd_with_fields("example.test", "Widget", fields);
    let old = with(json!({"size": {"type": "integer"}, "tags": {"type": "object"}, "gone": {"type": "string"}}));
    let new = with(
        json!({"size": {"type": "integer", "description": "prose"}, "tags": {"type": "array", "items": {"type": "string"}}, "more": {"type": "string"}}),
    );
    let sandbox = with_apps(&[&old], &[&resource(&old, "one")]);
    review(sandbox.write_objects("a/all.yaml", &[&new]), "root.yaml")
        .succeeds()
        .stdout_has("1 warning")
        .stdout_has(
            "- spec.tags changes from a map to a list (v1)\n- spec.gone is dropped (v1)\n+ spec.more is added (v1)",
        )
        .never_says("prose");

    let sandbox = with_apps(&[&old], &[&resource(&old, "one").with("spec.tags", json!({}))]);
    review(sandbox.write_objects("a/all.yaml", &[&new]), "root.yaml").fails().stdout_has("Widget apps/one");
}

#[test]
fn secrets_stay_hidden_and_an_encrypted_file_needs_no_key() {
    let sandbox = checkout();
    sandbox
        .use_sops("")
        .write_encrypted("secrets.yaml", "token: first-token")
        .write_objects("plain/a.yaml", &[&secret("login", "first-word")]);
    sandbox
        .write(
            "waybill.yaml",
            "{name: s, releases: [{name: a, package: charts/web, values: [secrets.yaml]}, {name: b, package: plain}]}",
        )
        .commit();
    sandbox.write_encrypted("secrets.yaml", "token: other-token");
    sandbox.write_objects("plain/a.yaml", &[&secret("login", "other-word"), &config_map("copy", "is other-word")]);
    for layout in ["text", "json", "markdown"] {
        let report = review(&sandbox, &format!("-o {layout}"))
            .succeeds()
            .stdout_has("encrypted file secrets.yaml changes")
            .stdout_has("(hidden, changed)");
        ["-token", "-word", "b3RoZXItd29yZA"].into_iter().fold(report, |report, value| report.never_says(value));
    }
}

#[test]
fn a_change_cannot_read_outside_the_repository() {
    let (sandbox, outside) = (checkout(), Sandbox::new());
    let private = outside.write_objects("private.yaml", &[&config_map("private", "hunter2")]).path("private.yaml");
    sandbox
        .write("waybill.yaml", "{name: s, releases: []}")
        .write("patch.yaml", json!({"patches": [{"path": private}]}).to_string())
        .commit();
    std::os::unix::fs::symlink(&private, sandbox.path("link.yaml")).unwrap();
    let entry = json!({"name": "a", "package": "charts/web"});
    for entry in [
        entry.with("package", json!(private)),
        entry.with("values", json!([private])),
        entry.with("values", ["link.yaml"]),
        entry.with("patches", ["patch.yaml"]),
    ] {
        sandbox.write("waybill.yaml", json!({"name": "s", "releases": [entry]}).to_string());
        review(&sandbox, "").fails().stdout_has("outside the repository").never_says("hunter2");
    }
    review(&sandbox, "link.yaml").fails().never_says("hunter2");
}

#[test]
fn markdown_fits_a_comment_and_keeps_text_as_text() {
    let sandbox = with_apps(&[&claim("data")], &[]);
    let hostile = "````\n</details><img src=x> @everyone\n/merge\n";
    let many = Vec::from_iter((0..200).map(|index| config_map(&format!("m{index}"), &hostile.repeat(index + 1))));
    let comment =
        review(sandbox.write_objects("a/all.yaml", &Vec::from_iter(&many)), "root.yaml -o markdown").fails().stdout;
    assert!((50_000..=65_536).contains(&comment.len()) && comment.contains("Left out for length"));
    assert!(comment.find("**Error**").unwrap() < comment.find("<details>").unwrap());
    let mut fence = None;
    for line in comment.lines() {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            Some(length) => {
                fence = fence.filter(|_| line.trim().len() < length || !line.trim().bytes().all(|it| it == b'`'))
            }
            None if ticks >= 3 => fence = Some(ticks),
            None => assert!(!["<img", "@", "/merge"].iter().any(|it| line.contains(it)), "{line}"),
        }
    }
    assert_eq!(fence, None);
}

#[test]
fn flux_uninstalls_a_release_that_is_renamed() {
    let sandbox = checkout();
    sandbox
        .write_objects("charts/web/templates/claim.yaml", &[&claim("data")])
        .write_objects("flux.yaml", &[&helm_release("db")])
        .commit();
    for (renamed, code) in [
        (helm_release("new"), 1),
        (helm_release("db").with("spec.releaseName", "new"), 1),
        (helm_release("db").with("spec.releaseName", "db"), 0),
    ] {
        let said = review(sandbox.write_objects("flux.yaml", &[&renamed]), "flux.yaml").run().exited(code);
        assert_eq!(said.stdout.contains("apps/data would be deleted"), code == 1);
    }
}

#[test]
fn a_kustomizations_own_settings_count_and_an_old_failure_does_not() {
    let (sandbox, web) = (checkout(), deployment("web", "web:1"));
    let app = kustomization("app", "app").with("spec.force", true).with("spec.prune", false);
    let broken = kustomization("broken", "broken").with("spec.targetNamespace", "a");
    sandbox
        .write_objects("flux.yaml", &[&app, &broken])
        .write("broken/kustomization.yaml", "resources: [missing.yaml]");
    sandbox.write_objects("app/all.yaml", &[&web, &claim("data")]).commit();
    sandbox.write_objects(
        "app/all.yaml",
        &[&web.with("spec.selector.matchLabels.app", "x").with("spec.template.metadata.labels.app", "x")],
    );
    review(&sandbox, "flux.yaml").succeeds().stdout_has("0 errors, 1 warning").stdout_has("1 release not reviewed");
    review(sandbox.write_objects("flux.yaml", &[&app]), "flux.yaml")
        .succeeds()
        .stdout_has("what that deletes is not known");
}

#[test]
fn the_base_gets_downloaded_dependencies_and_the_releases_that_the_work_tree_chooses() {
    let sandbox = checkout();
    let chart = "{apiVersion: v2, name: db, version: 1.0.0, dependencies: [{name: web, version: 1.10.0, repository: 'https://charts.test'}]}";
    let stack = "{name: s, releases: [{name: db, package: db, labels: {tier: old}}]}";
    sandbox
        .write("db/Chart.yaml", chart)
        .write(".gitignore", "*.tgz")
        .write_objects("db/templates/a.yaml", &[&claim("data")]);
    sandbox.write("waybill.yaml", stack).commit().waybill("package charts/web -d db/charts").succeeds();
    assert_eq!(changes(sandbox.write("waybill.yaml", stack.replace("old", "new")), "-l tier=old"), [""; 0]);
    review(sandbox.write("db/templates/a.yaml", ""), "").fails().stdout_has("default/data would be deleted");
}

#[test]
fn no_secret_shows_in_inline_values_a_malformed_secret_or_kustomizes_error() {
    let (sandbox, release) = (checkout(), |password: &str| helm_release("db").with("spec.values.password", password));
    sandbox.write_objects("flux/a.yaml", &[&release("hunter2-old")]).commit();
    let nested = secret("a", "").with("stringData.password", json!({"inner": "hunter2-nested"}));
    sandbox.write_objects("flux/a.yaml", &[&release("hunter2-new"), &nested, &kustomization("app", "app")]);
    sandbox.write("app/kustomization.yaml", "secretGenerator: [{name: a, literals: [a=hunter2-literal, b]}]");
    review(&sandbox, "flux").fails().stdout_has("KEY=VALUE").stdout_has("spec.values.password").never_says("hunter2");
}
