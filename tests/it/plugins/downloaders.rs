//! Plugins that download values, charts and indexes.

use super::*;
use crate::support::{FileServer, Serving};

const OLD: &str = "{name: shelf, command: $HELM_PLUGIN_DIR/run, downloaders: [{command: run get, protocols: [shelf]}]}";
/// Serves `shelf://HOST/PATH` from `site/PATH`, and logs each call.
const SERVE: &str = r#"echo "$# $5 $HELM_PLUGIN_USERNAME $HELM_PLUGIN_PASSWORD" >> calls
path=${5#*://*/}; cat "site/${path%%\?*}""#;
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {{ toJson .Values }}\n";

fn published() -> Sandbox {
    let sandbox = Sandbox::new();
    plugin(&sandbox, "shelf", OLD, SERVE);
    sandbox.write("web/Chart.yaml", CHART).write("web/templates/a.yaml", TEMPLATE);
    sandbox.helm("package web -d site").succeeds();
    sandbox.helm("repo index site").succeeds();
    sandbox
}

fn calls(sandbox: &Sandbox) -> String {
    let calls = sandbox.read("calls");
    sandbox.write("calls", "");
    calls
}

#[test]
fn values_come_through_both_forms_of_plugin() {
    let sandbox = published();
    let config = "config: {protocols: [echo+raw]},
        runtimeConfig: {protocolCommands: [{protocols: [echo+raw], platformCommand: [{command: run, args: [$HOME]}]}]}";
    plugin(&sandbox, "echo", &v1("echo", "getter", config), r#"printf '%s|' "$@" "$HELM_NAMESPACE""#);
    sandbox.write("site/v.yaml", "size: big");
    let printed =
        agreed(&sandbox, "template a web -n shop -f shelf://host/v.yaml --set-file b=echo+raw:///a/../key?file#part");
    assert!(printed.contains(r#"{"b":"$HOME||||echo+raw:///a/../key?file#part|shop|","size":"big"}"#), "{printed}");

    waybill(&sandbox, "template a web -f shelf://host/none").fails().stderr_has("plugin \"shelf\" failed");
    waybill(&sandbox, "template a web -f vault://v").fails().stderr_has("no plugin downloads vault://");
}

#[test]
fn an_old_plugin_is_a_command_and_a_downloader_at_once() {
    let sandbox = published();
    sandbox.write("site/a", "found");
    waybill(&sandbox, "shelf 1 2 3 4 shelf://host/a").succeeds().stdout_has("found");
}

#[test]
fn charts_repositories_and_dependencies_come_through_a_plugin() {
    let sandbox = published();
    agreed(&sandbox, "template a shelf://host/web-1.0.0.tgz");
    calls(&sandbox);
    waybill(&sandbox, "repo add shelf shelf://git@host/?ref=v1 --username me --password hunter2").succeeds();
    waybill(&sandbox, "template a shelf/web --content-cache empty").succeeds().stdout_has("ConfigMap");
    assert_eq!(
        calls(&sandbox),
        "5 shelf://git@host/index.yaml?ref=v1 me hunter2\n5 shelf://git@host/web-1.0.0.tgz?ref=v1 me hunter2\n"
    );
    agreed(&sandbox, "template a shelf/web");

    let dependencies = "dependencies: [{name: web, version: ^1, repository: 'shelf://other/'}]";
    sandbox.write("app/Chart.yaml", format!("{{apiVersion: v2, name: app, version: 1.0.0, {dependencies}}}"));
    waybill(&sandbox, "dependency update app").succeeds();
    assert!(agreed(&sandbox, "template a app").contains("app/charts/web/templates/a.yaml"));
}

#[test]
fn a_login_does_not_follow_an_index_to_a_plugin() {
    let sandbox = published();
    sandbox.helm("repo index site --url shelf://host").succeeds();
    let server = FileServer::start(sandbox.path("site"), Serving::default());
    waybill(&sandbox, &format!("pull web --repo {} --username me --password hunter2", server.url)).succeeds();
    assert_eq!(calls(&sandbox), "5 shelf://host/web-1.0.0.tgz  \n");
}

#[test]
fn no_chart_brings_a_plugin() {
    let sandbox = Sandbox::new();
    let lists = "dependencies: [{name: web, version: ^1, repository: 'shelf://host/'}]";
    sandbox.write("app/Chart.yaml", format!("{{apiVersion: v2, name: app, version: 1.0.0, {lists}}}"));
    sandbox.write("app/plugins/shelf/plugin.yaml", OLD).write_script("app/plugins/shelf/run", SERVE);
    waybill(&sandbox, "template a app --dependency-update").fails().stderr_has("no plugin downloads shelf://");
    assert!(!sandbox.path("data").exists() && !sandbox.path("calls").exists());
}
