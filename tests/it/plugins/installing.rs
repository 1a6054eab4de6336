//! `waybill plugin`.

use std::fs;

use super::*;
use crate::support::{FileServer, Serving};

const HOOKS: &str = "hooks: {install: 'echo installed $HELM_PLUGIN_NAME', update: echo updated,
    delete: 'echo deleted > $HOME/$HELM_PLUGIN_NAME; cat $HOME/$HELM_PLUGIN_NAME'}";

fn source(sandbox: &Sandbox, version: &str) {
    sandbox.write(
        "hello/plugin.yaml",
        format!("{{name: hi, version: {version}, command: $HELM_PLUGIN_DIR/run, {HOOKS}}}"),
    );
    sandbox.write_script("hello/run", &format!("echo {version}"));
}

fn shell(sandbox: &Sandbox, script: &str) {
    sandbox.command("sh").args(["-ec", script]).succeeds();
}

fn leftovers(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.path("data/plugins")).map_or(0, Iterator::count)
}

#[test]
fn each_program_runs_lists_and_removes_what_the_other_installed() {
    let sandbox = Sandbox::new();
    source(&sandbox, "1.0.0");
    for (one, other) in
        [(waybill as fn(&Sandbox, &str) -> Command, helm as fn(&Sandbox, &str) -> Command), (helm, waybill)]
    {
        one(&sandbox, "plugin add hello").succeeds().stdout_has("installed hi\nInstalled plugin: hi\n");
        other(&sandbox, "plugin install hello").fails().stderr_has("plugin already exists");
        assert_eq!(agreed(&sandbox, "hi"), "1.0.0\n");
        let [own, others] = [one, other].map(|program| program(&sandbox, "plugin ls").succeeds().stdout);
        assert_eq!(Vec::from_iter(own.split_whitespace()), Vec::from_iter(others.split_whitespace()));
        other(&sandbox, "plugin list --type getter/v1").succeeds().never_says("hi");
        other(&sandbox, "plugin rm hi").succeeds().stdout_has("deleted\nUninstalled plugin: hi\n");
        assert!(leftovers(&sandbox) == 0 && sandbox.path("hello/run").exists());
    }
    waybill(&sandbox, "plugin uninstall hi").fails().stderr_has("is not installed");
}

#[test]
fn an_archive_is_installed_only_if_its_signature_is_waived() {
    let sandbox = Sandbox::new();
    source(&sandbox, "1.0.0");
    shell(&sandbox, "mkdir site; tar czf site/nested.tgz hello; tar czf site/flat.tar.gz -C hello .");
    let server = FileServer::start(sandbox.path("site"), Serving::default());
    for source in ["site/nested.tgz", "site/flat.tar.gz", &format!("{}/nested.tgz?token=1", server.url)] {
        let install = |flags: &str| waybill(&sandbox, &format!("plugin install {source} {flags}"));
        install("").fails().stderr_has("cannot check the signature");
        install("--verify=false --version 2").fails().stderr_has("has version \"1.0.0\"");
        install("--verify=false --version ^1").succeeds();
        assert_eq!(agreed(&sandbox, "hi"), "1.0.0\n");
        waybill(&sandbox, "plugin update hi").fails().stderr_has("did not come from git");
        waybill(&sandbox, "plugin remove hi").succeeds();
        assert_eq!(leftovers(&sandbox), 0);
    }
    waybill(&sandbox, "plugin install hello --verify").fails().stderr_has("cannot check the signature");
}

#[test]
fn a_repository_gives_the_version_that_was_asked_for_and_updates() {
    let sandbox = Sandbox::new();
    let commit = |version: &str| {
        source(&sandbox, version);
        let git = "git -c user.name=a -c user.email=a@example.com";
        shell(&sandbox, &format!("cd hello; git init -q; git add .; {git} commit -qm a; git tag v{version}"));
    };
    ["1.2.0", "1.10.0", "2.0.0"].into_iter().for_each(commit);
    shell(&sandbox, "git -C hello branch old v1.2.0");
    let install = |flags: &str| {
        waybill(&sandbox, &format!("plugin install file://{} --verify=false {flags}", sandbox.path("hello").display()))
    };
    for (wanted, version) in [("v1.2.0", "1.2.0\n"), ("1.2.0", "1.2.0\n"), ("old", "1.2.0\n"), ("^1", "1.10.0\n")] {
        install(&format!("--version {wanted}")).succeeds();
        assert_eq!(agreed(&sandbox, "hi"), version);
        waybill(&sandbox, "plugin update hi").run().exited(i32::from(wanted != "old"));
        waybill(&sandbox, "plugin uninstall hi").succeeds();
    }
    install("--version 3").fails().stderr_has("no tag, branch or commit that fits");
    install("").succeeds();
    commit("2.1.0");
    waybill(&sandbox, "plugin up hi").succeeds().stdout_has("updated\nUpdated plugin: hi\n");
    assert_eq!(agreed(&sandbox, "hi"), "2.1.0\n");
    assert!(sandbox.path("data/plugins/hello/run").exists());
}

#[test]
fn a_failed_install_leaves_nothing() {
    let sandbox = Sandbox::new();
    for (manifest, cause) in [
        (WASM, "is a Wasm module"),
        ("{name: ../out}", "its name must be"),
        ("{name: a, hooks: {install: exit 3}}", "the install hook of plugin \"a\" failed"),
        ("[a]", "it is not a map"),
    ] {
        sandbox.write("bad/plugin.yaml", manifest);
        waybill(&sandbox, "plugin install bad").fails().stderr_has(cause);
        assert!(leftovers(&sandbox) == 0 && sandbox.path("bad/plugin.yaml").exists());
    }
    waybill(&sandbox, "plugin install .").fails().stderr_has("it has no plugin.yaml");
    waybill(&sandbox, "plugin install lost").fails().stderr_has("no such file or folder");
}
