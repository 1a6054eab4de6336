//! Plugins that add a command, and the variables that they get.

use super::*;

const SHOW: &str = r#"printf '[%s]' "$@" "$HELM_NAMESPACE" "$HELM_KUBECONTEXT" "$KUBECONFIG" "$HELM_DEBUG" \
    "$HELM_REPOSITORY_CONFIG" "$HELM_PLUGIN_NAME" "$HELM_PLUGIN_DIR""#;
const TEAM: &str =
    "{apiVersion: v1, kind: Config, current-context: a, clusters: [{name: c, cluster: {server: 'SERVER'}}],
    contexts: [{name: a, context: {cluster: c, namespace: team}}, {name: b, context: {cluster: c, namespace: other}}]}";

fn with_contexts() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("team", TEAM.replace("SERVER", &Sandbox::unreachable_server()));
    sandbox
}

#[test]
fn a_command_gets_the_arguments_and_variables_that_helm_gives() {
    let sandbox = with_contexts();
    plugin(&sandbox, "a folder", "{name: old, command: '$HELM_PLUGIN_DIR/run ${HELM_PLUGIN_NAME}x $UNSET $1'}", SHOW);
    plugin(&sandbox, "deaf", "{name: deaf, ignoreFlags: true, command: $HELM_PLUGIN_DIR/run}", SHOW);
    let commands = "runtimeConfig: {platformCommand: [{command: 'false'}, {os: plan9, command: 'false'},
        {os: linux, command: $HELM_PLUGIN_DIR/run, args: [a b, n, $HELM_NAMESPACE]},
        {os: darwin, command: $HELM_PLUGIN_DIR/run, args: [a b, n, $HELM_NAMESPACE]}]}";
    plugin(&sandbox, "new", &v1("new", "cli", commands), SHOW);
    for name in ["old", "deaf", "new"] {
        for words in [
            "NAME",
            "NAME --help -f $HOME -- x",
            "NAME one -n shop --debug two --repository-config=r.yaml",
            "--kubeconfig team NAME one",
            "--kube-context b NAME --kubeconfig=team --set a=1",
        ] {
            assert!(agreed(&sandbox, &words.replace("NAME", name)).contains(&format!("[{name}]")));
        }
    }
}

#[test]
fn a_command_has_the_streams_and_the_exit_code_and_can_call_back() {
    let sandbox = Sandbox::new();
    let script = r#"cat; "$HELM_BIN" --version; "$HELM_BIN" env HELM_NAMESPACE; echo sorry >&2; exit 7"#;
    plugin(&sandbox, "back", "{name: back, command: $HELM_PLUGIN_DIR/run}", script);
    let outcome = waybill(&sandbox, "back -n shop").stdin("given\n").run().exited(7).stderr_has("sorry");
    assert_eq!(outcome.stdout, format!("given\nwaybill {}\nshop\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn built_in_commands_win_and_plugins_can_be_switched_off() {
    let sandbox = Sandbox::new();
    for name in ["diff", "ls", "extra"] {
        plugin(&sandbox, name, &format!("{{name: {name}, command: $HELM_PLUGIN_DIR/run}}"), "echo planted");
    }
    waybill(&sandbox, "diff --no-such-flag").fails().never_says("planted");
    waybill(&sandbox, "ls --no-such-flag").fails().never_says("planted");
    waybill(&sandbox, "extra").succeeds().stdout_has("planted");
    waybill(&sandbox, "extra").env("HELM_NO_PLUGINS", "1").fails().never_says("planted");
    waybill(&sandbox, "extra").env("HELM_PLUGINS", "elsewhere").fails().never_says("planted");
    sandbox.waybill("extra").env("HELM_PLUGINS", "elsewhere:data/plugins").succeeds().stdout_has("planted");
    waybill(&sandbox, "aply").fails().stderr_has("apply");
}

#[test]
fn a_plugin_that_cannot_run_is_explained() {
    let sandbox = Sandbox::new();
    plugin(&sandbox, "wasm", WASM, "");
    plugin(&sandbox, "broken", "{apiVersion: v9, name: broken}", "");
    plugin(&sandbox, "far", "{name: far, platformCommand: [{os: plan9, command: x}]}", "");
    plugin(&sandbox, "gone", "{name: gone, command: $HELM_PLUGIN_DIR/lost}", "");
    plugin(&sandbox, "one", "{name: twin, command: x}", "");
    plugin(&sandbox, "two", "{name: twin, command: x}", "");
    for (name, cause) in [
        ("wasm", "is a Wasm module"),
        ("broken", "apiVersion \"v9\" is unknown"),
        ("far", "no command for this platform"),
        ("gone", "gone/lost"),
        ("twin", "two plugins are named"),
    ] {
        waybill(&sandbox, name).fails().stderr_has(cause);
    }
}

#[test]
fn env_prints_what_helm_does() {
    let sandbox = with_contexts();
    let is_shared = |line: &&str| !line.starts_with("HELM_BIN=") && !line.starts_with("HELM_KUBE");
    for words in ["env", "env --kubeconfig team --debug --registry-config logins", "-n shop env"] {
        let [own, helms] = [sandbox.waybill(words), sandbox.helm(words)].map(|it| it.succeeds().stdout);
        assert_eq!(Vec::from_iter(own.lines().filter(is_shared)), Vec::from_iter(helms.lines().filter(is_shared)));
    }
    assert!(agreed(&sandbox, "env HELM_PLUGINS").ends_with("data/plugins\n"));
    assert_eq!(agreed(&sandbox, "env UNKNOWN"), "\n");
}
