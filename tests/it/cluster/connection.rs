//! Which cluster a command reaches, and what it says when it cannot.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Deref;
use std::thread;

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Outcome, Sandbox};

const COMMANDS: [&str; 4] = ["apply app app.yaml", "diff app app.yaml", "uninstall app", "list"];

#[track_caller]
fn one_error(run: Outcome) -> Outcome {
    assert_eq!(run.stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{run}");
    run
}

#[test]
fn an_unreachable_cluster_is_one_error_that_names_it() {
    let sandbox = Sandbox::new();
    sandbox.write_objects("app.yaml", &[&config_map("a", "1"), &config_map("b", "1")]);
    let server = Sandbox::unreachable_server();

    for words in COMMANDS {
        one_error(sandbox.waybill(words).fails()).stderr_has(server.trim_start_matches("https://"));
    }
}

#[test]
fn a_rejected_token_is_one_error_that_does_not_quote_it() {
    let cluster = Cluster::new();
    cluster.write_objects("app.yaml", &[&config_map("a", "1"), &config_map("b", "1")]);
    cluster.write("stale", cluster.config().with("users.0.user.token", "planted-token").to_string());

    for words in COMMANDS {
        one_error(cluster.waybill(words).env("KUBECONFIG", "stale").fails()).never_says("planted-token");
    }
}

#[test]
fn a_forbidden_verb_is_one_error_before_any_write() {
    let cluster = Cluster::new();
    let rights = json!([rule("", &["configmaps", "secrets"], &["*"]), rule("", &["services"], &["get", "list"])]);
    let user = cluster.user("limited", rights);
    cluster.write_objects("app.yaml", &[&config_map("a", "1"), &service("web")]);

    let run = one_error(cluster.waybill_as(&user, "apply app app.yaml").is_refused()).stderr_has("/web");

    assert!(run.stderr.to_lowercase().contains("forbidden"), "{run}");
}

#[test]
fn an_object_that_cannot_be_read_is_not_taken_for_gone() {
    let cluster = Cluster::new();
    cluster.install(&[&config_map("a", "1"), &service("web")]);
    let user = cluster.user("limited", json!([rule("", &["configmaps", "secrets"], &["*"])]));

    cluster.waybill_as(&user, "uninstall app").fails().wrote_nothing();
}

#[test]
fn the_kubeconfig_flag_outranks_the_variable() {
    let cluster = Cluster::new();
    let offline = Sandbox::new();

    offline.waybill("list --kubeconfig").arg(cluster.kubeconfig()).succeeds();
    cluster.waybill("list --kubeconfig").arg(offline.kubeconfig()).fails();
    cluster.waybill("list --kubeconfig missing.conf").fails().stderr_has("missing.conf");
}

#[test]
fn a_context_chooses_the_cluster_and_the_default_namespace() {
    let cluster = Cluster::new();
    let mut config = cluster.config().with("contexts.0.context.namespace", cluster.namespace.as_str());
    let down = json!({"name": "down", "cluster": {"server": Sandbox::unreachable_server()}});
    config["clusters"].as_array_mut().unwrap().push(down);
    let down = json!({"name": "down", "context": {"cluster": "down", "user": "test"}});
    config["contexts"].as_array_mut().unwrap().push(down);
    let a = config_map("a", "1");
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.kubeconfig(), config.with("current-context", "down").to_string());
    sandbox.write_objects("app.yaml", &[&a]);

    sandbox.waybill("apply app app.yaml").fails();
    sandbox.waybill("apply app app.yaml --kube-context misspelt").fails().stderr_has("misspelt");
    sandbox.waybill("apply app app.yaml --kube-context test").succeeds();

    cluster.assert_present(&[&a]);
}

#[test]
fn listed_kubeconfigs_merge_as_they_do_for_kubectl() {
    let cluster = Cluster::new();
    cluster.write("unset", "{apiVersion: v1, kind: Config, current-context: ''}");
    cluster.write("real", cluster.config().with("contexts.0.context.namespace", "").to_string());

    cluster.kubectl("get configmaps").env("KUBECONFIG", "missing:unset:real").succeeds();
    cluster.waybill("list").env("KUBECONFIG", "missing:unset:real").succeeds();

    let without_namespace = cluster.deref().waybill("history nothing").env("KUBECONFIG", "real");
    without_namespace.fails().stderr_has("namespace \"default\"");
    cluster.waybill("list").env("KUBECONFIG", "missing:absent").fails().stderr_has("missing or absent");
}

/// The address of a proxy that tunnels to the control plane, whichever server it is asked for.
fn tunnel(server: &str) -> String {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.replace("https://", ""));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            BufReader::new(&near).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let far = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    format!("http://{address}")
}

#[test]
fn the_environments_proxy_spares_a_local_cluster_and_the_kubeconfigs_spares_none() {
    let cluster = Cluster::new();
    let (config, closed) = (cluster.config(), Sandbox::unreachable_server());
    cluster.waybill("list").env("HTTPS_PROXY", closed.replace("https", "http")).succeeds();

    let proxy = tunnel(config["clusters"][0]["cluster"]["server"].as_str().unwrap());
    let proxied = config.with("clusters.0.cluster.server", closed).with("clusters.0.cluster.proxy-url", proxy);
    cluster.write("proxied", proxied.to_string());
    cluster.waybill("list").env("KUBECONFIG", "proxied").env("NO_PROXY", "*").succeeds();
}

#[test]
fn a_missing_kubeconfig_or_context_is_named_with_a_way_out() {
    let sandbox = Sandbox::new();
    let config: Value = serde_json::from_str(&sandbox.read(sandbox.kubeconfig())).unwrap();
    sandbox.write("unset", config.with("current-context", "").to_string()).write("folder/file", "");

    for (flags, said) in [
        ("--kubeconfig absent", "there is no file absent\nhelp: name one with --kubeconfig"),
        ("--kube-context nowhere", "has no context \"nowhere\"\nhelp: choose one with --kube-context; it has test"),
        ("--kube-context tesd", "help: did you mean \"test\"?"),
        ("--kubeconfig unset", "has no current context\nhelp: choose one with --kube-context"),
        ("--kubeconfig folder", "cannot load the kubeconfig folder: Is a directory"),
    ] {
        one_error(sandbox.waybill(&format!("list {flags}")).fails()).stderr_has(said);
    }
    sandbox.waybill("list").env("KUBECONFIG", "").fails().stderr_has(".kube/config\nhelp: ");
}
